"""The one way in which a step is finished even if b2m is killed outright."""

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Self


class Watchdog:
    """A shell, in a session of its own, that waits on a pipe from this process. The pipe closes however b2m ends.

    If it closes before `close` was called, the shell runs the script `if_killed`. In either case it then runs `always`.
    Both get `arguments` as "$@". `locks` are descriptors that the shell keeps open, and so locked, until it is done.
    """

    def __init__(
        self,
        *arguments: Path | str,
        if_killed: str = ":",
        always: str = ":",
        locks: Sequence[int] = (),
        stdout: IO[bytes] | int = subprocess.DEVNULL,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", f"read -r _ || {{\n{if_killed}\n}}\n{always}", "b2m", *arguments],
            env=env,
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            pass_fds=locks,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Tell the shell that b2m is alive, and wait for it to end."""
        self._shell.communicate(b"alive\n")
