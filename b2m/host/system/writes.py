"""Changing a project's files: one writer at a time, and all of a change or none of it."""

import fcntl
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

from b2m.host.system import interrupts
from b2m.host.system.watchdog import Watchdog
from b2m.kernel.messages.errors import Refusal

STAGING = ".b2m-staging-"

_FINISH = 'while [ $# -gt 0 ]; do [ ! -e "$1" ] || mv -f "$1" "$2" || exit; shift 2; done'
_locks: dict[Path, int] = {}


class WriteFailed(Refusal):
    """The system refused a write, as on a full disk."""


@contextmanager
def write_lock(folder: Path) -> Iterator[None]:
    """Exclude other writers. The folder itself is locked, so no lock file is left in the tree or needed in `.git`."""
    with ExitStack() as stack:
        descriptor = os.open(folder, os.O_RDONLY)
        stack.callback(os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        _locks[folder] = descriptor
        stack.callback(_locks.pop, folder)
        for abandoned in folder.glob(f"{STAGING}*"):
            abandoned.unlink()
        yield


def write_all(root: Path, files: Mapping[str, bytes | None]) -> None:
    """Write every file, or none. One whose content is None is deleted. Call it under `write_lock`.

    All is on the disk before the first rename, and a failed rename undoes those before it. A power cut can still
    fall between two renames, so callers list their files in an order of which every beginning is a sound map.
    """
    with interrupts.deferred(), ExitStack() as cleanup, ExitStack() as undo:
        try:
            renames = {}
            for path, data in files.items():
                target = (root / path).resolve()
                old = _stage(root, target.read_bytes(), target, cleanup) if target.exists() else None
                staged = _stage(root, data or b"", target, cleanup)
                # Deleting is a rename too: onto a staged file, which is then cleared away.
                renames[path] = (target, staged) if data is None else (staged, target), target, old
            for path in files:
                _make_folders(renames[path][1].parent, undo)
            with _finished_if_killed(root, dict(rename for rename, _, _ in renames.values())):
                for path in files:
                    (source, destination), target, old = renames[path]
                    source.replace(destination)
                    undo.callback(old.replace, target) if old else undo.callback(target.unlink)
        except OSError as error:
            raise WriteFailed(f"Could not write {path}: {error.strerror}.", "Nothing was changed.") from None
        undo.pop_all()


def _finished_if_killed(root: Path, renames: Mapping[Path, Path]) -> AbstractContextManager[object]:
    """If b2m is killed in the block, a watchdog that shares its lock does the renames that are left."""
    if len(renames) < 2:
        return nullcontext()
    paths = (path.absolute() for pair in renames.items() for path in pair)
    return Watchdog(*paths, if_killed=_FINISH, locks=[_locks[root]] if root in _locks else [])


def _stage(root: Path, data: bytes, target: Path, cleanup: ExitStack) -> Path:
    staged = root / f"{STAGING}{os.urandom(8).hex()}"
    cleanup.callback(staged.unlink, missing_ok=True)
    with staged.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    with suppress(FileNotFoundError):  # A new file has no mode to keep.
        shutil.copymode(target, staged)
    return staged


def _make_folders(folder: Path, undo: ExitStack) -> None:
    for step in (*reversed(folder.parents), folder):
        if not step.is_dir():
            step.mkdir()
            undo.callback(step.rmdir)
