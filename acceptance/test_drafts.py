"""Agents state tickets as red gates, and a person reviews what is held."""

import json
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

    shown = ticket.says("review")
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
    assert (report["closed"], report["dead_ends"], report["usage"]["calls"]) == (["greet"], 1, 3)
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
