"""Writing and deleting files safely: one writer at a time, all of a change or none, and no litter even after a kill."""

import fcntl
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Self

from b2m.system import interrupts
from b2m.system.errors import Refusal

STAGING = ".b2m-staging-"

_FINISH = 'while [ $# -gt 0 ]; do [ ! -e "$1" ] || mv -f "$1" "$2" || exit; shift 2; done'
_locks: dict[Path, int] = {}

# It tries again because a dying gate may still be writing, and some build tools leave folders read-only.
_DELETE = 'for try in 1 2 3; do rm -rf -- "$@" && break; chmod -R u+rwx "$@"; sleep 0.3; done'


class WriteFailed(Refusal):
    """The system refused a write, as on a full disk."""


class Watchdog:
    """A shell, in a session of its own, that waits on a pipe from this process. The pipe closes however b2m ends.

    If it closes before `close` was called, the shell runs the script `if_killed`. In either case it then runs `always`.
    Both get `arguments` as "$@". `locks` are descriptors that the shell keeps open, and so locked, until it is done.
    """

    def __init__(
        self,
        *arguments: Path | str,
        if_killed: str = ":",
        always: str = ":",
        locks: Sequence[int] = (),
        stdout: IO[bytes] | int = subprocess.DEVNULL,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", f"read -r _ || {{\n{if_killed}\n}}\n{always}", "b2m", *arguments],
            env=env,
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            pass_fds=locks,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def is_alive(self) -> bool:
        return self._shell.poll() is None

    def close(self) -> None:
        """Tell the shell that b2m is alive, and wait for it to end."""
        self._shell.communicate(b"alive\n")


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


def delete(path: Path | str) -> None:
    """A file, a link or a whole folder, if there is one. Some build tools leave their folders read-only."""
    if not os.path.isdir(path) or os.path.islink(path):
        if os.path.lexists(path):
            os.unlink(path)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        open_up(path)
        shutil.rmtree(path)


def open_up(folder: Path | str) -> None:
    """Let the owner read and change all that is in a folder. Where that fails, the next use of it says so."""
    subprocess.run(["chmod", "-R", "u+rwX", folder], stderr=subprocess.DEVNULL)


@contextmanager
def temporary_folder(purpose: str) -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix=f"b2m-{purpose}-")).resolve()
    with deleter(folder):
        yield folder


def new_id(time: datetime | None = None) -> str:
    """An id that sorts by time, and that no other branch or process will choose."""
    return f"{time or datetime.now(UTC):%Y%m%d-%H%M%S}-{os.urandom(4).hex()}"


def deleter(*paths: Path, locks: Sequence[int] = ()) -> Watchdog:
    """A watchdog that deletes `paths`, when it is closed or b2m is killed."""
    return Watchdog(*paths, always=_DELETE, locks=locks)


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
