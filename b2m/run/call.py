"""Running an agent in its clone."""

import math
import os
import shlex
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Literal

from msgspec import structs

from b2m.agents.presets import Profile, called, reach_of
from b2m.agents.prompts import render
from b2m.agents.readers import Reader
from b2m.agents.transcript import Transcript
from b2m.agents.usage import USAGE, Spent, read
from b2m.checkout.sandbox import Reach, confined
from b2m.core.base import BASE
from b2m.core.environment import checkout_environment
from b2m.core.project import Project
from b2m.core.records import AGENT, RECORD, TURN
from b2m.run import events
from b2m.run.jobs import Conversation, Exit, Job, Limits
from b2m.run.silence import Silence
from b2m.system import interrupts, processes
from b2m.system.files import delete
from b2m.system.text import inline

_LAST_WORDS = 300
_LONGEST_LINE = 16_000_000


class Call:
    """One start of a program. Its costs are told as they come, so that a kill does not lose them.

    Its conversation is told too, if it has a `folder`.
    """

    finished: processes.Finished

    def __init__(
        self,
        profile: Profile,
        attempt: str,
        earlier: Conversation | None,
        folder: Path | None,
        silence: Silence,
        tell: Callable[[events.Event], None],
    ) -> None:
        self._profile, self._attempt, self._folder, self._tell = profile, attempt, folder, tell
        self._earlier = earlier.spent if earlier else Spent()
        self._reader = (profile.preset.reader if profile.preset else Reader)(self._earlier)
        self._conversation, self._unread, self._silence = earlier, bytearray(), silence
        self.spent = Spent()

    @property
    def answer(self) -> str:
        return self._reader.answer if self._profile.preset else self.finished.stdout

    @property
    def exit(self) -> Exit:
        code, timed_out = self.finished.exit_code, self.finished.timed_out
        trouble = self._reader.trouble
        # A program may report the signal that stopped it as an error.
        if self._silence.is_too_long and (not trouble or trouble.kind == "error"):
            why = f"b2m: it printed and changed nothing for {self._silence.seconds:g} s (--idle-timeout)."
            return Exit(code, False, why, "silence")
        if trouble:
            return Exit(code, timed_out, inline(trouble.message)[:_LAST_WORDS], trouble.kind, trouble.until)
        preset = self._profile.preset
        stderr = self.finished.output if code or not preset else ""
        lines = f"{self.answer.rstrip()}\n{stderr}".strip().splitlines()
        has_no_key = preset and code and code == preset.key_code
        return Exit(code, timed_out, inline(" ".join(lines[-3:]))[-_LAST_WORDS:], "key" if has_no_key else None)

    def hear(self, chunk: bytes) -> None:
        self._unread += chunk
        if b"\n" in chunk:
            *lines, self._unread = self._unread.split(b"\n")
            for line in lines:
                self._reader.read(line.decode(errors="replace"), time.time())
            self._report(Spent())
        del self._unread[_LONGEST_LINE:]

    def end(self, usage: Path) -> None:
        """The file `usage` fills in what the program's events left out."""
        self.hear(b"\n")
        try:
            self._report(read(usage))
        except ValueError as error:
            text = f"The usage that {called(self._profile.name)} wrote to $B2M_USAGE is not counted: {error}."
            self._tell(events.Warned(text, time=time.time()))

    def _report(self, written: Spent) -> None:
        spent = self._reader.spent.completed_by(written).priced(self._profile.prices)
        id = self._reader.conversation or (self._conversation.id if self._conversation else None)
        conversation = None
        if id and self._folder:
            conversation = Conversation(self._profile.name, id, str(self._folder), self._earlier + spent)
        if (spent, conversation) != (self.spent, self._conversation):
            self.spent, self._conversation = spent, conversation
            self._tell(events.Used(self._attempt, spent, conversation, time=time.time()))


Turn = Literal["read", "work", "draft", "challenge"]

_KEPT_BYTES = 1_000_000
_MOST_LOG_BYTES = 16_000_000
_FRAME = "B2M_FRAME"
# A preset's program prints each step. A command of the user's own may rightly say nothing until it ends.
_IDLE_TIMEOUT_OF_PRESETS = 900


class Agent:
    """One attempt's agent. `logs` is the folder for its prompts and its output, and `tell` takes news of its calls."""

    def __init__(
        self,
        profile: Profile,
        limits: Limits,
        project: Project,
        job: Job,
        logs: Path,
        tell: Callable[[events.Event], None],
    ) -> None:
        self._profile, self._timeout, self._project = profile, limits.agent_timeout, project
        usual = _IDLE_TIMEOUT_OF_PRESETS if profile.preset else 0
        self._idle_timeout = (usual if limits.idle_timeout is None else limits.idle_timeout) or math.inf
        self._job, self._logs, self._tell = job, logs, tell
        self._env = checkout_environment(project) | {AGENT: job.contract, BASE: job.base}
        self._env[RECORD] = project.layout.contract_path(job.contract)
        self._reach: list[Reach] = []
        self._env |= profile.preset.variables if profile.preset else {}
        if not shutil.which("b2m", path=self._env["PATH"]):
            self._env["PATH"] += os.pathsep + str(_own_command(project.require_repository().own_folder / "bin"))

    def lend(self, variable: str, folder: Path, file: str = "") -> None:
        """Give the agent a folder of its own to write in. A `variable` names it, or a `file` that is to be in it."""
        folder.mkdir(parents=True, exist_ok=True)
        self._env[variable] = str(folder / file)
        self._reach.append(Reach(writable=[folder]))

    def turn(self, kind: Turn, prompt: str, conversation: Conversation | None = None) -> tuple[Exit, str]:
        """One call, and its answer. If the program cannot go on with the `conversation`, it starts a new one."""
        preset, file = self._profile.preset, self._file(kind, "prompt.md")
        to_read = self._file(kind, "transcript.log" if preset else "output.log")
        self._tell(events.Calling(self._job.id, kind, str(to_read), time=time.time()))
        file.write_text(prompt, encoding="utf-8", errors="backslashreplace")
        with _logging(self._file(kind, "output.log"), to_read if preset else None) as log:
            if conversation and preset and (preset.moves or conversation.folder == str(self._project.root)):
                stdin = self._file(kind, "resume.md")
                stdin.write_bytes(os.fsencode(render("resume", root=self._project.root)))
                call = self._call(kind, stdin, log, conversation)
                if not call.exit.is_crash or call.spent.tokens:
                    return self._exit(call), call.answer
            call = self._call(kind, file, log, None)
        return self._exit(call), call.answer

    def _exit(self, call: Call) -> Exit:
        if not (call.exit.is_crash and (sandbox := self._project.sandbox)):
            return call.exit
        command = processes.Command(self._profile.command, self._project.root, self._env, self._timeout)
        hints = sandbox.hints(command, call.finished.stdout + call.finished.output, "agent", *reach_of(command.script))
        return structs.replace(call.exit, words=" b2m: ".join([call.exit.words, *hints]))

    def _call(self, kind: Turn, stdin: Path, log: Callable[[bytes], None], conversation: Conversation | None) -> Call:
        preset, sandbox, file = self._profile.preset, self._project.sandbox, self._file(kind, "prompt.md")
        # It has a folder to itself, so that a command in the sandbox can put it there by a rename.
        usage = self._file(kind, "usage") / "usage.json"
        usage.parent.mkdir(exist_ok=True)
        silence = Silence(self._idle_timeout, self._project.require_repository().top)
        folder = self._project.root if kind in ("work", "draft") else None
        call = Call(self._profile, self._job.id, conversation, folder, silence, self._tell)

        def on_output(chunk: bytes) -> None:
            silence.end()
            log(chunk)

        command = processes.Command(
            self._profile.script(sandbox is not None, conversation.id if conversation else None),
            self._project.root,
            self._env | {_FRAME: str(file), TURN: kind, USAGE: str(usage)},
            self._timeout,
            stdin=stdin,
            split=kind == "read" or preset is not None,
            keep=_KEPT_BYTES,
            on_output=on_output,
            on_stdout=call.hear if preset else None,
            interrupt_first=bool(preset and preset.tells_on_interrupt),
            is_stalled=silence.check,
        )
        reach = [
            *self._reach,
            Reach(readable=[file], writable=[usage.parent]),
            *(reach_of(command.script) if sandbox else []),
        ]
        try:
            call.finished = processes.run(confined(self._project, command, "agent", *reach))
        finally:
            processes.kill_marked(f"{_FRAME}={file}")
            with interrupts.deferred():
                call.end(usage)
                delete(usage.parent)
                if sandbox:
                    sandbox.take_back_git(command, self._env[BASE])
        return call

    def _file(self, kind: Turn, name: str) -> Path:
        return self._logs / (name if kind != "read" else f"{kind}-{name}")


@contextmanager
def _logging(output: Path, readable: Path | None) -> Iterator[Callable[[bytes], None]]:
    """Write all that a program prints to `output`, and its transcript to `readable`."""
    transcript = Transcript()
    with output.open("wb", buffering=0) as whole, open(readable or os.devnull, "wb", buffering=0) as shown:

        def log(chunk: bytes) -> None:
            _append(whole, chunk)
            if readable:
                _append(shown, transcript.text(chunk))

        yield log
        _append(shown, transcript.text(b"\n"))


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
