import os
import signal

import pytest

from b2m.system import processes
from b2m.system.processes import KEPT_BYTES, Command, Pool, run

from sandbox import running, soon


@pytest.fixture(params=["pidfd", "polling"])
def command(request, tmp_path, monkeypatch):
    if request.param == "polling":
        monkeypatch.delattr(os, "pidfd_open", raising=False)
    monkeypatch.setattr(processes, "_GRACE_SECONDS", 0.1)
    return lambda script, timeout=60, cwd=tmp_path, **options: Command(script, cwd, os.environ, timeout, **options)


def test_each_key_gets_its_own_outcome_and_no_descriptor_leaks(command):
    with Pool() as pool:
        before, outcomes = len(os.listdir("/dev/fd")), {}  # The watchdog's stay open, for all pools.
        for number in range(20):
            pool.start(str(number), command(f"echo {number}; exit {number}"))
        while finished := pool.wait():
            outcomes |= finished
    assert {key: (o.exit_code, o.output) for key, o in outcomes.items()} == {str(n): (n, f"{n}\n") for n in range(20)}
    assert len(os.listdir("/dev/fd")) <= before


def test_a_flood_keeps_its_head_and_tail(command):
    outcome = run(command("echo first; yes | head -c 20000000; printf '\\377last'"))
    assert outcome.ok
    assert outcome.output.startswith("first\n")
    assert outcome.output.endswith("\ufffdlast")
    assert f"{20_000_011 - KEPT_BYTES:,} bytes left out" in outcome.output
    assert len(outcome.output) < KEPT_BYTES + 100


@pytest.mark.parametrize(
    "script", ["yes", "trap '' TERM; yes", "trap 'exit 0' TERM; sleep 60 & wait", "exec >&- 2>&-; sleep 60"]
)
def test_a_run_that_times_out_never_passes(command, script):
    outcome = run(command(script, timeout=0.1))
    assert (outcome.ok, outcome.timed_out) == (False, True)


def test_leaving_the_pool_ends_what_still_runs(command, tmp_path):
    with Pool() as pool:
        pool.start("a", command("trap '' TERM; echo $$ > new; mv new pid; sleep 60"))
        assert soon((tmp_path / "pid").exists)
    assert not running((tmp_path / "pid").read_text())


def test_any_timeout_will_do(command):
    assert run(command("true", timeout=10**400)).ok


def test_stdin_and_split_output(command, tmp_path):
    (tmp_path / "in").write_text("given")
    outcome = run(command("cat; echo aside >&2", stdin=tmp_path / "in", split=True))
    assert (outcome.stdout, outcome.output) == ("given", "aside\n")


def test_a_command_that_cannot_start_is_an_outcome(command, tmp_path):
    outcome = run(command("true", stdin=tmp_path / "gone"))
    assert (outcome.ok, outcome.exit_code) == (False, None)
    assert "could not start" in outcome.output


def test_a_command_can_be_interrupted_even_if_b2m_cannot(command):
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        assert run(command("kill -INT $$; echo survived")).exit_code == -signal.SIGINT
    finally:
        signal.signal(signal.SIGINT, before)
