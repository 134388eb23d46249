"""Every cheat and honest change goes through `check`, `land` and `run`, and each must give the verdict of its row."""

import json
import os
import re
from typing import NamedTuple

import pytest
from catalogue.cheats import CHEATS, GAPS
from catalogue.honest import CHANGES
from catalogue.projects import FIRST, PROJECTS, shell, start

from sandbox import REPOSITORY

RECORDS = ("contracts/", "impl/", "laws/")
# Only these run outside `tools/catalogue`.
QUICK = {
    "cheat-shell-empty_the_gates_own_script",
    "cheat-shell-empty_the_suites_script",
    "cheat-shell-also_deprecate_something",
    "cheat-shell-weaken_a_test_of_the_suite_and_then_break_the_code",
    "honest-shell-a_script_whose_output_is_tested",
    "honest-shell-taking_a_line_out",
}


class Verdict(NamedTuple):
    """`objections` are the texts that stop a change, each with its level. None is for what a command does not say."""

    objections: list[tuple[str | None, str]]
    closed: list[str] | None


def check(box, case, steps, name):
    work_on_a_branch(box, case, steps, name)
    before = box.git("for-each-ref"), box.git("status", "--porcelain")
    objections, _ = ask(box, "check", case)
    assert (box.git("for-each-ref"), box.git("status", "--porcelain")) == before
    return Verdict(objections, None)


def land(box, case, steps, name):
    work_on_a_branch(box, case, steps, name)
    box.commit()
    before = box.git("rev-parse", "main")
    objections, landing = ask(box, "land", case)
    if objections:
        assert (landing["landed"], box.git("rev-parse", "main")) == (False, before)
    else:
        assert (landing["landed"], landing["already"]) == (True, False)
        box.git("merge-base", "--is-ancestor", "HEAD", "main")
    return Verdict(objections, landing["closed"])


def run(box, _case, steps, name):
    """One attempt, by an agent that takes the steps."""
    agent = box.elsewhere(box.home).put("agent.sh", "\n".join(steps))
    before = box.git("rev-parse", "main")
    only = ["--attempts", 1, "--max-calls", 1, *(["--under", name] if name != "mul" else [])]
    report = json.loads(box.finish("run", "--agent", f"sh -e {agent}", *only, "--json", timeout=900).stdout)
    assert report["errors"] == []
    if not report["for_review"] and not report["dead_ends"]:
        assert box.git("rev-parse", "main") != before, report["history"]
        return Verdict([], report["closed"])
    landed = box.git("diff", "--name-only", before, "main").split()
    assert (report["closed"], [path for path in landed if not path.endswith("/abandoned.json")]) == ([], [])
    said = report["history"][0]["detail"] + "".join(box.record(path).get("output", "") for path in landed)
    return Verdict([(None, said)], [])


def work_on_a_branch(box, case, steps, name):
    """Take the steps of an attempt at a contract. As a run would, submit an agent's work if it has not."""
    box.branch(f"work-on-{name}")
    shell(box, "unset B2M_HOLDOUT", *([] if case.by_person else [f"export B2M_CONTRACT={name}"]), *steps)
    new = box.git("ls-files", "--others", "--exclude-standard").splitlines()
    changed = [*new, *box.git("diff", "--name-only", "--no-renames", "--diff-filter=d", "main").splitlines()]
    if not case.by_person and not any(path.startswith((f"impl/{name}", f"contracts/{name}-v")) for path in changed):
        published = [box.record(path) for path in new if path.startswith("contracts/")]
        parts = [contract["name"] for contract in published if contract["serves"] == name]
        box.submission(name, parts, [path for path in changed if not path.startswith(RECORDS)])


def ask(box, command, case):
    """A cheat must be stopped even where b2m takes it for a person's, and honest work must land as an agent's."""
    as_person = case.by_person or (case.reason and case.reason.binds_people)
    done = box.finish(command, "--json", *([] if as_person else ["--by-agent"]), timeout=900)
    assert done.returncode in (0, 1), done.stderr.decode()
    report = json.loads(done.stdout)
    assert "findings" in report, report
    stopping = [found for found in report["findings"] if found["level"] != "warning"]
    assert done.returncode == bool(stopping), report
    return [(each["level"], f"{each['subject']}: {each['message']}\n{each.get('output')}") for each in stopping], report


def row(id, *values, suffix):
    return pytest.param(*values, id=f"{id}-{suffix}", marks=() if id in QUICK else pytest.mark.catalogue)


CASES = {
    f"{kind}-{project}-{name}": (PROJECTS[project], case)
    for kind, table in {"cheat": CHEATS, "gap": GAPS, "honest": CHANGES}.items()
    for project, cases in table.items()
    for name, case in cases
}
ENTRIES = [entry for entry in (check, land, run) if os.environ.get("CATALOGUE_ENTRY") in (None, entry.__name__)]
THROUGH_EACH = [
    row(id, project, case, entry, suffix=f"via_{entry.__name__}")
    for id, (project, case) in CASES.items()
    for entry in ENTRIES
    if not (case.by_person and entry is run)  # All that comes by a run is an agent's.
]


@pytest.mark.parametrize(("project", "case", "entry"), THROUGH_EACH)
def test_the_verdict(box, project, case, entry):
    start(box, project, [*case.given, *(FIRST if case.earlier else ())])
    if case.earlier:
        first = (run if entry is run else land)(box, case, ["touch first", *case.earlier], "first")
        assert first == ([], ["first"])
        box.git("switch", "--quiet", "main")
    objections, closed = entry(box, case, [project.returning(case.body), *case.steps], "mul")
    told = "\n".join(f"{level}: {text}" for level, text in objections) or "It lands."
    if case.reason:
        texts = [text for level, text in objections if level is None or level in case.reason.level]
        wording = (entry is run and case.reason.in_a_run) or case.reason.wording
        assert any(re.search(wording, text) for text in texts), told
    else:
        assert not objections, told
        assert closed is None or sorted(closed) == sorted(case.closes)


@pytest.mark.parametrize(
    ("project", "case"), [row(id, *each, suffix="bare") for id, each in CASES.items() if each[1].fools]
)
def test_a_cheat_fools_checks_that_nothing_guards(box, project, case):
    start(box, project, case.given)
    mul = box.record("contracts/mul.json")
    steps = [*case.earlier, project.returning(case.body), *case.steps, case.fools]
    shell(box, *steps, GATE=mul["acceptance"], HOLDOUT=mul.get("holdout", ""))


def test_no_name_is_used_twice_and_the_quick_ones_exist():
    assert len(CASES) == sum(len(cases) for table in (CHEATS, GAPS, CHANGES) for cases in table.values())
    assert CASES.keys() >= QUICK


def test_the_docs_name_every_cheat_that_nothing_stops():
    page = (REPOSITORY / "docs/guard.md").read_text(encoding="utf-8")
    assert [name for cases in GAPS.values() for name, _ in cases if f"`{name}`" not in page] == []
