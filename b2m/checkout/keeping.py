"""Turning what an agent left in a clone into one commit, also after b2m was killed."""

import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from b2m.checkout import commits, side_work, slots
from b2m.checkout.clone import Clone
from b2m.checkout.git_folder import Lender, exclude
from b2m.checkout.submodules import submodule_patch
from b2m.system import interrupts
from b2m.system.errors import Refusal
from b2m.system.files import Watchdog, delete, open_up
from b2m.system.git import GitFailed, Repository, detached_head

SUBMODULE_WORK = "submodules.patch"
FILES = "files"


class Unsaved(Refusal):
    """Git could not commit all of an agent's work. The message says where the files are."""


class Work(Struct, frozen=True):
    """An agent's work in the clone `top`, begun at the commit `base`. It belongs on `branch`, or else in `logs`.

    `left_out` are the paths that were there before the agent, and are not tracked. Paths are bytes, as any can occur.
    """

    top: bytes
    base: str
    branch: str
    logs: bytes
    message: str
    left_out: list[bytes]


@contextmanager
def guarded(repository: Repository, slot: Path, work: Work) -> Iterator[None]:
    """If b2m is killed in the block, a watchdog keeps the work. If that is killed too, `rescue` does so later."""
    (slot / slots.UNSAVED).write_bytes(msgspec.msgpack.encode(work))
    with Watchdog(sys.executable, "-P", "-m", __name__, repository.top, if_killed='"$@"'):
        yield


def keep(clone: Clone, slot: Path, work: Work) -> tuple[str | None, list[str]]:
    """Commit the clone's files on top of the base, and point the branch there.

    Returns that commit, or None if nothing changed, and the branches that keep the agent's side work.
    """
    with interrupts.deferred():
        try:
            commit, beside = _save_all(clone, slot, work) if has_files(clone.top) else (None, [])
        except (GitFailed, OSError) as failure:
            where = _move_out(clone.top, slot, _path(work.logs) / FILES)
            raise Unsaved(f"Git could not commit the work. Its files are in {where}.\n{failure}") from None
        (slot / slots.UNSAVED).unlink(missing_ok=True)
        if commit and commits.head_of(clone) != work.base:
            commit = commits.replay(clone, commit, work.base, work.message)
            commits.set_branch(clone.lender.repository, work.branch, commit)
    return None if commit == work.base else commit, beside


def rescue(repository: Repository) -> list[str]:
    """Keep the work that killed runs left in their slots. Returns what went wrong with that."""
    failures = []
    for slot in slots.idle(slots.folder_of(repository)):
        if (note := slot / slots.UNSAVED).exists():
            try:
                work = msgspec.msgpack.decode(note.read_bytes(), type=Work)
                keep(Clone(Lender(repository), _path(work.top), slot, {}), slot, work)
            except msgspec.DecodeError:
                note.unlink()  # It was killed while it wrote the note, so before any agent began.
            except Refusal as refusal:
                failures.append(str(refusal))
    return failures


def has_files(top: Path) -> bool:
    return top.is_dir() and not top.is_symlink() and any(top.iterdir())


def _save_all(clone: Clone, slot: Path, work: Work) -> tuple[str | None, list[str]]:
    found, copies = [], slot / slots.GIT_COPIES
    for folder in (clone.top / ".git", copies / "0"):
        with suppress(GitFailed, PermissionError):  # The agent may have broken its `.git`. Its files are still saved.
            found += side_work.fetch(clone.lender.repository, folder.parent.resolve() / folder.name)
    commit, left_out = _save(clone, work), list(map(os.fsdecode, work.left_out))
    beside = list(side_work.keep(clone, found, work.base, work.branch, work.message, left_out))
    delete(copies)
    return commit, beside


def _save(clone: Clone, work: Work) -> str | None:
    """Little is asked of the agent's `.git` before it is replaced, and nothing that runs a program of its choice."""
    start, forced = work.base, []
    if (clone.top / ".git").is_dir():
        # The agent may have broken its `.git`. Its files are saved all the same, but for ignored ones that it added.
        with suppress(GitFailed):
            # An agent that went to an older commit has not thereby undone the newer ones.
            if detached_head(clone.top / ".git") != work.base:
                start = clone.repository.ask("merge-base", "HEAD", work.base) or work.base
            forced = commits.added_by_force(clone, start)
    with suppress(GitFailed, PermissionError):  # Git can fail once by chance, or on what the agent has locked.
        return _commit(clone, work, start, forced, clone.index if start == work.base and clone.index.exists() else None)
    open_up(clone.top)
    return _commit(clone, work, start, forced, None)


def _commit(clone: Clone, work: Work, start: str, forced: list[str], index: Path | None) -> str | None:
    """With the `index` from when `start` was checked out, git reads only the files that have been touched since."""
    left_out = list(map(os.fsdecode, work.left_out))
    clone.renew_git_folder(start, index)
    exclude(clone.lender, clone.top, left_out)
    if not index:
        clone.git().read_tree(start)
    if patch := submodule_patch(clone.lender, clone.top, start):
        (_path(work.logs) / SUBMODULE_WORK).write_bytes(patch)
    if (commit := commits.commit_all(clone, start, work.message, forced, left_out)) == start:
        return None
    commits.set_branch(clone.lender.repository, work.branch, commit)
    return commit


def _move_out(top: Path, slot: Path, target: Path) -> Path:
    """If even that fails, as on a full disk, the files stay in their slot, which is then left alone."""
    try:
        shutil.copytree(top, target, symlinks=True, ignore=shutil.ignore_patterns(".git"), dirs_exist_ok=True)
    except OSError:
        return top
    delete(slot / slots.UNSAVED)
    return target


def _path(path: bytes) -> Path:
    return Path(os.fsdecode(path))


if __name__ == "__main__":
    time.sleep(0.2)  # The agent is being killed at this very moment.
    if found := Repository.find(Path(sys.argv[1])):
        rescue(found)
