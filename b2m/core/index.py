"""Reading a project's records from the disk. With a memo, only the files that have changed are read again."""

import errno
import os
from pathlib import Path

from msgspec import Struct

from b2m.core.codec import MAX_BYTES
from b2m.core.layout import Layout
from b2m.core.record_set import RecordSet
from b2m.core.records import MESSAGES, SETTINGS
from b2m.system.stamps import MISSING, UNSETTLED, before_reading, is_worth_saving, recall, remember, take

MAX_LOG_BYTES = 50_000_000

# A link would let a frozen record change with its target, and a FIFO would block.
_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
_CHUNK = 65_536


class Index(Struct):
    """A project's records, with the stamp of each file and folder that they were read from."""

    records: RecordSet
    stamps: dict[str, int]


def load_index(root: str, layout: Layout, memo: Path | None) -> Index:
    index = recall(memo, Index) if memo else None
    if index is None or index.records.layout != layout:
        index = Index(RecordSet(layout=layout), dict.fromkeys(layout.tops, UNSETTLED))
    now = take(root, index.stamps)
    stale = [path for (path, then), stamp in zip(index.stamps.items(), now, strict=True) if stamp != then]
    for path in stale:
        if path in index.stamps:
            index.records.drop(path)
        index.stamps[path] = before_reading(f"{root}/{path}") if memo else UNSETTLED  # Only a memo needs it.
        stale += _refresh(root, path, index)
    if memo and is_worth_saving(len(stale), len(index.stamps)):
        remember(memo, index)
    for name in os.listdir(root):
        if name != SETTINGS and name.lower() == SETTINGS:
            index.records.faults[name] = [_miscased(SETTINGS)]
    return index


def read_file(file: str, limit: int = MAX_BYTES) -> bytes:
    """A file's bytes. A link, or a file of more than `limit`, raises OSError."""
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
    file, layout = f"{root}/{path}", index.records.layout
    try:
        if not (kind := layout.kind_at(path)):
            inside = (f"{path}/{name}" for name in os.listdir(file) if name[0] != ".")
            return [child for child in inside if child not in index.stamps and _is_wanted(layout, child)]
        if kind in MESSAGES and os.path.realpath(file) != f"{os.path.realpath(root)}/{path}":
            # Git knows it by another path, so the guard would not see who brought it.
            raise OSError(errno.ELOOP, "")
        index.records.put(path, read_file(file, MAX_LOG_BYTES if kind == "log" else MAX_BYTES))
    except (FileNotFoundError, NotADirectoryError):
        if (meant := layout.meant_as(path)) and os.path.isfile(file):
            index.records.faults[path] = [_miscased(meant)]
        if path not in layout.tops and index.stamps[path] == MISSING:
            del index.stamps[path]
    except OSError as error:
        index.records.faults[path] = [_unreadable(error)]
        index.stamps[path] = UNSETTLED
    return []


def _is_wanted(layout: Layout, path: str) -> bool:
    """A record, a file that is meant as one, or one of the two levels of folders under `impl/`."""
    is_folder = path.startswith(f"{layout.impl}/") and len(layout.steps(path)) <= 2
    return is_folder or bool(layout.kind_at(path) or layout.meant_as(path))


def _miscased(meant: str) -> str:
    return f"its name is in the wrong case. Rename it to {meant}."


def _unreadable(error: OSError) -> str:
    if error.errno == errno.ELOOP:
        return "is a symbolic link, or lies behind one. Put the file itself here."
    return str(error.strerror) if error.errno == errno.EFBIG else f"cannot be read: {error.strerror}."
