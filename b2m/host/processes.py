"""Shell commands side by side, with bounded output, a deadline, and nothing left running afterwards."""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Self

from msgspec import Struct

from b2m.host import interrupts

KEPT_BYTES = 16_000
_GRACE_SECONDS = 2.0
_LONGEST_SECONDS = 1e9  # JSON can hold an integer that no float can.
_CHUNK = 65_536

# Reads the list of live process groups, again and again. If b2m is killed outright, the pipe closes and they die.
_UNDERTAKER = 'while read -r line; do groups=$line; done; for group in $groups; do kill -s KILL -- "-$group"; done'


class Command(Struct, frozen=True):
    """With `split`, stdout is kept apart from stderr. `keep` bounds each, in bytes."""

    script: str
    cwd: Path
    env: Mapping[str, str]
    timeout: float
    stdin: Path | None = None
    split: bool = False
    keep: int = KEPT_BYTES


class Outcome(Struct, frozen=True):
    """`exit_code` is None if the shell could not start. `output` is stderr alone when `stdout` was split off."""

    exit_code: int | None
    timed_out: bool
    seconds: float
    output: str
    stdout: str = ""

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not self.timed_out


class _Capture:
    """The head and tail of a stream."""

    def __init__(self, pipe: IO[bytes], keep: int) -> None:
        self.pipe, self.head, self.keep = pipe, keep // 4, keep
        self.data, self.dropped = bytearray(), 0
        os.set_blocking(pipe.fileno(), False)

    def read(self) -> bytes | None:
        """Take what has arrived. Returns None if nothing has, and no bytes at the end of the stream."""
        chunk = self.pipe.read(_CHUNK)
        self.data += chunk or b""
        if (excess := len(self.data) - self.keep) > 0:
            del self.data[self.head : self.head + excess]
            self.dropped += excess
        return chunk

    def text(self) -> str:
        # A process that left the group can hold the pipe open and write for ever, so this reads one pipeful at most.
        for _ in range(16):
            if not self.read():
                break
        self.pipe.close()
        if self.dropped:
            self.data[self.head : self.head] = f"\n[... {self.dropped:,} bytes left out ...]\n".encode()
        return self.data.decode(errors="replace")


class _Child:
    def __init__(self, command: Command) -> None:
        self.started = time.monotonic()
        self.deadline = self.started + min(command.timeout, _LONGEST_SECONDS)
        self.signalled = False
        with ExitStack() as stack:
            self.process = subprocess.Popen(
                ["/bin/sh", "-c", command.script],
                bufsize=0,
                cwd=command.cwd,
                env=command.env,
                stdin=stack.enter_context(command.stdin.open("rb")) if command.stdin else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE if command.split else subprocess.STDOUT,
                start_new_session=True,
            )
        self.captures = [_Capture(pipe, command.keep) for pipe in (self.process.stdout, self.process.stderr) if pipe]
        self.exit_signal: int | None = None
        with suppress(AttributeError, OSError):  # Only Linux has it. Elsewhere the pool looks more often.
            self.exit_signal = os.pidfd_open(self.process.pid)

    def stop(self) -> None:
        """TERM the first time, KILL the next."""
        self._signal(signal.SIGKILL if self.signalled else signal.SIGTERM)
        self.signalled, self.deadline = True, time.monotonic() + _GRACE_SECONDS

    def finish(self) -> Outcome:
        seconds = round(time.monotonic() - self.started, 3)
        self._signal(signal.SIGKILL)
        if self.exit_signal is not None:
            os.close(self.exit_signal)
        *stdout, output = (capture.text() for capture in self.captures)
        return Outcome(self.process.returncode, self.signalled, seconds, output, "".join(stdout))

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, number)


class Pool:
    """Runs commands under keys of the caller's choice. One loop watches them all, so there are no threads."""

    def __init__(self, cancelled: Callable[[], bool] = bool) -> None:
        """While it waits, the pool asks `cancelled` whether to stop all that it runs."""
        self._cancelled = cancelled
        self._children: dict[str, _Child] = {}
        self._finished: dict[str, Outcome] = {}
        self._selector = selectors.PollSelector()
        self._undertaker: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with interrupts.held():
            for child in self._children.values():
                child.stop()
            while self._children:
                self._watch()
            if self._undertaker:
                self._undertaker.communicate()

    def start(self, key: str, command: Command) -> None:
        with interrupts.held():
            try:
                child = self._children[key] = _Child(command)
            except OSError as error:
                self._finished[key] = Outcome(None, False, 0.0, f"b2m: could not start the command: {error}\n")
                return
            self._tell_undertaker()
            for capture in child.captures:
                self._selector.register(capture.pipe, selectors.EVENT_READ, capture)
            if child.exit_signal is not None:
                self._selector.register(child.exit_signal, selectors.EVENT_READ)

    def wait(self) -> dict[str, Outcome]:
        """The outcomes of the commands that have ended, as soon as there is one."""
        while self._children and not self._finished:
            with interrupts.held():
                self._watch()
            interrupts.check()
        finished, self._finished = self._finished, {}
        return finished

    def _watch(self) -> None:
        told_of_exits = all(child.exit_signal is not None for child in self._children.values())
        for source, _ in self._selector.select(0.1 if told_of_exits else 0.005):
            if source.data and source.data.read() == b"":
                self._selector.unregister(source.fd)
        now = time.monotonic()
        for key, child in list(self._children.items()):
            if child.process.poll() is not None:
                for descriptor in (child.exit_signal, *(capture.pipe.fileno() for capture in child.captures)):
                    if descriptor is not None and descriptor in self._selector.get_map():
                        self._selector.unregister(descriptor)
                self._finished[key] = self._children.pop(key).finish()
                self._tell_undertaker()
            elif now >= child.deadline or (not child.signalled and self._cancelled()):
                child.stop()

    def _tell_undertaker(self) -> None:
        if self._undertaker is None:
            self._undertaker = subprocess.Popen(
                ["/bin/sh", "-c", _UNDERTAKER],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        assert self._undertaker.stdin
        groups = " ".join(str(child.process.pid) for child in self._children.values())
        with suppress(BrokenPipeError):
            self._undertaker.stdin.write(f"{groups}\n".encode())


def run(command: Command, cancelled: Callable[[], bool] = bool) -> Outcome:
    with Pool(cancelled) as pool:
        pool.start("", command)
        return pool.wait()[""]
