"""A second agent tries to break finished work, and only what it can show counts."""

import json
import shlex

import pytest

FITTED, RIGHT = "echo 'echo 4' > double.sh", "echo 'echo $(($1 * 2))' > double.sh"
WHY = "double 3 gives 4, and the ticket says twice any number"
MENDS = f"if grep -qF '{WHY}' \"$B2M_FRAME\"; then {RIGHT}; else {FITTED}; fi"
TWICE = 'test "$(sh double.sh 9173)" = 18346'
SUITE = 'for each in tests/*.sh; do sh "$each" || exit 1; done'


def draft(**fields):
    record = json.dumps({"name": "double", "interface": "It doubles", "acceptance": "sh acceptance/double.sh"} | fields)
    gate = """mkdir -p acceptance; echo 'test "$(sh double.sh 2)" = 4' > acceptance/double.sh"""
    return f"{gate}; echo {shlex.quote(record)} > $B2M_RECORD"


def report(*findings, criteria=()):
    return f'echo {shlex.quote(json.dumps({"findings": findings, "criteria": criteria}))} > "$B2M_FINDINGS"'


def finding(test=TWICE, kind="unmet", path="tests/found.sh"):
    claim = {"kind": kind, "why": WHY, "command": f"sh {path}", "files": [path]}
    return f"echo {shlex.quote(test)} > {path}; {report(claim)}"


def agent(box, **turns):
    cases = "".join(f"{turn}) {box.tally(turn)}; {lines};;\n" for turn, lines in ({"draft": draft()} | turns).items())
    (box.home / "agent.sh").write_text(f"cat >> ~/$B2M_TURN.prompts\ncase $B2M_TURN in\n{cases}esac\n")
    return "--agent", "sh ~/agent.sh"


def calls(box):
    return box.count("work"), box.count("challenge")


@pytest.fixture
def ticket(box):
    box.run("init")
    box.put("one.sh", "echo 1\n")
    box.put("tests/one.sh", 'test "$(sh one.sh)" = 1\n')
    box.put("b2m.toml", f"[suite]\ncommand = '{SUITE}'\n")
    box.run("add", "Add double", "--name", "double", "--description", "It should give twice any number.")
    box.commit()
    return box


def night(box, *flags, exits=0, **turns):
    return box.data("run", "--trust-drafts", *agent(box, **turns), *flags, exits=exits)


def test_a_finding_is_mended_unseen_and_its_test_lands(ticket):
    work = f"{MENDS}; b2m submit double --notes 'Trust me'"
    challenge = f"git grep -l 'Trust me' $(git rev-list HEAD) > ~/notes; echo junk > one.sh; {finding()}"
    run = night(ticket, work=work, challenge=challenge)
    assert (run["closed"], run["dead_ends"], calls(ticket)) == (["double"], 0, (2, 1))
    assert run["attempts"] == 2, "the draft and the build count, and the mend does not"
    assert (ticket.get("tests/found.sh"), ticket.get("one.sh")) == (f"{TWICE}\n", "echo 1\n")
    built, challenged = ((ticket.home / f"{turn}.prompts").read_text() for turn in ("work", "challenge"))
    assert built.index("twice any number") < built.index("## Constraints")
    assert "9173" not in built
    assert [fact for fact in ("twice any number", "It doubles", "+echo 4") if fact not in challenged] == []
    assert "Trust me" not in challenged + (ticket.home / "notes").read_text()
    said = ticket.says("status")
    assert [fact for fact in (WHY, "suite held", "no laws", "no person read the draft") if fact not in said] == []


@pytest.mark.parametrize(
    "challenge",
    [
        finding("true"),
        finding("false", "regression"),
        finding("false", path="double.sh"),
        f"echo 'echo 0' > double.sh; {finding()}",
    ],
)
def test_what_does_not_reproduce_costs_no_call(ticket, challenge):
    night(ticket, work=RIGHT, challenge=challenge)
    assert (calls(ticket), (ticket.root / "tests/found.sh").exists()) == ((1, 1), False)


def test_a_challenger_overwrites_no_test(ticket):
    night(ticket, work=MENDS, challenge=finding(path="tests/one.sh"))
    assert ("one.sh" in ticket.get("tests/one.sh"), ticket.get("tests/one_double.sh")) == (True, f"{TWICE}\n")


def test_tests_that_are_added_to_a_file_land_in_it(ticket):
    night(ticket, work=MENDS, challenge=finding(path="tests/one.sh").replace("> tests", ">> tests"))
    assert ticket.git("ls-files", "tests").split() == ["tests/one.sh"]
    assert ticket.get("tests/one.sh").splitlines()[1:] == [TWICE]


@pytest.mark.parametrize(
    "fields",
    [
        {"command": "cd HERE && sh HERE/tests/found.sh", "files": "HERE/tests/found.sh"},
        {"command": "sh tests/found.sh"},
    ],
    ids=["absolute", "unlisted"],
)
def test_a_true_finding_counts_in_a_careless_report(ticket, fields):
    careless = report({"kind": "unmet", "why": WHY} | fields, {"kind": "doubt", "why": "Is 0 even"}, criteria=None)
    challenge = f'{finding()}; {careless}; sed -i "s|HERE|$PWD|g" "$B2M_FINDINGS"'
    night(ticket, work=MENDS, challenge=challenge)
    assert (calls(ticket), ticket.get("tests/found.sh")) == ((2, 1), f"{TWICE}\n")
    assert "Is 0 even" in ticket.says("status")


def test_a_challenger_that_is_killed_is_called_again(ticket):
    night(ticket, work=MENDS, challenge=f"test -e ~/killed || {{ touch ~/killed; kill -9 $$; }}; {finding()}")
    assert (calls(ticket), ticket.get("tests/found.sh")) == ((2, 2), f"{TWICE}\n")


@pytest.mark.parametrize(
    ("mend", "other_side"),
    [("b2m ask double 'Only 2 was meant'", "Only 2 was meant"), (f"{RIGHT}; echo 'echo 2' > one.sh", "was refused")],
)
def test_a_finding_that_stands_is_held_with_both_sides(ticket, mend, other_side):
    work = f"if grep -qF '{WHY}' \"$B2M_FRAME\"; then {mend}; else {FITTED}; fi"
    run = night(ticket, work=work, challenge=finding(), exits=1)
    assert ([need["kind"] for need in run["needs_you"]], run["dead_ends"]) == (["review"], 0)
    shown = ticket.says("review", "double")
    assert [fact for fact in (WHY, other_side, TWICE) if fact not in shown] == []
    ticket.run("land", run["for_review"][0], exits=1)
    assert ticket.data("review", "double", "--accept")["closed"] == ["double"]
    assert (ticket.get("double.sh"), ticket.get("one.sh")) == ("echo 4\n", "echo 1\n")
    assert "a person accepted" in ticket.says("status", "--markdown")


def test_whoever_builds_rejected_work_anew_reads_the_finding(ticket):
    night(ticket, work=FITTED, challenge=finding(), exits=1)
    ticket.run("review", "double", "--reject", "The challenger is right")
    assert WHY in ticket.data("frame", "double")["text"]


def test_neither_a_budget_nor_a_limit_skips_it_or_pays_for_the_build_again(ticket):
    night(ticket, "--max-calls", 2, work=MENDS, exits=1)
    night(ticket, "--patience", 0, work=MENDS, challenge="exit 75", exits=1)
    night(ticket, "--max-calls", 1, work=MENDS, challenge=finding(), exits=1)
    assert not (ticket.root / "double.sh").exists()
    night(ticket, work=MENDS, challenge=finding())
    assert calls(ticket) == (2, 2)


def test_a_failed_criterion_is_ruled_on_again_and_a_question_reaches_the_rework(ticket):
    news = {"text": "NEWS tells of it.", "pass": False, "reason": "NEWS is missing"}
    first = report({"kind": "question", "why": "Should it take text"}, criteria=[news])
    challenge = f"if test -e NEWS; then {report(criteria=[news | {'pass': True}])}; else {first}; fi"
    work = f"{RIGHT}; if grep -q 'NEWS is missing' \"$B2M_FRAME\"; then echo double > NEWS; fi"
    night(ticket, draft=draft(criteria=[news["text"], "It is fast."]), work=work, challenge=challenge)
    assert (calls(ticket), ticket.get("NEWS")) == ((2, 2), "double\n")
    said = ticket.says("status")
    assert [fact for fact in ("Criterion met: NEWS", "not checked: It is fast", "take text") if fact not in said] == []
    ticket.run("tell", "double", "Yes")
    assert "Should it take text" in ticket.data("frame", "double")["text"]


@pytest.mark.parametrize(("flags", "challenges"), [([], 1), (["--no-challenge"], 0)])
def test_work_with_no_valid_report_lands_marked(ticket, flags, challenges):
    night(ticket, *flags, work=RIGHT, challenge='echo "{" > "$B2M_FINDINGS"')
    assert calls(ticket) == (1, challenges)
    assert "not challenged" in ticket.says("status", "--markdown")


def test_another_agent_can_challenge_a_persons_contract(sketch):
    script = f"{sketch.tally('challenge')}; {report()}"
    sketch.put("b2m.toml", f'[run]\nchallenge_with = "critic"\n[agents.critic]\ncommand = {json.dumps(script)}\n')
    sketch.commit()
    sketch.run("run", "--challenge", *agent(sketch, work="echo good > src/right"))
    assert calls(sketch) == (1, 1)
    assert "B2M-Agent: agent" in sketch.git("log", "-1")


def test_a_challenger_rules_on_a_chore(ticket):
    ruling = {"text": "one.sh is explained.", "pass": True, "reason": "It has a comment"}
    record = {"name": "double", "interface": "It is tidy", "chore": True, "criteria": [ruling["text"]]}
    state = f"echo {shlex.quote(json.dumps(record))} > $B2M_RECORD"
    night(ticket, draft=state, exits=1)
    assert ticket.data("review", "double", "--accept")["warnings"] == []
    assert night(ticket, work="echo '# One.' >> one.sh", challenge=report(criteria=[ruling]))["closed"] == ["double"]
    assert "a person accepted the draft" in ticket.says("status")


def test_work_whose_challenger_runs_out_of_time_waits_for_a_person(ticket):
    night(ticket, "--max-calls", 2, work=RIGHT, exits=1)
    run = night(ticket, "--agent-timeout", 1, challenge="sleep 60", exits=1)
    [need] = run["needs_you"]
    assert (run["closed"], run["dead_ends"], need["kind"], calls(ticket)) == ([], 0, "review", (1, 1))
    assert "--agent-timeout" in need["text"]
    ticket.run("review", "double", "--accept")
    assert "not challenged, as the challenger ran into --agent-timeout" in ticket.says("status")


def test_a_whole_is_challenged_though_its_parts_could_all_be_built_at_once(box):
    box.run("init", "--root", "whole")
    for name in ("left", "right"):
        statement = "--title", name, "--interface", name, "--acceptance", f"test -s {name}"
        box.run("publish", name, *statement, "--serves", "whole")
    whole = {"name": "whole", "interface": "Both at once", "acceptance": "cat left right"}
    box.put("contracts/whole.json", json.dumps(whole))
    box.run("submit", "whole", "--import", "left", "--import", "right")
    box.commit()
    box.run("run", "-j", "2", "--challenge", *agent(box, work="echo yes > $B2M_CONTRACT", challenge=report()))
    assert calls(box) == (2, 2)
    assert "Both at once" in (box.home / "challenge.prompts").read_text()
