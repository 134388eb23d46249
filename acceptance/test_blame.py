"""`b2m verify --base` blames a change only for what it broke, and asks a scratch checkout of the base."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from sandbox import half_built, running, soon


def branched(box):
    box.commit()
    box.branch("work")
    return box


def close_right(box):
    box.put("src/right", "good\n")
    box.submission("right", files=["src/right"])


def bad_glue(box):
    """Both children are Done and the root's gate fails, so only a run at the base tells who broke it."""
    close_right(box)
    box.put("src/top", "bad\n")
    return box


def verify(box, exits, **options):
    return box.data("verify", "--no-cache", "--base", "main", exits=exits, **options)


def leftovers(box):
    return [*(box.home / "tmp").iterdir(), *box.root.glob(".git/worktrees/*")]


def test_a_good_child_merges_though_its_parents_glue_is_wrong(sketch):
    sketch.put("src/top", "bad\n")
    sketch.put("b2m.toml", f'setup = "{sketch.tally("setup")}"\n')
    close_right(branched(sketch))
    report = verify(sketch, exits=0)
    assert report["verdicts"]["top/first"] == "GATE_FAILED"
    assert any("top" in warning for warning in report["warnings"])
    assert sketch.count("setup") == 0
    assert sketch.frontier()["top"]["reason"] == "gate-failed"
    sketch.run("verify", exits=1)
    sketch.run("verify", "top", "--base", "main", exits=1)


def test_a_parent_that_already_failed_at_the_base_is_not_the_changes_fault(sketch):
    branched(bad_glue(sketch)).put("README")
    before = sketch.files()
    assert verify(sketch, exits=0)["status"]["top"] == "open"
    assert sketch.files() == before
    assert not leftovers(sketch)


def test_breaking_a_done_parent_is(sketch):
    close_right(sketch)
    branched(sketch).put("src/top", "bad\n")
    verify(sketch, exits=1)


def test_submitting_to_a_failing_parent_is(sketch):
    branched(bad_glue(sketch)).submission("top", ["left"], id="second")
    verify(sketch, exits=1)


def test_a_failing_gate_with_no_imports_always_stands(sketch):
    sketch.put("src/left", "bad\n")
    verify(branched(sketch), exits=1)


def test_a_violated_law_always_stands(sketch):
    sketch.law("clean", "false")
    verify(branched(sketch), exits=1)


def test_an_unknown_base_is_an_error_and_the_all_zero_ref_is_none(sketch):
    assert "nowhere" in sketch.data("verify", "--base", "nowhere", exits=1)["errors"][0]
    sketch.run("verify", "--base", "0" * 40)


@pytest.mark.parametrize(
    ("setup", "exits"), [("touch installed", 0), ("true", 1), ("touch installed; false", 1)], ids=str
)
def test_the_base_proves_something_only_if_its_own_setup_makes_it_fit(sketch, setup, exits):
    sketch.put(".gitignore", "installed\n")
    sketch.put("installed")
    sketch.put("acceptance/left.sh", "test -e installed\n")
    sketch.put("b2m.toml", f'setup = "{setup}"\n')
    branched(bad_glue(sketch)).put("b2m.toml", 'setup = "touch installed"\n')
    assert ("setup" in str(verify(sketch, exits)["warnings"])) == bool(exits)
    assert not leftovers(sketch)


def test_a_scratch_checkout_of_a_subfolder_has_its_submodules_and_runs_no_hooks(box):
    source = box.elsewhere(box.home / "lib")
    source.git("init", "--quiet")
    source.commit()
    project = bad_glue(half_built(box.elsewhere(box.root / "app")))
    project.git("-c", "protocol.file.allow=always", "submodule", "add", source.root, "lib")
    unpushed = box.elsewhere(project.root / "lib")
    unpushed.put("code")
    unpushed.commit()
    project.put("acceptance/left.sh", "test -e lib/code\n")
    branched(project)
    box.put(".git/hooks/post-checkout", f"#!/bin/sh\n{box.tally('hook')}\n").chmod(0o755)
    verify(project, exits=0)
    assert box.count("hook") == 0
    assert not leftovers(box)
    assert unpushed.git("status", "--porcelain") == ""


def editable_install(box, venv):
    """What `pip install -e .` leaves: a path to the checkout, in a virtual environment that is then activated."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (next(venv.glob("lib/*/site-packages")) / "glue.pth").write_text(f"{box.root / 'src'}\n", encoding="utf-8")
    return {"VIRTUAL_ENV": str(venv), "PATH": f"{venv / 'bin'}{os.pathsep}{box.env['PATH']}"}


@pytest.mark.parametrize("route", ["PYTHONPATH", "venv inside", "venv outside"])
def test_the_base_is_never_judged_by_the_changes_code(sketch, route):
    """If it were, the broken code would fail there too, and the change would be excused."""
    close_right(sketch)
    sketch.put(".gitignore", ".venv\n__pycache__\n")
    sketch.put("src/glue.py", "works = True\n")
    sketch.put("acceptance/top.sh", "python acceptance/top.py\n")
    sketch.put("acceptance/top.py", "import sys\nsys.path.append('src')\nimport glue\nassert glue.works\n")
    branched(sketch).put("src/glue.py", "works = False\n")
    if route == "PYTHONPATH":
        env = {route: str(sketch.root / "src")}
    else:
        env = editable_install(sketch, (sketch.root if route == "venv inside" else sketch.home) / ".venv")
    report = verify(sketch, exits=1, env=env)
    assert ("setup" in str(report["warnings"])) == (route == "venv outside")


def test_a_scratch_checkout_uses_the_virtual_environment_that_setup_makes(sketch):
    sketch.put(".gitignore", ".venv\n")
    sketch.put("b2m.toml", 'setup = "python -m venv --without-pip .venv"\n')
    branched(bad_glue(sketch))
    verify(sketch, exits=0, env=editable_install(sketch, sketch.home / ".venv"))


@pytest.fixture
def busy(sketch):
    """A `verify --base` that is stuck in `setup` until the test ends, and the folder of its scratch checkout."""
    hold, where = sketch.home / "hold", sketch.home / "where"
    hold.touch()
    quoted = [shlex.quote(str(path)) for path in (where, hold)]
    sketch.put("setup.sh", "test -e {0} && exit; pwd > {0}; while test -e {1}; do sleep 0.1; done\n".format(*quoted))
    sketch.put("b2m.toml", 'setup = "sh setup.sh"\n')
    with branched(bad_glue(sketch)).spawn("verify", "--no-cache", "--base", "main") as process:
        try:
            assert soon(lambda: where.exists() and where.read_text(), 60)
            yield process, Path(where.read_text().strip())
        finally:
            hold.unlink()
            process.kill()


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=lambda ending: ending.name)
def test_a_scratch_checkout_goes_when_b2m_is_killed(sketch, busy, ending):
    process, folder = busy
    process.send_signal(ending)
    assert soon(lambda: not folder.exists() and not list(sketch.root.glob(".git/worktrees/*")))


def test_the_next_run_clears_what_a_power_cut_left(sketch, busy):
    process, folder = busy
    process.send_signal(signal.SIGSTOP)
    listing = subprocess.run(["ps", "-A", "-o", "pid=", "-o", "ppid="], capture_output=True, text=True).stdout
    children = [int(pid) for pid, parent in map(str.split, listing.splitlines()) if int(parent) == process.pid]
    for pid in (*children, process.pid):
        os.kill(pid, signal.SIGKILL)
        assert soon(lambda pid=pid: not running(pid))
    assert folder.exists()
    verify(sketch, exits=0)
    assert not folder.exists()
    assert not list(sketch.root.glob(".git/worktrees/*"))


def test_a_scratch_checkout_in_use_and_the_users_worktrees_are_left_alone(sketch, busy):
    sketch.git("worktree", "add", "--detach", sketch.home / "mine")
    verify(sketch, exits=0)
    assert (busy[1] / "src/top").exists()
    assert len(sketch.git("worktree", "list").splitlines()) == 3


# Which failing gates keep a change out


@pytest.mark.parametrize(("path", "lands"), [("src/left", False), ("README", True)])
def test_a_gate_that_cannot_pass_in_a_scratch_checkout_still_guards_its_own_work(sketch, path, lands):
    sketch.put(".gitignore", "installed\n")
    sketch.put("installed")
    sketch.put("acceptance/left.sh", "test -e installed && grep -qx good src/left\n")
    sketch.commit()
    sketch.branch("work")
    sketch.put(path, "bad\n")
    sketch.commit()
    report = sketch.data("land", exits=0 if lands else 1)
    assert "left" in "".join(report["warnings" if lands else "errors"])
