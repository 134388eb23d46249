"""Reading a project's record files from the disk."""

import errno
import os
from collections.abc import Iterator

from b2m.kernel.codec import MAX_BYTES
from b2m.kernel.names import LOG, SETTINGS, kind_at
from b2m.kernel.shelf import Shelf

MAX_LOG_BYTES = 50_000_000

# A link would let a frozen record change with its target, and a FIFO would block.
_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
_CHUNK = 65_536


def load(root: str) -> Shelf:
    shelf = Shelf()
    for path in _record_paths(root, shelf):
        load_file(root, path, shelf)
    return shelf


def load_file(root: str, path: str, shelf: Shelf) -> None:
    try:
        shelf.put(path, read(f"{root}/{path}", MAX_LOG_BYTES if path == LOG else MAX_BYTES))
    except FileNotFoundError:
        pass
    except OSError as error:
        shelf.faults[path] = [_unreadable(error)]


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


def _record_paths(root: str, shelf: Shelf) -> Iterator[str]:
    def inside(folder: str) -> list[str]:
        try:
            return [f"{folder}/{name}" for name in os.listdir(f"{root}/{folder}") if name[0] != "."]
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            shelf.faults[folder] = [_unreadable(error)]
            return []

    yield SETTINGS
    yield from filter(kind_at, inside("contracts") + inside("laws"))
    for contract in inside("impl"):
        for attempt in inside(contract):
            yield from filter(kind_at, inside(attempt))


def _unreadable(error: OSError) -> str:
    if error.errno == errno.ELOOP:
        return "is a symbolic link. Put the file itself here."
    return str(error.strerror) if error.errno == errno.EFBIG else f"cannot be read: {error.strerror}."
