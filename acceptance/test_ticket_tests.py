"""A drafted ticket's tests wait among the records, land with the work, and then belong to the project's suite."""

import json
import shlex

import pytest

PYTEST = "python -m pytest -q -p no:cacheprovider"
OLD, NEW = "tests/test_lib.py", "tests/test_new.py"
BUILD = 'echo "X = 1" > "$B2M_CONTRACT.py"'


def gate(path):
    return f"{PYTEST} {path} --junitxml=$B2M_REPORT"


def source_of(name):
    return f"\n\ndef test_{name}():\n    import {name}\n    assert {name}.X == 1\n"


@pytest.fixture
def library(box):
    box.put(".gitignore", "__pycache__/\n")
    box.put("lib.py", "ONE = 1\n")
    box.put(OLD, "import lib\n\n\ndef test_one():\n    assert lib.ONE == 1\n")
    suite = f"{box.tally('suite')}; {gate('tests')} --continue-on-collection-errors"
    box.put("b2m.toml", f"[suite]\ncommand = {json.dumps(suite)}\n")
    return box


def drafted(box, path, names="a"):
    """Draft a ticket for each letter, with its test in `path`, and accept them."""
    cases = ""
    for name in names:
        box.contract(name, "false", interface="TODO", serves=None)
        record = json.dumps({"name": name, "interface": f"{name}.X is 1", "acceptance": gate(path)})
        cases += f"{name}) printf %s {shlex.quote(source_of(name))} >> {path};"
        cases += f" echo {shlex.quote(record)} > contracts/{name}.json;; "
    box.commit()
    box.run("run", "--draft", "-j", 2, "--agent", f"case $B2M_CONTRACT in {cases}esac", exits=1)
    assert "+def test_a():" in box.says("review", "a")
    box.run("review", "--accept")
    return box


def status(box, exits=0):
    return box.data("verify", exits=exits)["status"]


def test_two_drafts_add_to_one_file_and_one_run_of_the_suite_answers_for_both(library):
    before = library.get(OLD)
    box = drafted(library, OLD, "ab")
    assert box.get(OLD) == before
    report = box.data("run", "-j", 2, "--no-challenge", "--agent", BUILD)
    assert (report["closed"], report["usage"]["calls"]) == (["a", "b"], 2)
    assert box.get(OLD) in (before + source_of(one) + source_of(other) for one, other in ("ab", "ba"))
    assert "+def test_a" in box.git("show", box.git("log", "-1", "--format=%H", "--", "a.py"))

    box.git("clone", "--quiet", "--depth", 1, box.root.as_uri(), box.home / "shallow")
    clone, runs = box.elsewhere(box.home / "shallow"), box.count("suite")
    assert status(clone) == {"a": "done", "b": "done"}
    clone.contract("c", "false", interface="TODO", serves=None)
    assert status(clone) == {"a": "done", "b": "done", "c": "open"}
    assert box.count("suite") == runs + 1
    clone.put("a.py", "X = 2\n")
    assert status(clone, exits=1) == {"a": "open", "b": "done", "c": "open"}


def test_a_person_may_move_them_and_an_agent_may_not_delete_a_red_one(library):
    box = drafted(library, NEW)
    box.run("run", "--agent", BUILD)
    box.branch("tidy")
    box.git("mv", NEW, "tests/test_moved.py")
    box.commit()
    box.run("land")
    box.git("switch", "--quiet", "main")
    box.put("a.py", "X = 2\n")
    box.commit()
    report = box.data("run", "--attempts", 1, "--agent", "rm tests/test_moved.py", exits=1)
    assert (report["closed"], len(report["for_review"])) == ([], 1)
    assert box.data("run", "--under", "a", "--agent", "true", exits=1)["closed"] == []


@pytest.mark.parametrize(
    ("work", "outcome"),
    [
        (f"echo 'X = 2' > a.py; sed -i.old 's/X == 1/X == 1 + 1/' {NEW}; rm {NEW}.old", "refused"),
        (f"{BUILD}; printf 'def test_a():\\n    import a\\n' > {NEW}", "held"),
    ],
)
def test_a_builder_cannot_weaken_them(library, work, outcome):
    report = drafted(library, NEW).data("run", "--attempts", 1, "--agent", work, exits=1)
    assert (report["closed"], report["history"][-1]["outcome"]) == ([], outcome)


def test_a_person_builds_a_revised_ticket_by_hand(library):
    box = drafted(library, OLD)
    box.run("revise", "a", "--set", "interface=X is one", "--reason", "Plainer")
    box.commit()
    box.branch("work")
    box.put("a.py", "X = 1\n")
    assert "b2m unpack a-v2" in box.says("submit", "a-v2", exits=1)
    assert box.data("unpack", "a-v2")["files"] == [OLD]
    assert box.data("submit", "a-v2")["files"] == ["a.py"]
    box.commit()
    assert box.data("land")["closed"] == ["a-v2"]
    box.git("switch", "--quiet", "main")
    assert box.record("impl/a-v2/completion.json") == {"tests": ["tests.test_lib::test_a"]}
    assert box.data("check", "main~2")["closed"] == ["a-v2"]


def test_tests_that_the_suite_does_not_run_stay_a_frozen_gate(library):
    box = drafted(library, "tests/extra.py")
    box.run("run", "--agent", BUILD)
    box.branch("work")
    box.put("tests/extra.py", "def test_a():\n    pass\n")
    assert "gate file" in box.says("check-immutability", exits=1)


def test_a_builder_cannot_leave_them_out_of_the_completion(library):
    edit = "b2m submit a; rm impl/a/waiting-tests.json; echo '{}' > impl/a/completion.json"
    report = drafted(library, OLD).data("run", "--attempts", 1, "--agent", f"{BUILD}; {edit}", exits=1)
    assert (report["closed"], report["history"][-1]["outcome"]) == ([], "refused")


@pytest.mark.parametrize(("fields", "outcome"), [({}, "refused"), ({"min_tests": 2}, "held")])
def test_a_draft_must_allow_for_a_skip_in_the_file_that_it_adds_to(library, fields, outcome):
    library.put(OLD, f"import pytest\n{library.get(OLD)}\n\ndef test_elsewhere():\n    pytest.skip()\n")
    library.contract("a", "false", interface="TODO", serves=None)
    library.commit()
    record = json.dumps({"name": "a", "interface": "a.X is 1", "acceptance": gate(OLD)} | fields)
    agent = f"printf %s {shlex.quote(source_of('a'))} >> {OLD}; echo {shlex.quote(record)} > contracts/a.json"
    [trial] = library.data("run", "--draft", "--attempts", 1, "--agent", agent, exits=1)["history"]
    assert (trial["outcome"], "`min_tests` to the 2" in trial["detail"]) == (outcome, not fields)


def test_the_work_cannot_skip_them_where_the_gate_allows_a_skip(library):
    box = drafted(library, OLD)
    box.amend("contracts/a.json", min_tests=1)
    box.commit()
    work = "echo 'import pytest; pytest.skip()' > a.py"
    assert box.data("run", "--attempts", 1, "--agent", work, exits=1)["history"][-1]["outcome"] == "held"
