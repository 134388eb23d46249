"""The numbered folders in which a repository's clones live between uses.

They lie in the user's cache folder, and not in the repository: tools look upward for `node_modules` and `conftest.py`.
A slot is in use while its folder is locked. Taking, making and deleting slots is done under the lock of their parent.
"""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256
from itertools import count
from pathlib import Path

from b2m.system.errors import Refusal
from b2m.system.files import delete, write_lock
from b2m.system.git import Repository

# A slot that has this file holds an agent's work that is on no branch yet. It is neither reused nor deleted.
UNSAVED = "unsaved"
# In the sandbox, an agent works on copies of the clone's `.git` folders. The top's is the one named `0`.
GIT_COPIES = "git"
_LENDER = "lender"
_SIZE = "size"


@contextmanager
def slot(repository: Repository, role: str) -> Iterator[Path]:
    """A slot that nobody else is using, and that was last used in the same role. Its name is its number."""
    folder = folder_of(repository)
    with ExitStack() as stack:
        with write_lock(folder):
            (folder / _LENDER).write_bytes(os.fsencode(repository.common_folder))
            for number in count(1):
                if not (found := folder / str(number)).exists():
                    (found / role).mkdir(parents=True)
                if (found / role).exists() and not (found / UNSAVED).exists() and _lock(found, stack):
                    break
        os.utime(found)
        (found / _SIZE).unlink(missing_ok=True)
        yield found


def idle(folder: Path) -> Iterator[Path]:
    """The slots in a repository's folder that are not in use. Each is locked until the next is asked for."""
    with write_lock(folder):
        for found in sorted(folder.glob("[0-9]*")):
            with ExitStack() as stack:
                if _lock(found, stack):
                    yield found


def clear(repository: Repository) -> list[int]:
    """Delete a repository's idle slots. Returns the bytes that each held."""
    freed = []
    for found in idle(folder_of(repository)) if existing(repository) else ():
        if not (found / UNSAVED).exists():
            freed.append(size(found))
            delete(found)
    return freed


def existing(repository: Repository) -> list[Path]:
    """A repository's slots, in use or not. Asking makes no folder."""
    return [found for folder in _places(repository) for found in folder.glob("[0-9]*")]


def trim(repository: Repository, most_bytes: float) -> None:
    """Delete idle slots of any repository: those whose repository is gone, then the oldest until the rest fit."""
    with suppress(FileNotFoundError):  # Another process is trimming too, and will finish the job.
        slots = sorted(folder_of(repository).parent.glob("*/[0-9]*"), key=os.path.getmtime, reverse=True)
        total, doomed = 0, set()
        for found in slots:
            held = _size_if_idle(found)
            if not os.path.isdir((found.parent / _LENDER).read_bytes()) or total + held > most_bytes:
                doomed.add(found)
            else:
                total += held
        for folder in {found.parent for found in doomed}:
            for found in idle(folder):
                if found in doomed and not (found / UNSAVED).exists():
                    delete(found)
            if os.listdir(folder) == [_LENDER] and not os.path.isdir((folder / _LENDER).read_bytes()):
                delete(folder)


def size(slot: Path) -> int:
    """The bytes that a slot holds. It is measured only if it has been used since that was last noted."""
    try:
        return int((slot / _SIZE).read_text())
    except (FileNotFoundError, ValueError):
        return _measure(slot)


def folder_of(repository: Repository) -> Path:
    for folder in _places(repository):
        with suppress(OSError):  # The home folder may be read-only, as in a container. Then the next place serves.
            folder.parent.mkdir(0o700, parents=True, exist_ok=True)
            if folder.parent.stat().st_uid == os.getuid() and os.access(folder.parent, os.W_OK):
                folder.mkdir(exist_ok=True)
                return folder
    raise Refusal(
        "There is no place for a clone outside the repository.", "Set XDG_CACHE_HOME to a folder of your own."
    )


def _size_if_idle(slot: Path) -> int:
    """0 for a slot that is in use. The size of any other is noted, for the next time."""
    if (slot / _SIZE).exists():
        return size(slot)
    with ExitStack() as stack:
        if not _lock(slot, stack):
            return 0
        held = _measure(slot)
        with suppress(OSError):  # On a full disk, it is measured again next time.
            (slot / _SIZE).write_text(str(held))
        return held


def _measure(slot: Path) -> int:
    """All counts: what agents and gates have built, and the sandbox's package caches. Linked files count once."""
    sizes = {}
    for folder, _, names in os.walk(slot):
        for name in names:
            with suppress(OSError):  # It has just gone.
                status = os.lstat(f"{folder}/{name}")
                sizes[status.st_ino] = status.st_size
    return sum(sizes.values())


def _places(repository: Repository) -> list[Path]:
    """Where a repository's slots may lie, the best first."""
    name = sha256(os.fsencode(repository.common_folder)).hexdigest()[:12]
    cache = os.environ.get("XDG_CACHE_HOME", "")
    homes = (
        Path(cache if os.path.isabs(cache) else os.path.expanduser("~/.cache"), "b2m"),
        Path(tempfile.gettempdir(), f"b2m-{os.getuid()}"),
    )
    return [home / name for home in map(Path.resolve, homes) if not home.is_relative_to(repository.top)]


def _lock(folder: Path, stack: ExitStack) -> bool:
    """Lock a slot until `stack` closes, unless it is in use."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return False
    stack.callback(os.close, descriptor)
    return True
