"""Reading a project's record files from the disk: all of them at first, and later only those that changed."""

import errno
import os
from pathlib import Path

from msgspec import Struct

from b2m.host.system import stamps
from b2m.kernel.records.codec import MAX_BYTES
from b2m.kernel.records.paths import LOG, MESSAGES, RECORD_TOPS, SETTINGS, kind_at, meant_as
from b2m.kernel.records.record_set import RecordSet

MAX_LOG_BYTES = 50_000_000

# A link would let a frozen record change with its target, and a FIFO would block.
_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
_CHUNK = 65_536


class Index(Struct):
    """A project's records, with the stamp of each file and folder that they were read from."""

    records: RecordSet
    stamps: dict[str, int]


def load(root: str, memo: Path | None) -> Index:
    index = (memo and stamps.recall(memo, Index)) or Index(RecordSet(), dict.fromkeys(RECORD_TOPS, stamps.UNSETTLED))
    now = stamps.take(root, index.stamps)
    stale = [path for (path, then), stamp in zip(index.stamps.items(), now, strict=True) if stamp != then]
    for path in stale:
        stale += _refresh(root, path, index)
    if memo and stamps.is_worth_saving(len(stale), len(index.stamps)):
        stamps.remember(memo, index)
    for name in os.listdir(root):
        if name != SETTINGS and name.lower() == SETTINGS:
            index.records.faults[name] = [_miscased(SETTINGS)]
    return index


def read(file: str, limit: int = MAX_BYTES) -> bytes:
    descriptor = os.open(file, _FLAGS)
    try:
        data = os.read(descriptor, _CHUNK)
        if len(data) == _CHUNK:
            data += os.read(descriptor, limit)
    finally:
        os.close(descriptor)
    if len(data) > limit:
        raise OSError(errno.EFBIG, f"is over {limit // 1_000_000} MB, the limit. Move long text to a file of its own.")
    return data


def _refresh(root: str, path: str, index: Index) -> list[str]:
    """Read a record or list a folder again. Returns the paths in the folder that the index has yet to see."""
    file = f"{root}/{path}"
    if path in index.stamps:
        index.records.drop(path)
    index.stamps[path] = stamps.before_reading(file)
    try:
        if not kind_at(path):
            if (meant := meant_as(path)) and os.path.isfile(file):
                index.records.faults[path] = [_miscased(meant)]
            inside = (f"{path}/{name}" for name in os.listdir(file) if name[0] != ".")
            return [child for child in inside if child not in index.stamps and _is_wanted(child)]
        if kind_at(path) in MESSAGES and os.path.realpath(file) != f"{os.path.realpath(root)}/{path}":
            # Git knows it by another path, so the guard would not see who brought it.
            raise OSError(errno.ELOOP, "")
        index.records.put(path, read(file, MAX_LOG_BYTES if path == LOG else MAX_BYTES))
    except (FileNotFoundError, NotADirectoryError):
        if path not in RECORD_TOPS and index.stamps[path] == stamps.MISSING:
            del index.stamps[path]
    except OSError as error:
        index.records.faults[path] = [_unreadable(error)]
        index.stamps[path] = stamps.UNSETTLED
    return []


def _is_wanted(path: str) -> bool:
    """A record, a file that is meant as one, or one of the two levels of folders under `impl/`."""
    return bool(kind_at(path) or meant_as(path)) or (path.startswith("impl/") and path.count("/") <= 2)


def _miscased(meant: str) -> str:
    return f"its name is in the wrong case. Rename it to {meant}."


def _unreadable(error: OSError) -> str:
    if error.errno == errno.ELOOP:
        return "is a symbolic link, or lies behind one. Put the file itself here."
    return str(error.strerror) if error.errno == errno.EFBIG else f"cannot be read: {error.strerror}."
