"""Changing the map: publish, submit, abandon, revise and deprecate."""

import json

import pytest

LOG = "laws/deprecations.log"
STATEMENT = ["--title", "Größe", "--interface", "Measures parcels"]
RED = [*STATEMENT, "--acceptance", "test -e src/size"]


def submitted(box, *arguments):
    """Submit, and return the record that was written."""
    return box.record(f"impl/{box.data('submit', *arguments)['key']}/meta.json")


def warnings_of(box, *arguments):
    report = box.data(*arguments)
    return report, " ".join(report["warnings"])


def at_once(box, *commands):
    """Start all commands before waiting for any, and return their exit codes."""
    processes = [box.spawn(*command) for command in commands]
    for process in processes:
        assert b"Traceback" not in process.communicate(timeout=120)[1]
    return [process.returncode for process in processes]


def log_lines(box):
    return [line for line in box.get(LOG).splitlines() if line and not line.startswith("#")]


REFUSALS = {
    "publish a gate that passes": (["publish", "size", *STATEMENT, "--acceptance", "true", "--root"], "--already-met"),
    "publish without the gate's file": (
        ["publish", "size", *STATEMENT, "--acceptance", "false tests/test_size.py::test_big", "--root"],
        "tests/test_size.py",
    ),
    "publish a glob that matches nothing": (["publish", "size", *RED, "--root", "--set", 'gate=["spec/*"]'], "spec/*"),
    "publish a name that is taken": (["publish", "left", *RED, "--root"], "left"),
    "publish a name in another case": (["publish", "Left", *RED, "--root"], "left"),
    "publish a path": (["publish", "a/../b", *RED, "--root"], "a/../b"),
    "publish a hidden name": (["publish", ".size", *RED, "--root"], ".size"),
    "publish for an unknown parent": (["publish", "size", *RED, "--serves", "ghost"], "ghost"),
    "submit what fails": (["submit", "right"], "right"),
    "submit a missing file": (["submit", "left", "--file", "src/ghost"], "src/ghost"),
    "submit a file outside": (["submit", "left", "--file", "../home"], "../home"),
    "submit to a deprecated contract": (["submit", "old"], "old"),
    "submit a deprecated import": (["submit", "right", "--import", "old"], "old"),
    "submit an unknown import": (["submit", "right", "--import", "ghost"], "ghost"),
    "submit a cycle": (["submit", "right", "--import", "top"], "cycle"),
    "submit an id that is taken": (["submit", "left", "--id", "first"], "first"),
    "abandon an unknown contract": (["abandon", "ghost", "--reason", "Lost"], "ghost"),
    "revise nothing": (["revise", "left", "--set", "interface=left works", "--reason", "Same"], "left"),
    "revise into a name that is taken": (
        ["revise", "left", "--set", "interface=More", "--as", "right", "--reason", "Vague"],
        "right",
    ),
    "revise a deprecated contract": (["revise", "old", "--set", "interface=More", "--reason", "Vague"], "old"),
    "deprecate twice": (["deprecate", "old", "--reason", "Again"], "old"),
    "deprecate an unknown contract": (["deprecate", "ghost", "--reason", "Lost"], "ghost"),
}


@pytest.mark.parametrize("attempt", REFUSALS)
def test_a_refusal_names_its_cause_and_writes_nothing(sketch, attempt):
    arguments, cause = REFUSALS[attempt]
    sketch.contract("old")
    sketch.put(LOG, "old not needed\n")
    before = sketch.files()
    assert cause in " ".join(sketch.data(*arguments, exits=1)["errors"])
    assert sketch.files() == before


# publish


def test_publish_runs_the_gate_and_writes_a_readable_record(sketch):
    gate = f"{sketch.tally('size')}; false"
    options = ["--acceptance", gate, "--serves", "top", "--description", "In cm"]
    fields = ["--set", "env=git>=2", "--set", "timeout=30", "--set", 'criteria=["Exact"]']
    assert sketch.data("publish", "size", *STATEMENT, *options, *fields)["name"] == "size"
    record = sketch.record("contracts/size.json")
    stated = {"name": "size", "title": "Größe", "interface": "Measures parcels", "acceptance": gate, "serves": "top"}
    extra = {"nl_description": "In cm", "env": "git>=2", "timeout": 30, "criteria": ["Exact"]}
    assert record.items() >= (stated | extra).items()
    assert '\n  "title": "Größe"' in sketch.get("contracts/size.json")
    assert sketch.count("size") == 1


def test_publish_takes_a_draft_and_a_gate_that_is_already_met(sketch):
    draft = {"name": "size", "title": "Size", "interface": "Measures parcels", "acceptance": "true", "serves": "top"}
    sketch.run("publish", "--file", sketch.put("draft.json", draft), "--already-met")
    assert sketch.record("contracts/size.json").items() >= draft.items()


def test_publish_points_out_similar_contracts_and_shared_gate_files(sketch):
    sketch.contract("parse-dates", title="Parse calendar dates", interface="Parses ISO calendar dates from text")
    statement = ["--title", "Parse calendar dates", "--interface", "Parses calendar dates from ISO text"]
    gate = ["--acceptance", "sh acceptance/right.sh"]
    report, warnings = warnings_of(sketch, "publish", "date-parser", *statement, *gate, "--root")
    assert report["similar"] == ["parse-dates"]
    assert "acceptance/right.sh" in warnings
    assert sketch.record("contracts/date-parser.json").get("serves") is None


# submit


def test_submit_records_the_work_and_lists_the_cascade(sketch):
    sketch.put("src/right", "good\n")
    report = sketch.data("submit", "right", "--id", "mine", "--notes", "Naïve")
    assert (report["key"], report["verdict"], sorted(report["closed"])) == ("right/mine", "ACCEPTED", ["right", "top"])
    record = sketch.record("impl/right/mine/meta.json")
    expected = {"contract": "right", "kind": "implementation", "imports": [], "files": ["src/right"], "notes": "Naïve"}
    assert record.items() >= expected.items()


def test_a_sketch_is_recorded_without_its_gate_and_closes_nothing(sketch):
    sketch.contract("part")
    report = sketch.data("submit", "right", "--import", "part", "--import", "left", "--kind", "decomposition")
    assert (report["verdict"], report["closed"]) == ("SKETCH_ACCEPTED", [])
    record = sketch.record(f"impl/{report['key']}/meta.json")
    assert (record["kind"], sorted(record["imports"])) == ("decomposition", ["left", "part"])


def test_a_good_child_is_recorded_with_a_warning_of_its_parents_gate(sketch):
    sketch.put("src/right", "good\n")
    sketch.put("src/top", "bad\n")
    report, warnings = warnings_of(sketch, "submit", "right")
    assert (report["verdict"], report["closed"]) == ("ACCEPTED", ["right"])
    assert "top" in warnings


def test_a_sketch_for_a_done_contract_is_warned_of(sketch):
    report, warnings = warnings_of(sketch, "submit", "left", "--import", "right")
    assert report["verdict"] == "SKETCH_ACCEPTED"
    assert "left" in warnings


def test_generated_ids_differ_between_branches(sketch):
    reports = []
    for branch in ("one", "two"):
        sketch.branch(branch)
        reports.append(sketch.data("submit", "left"))
        sketch.commit()
    assert reports[0]["key"] != reports[1]["key"]
    assert [(report["verdict"], report["closed"]) for report in reports] == [("DUPLICATE", [])] * 2


def test_a_bare_submit_keeps_files_that_exist_and_adds_what_changed(sketch):
    sketch.submission("top", ["left", "right"], ["src/top", "src/doomed"])
    sketch.submission("top", id="second")
    sketch.put("impl/top/second/abandoned.json", {"reason": "Too big to do at once"})
    for path in ("src/doomed", "src/edited", "src/untouched"):
        sketch.put(path)
    sketch.put(".gitignore", "*.tmp\n")
    sketch.commit()
    sketch.branch("work")
    sketch.put("src/committed")
    sketch.commit()
    (sketch.root / "src/doomed").unlink()
    for path in ("src/edited", "src/new café", "src/ignored.tmp", "acceptance/top.sh"):
        sketch.put(path, "true\n")
    sketch.contract("extra")
    record = submitted(sketch, "top")
    assert sorted(record["imports"]) == ["left", "right"]
    assert sorted(record["files"]) == ["src/committed", "src/edited", "src/new café", "src/top"]


def test_a_bare_submit_carries_work_over_to_successors(sketch):
    for name in ("top-v2", "left-v2", "left-v3"):
        sketch.contract(name)
    steps = [("top", "top-v2"), ("left", "left-v2"), ("left-v2", "left-v3")]
    sketch.put(LOG, "".join(f"{old} superseded-by:{new} vague\n" for old, new in steps))
    record = submitted(sketch, "top-v2")
    assert (sorted(record["imports"]), record["files"]) == (["left-v3", "right"], ["src/top"])


@pytest.mark.parametrize(("options", "imports"), [(["--import", "left"], ["left"]), (["--no-imports"], [])])
def test_options_replace_the_imports_and_the_files(sketch, options, imports):
    sketch.put("src/changed")
    record = submitted(sketch, "top", *options, "--file", "src/left")
    assert (record["imports"], record["files"]) == (imports, ["src/left"])


# abandon


def test_abandon_marks_a_submission_and_leaves_its_record_alone(sketch):
    before = sketch.get("impl/top/first/meta.json")
    assert sketch.data("abandon", "top", "--id", "first", "--reason", "Wrong split")["key"] == "top/first"
    dead_end = sketch.record("impl/top/first/abandoned.json")
    assert (dead_end["reason"], dead_end.get("blocked", False)) == ("Wrong split", False)
    assert sketch.get("impl/top/first/meta.json") == before
    sketch.run("abandon", "top", "--id", "first", "--reason", "Second thoughts", exits=1)
    assert sketch.record("impl/top/first/abandoned.json") == dead_end


def test_abandon_without_an_id_records_a_new_empty_dead_end(sketch):
    sketch.submission("right", created="2025-05-01T00:00:00Z")
    key = sketch.data("abandon", "right", "--blocked", "--reason", "Contradicts itself")["key"]
    assert [path.name for path in (sketch.root / "impl" / key).iterdir()] == ["abandoned.json"]
    assert sketch.frontier()["right"]["blocked"]


# revise and deprecate


def test_revise_keeps_every_other_field_and_lists_what_reopened(sketch):
    sketch.amend("contracts/left.json", timeout=30, owner="payments")
    original = sketch.record("contracts/left.json")
    report = sketch.data("revise", "left", "--set", "interface=42", "--set", "serves=null", "--reason", "Too vague")
    assert (report["name"], report["successor"], report["reopened"]) == ("left", "left-v2", ["top"])
    successor = {"serves": None} | sketch.record("contracts/left-v2.json")
    assert successor == original | {"name": "left-v2", "interface": "42", "serves": None}
    assert sketch.record("contracts/left.json") == original
    assert log_lines(sketch) == ["left superseded-by:left-v2 Too vague"]


@pytest.mark.parametrize(("options", "successor"), [([], "job-v10"), (["--as", "task"], "task")])
def test_a_successor_takes_the_next_version_or_the_given_name(box, options, successor):
    box.contract("job-v9", "false", serves=None)
    draft = box.put("draft.json", box.record("contracts/job-v9.json") | {"interface": "Sharper"})
    assert box.data("revise", "job-v9", "--file", draft, *options, "--reason", "Vague")["successor"] == successor
    assert box.record(f"contracts/{successor}.json")["interface"] == "Sharper"


def test_an_edited_gate_file_is_change_enough(sketch):
    sketch.branch("work")
    sketch.put("acceptance/right.sh", "grep -qx better src/right\n")
    sketch.commit()
    assert sketch.data("revise", "right", "--reason", "The gate was lax")["successor"] == "right-v2"


def test_no_successor_stays_behind_when_the_log_cannot_be_written(sketch):
    sketch.put("laws", "A file where the folder belongs\n")
    before = sketch.files()
    assert "laws" in sketch.says("revise", "right", "--set", "interface=More", "--reason", "Vague", exits=1)
    assert sketch.files() == before


def test_deprecate_appends_one_line_whatever_the_reason_holds(sketch):
    sketch.put(LOG, "# Unfinished line")
    report = sketch.data("deprecate", "left", "--reason", "Merged\r\nright as well")
    assert (report["name"], report["reopened"]) == ("left", ["top"])
    kept, added = sketch.get(LOG).splitlines()
    assert (kept, added.split()) == ("# Unfinished line", ["left", "Merged", "right", "as", "well"])


# Many writers


def test_writers_at_the_same_time_lose_nothing(sketch):
    names = ["a", "b", "c"]
    for name in names:
        sketch.contract(name)
    deprecations = [["deprecate", name, "--reason", "Unused"] for name in names]
    assert at_once(sketch, *deprecations, *[["submit", "left"]] * 3) == [0] * 6
    assert sorted(log_lines(sketch)) == [f"{name} Unused" for name in names]
    records = [json.loads(path.read_bytes()) for path in sketch.root.glob("impl/left/*/meta.json")]
    assert [record["contract"] for record in records] == ["left"] * 4


def test_of_rivals_for_one_name_exactly_one_publishes(sketch):
    gates = [f"sleep 0.2; exit {number}" for number in (1, 2, 3)]
    exits = at_once(sketch, *(["publish", "size", *STATEMENT, "--root", "--acceptance", gate] for gate in gates))
    assert sorted(exits) == [0, 1, 1]
    assert sketch.record("contracts/size.json")["acceptance"] == gates[exits.index(0)]


def test_of_rival_revisions_exactly_one_is_written(sketch):
    takes = ["One", "Two", "Three"]
    exits = at_once(sketch, *(["revise", "right", "--set", f"interface={take}", "--reason", take] for take in takes))
    assert sorted(exits) == [0, 1, 1]
    winner = takes[exits.index(0)]
    assert log_lines(sketch) == [f"right superseded-by:right-v2 {winner}"]
    assert [json.loads(path.read_bytes())["interface"] for path in sketch.root.glob("contracts/right-*")] == [winner]
