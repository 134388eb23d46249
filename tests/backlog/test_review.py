"""`review` on a terminal, with several drafts, and drafts in the sandbox."""

import os
import pty

import pytest

AGENT = """case $B2M_TURN in
draft) mkdir -p acceptance; echo "grep -qx good $B2M_CONTRACT.txt" > "acceptance/$B2M_CONTRACT.sh"
  [ -z "$B2M_HOLDOUT" ] || { echo 'true # secret-case' | tee "$B2M_HOLDOUT/more.sh"; more='"holdout": "sh $B2M_HOLDOUT/more.sh",'; }
  printf '{%s "name": "%s", "interface": "Says good", "acceptance": "sh acceptance/%s.sh"}' \\
    "$more" "$B2M_CONTRACT" "$B2M_CONTRACT" > "contracts/$B2M_CONTRACT.json";;
work) grep -rsl 'secret-cas[e]' "$SEARCHED" > found.txt; echo good > "$B2M_CONTRACT.txt";;
esac"""  # noqa: E501


@pytest.fixture
def tickets(box):
    for name in "abc":
        box.contract(name, "false", interface="TODO", serves=None)
    box.commit()
    return box


def held(box):
    return [work["contract"] for work in box.data("review")["held"]]


def test_a_terminal_steps_through_them(tickets):
    tickets.run("run", "--draft", "--agent", AGENT, "-j", 3, exits=1)
    ours, theirs = pty.openpty()
    with tickets.spawn("review", stdin=theirs, stdout=theirs) as review:
        os.close(theirs)
        os.write(ours, b"a\nr\nToo weak\ns\n")
        with pytest.raises(OSError, match="Input/output"):
            all(iter(lambda: os.read(ours, 4096), b""))
        assert review.wait() == 0
    os.close(ours)
    assert (held(tickets), tickets.data("frontier")["placeholders"]) == (["c"], ["b", "c"])
    assert "Too weak" in tickets.says("show", "b")


def test_one_draft_that_conflicts_stays_held_and_the_rest_land_on_the_runs_branch(tickets):
    tickets.run("run", "--draft", "--agent", AGENT, "-j", 3, "--onto", "night", exits=1)
    tickets.branch("night")
    tickets.amend("contracts/b.json", interface="TODO: think again")
    tickets.commit()
    tickets.git("switch", "--quiet", "main")
    report = tickets.data("review", "--accept", exits=1)
    assert (report["accepted"], held(tickets)) == (["a", "c"], ["b"])
    assert "conflicts" in report["errors"][0]
    assert tickets.git("ls-tree", "--name-only", "night:acceptance").split() == ["a.sh", "c.sh"]


def test_in_the_sandbox_a_builder_finds_no_held_out_case(tickets):
    (private := tickets.home / "private").mkdir()
    env = {"B2M_HOLDOUT": private, "SEARCHED": tickets.root.parent}
    options = ("--agent", AGENT, "--under", "a", "--sandbox")
    tickets.run("run", "--draft", *options, env=env, exits=1)
    assert "secret-case" in tickets.says("review", env=env)
    tickets.run("review", "--accept", env=env)
    assert tickets.data("run", *options, env=env)["closed"] == ["a"]
    assert tickets.get("found.txt") == ""


@pytest.fixture
def rivals(tickets):
    """Two runners have drafted `a`, each unseen by the other. Gives a third clone, and the two branches."""
    hub = tickets.home / "hub.git"
    tickets.git("clone", "--quiet", "--bare", ".", hub)
    tickets.git("-C", hub, "config", "uploadpack.hideRefs", "refs/heads/attempts")
    for name in ("one", "two", "reader"):
        tickets.git("clone", "--quiet", hub, tickets.home / name)
        box = tickets.elsewhere(tickets.home / name)
        if name != "reader":
            agent = AGENT.replace("Says good", f"Says {name}")
            box.run("run", "--remote", "origin", "--draft", "--under", "a", "--agent", agent, exits=1)
    tickets.git("-C", hub, "config", "--unset", "uploadpack.hideRefs")
    (box.root / ".git/b2m-runs").mkdir()
    assert "--remote origin" in box.data("review")["warnings"][0]
    return box, box.data("review", "--remote", "origin")["held"]


def test_accepting_one_of_two_drafts_lands_that_one_and_drops_the_other(rivals):
    reader, [_, second] = rivals
    assert f"b2m review {second['branch']} --accept" in reader.says("review")
    assert reader.data("review", second["branch"], "--accept")["accepted"] == ["a"]
    assert reader.record("contracts/a.json")["interface"] == second["statement"]["interface"]
    assert reader.git("ls-remote", "origin", "refs/heads/attempts/*") == ""


def test_accepting_all_takes_the_first_of_two_drafts(rivals):
    reader, [first, _] = rivals
    report = reader.data("review", "--accept")
    assert (report["accepted"], report["held"], held(reader)) == (["a"], [], [])
    assert reader.record("contracts/a.json")["interface"] == first["statement"]["interface"]


def test_rejecting_the_draft_of_a_ticket_that_is_stated_by_now_leaves_no_word(tickets):
    tickets.run("run", "--draft", "--under", "a", "--agent", AGENT, exits=1)
    tickets.amend("contracts/a.json", interface="As I want it")
    tickets.commit()
    assert tickets.data("review", "a", "--reject", "Too late")["rejected"] == ["a"]
    assert (held(tickets), list(tickets.root.glob("impl/*"))) == ([], [])


@pytest.mark.parametrize(
    ("script", "outcome", "said"),
    [
        ("echo No tests found, secret-case; exit 1", "refused", "finds no test"),
        ("echo Cannot find module secret-case; exit 1", "held", "fails before any test runs"),
        ("echo Bad option, secret-case; exit 1", "held", "fails before any test runs"),
        ("test ! -e $B2M_HOLDOUT/yours", "held", "pass already"),
    ],
)
def test_a_drafts_held_out_command_is_tried_and_sees_only_its_own_tests(tickets, script, outcome, said):
    (private := tickets.home / "private").mkdir()
    (private / "yours").touch()
    agent = AGENT.replace("true # secret-case", script).replace('more.sh",', 'more.sh $B2M_REPORT",')
    agent = agent if "exit" in script else agent.replace(" $B2M_REPORT", "")
    options = ("--agent", agent, "--under", "a", "--sandbox", "--attempts", 1)
    [trial] = tickets.data("run", "--draft", *options, env={"B2M_HOLDOUT": private}, exits=1)["history"]
    assert (trial["outcome"], said in trial["detail"], "secret-case" in trial["detail"]) == (outcome, True, False)
