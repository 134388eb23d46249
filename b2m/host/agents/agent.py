"""Running an agent in its clone."""

import os
import shlex
import shutil
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, Literal

from b2m.host.project.base import BASE
from b2m.host.project.confinement import confined
from b2m.host.project.environment import AGENT, checkout_environment
from b2m.host.project.project import Project
from b2m.host.sandbox.sandbox import Reach
from b2m.host.system import interrupts, processes

Turn = Literal["read", "work"]

_KEPT_BYTES = 1_000_000
_MOST_LOG_BYTES = 16_000_000
_FRAME = "B2M_FRAME"


class Agent:
    """One attempt's agent. `logs` is the folder for its prompts and its output."""

    def __init__(self, script: str, timeout: float, project: Project, contract: str, base: str, logs: Path) -> None:
        self._script, self._timeout, self._project, self._logs = script, timeout, project, logs
        self._env = checkout_environment(project) | {AGENT: contract, BASE: base}
        if not shutil.which("b2m", path=self._env["PATH"]):
            self._env["PATH"] += os.pathsep + str(_own_command(project.require_repository().own_folder / "bin"))

    def log(self, kind: Turn) -> Path:
        return self._file(kind, "output.log")

    def turn(self, kind: Turn, prompt: str) -> processes.Finished:
        file = self._file(kind, "prompt.md")
        file.write_text(prompt, encoding="utf-8", errors="backslashreplace")
        env = self._env | {_FRAME: str(file), "B2M_TURN": kind}
        with self.log(kind).open("wb", buffering=0) as log:
            command = processes.Command(
                self._script,
                self._project.root,
                env,
                self._timeout,
                stdin=file,
                split=kind == "read",
                keep=_KEPT_BYTES,
                on_output=partial(_append, log),
            )
            try:
                return processes.run(confined(self._project, command, "agent", Reach(readable=[file])))
            finally:
                processes.kill_marked(f"{_FRAME}={file}")
                if sandbox := self._project.sandbox:
                    with interrupts.deferred():
                        sandbox.take_back_git(command, self._env[BASE])

    def _file(self, kind: Turn, name: str) -> Path:
        return self._logs / (name if kind == "work" else f"{kind}-{name}")


def _append(log: BinaryIO, chunk: bytes) -> None:
    """A log that has grown too long keeps its start, and goes on from there."""
    with suppress(OSError):  # A full disk must not end the agent's call, whose result does not depend on its log.
        if log.tell() > _MOST_LOG_BYTES:
            log.truncate(log.seek(_KEPT_BYTES))
            log.write(b"\n[... the middle is left out ...]\n")
        log.write(chunk)


def _own_command(folder: Path) -> Path:
    """A folder that holds `b2m` alone. The one that this b2m came from may hold another checkout's Python."""
    folder.mkdir(exist_ok=True)
    (folder / "b2m").write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m b2m "$@"\n')
    (folder / "b2m").chmod(0o755)
    return folder
