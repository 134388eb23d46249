"""Deleting temporary folders, even if b2m is killed outright."""

import subprocess
from pathlib import Path

# Waits for its stdin to close, as it does however b2m ends, then deletes its arguments. It tries again because a
# dying gate may still be writing, and some build tools leave folders read-only.
_SCRIPT = 'read -r _; for try in 1 2 3; do rm -rf -- "$@" && break; chmod -R u+rwx "$@"; sleep 0.3; done'


class Sweeper:
    """Deletes some paths when it is told to, or when this process ends."""

    def __init__(self, *paths: Path) -> None:
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT, "sh", *paths],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def sweep(self) -> None:
        self._process.communicate()
