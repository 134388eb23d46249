"""Money at the edges of a run: calls that are cut short, and what a person is told of budgets."""

import json
import os
import signal
import sys

import pytest

from sandbox import soon

# As the real one does, it tells its cost on INT, and not on TERM.
CLAUDE = f"""#!{sys.executable}
import signal
signal.signal(signal.SIGINT, lambda *_: print({json.dumps({"type": "result", "total_cost_usd": 3})!r}))
print("ready", flush=True)
signal.pause()
"""


@pytest.fixture
def leaves(box):
    for name in "ab":
        box.contract(name, f"test -f {name}.txt", serves=None)
    box.commit()
    return box


@pytest.mark.parametrize("sandbox", ["--sandbox", "--no-sandbox"])
def test_a_call_that_is_stopped_still_tells_its_cost(leaves, sandbox):
    leaves.elsewhere(leaves.home / "bin").put("claude", CLAUDE).chmod(0o755)
    leaves.env["PATH"] = f"{leaves.home / 'bin'}{os.pathsep}{leaves.env['PATH']}"
    run = leaves.spawn("run", "--with", "claude", sandbox)
    assert soon(lambda: any("ready" in log.read_text() for log in leaves.root.glob(".git/b2m-runs/*/*/output.log")))
    run.send_signal(signal.SIGINT)
    run.communicate()
    assert leaves.data("status")["usage"]["cost_usd"] == 3


def test_status_says_which_budget_ended_the_run(leaves):
    leaves.data("run", "--agent", "true", "--max-cost", 0, exits=1)
    assert 'Left "b": the money ran out (--max-cost).' in leaves.says("status")


def test_a_preset_that_is_given_as_a_command_is_pointed_out(leaves):
    [warning] = leaves.data("run", "--agent", "claude", "--dry-run")["warnings"]
    assert "`--with claude`" in warning


def test_no_name_is_dropped_when_with_is_repeated(leaves):
    assert 'no agent "clod"' in leaves.says("run", "--with", "clod", "--with", "claude", "--dry-run", exits=1)
