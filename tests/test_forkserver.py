"""A fork of the sandbox's server must behave as the installed `b2m` does, or the other tests prove little."""

import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from forkserver import ForkServer
from sandbox import B2M, inherited_environment, may_fork, running, soon


@pytest.fixture(scope="module")
def server():
    return ForkServer(inherited_environment())


def forked(server, box, *arguments, timeout=120):
    return server.run([B2M, *arguments], box.root, box.env, timeout)


@pytest.mark.parametrize("arguments", ["frontier --structural", "show absent --json", "verify --no-such-flag"])
def test_it_prints_and_exits_alike(server, sketch, arguments):
    fork, real = forked(server, sketch, *arguments.split()), sketch.finish(*arguments.split(), env={"REAL_B2M": "1"})
    assert (fork.returncode, fork.stdout, fork.stderr) == (real.returncode, real.stdout, real.stderr)


def test_a_gate_sees_the_same_surroundings(server, box):
    box.solved("top", "{ pwd; umask; trap; cat; env | sort; } > ~/seen", serves=None)
    box.run("verify", "--no-cache", env={"REAL_B2M": "1"})
    real = (box.home / "seen").read_text().replace("REAL_B2M=1\n", "")
    box.env["EARLIER_CALL"] = "yes"
    forked(server, box, "--version")
    del box.env["EARLIER_CALL"]
    assert forked(server, box, "verify", "--no-cache").returncode == 0
    assert (box.home / "seen").read_text().replace("REAL_B2M=1\n", "") == real


@pytest.mark.parametrize(("name", "code"), [("INT", 130), ("KILL", -signal.SIGKILL)])
def test_a_signal_gives_its_exit_code(server, box, name, code):
    box.solved("top", f"kill -{name} $PPID; sleep 60", serves=None)
    assert forked(server, box, "verify").returncode == code
    assert forked(server, box, "--version").returncode == 0


def test_a_timeout_ends_the_fork_and_the_next_call_is_answered(server, box):
    box.solved("top", "echo $PPID > ~/pid; sleep 60", serves=None)
    forked(server, box, "--version")
    with pytest.raises(subprocess.TimeoutExpired):
        forked(server, box, "verify", timeout=1)
    assert soon(lambda: not any(running(file.read_text()) for file in box.home.glob("pid")))
    assert forked(server, box, "--version").stdout.startswith(b"b2m ")


def test_clients_that_share_a_server_are_served_at_once(server, box):
    def meet(name, other, verdict):
        own = box.elsewhere(box.home / name)
        gate = f"touch ~/{name}.here; until test -e ~/{other}.here; do sleep 0.02; done; {verdict}"
        own.solved("top", gate, serves=None)
        return forked(ForkServer(server.env, server.folder), own, "verify").returncode

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(meet, "ab", "ba", ["true", "false"])) == [0, 1]


def test_which_calls_stay_on_the_real_program(box):
    env = box.env | {"REAL_B2M": ""}
    assert [may_fork(["a new command"], env) for _ in range(2)] == [False, True]
    for change in ({"PYTHONHASHSEED": "1"}, {"LC_ALL": "POSIX"}, {"PATH": "/nowhere"}, {"REAL_B2M": "1"}):
        assert not may_fork(["a new command"], env | change)
