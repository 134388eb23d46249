"""How a gate is run: its surroundings, its neighbours, its end and its output."""

import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate

import pytest

from sandbox import running, soon

LEAVE_A_CHILD = 'sleep 60 & echo $$ $! > "$HOME/pids.new"; mv "$HOME/pids.new" "$HOME/pids"'


def outcome(box, exits=0, **options):
    """What `verify` reports of the gate of `job`."""
    return box.data("verify", exits=exits, **options)["gates"]["job"]


def all_ended(box):
    """Whether the shell that ran `LEAVE_A_CHILD` is gone, and its child too."""
    pids = (box.home / "pids").read_text().split()
    return soon(lambda: not any(map(running, pids)), 15)


def tool(box, path, script):
    box.put(path, f"#!/bin/sh\n{script}\n").chmod(0o755)


def logged(name):
    return f'echo +{name} >> "$HOME/events"; sleep 0.2; echo -{name} >> "$HOME/events"'


def events(box):
    """The starts and ends of `logged` gates in order, and how many were running after each."""
    seen = (box.home / "events").read_text().split()
    return seen, list(accumulate(1 if event.startswith("+") else -1 for event in seen))


def default_signals():
    """A test run in the background or under nohup ignores some signals, and b2m would inherit that."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


# Surroundings


@pytest.mark.parametrize(("fields", "folder"), [({}, "."), ({"workdir": "web app"}, "web app")])
def test_a_gate_runs_from_the_project_root_or_its_workdir(box, fields, folder):
    box.put("docs/page")
    box.put(f"{folder}/marker")
    box.solved("job", "test -e marker", **fields)
    assert outcome(box, cwd="docs")["ok"]


def test_a_missing_workdir_is_named_and_nothing_passes_in_its_place(box):
    box.solved("job", workdir="unbuilt")
    box.solved("other")
    report = box.data("verify", exits=1)
    assert report["status"] == {"job": "open", "other": "done"}
    assert "unbuilt" in str([report["errors"], report["gates"]])


def test_stdin_is_empty(box):
    box.solved("job", 'test -z "$(cat)"')
    with box.put("typed").open() as typed:
        assert outcome(box, stdin=typed)["ok"]


def test_each_gate_has_its_own_process_group(box):
    for name in ("one", "two"):
        box.solved(name, 'ps -o pgid= -p $$ >> "$HOME/groups"')
    box.run("verify")
    groups = set(map(int, (box.home / "groups").read_text().split()))
    assert len(groups - {os.getpgrp()}) == 2


def test_variables_of_an_enclosing_test_run_or_git_hook_are_dropped(box):
    runners = ["NODE_TEST_CONTEXT", "NODE_TEST_WORKER_ID", "PYTEST_ADDOPTS", "PYTEST_CURRENT_TEST"]
    git = ["GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"]
    kept = ["NODE_ENV", "GIT_AUTHOR_NAME", "MY_SETTING"]
    box.solved("job", 'env > "$HOME/env"')
    box.run("verify", env=dict.fromkeys(runners + git + kept, str(box.home / "nowhere")))
    seen = {line.partition("=")[0] for line in (box.home / "env").read_text().splitlines()}
    assert seen & {*runners, *git, *kept} == set(kept)


@pytest.mark.parametrize("fields", [{}, {"workdir": "src"}], ids=["root", "workdir"])
def test_the_checkouts_venv_comes_first_on_path(box, fields):
    box.put("src/file")
    tool(box, ".venv/bin/git", "echo ours")
    box.solved("job", 'test "$(git --version)" = ours', **fields)
    assert outcome(box)["ok"]


@pytest.mark.parametrize(
    ("env", "blamed"),
    [("git, absent-tool", {"absent-tool"}), ("old-tool>=10", {"old-tool"}), ("old-tool>=9, git", set())],
    ids=["missing", "too old", "met"],
)
def test_a_failure_mentions_the_pins_that_are_not_met(box, env, blamed):
    tool(box, "tools/old-tool", "echo v9.4.1")
    box.solved("job", "false", env=env)
    output = outcome(box, exits=1, env={"PATH": f"{box.root / 'tools'}{os.pathsep}{box.env['PATH']}"})["output"]
    assert {name for name in ("absent-tool", "old-tool") if name in output} == blamed


def test_an_unmet_pin_does_not_fail_a_passing_gate(box):
    box.solved("job", env="absent-tool>=3")
    assert outcome(box)["ok"]


# Neighbours


def test_ready_gates_run_at_the_same_time(box):
    for name in ("a", "b", "c"):
        meet = 'until test -e "$HOME/a" -a -e "$HOME/b" -a -e "$HOME/c"; do sleep 0.02; done'
        box.solved(name, f'touch "$HOME/{name}"; {meet}', timeout=20)
    box.run("verify", "-j", 3)


@pytest.mark.parametrize("jobs", [1, 2])
def test_no_more_gates_run_at_once_than_asked(box, jobs):
    for name in ("a", "b", "c"):
        box.solved(name, logged(name))
    box.run("verify", "-j", jobs)
    assert max(events(box)[1]) <= jobs


def test_an_exclusive_gate_runs_alone(box):
    for name in ("a", "b", "m", "y", "z"):
        box.solved(name, logged(name), exclusive=name == "m")
    box.run("verify", "-j", 5)
    seen, busy = events(box)
    start = seen.index("+m")
    assert (busy[start], seen[start + 1]) == (1, "-m")


def test_a_gate_that_verifies_its_own_project_gets_an_error(box):
    box.solved("job", f'{box.tally("job")}; test -n "$NESTED" || (cd contracts && NESTED=yes b2m verify)')
    gate = outcome(box, exits=1)
    assert (gate["exit_code"], box.count("job")) == (1, 1)


def test_a_gate_may_read_its_own_project_and_verify_another(box):
    box.elsewhere(box.root / "example").solved("part", box.tally("part"))
    box.solved("job", "b2m verify --structural && b2m verify --dir example")
    assert outcome(box)["ok"]
    assert box.count("part") == 1


# The end of a run


def test_the_run_ends_with_the_shell_and_what_it_left_is_killed(box):
    box.solved("job", f"trap '' TERM; {LEAVE_A_CHILD}")
    assert outcome(box, timeout=30)["ok"]
    assert all_ended(box)


def test_a_timeout_sends_term_first_and_never_passes(box):
    box.solved("job", f"trap 'echo tidied-up; exit 0' TERM; {LEAVE_A_CHILD}; wait", timeout=1)
    gate = outcome(box, exits=1, timeout=30)
    assert (gate["ok"], gate["timed_out"]) == (False, True)
    assert "tidied-up" in gate["output"]
    assert all_ended(box)


def test_a_gate_that_ignores_term_is_killed(box):
    box.solved("job", f"trap '' TERM; {LEAVE_A_CHILD}; wait", timeout=1)
    assert outcome(box, exits=1, timeout=30)["timed_out"]
    assert all_ended(box)


def test_the_default_timeout_is_a_setting_that_a_record_overrides(box):
    box.put("b2m.toml", "timeout = 1\n")
    box.solved("hasty", "sleep 60")
    box.solved("patient", "sleep 1.2", timeout=30)
    gates = box.data("verify", "-j", 2, exits=1, timeout=30)["gates"]
    assert (gates["hasty"]["timed_out"], gates["patient"]["ok"]) == (True, True)


def test_a_law_times_out_like_a_gate(box):
    box.contract("top")
    box.law("slow", f"trap 'exit 0' TERM; {LEAVE_A_CHILD}; wait", timeout=1)
    assert not box.data("verify", exits=1, timeout=30)["laws"]["slow"]["ok"]
    assert all_ended(box)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_however_b2m_is_stopped_no_gate_outlives_it(box, name):
    box.solved("job", f"trap 'exit 0' TERM; {LEAVE_A_CHILD}; wait")
    box.solved("top", box.tally("top"), ["job"])
    with box.spawn("verify", preexec_fn=default_signals) as process:
        try:
            assert soon((box.home / "pids").exists)
            process.send_signal(signal.Signals[name])
            _, err = process.communicate(timeout=30)
        finally:
            process.kill()
    assert process.returncode == 130 if name == "SIGINT" else process.returncode != 0
    assert b"Traceback" not in err
    assert all_ended(box)
    assert box.count("top") == 0


@pytest.mark.parametrize("command", ["kill -KILL $$", "no-such-command", "if then"])
def test_a_gate_that_dies_or_cannot_start_fails(box, command):
    box.solved("job", command)
    gate = outcome(box, exits=1)
    assert (gate["ok"], gate["timed_out"]) == (False, False)


# Output


def test_both_streams_are_kept_in_any_encoding(box):
    box.solved("job", r"printf 'café \351\377\n'; echo complaint >&2; false")
    output = outcome(box, exits=1)["output"]
    assert "café" in output
    assert "complaint" in output


@pytest.mark.parametrize("exits", [0, 1])
def test_of_a_flood_the_head_and_tail_are_kept(box, exits):
    box.solved("job", f"echo opening; yes | head -c 30000000; echo closing; exit {exits}")
    output = outcome(box, exits=exits)["output"]
    assert len(output) < 1_000_000
    assert "opening" in output
    assert "closing" in output


@pytest.mark.parametrize("in_git", [True, False])
def test_an_edit_of_the_same_size_within_the_same_second_is_what_the_gate_tests(box, in_git):
    if not in_git:
        shutil.rmtree(box.root / ".git")
    box.put(".gitignore", "__pycache__/\n")
    source = box.put("pkg/mul.py", "def mul(a, b): return a * b\n")
    box.put("pkg/other.py", "")
    box.solved("mul", "python -c 'import pkg.other; from pkg.mul import mul; assert mul(2, 3) == 6'")
    box.run("verify")
    written = source.stat().st_mtime_ns
    box.put("pkg/mul.py", "def mul(a, b): return a + b\n")
    os.utime(source, ns=(written, written))
    [sound] = box.root.glob("pkg/__pycache__/other.*.pyc")
    before = sound.stat().st_mtime_ns
    assert box.data("verify", exits=1)["status"] == {"mul": "open"}
    assert sound.stat().st_mtime_ns == before


# Commands that run gates in one checkout at the same time


def with_database(name):
    """A gate that fails if it runs beside itself."""
    return f'mkdir "$HOME/{name}.db" && sleep 0.3 && rmdir "$HOME/{name}.db"'


def test_first_submissions_of_one_contract_never_run_its_gate_side_by_side(box):
    box.contract("top", with_database("top"), serves=None)
    with ThreadPoolExecutor() as pool:
        verdicts = pool.map(lambda _: box.data("submit", "top", env={"REAL_B2M": "1"})["verdict"], range(3))
        assert sorted(verdicts) == ["ACCEPTED", "DUPLICATE", "DUPLICATE"]


def test_two_that_go_on_to_their_parents_do_not_wait_for_each_other_for_ever(box):
    for name, other in (("left", "right"), ("right", "left")):
        box.contract(name, f'touch "$HOME/{name}"; until test -e "$HOME/{other}"; do sleep 0.05; done', serves=None)
        box.solved(f"over-{name}", with_database("shared"), imports=[name], serves=None)
    with ThreadPoolExecutor() as pool:
        left = pool.submit(box.data, "submit", "left", env={"REAL_B2M": "1"})
        assert soon((box.home / "left").exists)
        assert sorted(box.data("submit", "right")["closed"]) == ["over-right", "right"]
        assert sorted(left.result()["closed"]) == ["left", "over-left"]


# Which of the gates that are due starts first


def test_the_longest_chain_goes_first(box):
    imports = {"top": ["a-leaf", "middle"], "a-leaf": [], "middle": ["z-lower"], "z-lower": ["z-deep"], "z-deep": []}
    for name, children in imports.items():
        box.solved(name, f"echo {name} >> order", imports=children, serves=None)
    box.run("verify", "-j", 1)
    assert box.get("order").split() == ["z-deep", "z-lower", "a-leaf", "middle", "top"]
