"""Deleting temporary folders, even if b2m is killed outright."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from b2m.host.git.repository import LOCATING_VARIABLES

# Waits for its stdin to close, as it does however b2m ends. If that came with no word, it runs $0 in the first folder,
# and should that fail it deletes nothing. It tries to delete again because a dying gate may still be writing, and some
# build tools leave folders read-only.
_SCRIPT = """read -r _ || (cd "$1" || exit 0; eval "$0") || exit
for try in 1 2 3; do rm -rf -- "$@" && break; chmod -R u+rwx "$@"; sleep 0.3; done"""


class Sweeper:
    """Deletes some paths when it is told to, or when this process ends. Then it first runs the script `salvage`."""

    def __init__(self, *paths: Path, salvage: str = ":", locks: Sequence[int] = ()) -> None:
        """`locks` are descriptors that it keeps open, and so locked, until it is done."""
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT, salvage, *paths],
            env={name: value for name, value in os.environ.items() if name not in LOCATING_VARIABLES},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            pass_fds=locks,
        )

    def sweep(self) -> None:
        self._process.communicate(b"now\n")

    def salvage_and_sweep(self) -> None:
        self._process.communicate()
