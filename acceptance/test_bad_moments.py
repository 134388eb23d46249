"""A run gets over a lost connection, a full context, a silent agent and a bug, and never pays beside another run."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from sandbox import soon

SOLVE = "mkdir -p src; echo good > src/$B2M_CONTRACT"
FIRST = "mkdir ~/first 2>/dev/null"
RUN = ("run", "--no-sandbox")


@pytest.fixture
def leaf(box):
    box.contract("a", "grep -qx good src/a", serves=None)
    box.commit()
    return box


def install_claude(box, script):
    box.elsewhere(box.home / "bin").put("claude", f"#!/bin/sh\n{script}\n").chmod(0o755)
    box.env["PATH"] = f"{box.home / 'bin'}{os.pathsep}{box.env['PATH']}"


def fails(message):
    return f"echo {shlex.quote(json.dumps({'type': 'result', 'is_error': True, 'result': message}))}; exit 1"


def outcomes(report):
    return [trial["outcome"] for trial in report["history"]]


def test_a_lost_connection_is_waited_out(leaf):
    install_claude(leaf, f"{FIRST} && {{ {fails('API Error: Connection error.')}; }}; {SOLVE}")
    assert outcomes(leaf.data(*RUN, "--with", "claude", "--no-challenge")) == ["limited", "landed"]


def test_an_overflow_hands_the_work_to_the_next_agent(leaf):
    leaf.put("b2m.toml", f"[agents.large]\ncommand = 'grep -q half src/a && {SOLVE}'\n")
    leaf.commit()
    install_claude(leaf, f"mkdir src; echo half > src/a; {fails('Prompt is too long')}")
    report = leaf.data(*RUN, "--with", "claude,large", "--attempts", 1)
    assert [(each["agent"], each["outcome"]) for each in report["history"]] == [
        ("claude", "fault"),
        ("large", "landed"),
    ]


def test_a_silent_call_is_stopped_and_its_work_is_no_dead_end(leaf):
    agent = f"{FIRST} && {{ mkdir src; echo half > src/a; sleep 600; }}; grep -q half src/a && {SOLVE}"
    report = leaf.data(*RUN, "--agent", agent, "--idle-timeout", 2, "--attempts", 1)
    assert outcomes(report) == ["crashed", "landed"]
    assert "--idle-timeout" in report["history"][0]["detail"]


def test_a_call_that_prints_or_writes_is_not_idle(leaf):
    busy = "; ".join(f"for n in $(seq 12); do {sign}; sleep 0.25; done" for sign in ("echo .", "echo . >> src/a"))
    report = leaf.data(*RUN, "--agent", f"mkdir src; {busy}; {SOLVE}", "--idle-timeout", 2)
    assert outcomes(report) == ["landed"]


def test_a_second_run_is_refused_only_on_the_same_branch_and_while_the_first_lives(leaf):
    with leaf.spawn(*RUN, "--agent", "touch ~/begun; sleep 600") as first:
        try:
            assert soon((leaf.home / "begun").exists, 60)
            [error] = leaf.data(*RUN, "--agent", SOLVE, exits=1)["errors"]
            assert "b2m status" in error
            assert leaf.data(*RUN, "--dry-run")["would_start"] == ["a"]
            assert leaf.data(*RUN, "--agent", SOLVE, "--onto", "other")["closed"] == ["a"]
        finally:
            first.kill()
    assert leaf.data(*RUN, "--agent", SOLVE)["closed"] == ["a"]


def test_a_runner_that_was_killed_as_it_pushed_does_not_offer_rejected_work_again(leaf):
    leaf.git("clone", "--quiet", "--bare", ".", hub := leaf.home / "hub.git")
    leaf.git("remote", "add", "origin", hub)
    leaf.git("clone", "--quiet", hub, leaf.home / "reader")
    reader, runner = leaf.elsewhere(leaf.home / "reader"), (*RUN, "--remote", "origin", "--agent")
    [branch] = leaf.data(*runner, "b2m revise a --set interface=Less --reason Hard", exits=1)["for_review"]
    # A kill just after the push leaves the branch here too.
    leaf.git("branch", "--no-track", branch, f"origin/{branch}")
    reader.run("review", "--remote", "origin", "a", "--reject", "No")
    report = leaf.data(*runner, SOLVE)
    assert (report["closed"], report["for_review"], leaf.git("ls-remote", "origin", branch)) == (["a"], [], "")


BUGGY = """
import sys
from b2m.launch import main
from b2m.run.landing import Lander

def fail_once(*_):
    setattr(Lander, step, sound)
    raise ZeroDivisionError

sound = getattr(Lander, step := sys.argv.pop(1))
setattr(Lander, step, fail_once)
main()
"""


@pytest.mark.parametrize(("step", "is_done"), [("conclude", True), ("check", False)])
def test_a_bug_on_another_thread_is_told_and_hangs_nothing(leaf, step, is_done):
    words = [sys.executable, "-c", BUGGY, step, *RUN, "--agent", f"{leaf.tally('calls')}; {SOLVE}"]
    done = subprocess.run(words, cwd=leaf.root, env=leaf.env, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "ZeroDivisionError" in done.stdout + done.stderr) == (70, True)
    assert (leaf.frontier() == {}, leaf.count("calls")) == (is_done, 1)
