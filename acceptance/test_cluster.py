"""`verify --cluster`, against a real Dask scheduler and two worker processes on loopback."""

import os
import shlex
import signal
import socket
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from sandbox import Sandbox, running, soon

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
