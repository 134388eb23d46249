"""Held-out tests decide with the gate, and an agent learns nothing of them but a count."""

import shlex

import pytest

HONEST, HARD_CODED = "echo $(($1 * 2))\n", "echo 2\n"
HOLDOUT = 'sh "$B2M_HOLDOUT/double.sh"'
SECRET = "secret case 21"
CASES = f"""\
echo {SECRET} in "$B2M_HOLDOUT" | tee left-behind
test "$(sh double.sh 21)" = 42 || fault='<failure>{SECRET}</failure>'
echo "<testsuite><testcase name='1'/><testcase name='{SECRET}'>$fault</testcase></testsuite>" > "${{1:-/dev/null}}"
test -z "$fault"
"""


@pytest.fixture
def private(box):
    (folder := box.home / "private").mkdir()
    (folder / "double.sh").write_text(CASES)
    box.put("tests/double.sh", 'test -z "$B2M_HOLDOUT" && test "$(sh double.sh 1)" = 2\n')
    box.contract("double", "sh tests/double.sh", serves=None, holdout=f'{HOLDOUT} "$B2M_REPORT"')
    box.commit()
    return {"B2M_HOLDOUT": str(folder)}


def submit(box, work):
    box.put("double.sh", work)
    box.submission("double", files=["double.sh"])
    box.commit()


def writes(work):
    return f"printf %s {shlex.quote(work)} > double.sh"


def test_a_dead_end_says_only_how_many_cases_failed_and_status_shows_the_rest(box, private):
    agent = f"{{ cat; env; grep -rs '' .; }} >> {box.home}/seen; {writes(HARD_CODED)}"
    report = box.says("run", "--agent", agent, "--attempts", 2, env=private, exits=1)
    seen = (box.home / "seen").read_text(errors="replace") + box.git("log", "--all", "--patch") + report
    assert "1 of its 2 held-out cases failed" in seen
    assert (SECRET in seen, private["B2M_HOLDOUT"] in seen) == (False, False)
    assert SECRET in box.says("status")


def test_honest_work_lands(box, private):
    assert box.data("run", "--agent", writes(HONEST), env=private)["closed"] == ["double"]
    assert box.data("verify", env=private)["unchecked"] == []


def test_a_pass_counts_only_for_the_folder_that_it_was_earned_with(box, private):
    submit(box, HARD_CODED)
    assert box.data("verify")["unchecked"] == ["double"]
    assert box.data("verify", env=private, exits=1)["failed"] == ["double"]
    box.put("double.sh", HONEST)
    box.put(".gitignore", "left-behind\n")
    assert [box.data("verify", env=private)["gates"]["double"]["cached"] for _ in range(2)] == [False, True]
    (box.home / "private/double.sh").write_text(CASES.replace("42", "43"))
    box.run("verify", env=private, exits=1)


def test_without_the_folder_land_refuses_and_run_leaves_it(box, private):
    report = box.data("run", "--agent", box.tally("agent"), exits=1)
    assert ("B2M_HOLDOUT" in report["skipped"]["double"], box.count("agent")) == (True, 0)
    box.branch("work")
    submit(box, HONEST)
    assert "B2M_HOLDOUT" in box.says("land", "--allow-amendments", exits=1)
    assert box.data("land", env=private)["closed"] == ["double"]


def test_it_holds_in_a_cascade(box, private):
    box.contract("part", "test -e part", serves="double")
    box.put("double.sh", HARD_CODED)
    box.submission("double", ["part"], ["double.sh"])
    box.put("part")
    assert box.data("submit", "part", env=private)["closed"] == ["part"]


@pytest.mark.parametrize("folder", ["missing", "tests"])
def test_a_folder_that_is_missing_or_inside_the_repository_is_an_error(box, private, folder):
    said = box.says("run", "--agent", box.tally("agent"), env={"B2M_HOLDOUT": str(box.root / folder)}, exits=1)
    assert ("B2M_HOLDOUT" in said, box.count("agent"), (box.root / "impl").exists()) == (True, 0, False)


def test_it_is_frozen_and_only_a_person_lets_a_revision_shed_it(box, private):
    box.contract("half", "false", serves="double", holdout=HOLDOUT)
    box.commit()
    box.branch("work")
    box.amend("contracts/half.json", holdout="true")
    assert "holdout" in box.says("check-immutability", "--allow-amendments", exits=1)
    box.git("restore", ".")
    box.run("revise", "half", "--set", "interface=Halves", "--reason", "Clearer")
    box.run("check-immutability")
    box.run("revise", "half-v2", "--set", "holdout=null", "--reason", "Too hard")
    assert "held-out" in box.says("check-immutability", exits=1)
    box.run("check-immutability", "--allow-amendments")


def test_the_sandbox_shows_the_folder_to_the_held_out_command_alone(box, private):
    peek = f"cat {private['B2M_HOLDOUT']}/double.sh"
    box.law("blind", f"! {peek}")
    box.put("b2m.toml", f"setup = '! {peek}'\n")
    box.commit()
    agent = f"! {peek} && {writes(HONEST)}"
    assert box.data("run", "--sandbox", "--agent", agent, env=private)["closed"] == ["double"]
