"""Deleting temporary folders, even if b2m is killed outright."""

import os
import subprocess
from pathlib import Path

from b2m.host.git import LOCATING_VARIABLES

# Waits for its stdin to close, as it does however b2m ends. If that came with no word, it runs $0 in the first folder.
# It tries to delete again because a dying gate may still be writing, and some build tools leave folders read-only.
_SCRIPT = """read -r _ || (cd "$1" && eval "$0")
for try in 1 2 3; do rm -rf -- "$@" && break; chmod -R u+rwx "$@"; sleep 0.3; done"""


class Sweeper:
    """Deletes some paths when it is told to, or when this process ends. Then it first runs the script `salvage`."""

    def __init__(self, *paths: Path, salvage: str = ":") -> None:
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT, salvage, *paths],
            env={name: value for name, value in os.environ.items() if name not in LOCATING_VARIABLES},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def sweep(self) -> None:
        self._process.communicate(b"now\n")
