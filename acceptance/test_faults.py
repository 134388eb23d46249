"""`b2m run` tells bad work from a bad moment: a fault costs no attempt, and no finished work is paid for twice."""

import json
import os
import random
import shlex
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from sandbox import soon

SOLVE = "mkdir -p src; echo good > src/$B2M_CONTRACT"
FIRST = "mkdir ~/first-$B2M_CONTRACT 2>/dev/null"


def leaves(box, *names):
    for name in names:
        box.put(f"acceptance/{name}.sh", f"grep -qx good src/{name}\n")
        box.contract(name, f"sh acceptance/{name}.sh", serves=None)
    box.commit()


def run(box, script, *arguments, **options):
    return box.data("run", "--agent", f"{box.tally('agent')}; {script}", *arguments, **options)


def dead_ends(box):
    return box.git("ls-tree", "-r", "--name-only", "main").count("abandoned.json")


def person(box, script):
    return f"(cd {shlex.quote(str(box.root))} && {script})"


def test_a_limit_is_waited_out_and_the_work_goes_on_from_where_it_was(box):
    leaves(box, "a")
    report = run(box, f"{FIRST} && {{ echo half > half; exit 75; }}; test -e half && {{ {SOLVE}; }}", "--attempts", 1)
    assert (report["closed"], report["attempts"], report["usage"]["calls"], dead_ends(box)) == (["a"], 1, 2, 0)
    assert (box.get("half"), box.git("branch", "--list", "attempts/*")) == ("half\n", "")


def test_patience_bounds_the_wait(box):
    leaves(box, "a")
    report = run(box, "echo back at noon; exit 75", "--patience", 0.2, exits=1)
    assert "back at noon" in report["errors"][0]
    assert (box.count("agent"), dead_ends(box)) == (2, 0)


def test_one_outage_is_one_crash_and_its_stray_files_are_no_work(box):
    leaves(box, "a", "b", "c")
    together = "until test $(ls -d ~/first-* | wc -l) = 3; do sleep 0.05; done"
    report = run(box, f"{FIRST} && {{ {together}; date > $B2M_CONTRACT.log; exit 1; }}; {SOLVE}", "-j", 3)
    assert (report["closed"], dead_ends(box)) == (["a", "b", "c"], 0)


def test_an_agent_that_does_nothing_three_times_stops_the_run_and_costs_no_attempt(box):
    leaves(box, "a", "b", "c", "d")
    assert "Out of quota" in run(box, "echo Out of quota", "--attempts", 1, exits=1)["errors"][0]
    assert (box.count("agent"), dead_ends(box)) == (3, 0)


@pytest.mark.parametrize(("setup", "ends"), [("! test -e src/a || ! mkdir ~/failed", 0), ("! test -e src/a", 1)])
def test_a_failing_setup_is_the_changes_fault_only_if_it_repeats(box, setup, ends):
    box.put("b2m.toml", f'setup = "{setup}"\n')
    leaves(box, "a")
    report = run(box, SOLVE, "--attempts", 1, exits=ends)
    assert (box.count("agent"), dead_ends(box), report["dead_ends"]) == (1, ends, ends)


def test_a_dead_end_lands_without_a_gate_or_a_law(box):
    box.law("counted", box.tally("law"))
    leaves(box, "a")
    run(box, "echo bad > other", "--attempts", 1, exits=1)
    assert (dead_ends(box), box.count("law")) == (1, 1)


def test_work_that_git_cannot_commit_is_kept_as_files(box):
    box.put(".gitattributes", "*.bin filter=broken\n")
    leaves(box, "a", "b")
    box.git("config", "filter.broken.clean", "false")
    box.git("config", "filter.broken.required", "true")
    report = run(box, f"{SOLVE}; test $B2M_CONTRACT = b || echo weights > model.bin", exits=1)
    [need] = report["needs_you"]
    [kept] = Path(report["logs"]).glob("*/files/model.bin")
    assert (report["closed"], need["contract"], need["kind"], dead_ends(box)) == (["b"], "a", "fault", 0)
    assert str(kept.parent) in need["text"]


def test_finished_work_lands_after_a_kill_with_no_further_call(box):
    box.contract("a", "grep -qx good src/a && { ! mkdir ~/checking || sleep 60; }", serves=None)
    box.commit()
    with box.spawn("run", "--agent", SOLVE, start_new_session=True) as process:
        assert soon((box.home / "checking").exists, 60)
        os.killpg(process.pid, signal.SIGKILL)
    assert (run(box, SOLVE)["closed"], box.count("agent")) == (["a"], 0)


def test_a_busy_checkout_stops_no_work_and_the_next_run_moves_the_branch(sketch):
    sketch.contract("after", "grep -qx good src/after", serves=None, waits_for=["top"])
    sketch.commit()
    before, lock = sketch.git("rev-parse", "main"), sketch.put(".git/index.lock")
    report = run(sketch, SOLVE, exits=1)
    [need] = report["needs_you"]
    assert (report["closed"], sketch.git("rev-parse", "main")) == ([], before)
    assert need["branch"] in report["errors"][0]
    assert sketch.git("show", f"{need['branch']}:src/after") == "good"
    lock.unlink()
    assert (run(sketch, SOLVE)["closed"], sketch.count("agent")) == (["after", "right", "top"], 2)


def test_a_person_who_commits_while_the_run_waits_loses_nothing(box):
    leaves(box, "a")
    box.contract("b", "grep -qx good src/b", serves=None, waits_for=["a"])
    box.commit()
    box.put(".git/index.lock")
    commit = person(box, "rm .git/index.lock && touch news && git add news && git commit -qm News")
    report = run(box, f"{SOLVE}; test $B2M_CONTRACT = a || {commit}")
    assert (report["closed"], report["attempts"], box.count("agent")) == (["a", "b"], 2, 2)
    assert (box.git("ls-files", "news", "src").split(), box.git("status", "--porcelain")) == (
        ["news", "src/a", "src/b"],
        "",
    )


def test_the_journal_is_a_json_object_to_a_line(box):
    leaves(box, "a")
    lines = (Path(run(box, SOLVE)["logs"]) / "journal.jsonl").read_text().splitlines()
    kinds = [json.loads(line)["event"] for line in lines]
    assert (kinds[0], kinds[-1], kinds.count("calling"), kinds.count("ended")) == ("run-started", "run-ended", 1, 1)


# Correct work lands at the first call, whatever else goes wrong around it


def assert_lands_at_once(box, agent, **options):
    report = box.data("run", "--agent", f"{box.tally('calls')}; {SOLVE}; {agent}", "--attempts", 1, **options)
    assert (report["open"], report["dead_ends"], box.count("calls")) == ([], 0, 1)


@pytest.mark.parametrize(
    "mishap",
    [
        "rm .git",
        "rm .git; git init -q",
        'echo junk > "$(git rev-parse --git-path index)"',
        "touch \"$(printf 'caf\\351')\" \"$(printf 'two\\nlines')\" ./-rf ':(top)x'; printf '\\377'",
    ],
    ids=["no .git", "a new .git", "a corrupt index", "odd names"],
)
def test_an_agents_mishap_does_not_cost_its_work(sketch, mishap):
    assert_lands_at_once(sketch, mishap)


@pytest.mark.parametrize("call", ["write-tree", "diff-tree"])
def test_one_failing_git_call_does_not_cost_the_work(sketch, call):
    script = f"""#!/bin/sh
case "$*" in *"{call}"*) if [ -e ~/armed ] && rm ~/armed; then echo 'fatal: Input/output error' >&2; exit 128; fi;; esac
exec {shlex.quote(shutil.which("git"))} "$@"
"""
    git = sketch.elsewhere(sketch.home).put("bin/git", script)
    git.chmod(0o755)
    env = {"PATH": f"{git.parent}{os.pathsep}{sketch.env['PATH']}", "REAL_B2M": "1"}
    assert_lands_at_once(sketch, "touch ~/armed", env=env)
    assert not (sketch.home / "armed").exists()


def test_the_report_names_no_branch_whose_work_has_landed(sketch):
    said = sketch.says("run", "--agent", f"mkdir ~/once && touch half && exit 75; {SOLVE}")
    assert "limited" in said
    assert "did not land" not in said


# `b2m run`, killed at random moments, leaves a sound main branch, and the next run finishes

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
