"""Running whole processes, and measuring those that give the right answer."""

import os
import resource
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

# b2m reads a file anew on every run until it is two seconds old.
_SETTLE_SECONDS = 2.2

# Clones and packages go here, and not into the user's own cache. Python deletes it on exit.
_CACHE = tempfile.TemporaryDirectory(prefix="b2m-bench-cache-")
_DROPPED = ("GIT_", "GITHUB_", "B2M_", "PYTHON", "NINJA_", "MAKEFLAGS")
_ENV = {name: value for name, value in os.environ.items() if not name.startswith(_DROPPED)} | {
    "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)]),
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "XDG_CACHE_HOME": _CACHE.name,
    "npm_config_cache": os.path.join(_CACHE.name, "npm"),
}
_REMEDIES = {
    "ninja": "Install it (`apt install ninja-build` or `brew install ninja`), or name cases that do without.",
    "npm": "Install Node.js, or name cases that do without.",
    "uv": "Install it (`pipx install uv`), or name cases that do without.",
}

# A child's peak starts at its parent's size, so the parent must be a small process.
_WEIGH = """
import resource, subprocess, sys
code = subprocess.call(sys.argv[2:])
with open(sys.argv[1], "w") as out:
    print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=out)
sys.exit(code)
"""


class Failure(Exception):
    """A tool is missing, or gave the wrong answer."""


@dataclass(frozen=True)
class Command:
    """`is_right` judges its stdout. `prepare` runs before it each time, off the clock."""

    argv: Sequence[str]
    folder: Path
    is_right: Callable[[str], bool]
    prepare: Callable[[], object] = lambda: None

    def seconds(self, launcher: Sequence[str] = ()) -> float:
        self.prepare()
        output, seconds = execute([*launcher, *self.argv], self.folder)
        if not self.is_right(output):
            raise Failure(f"`{shlex.join(self.argv)}` gave the wrong answer in {self.folder}:\n{output[:1000]}")
        return seconds

    def cpu_seconds(self) -> float:
        """What it and all its children take, in user code and in the kernel."""
        self.prepare()
        before = _children_cpu()
        replace(self, prepare=lambda: None).seconds()
        return _children_cpu() - before

    def megabytes(self) -> float:
        """The peak resident memory of its largest process."""
        return self.seconds_and_megabytes()[1]

    def seconds_and_megabytes(self) -> tuple[float, float]:
        with tempfile.NamedTemporaryFile() as peak:
            seconds = self.seconds([sys.executable, "-c", _WEIGH, peak.name])
            return seconds, int(peak.read()) * (1 if sys.platform == "darwin" else 1024) / 1e6


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def forget_slots() -> None:
    """Delete b2m's clones, so that the next run has to make its own."""
    shutil.rmtree(Path(_CACHE.name, "b2m"), ignore_errors=True)


def locate(tool: str) -> str:
    if found := shutil.which(tool, path=_ENV["PATH"]):
        return found
    raise Failure(f"The benchmark needs {tool}, which is not on PATH. {_REMEDIES.get(tool, 'Run tools/setup.')}")


def execute(argv: Sequence[str], folder: Path) -> tuple[str, float]:
    """Its stdout and its seconds. Output goes to files, so that no reader competes for a core."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        start = time.perf_counter()
        code = subprocess.call(argv, cwd=folder, env=_ENV, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
        seconds = time.perf_counter() - start
        out.seek(0)
        err.seek(0)
        output, complaints = (stream.read().decode(errors="replace") for stream in (out, err))
    if code:
        raise Failure(f"`{shlex.join(argv)}` exited {code} in {folder}:\n{output[-1000:]}\n{complaints[-1000:]}")
    return output, seconds


@contextmanager
def started(argv: Sequence[str], folder: Path) -> Iterator[IO[str]]:
    """The stdout of a process that goes on in the background, until the block ends."""
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        argv, cwd=folder, env=_ENV, stdin=quiet, stdout=subprocess.PIPE, stderr=quiet, text=True
    ) as process:
        assert process.stdout
        try:
            yield process.stdout
        finally:
            process.terminate()
            process.communicate()


def settle() -> None:
    time.sleep(_SETTLE_SECONDS)


def in_turns(rounds: int, *commands: Command) -> list[float]:
    """The median seconds of each, after a pause and one warm-up. Taking turns spreads the machine's noise evenly."""
    settle()
    _, *timed = ([command.seconds() for command in commands] for _ in range(1 + rounds))
    return [statistics.median(column) for column in zip(*timed, strict=True)]
