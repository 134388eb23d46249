"""`b2m verify`: verdicts, the cascade, errors in the map, laws, and its options."""

import re
from xml.etree import ElementTree

import pytest


def naming(messages, *words):
    return [message for message in messages if all(word in message for word in words)]


# Verdicts and the cascade


def test_open_work_alone_is_green(sketch):
    report = sketch.data("verify", "--no-cache")
    assert report.keys() >= {"dir", "status", "successors", "verdicts", "errors", "warnings", "gates", "laws"}
    assert report["verdicts"] == {"left/first": "ACCEPTED", "top/first": "SKETCH_ACCEPTED"}
    assert (report["errors"], report["warnings"], report["failed"], report["laws"]) == ([], [], [], {})
    assert report["gates"].keys() == {"left"}
    gate = report["gates"]["left"]
    assert (gate["ok"], gate["cached"], gate["timed_out"], gate["exit_code"]) == (True, False, False, 0)
    assert gate["seconds"] >= 0


def test_each_submission_gets_the_first_verdict_that_applies(box):
    box.contract("unstarted")
    for name in ("retired", "abandoned", "sketched"):
        box.solved(name, "false", ["unstarted"])
    for name in ("retired", "abandoned"):
        box.put(f"impl/{name}/first/abandoned.json", {"reason": "No good"})
    box.put("impl/unstarted/lost/abandoned.json", {"reason": "Nothing to show"})
    box.put("laws/deprecations.log", "retired not wanted\n")
    for name, gate in (("failing", "false"), ("passing", "true")):
        box.solved(name, gate)
        box.submission(name, id="second")
    report = box.data("verify", exits=1)
    assert report["verdicts"] == {
        "retired/first": "RETIRED",
        "abandoned/first": "ABANDONED",
        "unstarted/lost": "ABANDONED",
        "sketched/first": "SKETCH_ACCEPTED",
        "failing/first": "GATE_FAILED",
        "failing/second": "GATE_FAILED",
        "passing/first": "ACCEPTED",
        "passing/second": "DUPLICATE",
    }
    still_open = dict.fromkeys(("unstarted", "abandoned", "sketched", "failing"), "open")
    assert report["status"] == still_open | {"retired": "deprecated", "passing": "done"}
    assert report["gates"].keys() == {"failing", "passing"}


@pytest.mark.parametrize(
    ("a", "b", "winner"),
    [
        ({"created": "2025-05-02T00:00:00Z"}, {"created": "2025-05-01T00:00:00Z"}, "b"),
        ({"created": "2025-05-01T00:00:00.500Z"}, {"created": "2025-05-01T00:00:00Z"}, "b"),
        ({"created": "1999-01-01T00:00:00Z"}, {}, "b"),
        ({"created": "2025-05-01T00:00:00Z"}, {"created": "2025-05-01T00:00:00Z"}, "a"),
    ],
    ids=["by time", "by a fraction of a second", "undated is earliest", "then by id"],
)
def test_the_earliest_rival_has_the_credit(box, a, b, winner):
    box.contract("job")
    box.submission("job", id="a", **a)
    box.submission("job", id="b", **b)
    expected = {"job/a": "DUPLICATE", "job/b": "DUPLICATE", f"job/{winner}": "ACCEPTED"}
    assert box.data("verify")["verdicts"] == expected


@pytest.mark.parametrize("jobs", [1, 4])
def test_credit_does_not_depend_on_which_gate_finishes_first(box, jobs):
    box.solved("slow", "sleep 0.3")
    box.solved("job", box.tally("job"), ["slow"])
    box.submission("job", id="second")
    verdicts = box.data("verify", "-j", jobs)["verdicts"]
    assert (verdicts["job/first"], verdicts["job/second"], box.count("job")) == ("ACCEPTED", "DUPLICATE", 1)


def test_a_gate_waits_for_its_last_import_and_then_runs_once(box):
    box.contract("base")
    for name, imports in (("east", ["base"]), ("west", ["base"]), ("top", ["east", "west"])):
        box.solved(name, box.tally(name), imports)
    box.run("verify")
    assert [box.count(name) for name in ("east", "west", "top")] == [0, 0, 0]
    box.submission("base")
    assert set(box.data("verify")["status"].values()) == {"done"}
    assert [box.count(name) for name in ("east", "west", "top")] == [1, 1, 1]


def test_a_failing_gate_is_red_stops_the_cascade_and_is_no_error(box):
    box.solved("base")
    box.solved("glue", "echo glue-came-off; exit 3", ["base"])
    box.solved("top", imports=["glue"])
    report = box.data("verify", exits=1)
    assert report["verdicts"] == {"base/first": "ACCEPTED", "glue/first": "GATE_FAILED", "top/first": "SKETCH_ACCEPTED"}
    assert (report["errors"], report["failed"], report["gates"]["glue"]["exit_code"]) == ([], ["glue"], 3)
    assert "glue-came-off" in box.says("verify", exits=1)


def test_an_implementation_may_import_and_a_deprecated_import_is_not_done(box):
    box.solved("old")
    box.solved("new")
    box.contract("user")
    box.submission("user", ["old"], kind="implementation")
    box.put("laws/deprecations.log", "old superseded-by:new better\n")
    assert box.data("verify")["verdicts"]["user/first"] == "SKETCH_ACCEPTED"


# Errors and warnings


def test_all_errors_come_in_one_pass_and_the_rest_is_derived(box):
    box.solved("sound")
    box.submission("nobody")
    box.solved("lost", imports=["ghost"])
    box.solved("vain", imports=["vain"])
    box.solved("hen", imports=["egg"])
    box.solved("egg", imports=["hen"])
    box.put("contracts/torn.json", '{"name": "to')
    report = box.data("verify", exits=1)
    for words in (["impl/nobody"], ["lost/first", 'unknown import "ghost"'], ["vain/first", "self-import"], ["torn"]):
        assert naming(report["errors"], *words)
    assert re.search("dependency cycle: (egg -> hen -> egg|hen -> egg -> hen)", "\n".join(report["errors"]))
    assert report["status"] == dict.fromkeys(("lost", "vain", "hen", "egg"), "open") | {"sound": "done"}
    assert not report["verdicts"].keys() & {"nobody/first", "lost/first", "vain/first"}


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("impl/hen/first/abandoned.json", {"reason": "Circular"}),
        ("laws/deprecations.log", "hen circular\n"),
        ("laws/deprecations.log", "nest not needed\n"),
    ],
    ids=["dead end", "deprecated contract", "deprecated import"],
)
def test_a_cycle_needs_submissions_in_play_that_import_nothing_deprecated(box, path, content):
    box.contract("nest")
    box.solved("hen", imports=["egg", "nest"])
    box.solved("egg", imports=["hen"])
    box.put(path, content)
    assert box.data("verify")["errors"] == []


@pytest.mark.parametrize(("awaited", "cause"), [("ghost", "ghost"), ("other", "cycle")])
def test_an_error_in_waits_for_voids_only_that_field(box, awaited, cause):
    box.solved("job", waits_for=[awaited])
    box.contract("other", waits_for=["job"])
    report = box.data("verify", exits=1)
    assert naming(report["errors"], "job", cause)
    assert report["status"] == {"job": "done", "other": "open"}


def test_neither_waits_for_nor_serves_affects_a_status(box):
    box.contract("slow")
    box.solved("job", waits_for=["slow"], serves="ghost")
    assert box.data("verify")["status"] == {"job": "done", "slow": "open"}


def test_a_missing_file_is_a_warning_for_the_newest_submission_in_play(box):
    box.contract("job")
    for day, id in enumerate(("older", "newer", "dropped"), 1):
        box.submission("job", files=[f"{id}.py"], id=id, created=f"2025-05-0{day}T00:00:00Z")
    box.put("impl/job/dropped/abandoned.json", {"reason": "Worse"})
    report = box.data("verify")
    assert report["status"] == {"job": "done"}
    assert set(re.findall(r"\w+\.py", " ".join(report["warnings"]))) == {"newer.py"}


# Laws


def test_a_violated_law_is_an_error_with_its_output_and_changes_no_status(sketch):
    sketch.law("kept", "true")
    sketch.law("broken", "echo three-long-lines; false")
    report = sketch.data("verify", exits=1)
    [error] = report["errors"]
    assert error.startswith("law broken (quality) violated: Be good")
    assert "three-long-lines" in error
    assert {id: law["ok"] for id, law in report["laws"].items()} == {"kept": True, "broken": False}
    assert report["status"]["left"] == "done"


def test_a_bound_applies_to_the_last_line_of_stdout(box):
    cases = {
        "at-the-ceiling": ("echo 99; echo 10; echo 99 >&2", {"at_most": 10}, True, 10),
        "over": ("echo 10.5", {"at_most": 10}, False, 10.5),
        "over-zero": ("echo 1", {"at_most": 0}, False, 1),
        "at-the-floor": ("echo 80", {"at_least": 80}, True, 80),
        "under": ("echo 79", {"at_least": 80}, False, 79),
    }
    box.contract("top")
    for id, (check, bound, _, _) in cases.items():
        box.law(id, check, **bound)
    laws = box.data("verify", exits=1)["laws"]
    assert {id: (law["ok"], law["value"]) for id, law in laws.items()} == {id: case[2:] for id, case in cases.items()}


def test_a_bounded_law_needs_both_a_number_and_a_clean_exit(box):
    checks = {"silent": "true", "wordy": "echo 1; echo done", "nan": "echo nan", "crashed": "echo 1; false"}
    box.contract("top")
    for id, check in checks.items():
        box.law(id, check, at_most=10)
    laws = box.data("verify", exits=1)["laws"]
    assert {id: law["ok"] for id, law in laws.items()} == dict.fromkeys(checks, False)


def test_laws_run_one_at_a_time_after_the_gates_even_failing_ones(box):
    box.solved("job", 'sleep 0.2; echo gate >> "$HOME/order"; false')
    for id in ("one", "two"):
        box.law(id, 'echo start >> "$HOME/order"; sleep 0.1; echo end >> "$HOME/order"')
    box.run("verify", "-j", 4, exits=1)
    assert (box.home / "order").read_text().split() == ["gate", "start", "end", "start", "end"]


# Options


def test_structural_runs_nothing_and_assumes_that_gates_pass(box):
    red = f"{box.tally('anything')}; false"
    box.solved("base", red)
    box.solved("top", red, ["base"])
    box.contract("unstarted", red)
    box.law("strict", red)
    assert box.data("verify", "--structural")["status"] == {"base": "done", "top": "done", "unstarted": "open"}
    assert box.count("anything") == 0


def test_names_cover_what_they_import_and_skip_the_rest_and_the_laws(box):
    red = f"{box.tally('outside')}; false"
    box.solved("base")
    box.solved("middle", imports=["base"])
    box.solved("named", imports=["middle"])
    box.solved("top", red, ["named"])
    box.solved("stranger", red)
    box.law("strict", red)
    report = box.data("verify", "named")
    assert (report["gates"].keys(), report["status"]["named"]) == ({"base", "middle", "named"}, "done")
    assert box.count("outside") == 0


@pytest.mark.parametrize(("names", "exits"), [(["green"], 0), (["green", "red"], 1)])
def test_named_gates_are_tried_without_a_submission_and_all_must_pass(box, names, exits):
    box.contract("green")
    box.contract("red", "false")
    report = box.data("verify", *names, exits=exits)
    assert {name: gate["ok"] for name, gate in report["gates"].items()} == {name: name == "green" for name in names}
    assert report["status"]["green"] == "open"


def test_an_unknown_name_is_refused(sketch):
    assert naming(sketch.data("verify", "left", "ghost", exits=1)["errors"], "ghost")


def test_no_cache_runs_a_passing_gate_again(box):
    box.solved("job", box.tally("job"))
    box.run("verify")
    box.run("verify", "--no-cache")
    assert box.count("job") == 2


def test_junit_is_well_formed_whatever_a_gate_prints(box):
    box.solved("green")
    box.solved("noisy", r"printf '<b> & ]]> \033[1m \000 \377'; false")
    box.run("verify", "--junit", box.home / "report.xml", exits=1)
    cases = list(ElementTree.parse(box.home / "report.xml").iter("testcase"))
    [green], [noisy] = ([case for case in cases if name in case.get("name")] for name in ("green", "noisy"))
    assert green.find("failure") is None
    assert noisy.find("failure") is not None
    assert "<b> & ]]>" in "".join(noisy.itertext())
