"""Stamps, which show that a file is unchanged without reading it, and memos, which keep what was read from it.

A stamp is a hash of a file's status. It covers the inode's change time in nanoseconds, which no program can set back.
So, unlike git's own index, it sees an edit that keeps a file's size and mtime.
"""

import os
import stat
import sys
import threading
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from operator import attrgetter
from pathlib import Path
from typing import TypeVar

import msgspec

from b2m.version import VERSION

# Clocks tick, on some file systems only every two seconds, so a newer file could change again and keep its stamp.
SETTLE_NS = 2_000_000_000
# Saving a large memo costs about as much as reading this many small files again.
WORTH_SAVING = 500

MISSING, UNSETTLED = 0, 1

T = TypeVar("T")
FACTS = attrgetter("st_ctime_ns", "st_mtime_ns", "st_size", "st_ino", "st_mode")
# Held while looking at many files. Each call lets go of the interpreter, so two such threads mostly wake each other.
ONE_AT_A_TIME = threading.RLock()


def take(root: str, paths: Iterable[str]) -> list[int]:
    """The stamp of each path under `root`, or MISSING where there is no file."""
    stamps = []
    with opened(root) as folder:
        for path in paths:
            try:
                stamps.append(hash(FACTS(os.lstat(path, dir_fd=folder))))
            except OSError:
                stamps.append(MISSING)
    return stamps


def before_reading(file: str) -> int:
    """The stamp to keep with a file that is about to be read.

    It is UNSETTLED, which matches nothing, for a link or a file so new that it could change and keep its stamp.
    """
    try:
        status = os.lstat(file)
    except OSError:
        return MISSING
    unsettled = stat.S_ISLNK(status.st_mode) or status.st_ctime_ns > time.time_ns() - SETTLE_NS
    return UNSETTLED if unsettled else hash(FACTS(status))


def is_worth_saving(read: int, total: int) -> bool:
    """Whether to save a memo of `total` files costs less than to read again the small ones that were just `read`."""
    return read > min(40 + total // 100, WORTH_SAVING)


def recall(file: Path, kind: type[T]) -> T | None:
    """A memo, unless it is missing, damaged, or was written by another installation of b2m."""
    with suppress(OSError, msgspec.DecodeError):
        data = memoryview(file.read_bytes())
        if data[:4] == _checksum(data[4:]):
            return msgspec.msgpack.decode(data[4:], type=kind)
    return None


def remember(file: Path, memo: object) -> None:
    """Save a memo if that can be done: without it b2m is only slower. A torn write fails its checksum."""
    with suppress(OSError, UnicodeEncodeError, OverflowError):
        data = msgspec.msgpack.encode(memo)
        file.parent.mkdir(exist_ok=True)
        with file.open("wb") as out:
            out.writelines([_checksum(memoryview(data)), data])


def _checksum(data: memoryview) -> bytes:
    installation = f"{sys.hexversion} {VERSION} {os.stat(__file__).st_mtime_ns}"
    return zlib.crc32(data, zlib.crc32(installation.encode())).to_bytes(4)


@contextmanager
def opened(folder: str | bytes) -> Iterator[int]:
    """A folder in which to take the status of many files."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with ONE_AT_A_TIME:
            yield descriptor
    finally:
        os.close(descriptor)


def digest_of(value: object) -> str:
    return sha256(repr(value).encode()).hexdigest()[:32]
