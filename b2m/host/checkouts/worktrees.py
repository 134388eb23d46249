"""Temporary worktrees that do not outlive b2m, however it ends."""

import fcntl
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from b2m.host.checkouts.temporary import deleter
from b2m.host.git.porcelain import Porcelain
from b2m.host.git.repository import Repository
from b2m.host.system import interrupts
from b2m.host.system.watchdog import Watchdog
from b2m.host.system.writes import write_lock

PREFIX = "b2m-scratch-"
_SALVAGE_SECONDS = 5


@contextmanager
def temporary_worktree(repository: Repository, salvage: str) -> Iterator[Path]:
    """An empty worktree with a detached HEAD, outside every other, so that no tool finds their files by looking up."""
    common = repository.common_folder
    with ExitStack() as stack:
        # Git's own bookkeeping of worktrees is not safe from two processes at once.
        with write_lock(common), interrupts.deferred():
            _remove_orphans(common)
            folder = Path(tempfile.mkdtemp(prefix=PREFIX)).resolve()
            # The claim is locked while this process or its watchdog lives, and tells the next one what to salvage.
            claim, entry = common / folder.name, common / "worktrees" / folder.name
            claimed = stack.enter_context(claim.open("wb", buffering=0))
            fcntl.flock(claimed, fcntl.LOCK_EX)
            watchdog = deleter(folder, entry, claim, salvage=salvage, locks=[claimed.fileno()])
            stack.callback(_release, repository, watchdog, entry)
            claimed.write(os.fsencode(salvage))
            Porcelain(repository.top).worktree("add", "--detach", "--no-checkout", folder, "HEAD")
        yield folder


def await_salvage(repository: Repository, run: str) -> None:
    """Give the watchdogs of a run that was killed a moment to save its agents' work."""
    for claim in repository.common_folder.glob(f"{PREFIX}*"):
        give_up = time.monotonic() + _SALVAGE_SECONDS
        with suppress(FileNotFoundError):  # The watchdog deletes its claim last.
            while os.fsencode(run) in claim.read_bytes() and time.monotonic() < give_up:
                time.sleep(0.05)


def check_out(folder: Path, commit: str, source: Path) -> None:
    """Make a worktree hold `commit`, with its submodules. Nothing built from another commit is left."""
    git = Porcelain(folder)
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
        git = Porcelain(folder, *(nearby if (source / path / ".git").exists() else ()))
        git.submodule("update", "--quiet", "--init", "--force", "--checkout", "--", path)
        if (folder / path / ".git").exists():
            Porcelain(folder / path).clean("--quiet", "-ffdx")
        _check_out_submodules(folder / path, source / path)


def _release(repository: Repository, watchdog: Watchdog, entry: Path) -> None:
    with interrupts.deferred():
        with write_lock(repository.common_folder):
            deleter(entry).close()
        watchdog.close()


def _remove_orphans(common: Path) -> None:
    """Salvage and delete what a power cut left, or a kill that took the watchdog too."""
    for claim in common.glob(f"{PREFIX}*"):
        with suppress(OSError), claim.open("rb") as claimed:
            fcntl.flock(claimed, fcntl.LOCK_EX | fcntl.LOCK_NB)
            entry = common / "worktrees" / claim.name
            link = entry / "gitdir"
            folder = (entry / os.fsdecode(link.read_bytes())).parent if link.exists() else None
            if folder and folder.name == claim.name:
                deleter(folder, entry, claim, salvage=os.fsdecode(claimed.read())).trip()
            else:
                deleter(entry, claim).close()
