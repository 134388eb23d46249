"""Agents state tickets as red gates, and a person reviews what is held."""

import json
import os
import pty
import shlex

import pytest

STATEMENT = {"name": "greet", "interface": "src/greet says good", "acceptance": "sh acceptance/greet.sh"}
GATE = "mkdir -p acceptance; echo 'grep -qx good src/greet' > acceptance/greet.sh"


@pytest.fixture
def ticket(box):
    text = {"title": "Greet people", "nl_description": "By name, please"}
    box.contract("greet", "false", interface="TODO: state this", serves=None, **text)
    box.commit()
    return box


def agent(box, draft=GATE, work="mkdir -p src; echo good > src/greet", **fields):
    state = f"echo {shlex.quote(json.dumps(STATEMENT | fields))} > contracts/greet.json"
    prompt = f'cat > {shlex.quote(str(box.home))}/"$B2M_TURN.prompt"'
    return "--agent", f"{prompt}; case $B2M_TURN in draft) {state}; {draft};; work) {work};; esac"


def needs(box):
    return [(need["contract"], need["kind"]) for need in box.data("status")["needs_you"]]


def test_a_draft_is_held_read_accepted_and_then_built(ticket):
    assert ticket.data("run", *agent(ticket), exits=1)["usage"]["calls"] == 0
    ticket.run("run", "--draft", *agent(ticket), exits=1)
    assert "By name, please" in (ticket.home / "draft.prompt").read_text()
    assert needs(ticket) == [("greet", "review")]
    assert ticket.data("run", "--draft", *agent(ticket), exits=1)["usage"]["calls"] == 0

    shown = ticket.says("review", "greet")
    assert all(text in shown for text in ("By name, please", "src/greet says good", "grep -qx good src/greet"))
    ticket.run("review", "greet", "--accept")
    assert (needs(ticket), ticket.data("review")["held"]) == ([], [])
    assert ticket.record("contracts/greet.json")["nl_description"] == "By name, please"
    assert ticket.data("run", *agent(ticket))["closed"] == ["greet"]


def test_a_ticket_that_waits_for_another_is_drafted_too(ticket):
    ticket.contract("first", "false", serves=None)
    ticket.amend("contracts/greet.json", waits_for=["first"])
    ticket.commit()
    ticket.run("run", "--draft", "--under", "greet", *agent(ticket), exits=1)
    assert needs(ticket) == [("greet", "review")]


def test_a_rejection_drops_the_branch_and_the_next_attempt_reads_why(ticket):
    [branch] = ticket.data("run", "--draft", *agent(ticket), exits=1)["for_review"]
    ticket.run("review", "greet", "--reject", "Test an empty name too")
    assert ticket.git("branch", "--list", branch) == ""
    ticket.run("run", "--draft", *agent(ticket), exits=1)
    assert "Test an empty name too" in (ticket.home / "draft.prompt").read_text()


@pytest.mark.parametrize(
    ("draft", "fields", "cause"),
    [
        (f"{GATE}; echo early > code", {}, "code"),
        ("mkdir acceptance; echo true > acceptance/greet.sh", {}, "already passes"),
        ("true", {"acceptance": "grep -qx good src/greet"}, "gate file"),
        (GATE, {"interface": "TODO: later"}, "TODO"),
    ],
)
def test_a_draft_is_a_red_gate_and_nothing_else(ticket, draft, fields, cause):
    report = ticket.data("run", "--draft", "--trust-drafts", "--attempts", 1, *agent(ticket, draft, **fields), exits=1)
    assert (report["dead_ends"], report["for_review"]) == (1, [])
    assert cause in report["history"][0]["detail"]


def test_a_trusted_draft_lands_and_no_implementer_sees_its_held_out_tests(ticket):
    (private := ticket.home / "private").mkdir()
    draft = f"""{GATE}; echo 'grep -qx secret-case src/greet' > "$B2M_HOLDOUT/more.sh" """
    work = """mkdir -p src; echo "good$B2M_HOLDOUT" > src/greet
        if grep -q 'Dead end' "$B2M_FRAME"; then echo secret-case >> src/greet; fi"""
    options = agent(ticket, draft, work, holdout='sh "$B2M_HOLDOUT/more.sh"')
    report = ticket.data("run", "--draft", "--trust-drafts", *options, env={"B2M_HOLDOUT": private})
    assert (report["closed"], report["dead_ends"], report["usage"]["calls"]) == (["greet"], 1, 4)
    assert "secret-case" not in (ticket.home / "work.prompt").read_text()


@pytest.mark.parametrize("matches", [True, False])
def test_the_read_back_is_blind_and_a_miss_is_held(ticket, matches):
    answer = json.dumps({"demands": "A file says good", "reason": "No greeting", "pass": matches})
    prompts = shlex.quote(str(ticket.home / "model"))
    script = f"cat >> {prompts}; echo ===== >> {prompts}; echo {shlex.quote(answer)}"
    ticket.put("b2m.toml", f"[model]\ncommand = {json.dumps(script)}\n")
    ticket.commit()
    ticket.run("run", "--draft", "--trust-drafts", *agent(ticket), exits=0 if matches else 1)
    blind = (ticket.home / "model").read_text().split("=====")[0]
    assert "grep -qx good src/greet" in blind
    assert not any(text in blind for text in ("Greet people", "By name", "src/greet says good"))
    assert [each["read_back"] for each in ticket.data("review")["held"]] == ([] if matches else ["A file says good"])


def test_a_revision_is_shown_with_its_reason_and_its_diff(sketch):
    revise = "b2m revise right --set 'interface=It leans' --reason 'Upright is impossible'"
    sketch.run("run", "--agent", revise, exits=1)
    shown = sketch.says("review", "right")
    assert all(text in shown for text in ("Upright is impossible", '+  "interface": "It leans"'))
    assert "agent" in sketch.says("review", "right", "--accept", env={"B2M_CONTRACT": "right"}, exits=1)
    sketch.run("review", "right", "--accept")
    assert set(sketch.frontier()) == {"right-v2", "top"}


# `review` on a terminal, with several drafts, and drafts in the sandbox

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
    assert "secret-case" in tickets.says("review", "a", env=env)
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
