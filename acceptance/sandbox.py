"""A throwaway project in a real git repository, driven through the installed `b2m` command."""

import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

from forkserver import ForkServer

REPOSITORY = Path(__file__).resolve().parent.parent
BIN = Path(sys.executable).parent
B2M = str(BIN / "b2m")


def inherited_environment():
    """The caller's environment without its git settings, CI markers or the variables of an enclosing gate."""
    inherited = ("GIT_", "GITHUB_", "B2M_", "PYTEST_", "XDG_", "PYTHONDONTWRITEBYTECODE", "FORCE_COLOR", "FORK_SERVER")
    return {key: value for key, value in os.environ.items() if not key.startswith(inherited) and key != "CI"}


def private_environment(home):
    env = inherited_environment()
    for role in ("AUTHOR", "COMMITTER"):
        env |= {f"GIT_{role}_NAME": "test", f"GIT_{role}_EMAIL": "test@example.org"}
    return env | {
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "PATH": f"{BIN}{os.pathsep}{env['PATH']}",
        "GIT_CONFIG_NOSYSTEM": "1",
        "B2M_SANDBOX": "0",
        # The plugins installed for b2m's own tests would add a third to each start of a project's pytest.
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }


# `tools/with-fork-server` sets the variable, so that many test processes share one server.
_server = ForkServer(inherited_environment(), os.environ.get("FORK_SERVER"))


def may_fork(arguments, env):
    """Whether a fork of the server can stand in for the installed program. `REAL_B2M=1` says never.

    The first use of each command with a server is real, so that the imports which b2m puts off are tested too.
    """
    command = str(arguments[0]) if arguments else ""
    return _server.suits(env) and not env.get("REAL_B2M") and not _server.is_new(command)


class Sandbox:
    """`root` is the project. `home` is a private folder outside it, for anything that must not be in the tree."""

    def __init__(self, root, home):
        self.root, self.home = Path(root), Path(home)
        self.root.mkdir(parents=True, exist_ok=True)
        (self.home / "tmp").mkdir(parents=True, exist_ok=True)
        self.env = private_environment(self.home)

    def elsewhere(self, root):
        return Sandbox(root, self.home)

    def put(self, path, content="text\n"):
        """Write bytes or text as they are, and anything else as JSON."""
        if not isinstance(content, str | bytes):
            content = json.dumps(content, indent=2, ensure_ascii=False) + "\n"
        target = self.root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content if isinstance(content, bytes) else content.encode())
        return target

    def get(self, path):
        return (self.root / path).read_text(encoding="utf-8")

    def record(self, path):
        return json.loads(self.get(path))

    def amend(self, path, **fields):
        self.put(path, self.record(path) | fields)

    def files(self):
        """Every file outside `.git`, with its bytes."""
        found = (path.relative_to(self.root) for path in self.root.rglob("*") if path.is_file())
        return {str(path): (self.root / path).read_bytes() for path in found if ".git" not in path.parts}

    def contract(self, name, acceptance="true", **fields):
        stated = {"name": name, "title": f"The {name}", "interface": f"{name} works", "acceptance": acceptance}
        self.put(f"contracts/{name}.json", stated | {"nl_description": "", "serves": "top", "env": ""} | fields)

    def submission(self, name, imports=(), files=(), id="first", **fields):
        kind = "decomposition" if imports else "implementation"
        stated = {"contract": name, "kind": kind, "imports": list(imports), "files": list(files)}
        self.put(f"impl/{name}/{id}/meta.json", stated | fields)

    def solved(self, name, acceptance="true", imports=(), files=(), **fields):
        """A contract with one submission, `<name>/first`."""
        self.contract(name, acceptance, **fields)
        self.submission(name, imports, files)

    def law(self, id, check, **fields):
        self.put(f"laws/{id}.json", {"id": id, "dimension": "quality", "statement": "Be good", "check": check} | fields)

    def tally(self, name):
        """A shell command that counts its own runs; `count(name)` reads the total."""
        return f"echo >> {shlex.quote(str(self.home / name))}.tally"

    def count(self, name):
        tally = self.home / f"{name}.tally"
        return tally.stat().st_size if tally.exists() else 0

    def git(self, *arguments):
        done = subprocess.run(["git", *map(str, arguments)], cwd=self.root, env=self.env, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode().strip()

    def commit(self, message="Change"):
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)

    def branch(self, name, start="main"):
        self.git("switch", "--quiet", "--create", name, start)

    def spawn(self, *arguments, env=None, cwd=".", **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [B2M, *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.root / cwd, env=self.env | (env or {}), **pipes | options)

    def finish(self, *arguments, timeout=120, env=None, cwd=".", **options):
        """Run b2m to its end, and return the `CompletedProcess`. Options for `Popen` need the real program."""
        command = [B2M, *map(str, arguments)]
        whole_env = {name: os.fsdecode(value) for name, value in (self.env | (env or {})).items()}
        if not options and may_fork(arguments, whole_env):
            return _server.run(command, self.root / cwd, whole_env, timeout)
        with self.spawn(*arguments, env=env, cwd=cwd, **options) as process:
            try:
                out, err = process.communicate(timeout=timeout)
            finally:
                process.kill()
        return subprocess.CompletedProcess(command, process.returncode, out, err)

    def run(self, *arguments, exits=0, **options):
        """Run b2m, check how it exits, and return its stdout and stderr."""
        done = self.finish(*arguments, **options)
        out, err = done.stdout.decode(), done.stderr.decode()
        assert "Traceback (most recent call last):" not in err.splitlines(), err
        assert done.returncode == exits, f"b2m exited {done.returncode}\n{out[-3000:]}\n{err[-3000:]}"
        return out, err

    def says(self, *arguments, **options):
        return "".join(self.run(*arguments, **options))

    def data(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options)[0])

    def frontier(self, *arguments):
        return {row["name"]: row for row in self.data("frontier", *arguments)["open"]}


def new_repository(folder):
    """An empty repository on `main`. Its path holds a space and an accent, as users' paths do."""
    box = Sandbox(folder / "my café", folder / "home")
    box.git("init", "--quiet", "--initial-branch", "main")
    return box


def half_built(box):
    """Commit a root `top` sketched over `left` (Done) and `right` (unstarted). `src/<name>` must say `good`."""
    for name in ("top", "left", "right"):
        box.put(f"acceptance/{name}.sh", f"grep -qx good src/{name}\n")
        box.contract(name, f"sh acceptance/{name}.sh", serves=None if name == "top" else "top")
    for name, imports in (("top", ["left", "right"]), ("left", [])):
        box.put(f"src/{name}", "good\n")
        box.submission(name, imports, [f"src/{name}"])
    box.commit()
    return box


def running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid).strip()], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def soon(condition, seconds=20):
    """Wait until `condition()` is true, and return its last value."""
    give_up = time.monotonic() + seconds
    while not (value := condition()) and time.monotonic() < give_up:
        time.sleep(0.02)
    return value
