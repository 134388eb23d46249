"""`verify --cluster`, against a real Dask scheduler and two worker processes on loopback."""

import os
import re
import shlex
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest
from distributed import Client

from sandbox import REPOSITORY, Sandbox, running, soon

# Other settings listen on, or probe, addresses beyond this machine.
SERVE = """
import sys
from distributed import LocalCluster

with LocalCluster(
    n_workers=2, threads_per_worker=2, processes=True, host="127.0.0.1", protocol="tcp://",
    dashboard_address="127.0.0.1:0", worker_dashboard_address="127.0.0.1:0", scheduler_kwargs={"dashboard": False},
) as cluster:
    print(cluster.scheduler_address, flush=True)
    sys.stdin.read()
"""
ON_A_WORKER = 'test "$SIDE" = worker'


class Cluster(NamedTuple):
    address: str
    pid: int
    home: Path

    def holds_a_project(self):
        return any("contracts" in folders for _, folders, _ in os.walk(self.home))

    def worker_above(self, pid):
        while (parent := int(subprocess.check_output(["ps", "-o", "ppid=", "-p", str(pid)]))) != self.pid:
            assert parent > 1, "the gate does not run under a worker"
            pid = parent
        return pid


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """It has a home, a temporary folder and an environment of its own, as on another machine."""
    home = tmp_path_factory.mktemp("cluster")
    env = Sandbox(home, home).env | {"SIDE": "worker"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", SERVE], cwd=home, env=env, text=True, **pipes) as process:
        address = process.stdout.readline().strip()
        assert address.startswith("tcp://127.0.0.1:")
        yield Cluster(address, process.pid, home)


def remote(box, cluster, *arguments, **options):
    return box.data("verify", "--cluster", cluster.address, *arguments, **options)


def note(box, name):
    """A file that the test and the workers can both reach, quoted for the shell."""
    return shlex.quote(str(box.home / name))


def noted(box, name):
    return (box.home / name).read_text().splitlines() if (box.home / name).exists() else []


def linger(box):
    """A gate that notes its folder, its shell and a child, and then waits."""
    return f"pwd >> {note(box, 'folders')}; sleep 60 & printf '%s\\n' $$ $! >> {note(box, 'pids')}; wait"


def all_ended(box):
    return soon(lambda: not any(map(running, noted(box, "pids"))))


def timeless(report):
    return report | {"gates": {name: gate | {"seconds": 0} for name, gate in report["gates"].items()}}


def test_the_report_is_that_of_a_local_pass(box, cluster):
    box.put(".gitignore", "*.log\n")
    box.put("run", "#!/bin/sh\n").chmod(0o755)
    for path in ("edited", "deleted", "web app/café"):
        box.put(path, "old\n")
    (box.root / "link").symlink_to("web app/café")
    box.commit()
    box.put("edited", "new\n")
    box.put("untracked")
    (box.root / "deleted").unlink()
    junit = """echo '<testsuite tests="1"><testcase name="one"/></testsuite>' > "$B2M_REPORT" """
    box.solved("modes", "./run && test ! -x edited")
    box.solved("links", "test -L link && grep -q old link")
    box.solved("uncommitted", "grep -q new edited && test -e untracked && test ! -e deleted")
    box.solved("workdir", "test -e café", workdir="web app")
    box.solved("reported", junit)
    box.solved("middle", "echo closed", ["modes", "links", "uncommitted", "workdir", "reported"])
    box.solved("top", imports=["middle"], serves=None)
    box.solved("too-few", junit, min_tests=2)
    box.solved("red", r"printf 'café \377\n'; exit 3")
    box.solved("slow", "trap 'exit 0' TERM; sleep 60 & wait", timeout=1)
    box.solved("held", imports=["red"])
    local = box.data("verify", "--no-cache", exits=1)
    assert {name for name, status in local["status"].items() if status == "open"} == {"too-few", "red", "slow", "held"}
    assert timeless(remote(box, cluster, "--no-cache", exits=1)) == timeless(local)


def test_gates_run_in_a_copy_with_the_workers_environment_and_laws_run_here(box, cluster):
    box.put("file", "ours\n")
    box.solved("job", f'pwd > {note(box, "folders")}; echo theirs > file; {ON_A_WORKER} && test -z "$PRIVATE"')
    box.law("local", 'test "$SIDE" = caller && grep -q ours file')
    before = box.files()
    remote(box, cluster, env={"SIDE": "caller", "PRIVATE": "yes"})
    [folder] = map(Path, noted(box, "folders"))
    assert not folder.is_relative_to(box.root)
    assert box.files() == before
    assert soon(lambda: not folder.exists() and not cluster.holds_a_project())
    assert not list((box.home / "tmp").iterdir())


def test_a_project_in_a_subfolder_takes_its_repository_along(box, cluster):
    box.put("shared/file")
    project = box.elsewhere(box.root / "app")
    project.solved("job", f"{ON_A_WORKER} && test -e ../shared/file")
    assert remote(project, cluster)["status"] == {"job": "done"}


def test_a_project_outside_git_is_shipped_too(box, cluster):
    project = box.elsewhere(box.home / "plain")
    project.put("file")
    project.solved("job", f"{ON_A_WORKER} && test -e file")
    assert remote(project, cluster)["status"] == {"job": "done"}


def test_setup_runs_once_on_each_worker(box, cluster):
    """Three gates wait for each other, which takes both workers."""
    box.put("b2m.toml", f'setup = "pwd >> {note(box, "setups")}; touch made"\n')
    folders = note(box, "folders")
    meet = f"pwd >> {folders}; until test $(wc -l < {folders}) -ge 3; do sleep 0.05; done"
    for number in range(8):
        box.solved(f"job-{number}", f"{meet}; test -e made", timeout=30)
    remote(box, cluster)
    assert len(noted(box, "setups")) == 2
    assert set(noted(box, "setups")) == set(noted(box, "folders"))
    assert not (box.root / "made").exists()


def test_a_failing_setup_is_reported_and_no_gate_runs(box, cluster):
    box.put("b2m.toml", 'setup = "echo disk-$((6 * 7))-is-full; false"\n')
    box.solved("job", box.tally("job"))
    report = remote(box, cluster, exits=1)
    assert "disk-42-is-full" in str(report)
    assert "done" not in report.get("status", {}).values()
    assert box.count("job") == 0
    assert soon(lambda: not cluster.holds_a_project())


def test_remote_passes_stay_out_of_the_cache(box, cluster):
    box.solved("job", ON_A_WORKER)
    assert remote(box, cluster)["status"] == {"job": "done"}
    assert box.data("verify", exits=1)["status"] == {"job": "open"}


def test_ctrl_c_ends_the_remote_gates(box, cluster):
    box.solved("job", f"{ON_A_WORKER} && {{ {linger(box)}; }}")
    box.solved("top", box.tally("top"), ["job"])
    heed = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with box.spawn("verify", "--cluster", cluster.address, **heed) as process:
        try:
            assert soon(lambda: noted(box, "pids") or process.poll() is not None, 60)
            process.send_signal(signal.SIGINT)
            _, err = process.communicate(timeout=30)
        finally:
            process.kill()
    assert process.returncode == 130
    assert b"Traceback" not in err
    assert all_ended(box)
    assert box.count("top") == 0
    assert soon(lambda: not cluster.holds_a_project())


def test_an_unreachable_scheduler_is_an_error_that_names_it(box):
    box.solved("job", box.tally("job"))
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        [error] = box.data("verify", "--cluster", f"tcp://{address}", exits=1, timeout=25)["errors"]
    assert address in error
    assert box.count("job") == 0


def test_the_gate_of_a_lost_worker_ends_and_runs_again_in_another_folder(box, cluster):
    again = f"pwd >> {note(box, 'folders')} && test ! -e litter"
    box.solved("job", f"if test -e {note(box, 'pids')}; then {again}; else touch litter; {linger(box)}; fi")
    box.solved("top", box.tally("top"), ["job"])
    with box.spawn("verify", "--cluster", cluster.address) as process:
        try:
            assert soon(lambda: noted(box, "pids") or process.poll() is not None, 60)
            os.kill(cluster.worker_above(int(noted(box, "pids")[0])), signal.SIGKILL)
            out, err = process.communicate(timeout=50)
        finally:
            process.kill()
    assert process.returncode == 0, (out, err)
    assert all_ended(box)
    first, second = noted(box, "folders")
    assert first != second
    assert box.count("top") == 1


# A cluster on loopback, started by the command lines in the docs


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
