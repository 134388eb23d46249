"""A cluster on loopback, started by the command lines in the docs."""

import re
import shlex
import socket
import subprocess
from contextlib import ExitStack, contextmanager

import pytest
from distributed import Client

from sandbox import REPOSITORY, Sandbox, running, soon


def documented(verb, port):
    [line] = re.findall(f"^dask {verb} .*", (REPOSITORY / "docs/cache.md").read_text(), re.MULTILINE)
    return shlex.split(line.replace("8786", str(port)))


@contextmanager
def started(words, home):
    # Dask drops an idle worker's copy of a value in rounds, which are made frequent here.
    env = Sandbox(home, home).env | {"DASK_DISTRIBUTED__SCHEDULER__ACTIVE_MEMORY_MANAGER__INTERVAL": "100ms"}
    with subprocess.Popen(words, cwd=home, env=env) as process:
        try:
            yield
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """Of a scheduler with two workers."""
    home = tmp_path_factory.mktemp("cluster")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with ExitStack() as stack:
        for verb in ("scheduler", "worker", "worker"):
            stack.enter_context(started(documented(verb, port), home))
        with Client(f"tcp://127.0.0.1:{port}", timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield f"tcp://127.0.0.1:{port}"


def transfers(address):
    """How many values the workers have fetched from each other."""
    with Client(address, set_as_default=False) as client:
        return sum(client.run(lambda dask_worker: dask_worker.state.transfer_incoming_count_total).values())


def test_a_worker_that_idles_keeps_its_tree(box, address):
    box.put("b2m.toml", f'setup = "{box.tally("setup")}"\n')
    box.solved("early-1")
    box.solved("early-2")
    began, over = box.home / "lull-began", box.home / "lull-over"
    lull = f"sleep 1; touch {began}; until test -e {over}; do sleep 0.1; done"
    box.solved("lull", lull, ["early-1", "early-2"])
    for number in range(4):
        box.solved(f"late-{number}", "sleep 0.2", ["lull"])
    with box.spawn("verify", "--cluster", address) as caller:
        assert soon(began.exists, 60)
        so_far = transfers(address)
        over.touch()
        assert caller.wait(60) == 0
    assert box.count("setup") == 2
    assert transfers(address) == so_far


def test_a_killed_caller_leaves_no_gate_and_no_tree(box, address):
    note = box.home / "note"
    box.solved("job", f'echo $$ "$PWD" > {note}.new; mv {note}.new {note}; sleep 600', timeout=600)
    with box.spawn("verify", "--cluster", address) as caller:
        assert soon(note.exists, 60)
        caller.kill()
    pid, folder = note.read_text().split()
    assert soon(lambda: not running(pid) and not (box.home / folder).exists())


def test_held_out_tests_stay_here_and_find_what_their_gate_builds(box, address):
    (private := box.home / "private").mkdir()
    holdout = f'test -e built && test "$PWD" = "{box.root}" && test "$B2M_HOLDOUT" = "{private}"'
    box.solved("a", 'touch built && test -z "$B2M_HOLDOUT"', serves=None, holdout=holdout)
    box.solved("b", serves=None, holdout="false")
    report = box.data("verify", "--cluster", address, env={"B2M_HOLDOUT": str(private)}, exits=1)
    assert report["status"] == {"a": "done", "b": "open"}
