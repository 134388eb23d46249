"""`b2m run`, killed at random moments, leaves a sound main branch, and the next run finishes."""

import os
import random
import signal
import subprocess
import time
from contextlib import suppress

import psutil
import pytest

from sandbox import soon

PARTS = [f"part-{number}" for number in range(6)]
KILLS = 4

# Its first answer to every other contract is wrong, so that kills also fall among refusals.
AGENT = """echo >> ~/started.tally; echo good > src/$B2M_CONTRACT
case $B2M_CONTRACT in *[135]) mkdir ~/$B2M_CONTRACT && echo bad > src/$B2M_CONTRACT;; esac; true"""


def assert_sound(box, clone):
    """Whatever the main branch holds has passed its gate, and nothing that it held is gone."""
    clone.git("pull", "--quiet", "--ff-only")
    clone.run("verify", "--no-cache")
    assert {path.read_text() for path in clone.root.glob("src/*")} == {"good\n"}
    box.git("fsck", "--no-dangling")


@pytest.mark.parametrize(("seed", "kill"), [(1, os.kill), (2, os.killpg)], ids=["the process", "its whole group"])
def test_a_killed_run_leaves_a_sound_main_branch_and_the_next_one_finishes(sketch, seed, kill):
    for name in PARTS:
        sketch.contract(name, f"grep -qx good src/{name}", serves=None)
    sketch.commit()
    sketch.git("clone", "--quiet", ".", sketch.home / "clone")
    clone, dice = sketch.elsewhere(sketch.home / "clone"), random.Random(seed)
    arguments = ("run", "--agent", AGENT, "-j", 2)

    for round in range(KILLS):
        started = sketch.count("started")
        with sketch.spawn(*arguments, start_new_session=True, stderr=subprocess.DEVNULL) as process:
            # The first kill falls in the start-up. The others wait for an agent, however slow the machine is.
            if round:
                soon(lambda started=started: sketch.count("started") > started or process.poll() is not None)
            time.sleep(dice.uniform(0, 0.8))
            with suppress(ProcessLookupError):
                if process.poll() is None:
                    kill(process.pid, signal.SIGKILL)
        assert_sound(sketch, clone)

    assert sketch.data(*arguments)["open"] == []
    assert_sound(sketch, clone)
    assert clone.frontier() == {}
    assert (sketch.git("status", "--porcelain"), len(sketch.git("worktree", "list").splitlines())) == ("", 1)


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP, signal.SIGCONT], ids=["killed too", "slow", "alive"])
def test_a_kill_loses_no_work_whatever_becomes_of_the_watchdog(sketch, fate):
    agent = 'echo half > src/right; touch "$(git rev-parse --git-path index.lock)" ~/begun; exec sleep 120'
    with sketch.spawn("run", "--agent", agent) as process:
        assert soon((sketch.home / "begun").exists, 60)
        [watchdog] = [each for each in psutil.Process(process.pid).children() if "keeping" in " ".join(each.cmdline())]
        watchdog.send_signal(fate)
        process.kill()
    try:
        if fate != signal.SIGCONT:
            sketch.data("run", "--dry-run")
    finally:
        if fate == signal.SIGSTOP:
            watchdog.resume()

    [kept] = soon(lambda: sketch.git("branch", "--list", "--format=%(refname)", "attempts/*").split())
    assert sketch.git("show", f"{kept}:src/right") == "half"
