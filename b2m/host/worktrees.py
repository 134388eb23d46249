"""Temporary worktrees that do not outlive b2m, however it ends."""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from b2m.host import interrupts
from b2m.host.git import Repository
from b2m.host.history import History
from b2m.host.sweeper import Sweeper
from b2m.host.writes import write_lock

PREFIX = "b2m-scratch-"


@contextmanager
def temporary_worktree(repository: Repository, salvage: str) -> Iterator[Path]:
    """An empty worktree with a detached HEAD, outside every other, so that no tool finds their files by looking up."""
    registry = repository.common_folder / "worktrees"
    with ExitStack() as stack:
        # Git's own bookkeeping of worktrees is not safe from two processes at once.
        with write_lock(repository.common_folder), interrupts.held():
            _remove_orphans(registry)
            folder = Path(tempfile.mkdtemp(prefix=PREFIX)).resolve()
            sweeper = Sweeper(folder, registry / folder.name, salvage=salvage)
            stack.callback(_release, repository, sweeper, registry / folder.name)
            History(repository.top).worktree("add", "--detach", "--no-checkout", folder, "HEAD")
            claim = os.open(registry / folder.name, os.O_RDONLY)
            stack.callback(os.close, claim)
            fcntl.flock(claim, fcntl.LOCK_EX)
        yield folder


def check_out(folder: Path, commit: str, source: Path) -> None:
    """Make a worktree hold `commit`, with its submodules. Nothing built from another commit is left."""
    git = History(folder)
    git.checkout("--quiet", "--force", "--detach", commit)
    git.clean("--quiet", "-ffdx")
    _check_out_submodules(folder, source)


def _check_out_submodules(folder: Path, source: Path) -> None:
    """Each is cloned from `source`'s own copy where there is one: that needs no network, and has unpushed commits."""
    if not (folder / ".gitmodules").is_file() or not (repository := Repository.find(folder)):
        return
    entries = repository.ask("config", "--null", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$")
    for key, _, path in (entry.partition("\n") for entry in (entries or "").split("\0") if entry):
        nearby = (f"{key.removesuffix('.path')}.url={source / path}", "protocol.file.allow=always")
        git = History(folder, *(nearby if (source / path / ".git").exists() else ()))
        git.submodule("update", "--quiet", "--init", "--force", "--checkout", "--", path)
        if (folder / path / ".git").exists():
            History(folder / path).clean("--quiet", "-ffdx")
        _check_out_submodules(folder / path, source / path)


def _release(repository: Repository, sweeper: Sweeper, entry: Path) -> None:
    with interrupts.held():
        with write_lock(repository.common_folder):
            Sweeper(entry).sweep()
        sweeper.sweep()


def _remove_orphans(registry: Path) -> None:
    """What a power cut left. A worktree that is in use has its entry locked."""
    for entry in registry.glob(f"{PREFIX}*"):
        with suppress(OSError), ExitStack() as stack:
            claim = os.open(entry, os.O_RDONLY)
            stack.callback(os.close, claim)
            fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
            folder = Path((entry / "gitdir").read_text().strip()).parent
            Sweeper(entry, *([folder] if folder.name == entry.name else [])).sweep()
