"""Temporary folders that are deleted even if b2m is killed outright."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from b2m.host.system.watchdog import Watchdog

# It tries again because a dying gate may still be writing, and some build tools leave folders read-only.
_DELETE = 'for try in 1 2 3; do rm -rf -- "$@" && break; chmod -R u+rwx "$@"; sleep 0.3; done'


def deleter(*paths: Path, locks: Sequence[int] = ()) -> Watchdog:
    """A watchdog that deletes `paths`, when it is closed or b2m is killed."""
    return Watchdog(*paths, always=_DELETE, locks=locks)


@contextmanager
def temporary_folder(purpose: str) -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix=f"b2m-{purpose}-")).resolve()
    with deleter(folder):
        yield folder
