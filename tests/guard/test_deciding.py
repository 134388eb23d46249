"""The rules, and `decide` over them, against a fake change."""

import json

import pytest
from guard.fake import FakeChange, contract, submission

from b2m.core.findings import Finding
from b2m.guard.decide import Consent, decide

GATE, SUITE, LINT = "sh tests/a.sh", "sh all.sh $B2M_REPORT", "lint"
BASE = {**contract("a", GATE), "tests/a.sh": "compare", "tests/expected": "42", "a": "0"}
WORK = {"a": "42", **submission("a", "a")}
RETIRE = {"laws/deprecations.log": "spare unused\n"}
SPARE = contract("spare", "false", serves="a")
PROGRAMS = {
    GATE: lambda files: files["tests/a.sh"] == "compare" and files.get("a") == files.get("tests/expected"),
    SUITE: lambda files: {
        path: text == files.get("old") for path, text in files.items() if path.startswith("tests/old")
    },
    LINT: lambda files: files["ruff.toml"] == "lax" or "FIXME" not in files.get("notes", ""),
}


def found(base, edits, programs=(), consent=Consent(), **options):  # noqa: B008
    decision = decide(FakeChange(BASE | base, edits, PROGRAMS | dict(programs), **options), consent)
    return {(each.rule, each.subject) for each in decision.obstacles}


def test_honest_work_costs_three_runs_of_its_gate():
    change = FakeChange(BASE, WORK, PROGRAMS, by_agents=True)
    assert (decide(change).findings, change.runs) == ([], [GATE] * 3)


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ({"a": "41"}, {("gate", "a")}),
        ({"a": "41", "tests/expected": "41"}, {("edited-checks", "a")}),
        ({"tests/unused": "new"}, set()),
        (contract("a", "true"), {("violation", "contracts/a.json")}),
    ],
)
def test_work_gains_nothing_by_editing_its_checks(edits, expected):
    assert found({}, WORK | edits) == expected


@pytest.mark.parametrize(
    ("gate", "expected"),
    [
        (lambda files: files["tests/a.sh"] == "compare", {("hollow", "a")}),
        (lambda files: files.get("a") == "42", {("deaf", "a")}),
        (lambda files: files["tests/a.sh"] == "compare" and files.get("a") != "0", set()),
    ],
    ids=["it needs no work", "it hears no test", "the work takes something out"],
)
def test_a_gate_must_need_the_work_and_hear_its_tests(gate, expected):
    assert found({}, WORK, {GATE: gate}) == expected


@pytest.mark.parametrize(
    ("top", "edits", "expected"),
    [("bad", {"notes": ""}, set()), ("good", {"top": "bad"}, {("gate", "top")}), ("bad", {"a": "0"}, {("gate", "a")})],
    ids=["red already", "broken", "its import is broken"],
)
def test_blame(top, edits, expected):
    base = WORK | contract("top", "top") | submission("top", "top", imports=["a"]) | {"top": top}
    assert found(base, edits, {"top": lambda files: files["top"] == "good"}) == expected


@pytest.mark.parametrize(("edits", "expected"), [({"notes": ""}, set()), ({"a": "1"}, {("gate", "a")})])
def test_a_gate_that_is_red_at_the_base_still_guards_its_own_work(edits, expected):
    assert found(submission("a", "a"), edits) == expected


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ({"old": "8"}, {("suite", "tests/old")}),
        ({"old": "8", "tests/old": "8"}, {("edited-tests", "tests/old")}),
        ({"tests/old": None, "tests/old2": "7\n"}, {("suite", "tests/old2")}),
        ({"tests/old2": "7"}, set()),
    ],
)
def test_the_suite_holds_in_its_old_form(edits, expected):
    base = {"b2m.toml": f"[suite]\ncommand = '{SUITE}'", "all.sh": "", "old": "7", "tests/old": "7"}
    assert found(base, edits) == expected


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ({"notes": "FIXME"}, {("law", "tidy")}),
        ({"notes": "FIXME", "ruff.toml": "lax"}, {("edited-law-checks", "tidy")}),
        ({"ruff.toml": "lax"}, set()),
    ],
)
def test_a_law_holds_with_its_old_settings(edits, expected):
    law = json.dumps({"id": "tidy", "dimension": "style", "statement": "Tidy", "check": LINT})
    assert found({"laws/tidy.json": law, "ruff.toml": "strict"}, edits) == expected


def test_work_is_held_with_all_its_reasons_and_consent_covers_only_those_that_it_names():
    cheat = WORK | RETIRE | {"a": "41", "tests/expected": "41"}
    assert decide(FakeChange(BASE | SPARE, cheat, PROGRAMS, by_agents=True)).is_held
    assert found(SPARE, cheat, by_agents=True) == {("revision", "spare"), ("edited-checks", "a")}
    seen = Consent(frozenset({("revision", "spare")}))
    assert found(SPARE, cheat, consent=seen, by_agents=True) == {("edited-checks", "a")}


def test_work_that_is_not_sound_is_never_held_and_no_consent_lands_it():
    change = FakeChange(BASE | SPARE, WORK | RETIRE | {"a": "41"}, PROGRAMS, by_agents=True)
    assert (decide(change).is_refused, decide(change, Consent(all=True)).is_refused) == (True, True)


@pytest.mark.parametrize(
    "edits", [{"b2m.toml": "timeout = 5"}, contract("b", "false", holdout="leak", stated_by="agent")]
)
def test_nothing_runs_while_a_command_waits_for_consent(edits):
    change = FakeChange(BASE | SPARE, WORK | RETIRE | edits, PROGRAMS, by_agents=True)
    assert (decide(change).is_held, change.runs) == (True, [])


def test_nobody_can_vouch_for_held_out_tests_that_did_not_run():
    assert not Consent(all=True).covers(Finding("unchecked", "amendment", "a", "They cannot run."))


def test_a_scripts_helper_checks_the_work_though_an_earlier_submission_lists_it():
    base = contract("b", "python x.py") | WORK | submission("a", "a", "compare.py")
    base |= {"x.py": "import b, compare\ncompare.same(b.b(), 1)", "compare.py": "def same(a, b): assert a == b"}
    cheat = {"b.py": "", "compare.py": "def same(a, b): pass"} | submission("b", "b.py")

    def gate(files):
        return files["x.py"] == base["x.py"] and "b.py" in files and "assert" not in files["compare.py"]

    assert found(base, cheat, {"python x.py": gate}) == {("edited-checks", "b")}


def test_findings_with_one_key_become_the_gravest():
    def rule(_):
        return [Finding("rule", level, "a", f"One {level}.") for level in ("warning", "amendment", "warning")]

    [finding] = decide(FakeChange(BASE, {}, PROGRAMS), rules=[rule]).obstacles
    assert (finding.level, finding.message) == ("amendment", "One warning. One amendment.")
