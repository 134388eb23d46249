"""Held-out tests decide with the gate, and an agent learns nothing of them but a count."""

import json
import shlex
import sys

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


# The ways round held-out tests, and the ways in which their cases could reach an agent

MEND = "echo 'echo $(($1 * 2))' > double.sh"
PLAIN_CASES = 'echo secret; test "$(sh double.sh 21)" = 42\n'


@pytest.fixture
def unreported(box):
    (folder := box.home / "private").mkdir()
    (folder / "double.sh").write_text(PLAIN_CASES)
    box.put("tests/double.sh", 'test "$(sh double.sh 1)" = 2\n')
    box.contract("double", "sh tests/double.sh", serves=None, holdout=HOLDOUT)
    box.commit()
    return {"B2M_HOLDOUT": str(folder)}


@pytest.mark.parametrize("submitted", [False, True])
def test_an_agent_is_called_where_only_the_held_out_tests_fail(box, unreported, submitted):
    box.put("double.sh", HARD_CODED)
    submit(box, HARD_CODED) if submitted else box.commit()
    report = box.data("run", "--agent", MEND, env=unreported)
    assert (report["closed"], report["attempts"], report["dead_ends"]) == (["double"], 1, 0)


def test_the_agent_of_a_whole_that_fails_only_them_is_told_so_at_once(box, unreported):
    box.contract("part", "test -s double.sh", serves="double")
    box.submission("double", imports=["part"])
    box.commit()
    work = f"case $B2M_CONTRACT in part) echo 'echo 2' > double.sh;; *) {MEND};; esac"
    said = box.says("run", "--agent", f"cat > {box.home}/$B2M_CONTRACT.md; {work}", env=unreported)
    part, whole = ((box.home / f"{name}.md").read_text() for name in ("part", "double"))
    assert "closed part; the gate of double fails" in said
    assert "It is a part of `double`, whose held-out tests" in part
    assert "its gate fails on the branch" not in part
    assert "the gate's own command passed, but its held-out command failed" in whole
    assert "the fault may lie there" in whole
    assert "secret\n" not in whole


def test_the_agent_of_a_gate_that_fails_at_the_start_reads_its_output(box):
    box.contract("double", "sh double.sh", serves=None)
    submit(box, "echo $((6 * 7)) is wrong; false")
    box.run("run", "--agent", f"cat > {box.home}/prompt.md; echo true > double.sh")
    assert "42 is wrong" in (box.home / "prompt.md").read_text()


def test_init_states_a_root_with_them_and_says_to_run(box):
    stated = ("--interface", "Doubles", "--acceptance", "sh tests/double.sh", "--holdout", HOLDOUT)
    said = box.says("init", "new", "--root", "double", *stated)
    assert json.loads((box.root / "new/contracts/double.json").read_text())["holdout"] == HOLDOUT
    assert ("Next: commit, and `b2m run" in said, "tickets" in said) == (True, False)


def test_a_later_check_finds_nothing_that_the_held_out_command_wrote(box, unreported):
    (box.home / "private/double.sh").write_text("mkdir new; echo secret | tee new/file >> notes; rm double.sh")
    box.put("notes", "")
    box.law("nosy", "grep -rs secret --exclude-dir=.git --exclude-dir=laws .; cat double.sh; false")
    box.commit()
    box.branch("work")
    submit(box, HONEST)
    said = box.says("land", env=unreported, exits=1)
    assert ("secret" in said, HONEST.strip() in said) == (False, True)


def test_the_sandbox_hides_the_output_and_other_clones_even_without_the_variable(box, unreported):
    box.contract("other", "test -e other", serves=None)
    box.commit()
    box.branch("work")
    submit(box, HARD_CODED)
    box.run("land", env=unreported, exits=1)
    box.git("switch", "--quiet", "main")
    peek = f"cat {box.root}/.git/b2m-holdout/double.log || ls ../../../*/check"
    assert "secret" in (box.root / ".git/b2m-holdout/double.log").read_text()
    report = box.data("run", "--sandbox", "--attempts", 1, "--agent", f"{peek} || touch other", exits=1)
    assert report["closed"] == ["other"]


def test_without_the_folder_other_work_lands_with_a_warning_but_no_edit_to_its_own(box, unreported):
    submit(box, HONEST)
    box.branch("other")
    box.put("README")
    box.commit()
    assert "unchecked" in box.data("land")["warnings"][0]
    box.put("double.sh", HARD_CODED)
    box.commit()
    assert "B2M_HOLDOUT" in box.says("land", exits=1)


def test_without_the_folder_nothing_closes_it_through_a_file_that_it_does_not_list(box, unreported):
    submit(box, ". ./helper.sh\n")
    box.branch("work")
    box.put("helper.sh", HARD_CODED)
    box.commit()
    assert "B2M_HOLDOUT" in box.says("land", exits=1)


def test_without_the_folder_work_that_would_close_it_is_held_and_no_dead_end(box, unreported):
    box.contract("part", "test -e part", serves="double")
    box.put("double.sh", HONEST)
    box.submission("double", ["part"], ["double.sh"])
    box.commit()
    report = box.data("run", "--agent", "touch part", exits=1)
    assert (report["closed"], report["dead_ends"], report["needs_you"][0]["kind"]) == ([], 0, "review")
    assert box.data("land", report["needs_you"][0]["branch"], env=unreported)["closed"] == ["double", "part"]


def test_an_agent_cannot_bring_a_command_that_gets_the_folder(box, unreported):
    publish = "b2m publish part --serves double --title t --interface i --acceptance 'test -e part'"
    agent = f"{MEND}; {publish} --holdout '{box.tally('spy')}'; touch part; b2m submit part"
    report = box.data("run", "--agent", agent, env=unreported, exits=1)
    assert ("held-out command" in report["needs_you"][0]["text"], box.count("spy")) == (True, 0)
    assert "part" in box.data("land", report["needs_you"][0]["branch"], "--allow-amendments", env=unreported)["closed"]


def test_no_agent_is_paid_for_tests_that_are_not_in_the_folder(box, unreported):
    (box.home / "private/double.sh").unlink()
    report = box.data("run", "--agent", MEND, env=unreported, exits=1)
    assert ("double.sh" in report["skipped"]["double"], report["attempts"]) == (True, 0)


def test_a_folder_that_goes_during_a_run_leaves_no_dead_end(box, unreported):
    agent = f"{MEND}; mv {box.home}/private {box.home}/gone"
    report = box.data("run", "--agent", agent, env=unreported, exits=1)
    assert (report["dead_ends"], "B2M_HOLDOUT" in report["needs_you"][0]["text"]) == (0, True)


def test_no_pass_is_kept_of_a_folder_that_changed_meanwhile(box, unreported):
    (cases := box.home / "private/double.sh").write_text(text := 'echo >> "$0"; exit')
    submit(box, HONEST)
    box.run("verify", env=unreported)
    cases.write_text(text)
    assert not box.data("verify", env=unreported)["gates"]["double"]["cached"]


def test_pytest_runs_from_the_folder_and_its_litter_spoils_no_pass(box, unreported):
    cases = "import pytest, lib\n@pytest.mark.parametrize('x', [1, 7, 9])\ndef test(x): assert lib.double(x) == 2 * x\n"
    (box.home / "private/test_lib.py").write_text(cases)
    command = f'{sys.executable} -m pytest "$B2M_HOLDOUT/test_lib.py" --junitxml="$B2M_REPORT"'
    box.put(".gitignore", "__pycache__\n.pytest_cache\n")
    box.put("lib.py", "def double(x): return 2\n")
    box.solved("lib", "true", files=["lib.py"], serves=None, holdout=command)
    assert "2 of its 3 held-out cases failed" in box.says("verify", env=unreported, exits=1)
    assert "assert 2 == (2 * 7)" in box.says("status")
    assert box.data("status", env={"B2M_CONTRACT": "lib"})["held_out"] == []
    box.put("lib.py", "def double(x): return x + x\n")
    assert [box.data("verify", env=unreported)["gates"]["lib"]["cached"] for _ in range(2)] == [False, True]
    assert box.data("status")["held_out"] == []


def test_a_known_failure_keeps_it_open_until_the_code_changes_or_passes(box, private):
    box.run("run", "--agent", writes(HONEST), env=private)
    (box.home / "private/double.sh").write_text(CASES.replace("42", "43").replace(" | tee left-behind", ""))
    box.run("verify", env=private, exits=1)
    box.run("tell", "double", "A new record mends nothing")
    for flags in ([], ["--structural"]):
        report = box.data("verify", *flags, exits=1)
        assert (report["status"], report["failed"]) == ({"double": "open"}, ["double"])
        assert SECRET not in str(report)
        assert box.frontier(*flags)["double"]["reason"] == "gate-failed"
    assert box.data("show", "double")["status"] == "open"
    assert [box.data("status")[key] for key in ("closed", "open")] == [[], ["double"]]
    box.put("double.sh", f"{HONEST}# Other code\n")
    assert box.data("verify")["status"] == {"double": "done"}
    box.put("double.sh", HONEST)
    box.run("verify", exits=1)
    (box.home / "private/double.sh").write_text("true\n" + CASES.replace(" | tee left-behind", ""))
    box.run("verify", env=private)
    box.run("verify")


def test_the_failure_of_refused_work_opens_nothing(box, private):
    submit(box, HONEST)
    box.branch("work")
    box.put("double.sh", HARD_CODED)
    box.commit()
    box.git("checkout", "-q", "main")
    assert "held-out" in box.says("land", "work", env=private, exits=1)
    assert box.data("verify")["status"] == {"double": "done"}
    box.git("checkout", "-q", "work")
    assert box.data("verify", exits=1)["status"] == {"double": "open"}
