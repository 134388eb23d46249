"""A run adds up what its calls cost, and stops calling when a budget is spent."""

import json
import os
import signal
import sys

import pytest

from sandbox import soon

SOLVE = "mkdir -p src; echo good > src/$B2M_CONTRACT"
TELL = """echo '{"cost_usd": 1.5, "input_tokens": 100, "output_tokens": 10}' > "$B2M_USAGE" """


def leaves(box, *names, **fields):
    for name in names:
        box.contract(name, f"grep -qx good src/{name}", serves=None, **fields)
    box.commit()


def figures(usage):
    return [usage[key] for key in ("calls", "input_tokens", "output_tokens", "cost_usd")]


@pytest.mark.parametrize("budget", [("--max-cost", 2), ("--max-tokens", 220)])
def test_a_budget_stops_new_calls_and_what_is_under_way_lands(box, budget):
    leaves(box, "a", "b", "c")
    report = box.data("run", "--agent", f"{SOLVE}; {TELL}", *budget, exits=1)
    assert (report["closed"], report["warnings"]) == (["a", "b"], [])
    assert budget[0] in report["skipped"]["c"]
    for told in (report, box.data("status")):
        assert figures(told["usage"]) == [2, 200, 20, 3]
        assert figures(told["usage_by_contract"]["b"]) == [1, 100, 10, 1.5]
    assert "$3.00" in box.says("status")


def test_no_call_starts_after_the_hours_are_over(box):
    leaves(box, "a")
    report = box.data("run", "--agent", SOLVE, "--max-hours", 1e-9, exits=1)
    assert report["usage"]["calls"] == 0
    assert "--max-hours" in report["skipped"]["a"]


def test_an_unknown_cost_is_null_and_its_budget_is_said_to_be_unmeasured(box):
    leaves(box, "a", "b")
    report = box.data("run", "--agent", SOLVE, "--max-cost", 5)
    assert figures(report["usage"]) == [2, None, None, None]
    [warning] = report["warnings"]
    assert "--max-cost" in warning


def test_the_judges_calls_count_for_their_contract(box):
    judge = f"""{TELL}; echo '{{"pass": true, "reason": "It is."}}'"""
    box.put("b2m.toml", f"[model]\ncommand = {json.dumps(judge)}\n[judge]\nmin_score = 0.5\n")
    leaves(box, "a", criteria=["It is good"])
    report = box.data("run", "--agent", f"{SOLVE}; {TELL}", "--sandbox")
    assert figures(report["usage"]) == figures(report["usage_by_contract"]["a"]) == [4, 400, 40, 6]


def test_what_a_killed_run_spent_is_not_forgotten(box):
    leaves(box, "a", "b")
    with box.spawn(
        "run", "--agent", f"[ $B2M_CONTRACT = a ] || {{ {box.tally('b')}; sleep 60; }}; {SOLVE}; {TELL}"
    ) as run:
        assert soon(lambda: box.count("b"), 60)
        run.kill()
    assert figures(box.data("status")["usage"]) == [2, 100, 10, 1.5]
    box.run("run", "--agent", f"{SOLVE}; {TELL}")
    assert figures(box.data("stats", "--structural")["usage"]) == [3, 200, 20, 3]


# Money at the edges of a run: calls that are cut short, and what a person is told of budgets

# As the real one does, it tells its cost on INT, and not on TERM.
CLAUDE = f"""#!{sys.executable}
import signal
signal.signal(signal.SIGINT, lambda *_: print({json.dumps({"type": "result", "total_cost_usd": 3})!r}))
print("ready", flush=True)
signal.pause()
"""


@pytest.fixture
def two_leaves(box):
    for name in "ab":
        box.contract(name, f"test -f {name}.txt", serves=None)
    box.commit()
    return box


@pytest.mark.parametrize("sandbox", ["--sandbox", "--no-sandbox"])
def test_a_call_that_is_stopped_still_tells_its_cost(two_leaves, sandbox):
    two_leaves.elsewhere(two_leaves.home / "bin").put("claude", CLAUDE).chmod(0o755)
    two_leaves.env["PATH"] = f"{two_leaves.home / 'bin'}{os.pathsep}{two_leaves.env['PATH']}"
    run = two_leaves.spawn("run", "--with", "claude", sandbox)
    assert soon(lambda: any("ready" in log.read_text() for log in two_leaves.root.glob(".git/b2m-runs/*/*/output.log")))
    run.send_signal(signal.SIGINT)
    run.communicate()
    assert two_leaves.data("status")["usage"]["cost_usd"] == 3


def test_status_says_which_budget_ended_the_run(two_leaves):
    two_leaves.data("run", "--agent", "true", "--max-cost", 0, exits=1)
    assert 'Left "b": the money ran out (--max-cost).' in two_leaves.says("status")


def test_a_preset_that_is_given_as_a_command_is_pointed_out(two_leaves):
    [warning] = two_leaves.data("run", "--agent", "claude", "--dry-run")["warnings"]
    assert "`--with claude`" in warning


def test_no_name_is_dropped_when_with_is_repeated(two_leaves):
    assert 'no agent "clod"' in two_leaves.says("run", "--with", "clod", "--with", "claude", "--dry-run", exits=1)
