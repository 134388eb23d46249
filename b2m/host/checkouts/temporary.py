"""Temporary folders that are deleted even if b2m is killed outright."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from b2m.host.git.repository import unlocated_environment
from b2m.host.system.watchdog import Watchdog

# It tries again because a dying gate may still be writing, and some build tools leave folders read-only.
_DELETE = 'for try in 1 2 3; do rm -rf -- "$@" && break; chmod -R u+rwx "$@"; sleep 0.3; done'


def deleter(*paths: Path, salvage: str = ":", locks: Sequence[int] = ()) -> Watchdog:
    """A watchdog that deletes `paths`.

    After a kill it first runs the script `salvage` in the first of them. If that fails, it deletes nothing.
    """
    rescue = f'(cd "$1" || exit 0\n{salvage}\n) || exit'
    return Watchdog(*paths, if_killed=rescue, always=_DELETE, locks=locks, env=unlocated_environment())


@contextmanager
def temporary_folder(purpose: str) -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix=f"b2m-{purpose}-")).resolve()
    with deleter(folder):
        yield folder
