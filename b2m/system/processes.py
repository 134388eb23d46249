"""Shell commands side by side, with bounded output, a deadline, and nothing left running afterwards.

A long run of them also needs the machine kept awake, and room for its open files.
"""

import atexit
import os
import resource
import select
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Self

from msgspec import Struct

from b2m.system import interrupts
from b2m.system.errors import Refusal
from b2m.system.files import Watchdog

KEPT_BYTES = 16_000
_GRACE_SECONDS = 2.0
_LONGEST_SECONDS = 1e9  # JSON can hold an integer that no float can.
_CHUNK = 65_536
# `&` and nohup ignore these, and a child would inherit that. A verdict must not depend on how b2m was started.
_RESET_SIGNALS = (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTERM)

# The watchdog's stdout is a file that lists the live process groups, which b2m rewrites without waking it.
_KILL_GROUPS = 'read -r groups <&1; for group in $groups; do kill -s KILL -- "-$group"; done'

# An attempt has about ten files open while its agent works, and more when it calls git or probes its ports.
_FILES_FOR_A_JOB = 24
_FILES_FOR_THE_REST = 128


class Command(Struct, frozen=True):
    """A shell script to run.

    With `split`, stdout is kept apart from stderr. `keep` bounds each, in bytes. `on_output` gets all that is printed,
    as it arrives, and `on_stdout` what was split off. Once `is_stalled` says so, it is stopped as at its timeout.

    With `interrupt_first`, it is stopped by INT before TERM. Only a program that handles INT by itself hears that, so
    the shells and the sandbox around it stay up while it says its last words.
    """

    script: str
    cwd: Path
    env: Mapping[str, str]
    timeout: float
    stdin: Path | None = None
    split: bool = False
    keep: int = KEPT_BYTES
    on_output: Callable[[bytes], None] | None = None
    on_stdout: Callable[[bytes], None] | None = None
    interrupt_first: bool = False
    is_stalled: Callable[[], bool] = lambda: False


class Finished(Struct, frozen=True):
    """`exit_code` is None if the shell could not start. `output` is stderr alone when `stdout` was split off.

    `is_cut` says that the middle of what it printed was left out.
    """

    exit_code: int | None
    timed_out: bool
    seconds: float
    output: str
    stdout: str = ""
    is_cut: bool = False

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not self.timed_out


def run(command: Command) -> Finished:
    with Pool() as pool:
        pool.start("", command)
        return pool.wait()[""]


class _Capture:
    """The head and tail of what is written to a pipe."""

    def __init__(self, keep: int, *listeners: Callable[[bytes], None] | None) -> None:
        self.head, self.keep, self._listeners = keep // 4, keep, list(filter(None, listeners))
        self.data, self.dropped = bytearray(), 0
        self.pipe, self.inlet = os.pipe()
        os.set_blocking(self.pipe, False)

    def read(self) -> bytes | None:
        """Take what has arrived. Returns None if nothing has, and no bytes at the end of the stream."""
        try:
            chunk = os.read(self.pipe, _CHUNK)
        except BlockingIOError:
            return None
        for listener in self._listeners if chunk else ():
            listener(chunk)
        self.data += chunk
        if (excess := len(self.data) - self.keep) > 0:
            del self.data[self.head : self.head + excess]
            self.dropped += excess
        return chunk

    def text(self) -> str:
        # A process that left the group can hold the pipe open and write for ever, so this reads one pipeful at most.
        for _ in range(16):
            if not self.read():
                break
        os.close(self.pipe)
        if self.dropped:
            self.data[self.head : self.head] = f"\n[... {self.dropped:,} bytes left out ...]\n".encode()
        return self.data.decode(errors="replace")


class _Process:
    def __init__(self, command: Command, resets_signals: bool) -> None:
        self.started, self.is_stalled = time.monotonic(), command.is_stalled
        self.deadline = self.started + min(command.timeout, _LONGEST_SECONDS)
        self.signalled = False
        self._gentle_signals = iter([signal.SIGINT, signal.SIGTERM] if command.interrupt_first else [signal.SIGTERM])
        self.captures = [_Capture(command.keep, command.on_output, command.on_stdout)] if command.split else []
        self.captures.append(_Capture(command.keep, command.on_output))
        # The shell changes folder, so that a missing one is the command's failure.
        script = f"cd {shlex.quote(str(command.cwd))} || exit; {command.script}"
        try:
            with open(command.stdin or os.devnull, "rb", buffering=0) as stdin:
                self._shell = subprocess.Popen(
                    ["/bin/sh", "-c", f"trap '' INT; {script}" if command.interrupt_first else script],
                    env=command.env,
                    stdin=stdin,
                    stdout=self.captures[0].inlet,
                    stderr=self.captures[-1].inlet,
                    start_new_session=True,
                    preexec_fn=_reset_signals if resets_signals else None,
                )
            self.pid = self._shell.pid
        except OSError:
            for capture in self.captures:
                os.close(capture.pipe)
            raise
        finally:
            for capture in self.captures:
                os.close(capture.inlet)
        try:
            self.exit_signal: int | None = os.pidfd_open(self.pid)
        except (AttributeError, OSError):  # Only Linux has it. Elsewhere the pool looks more often.
            self.exit_signal = None

    def descriptors(self) -> dict[int, _Capture | None]:
        """What to watch: the pipes, and the one that becomes readable when the shell exits."""
        pipes: dict[int, _Capture | None] = {capture.pipe: capture for capture in self.captures}
        return pipes if self.exit_signal is None else pipes | {self.exit_signal: None}

    def has_exited(self) -> bool:
        return self._shell.poll() is not None

    def stop(self) -> None:
        """Each call sends a harder signal, up to KILL."""
        self._signal(next(self._gentle_signals, signal.SIGKILL))
        self.signalled, self.deadline = True, time.monotonic() + _GRACE_SECONDS

    def finish(self) -> Finished:
        seconds = round(time.monotonic() - self.started, 3)
        self._signal(signal.SIGKILL)
        if self.exit_signal is not None:
            os.close(self.exit_signal)
        *stdout, output = (capture.text() for capture in self.captures)
        is_cut = any(capture.dropped for capture in self.captures)
        return Finished(self._shell.returncode, self.signalled, seconds, output, "".join(stdout), is_cut)

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):  # The group has ended, or is no longer ours to signal.
            os.killpg(self.pid, number)


class _Groups:
    """The process groups of all of b2m's commands, which one watchdog ends if b2m is killed."""

    def __init__(self) -> None:
        self._live: set[int] = set()
        self._lock, self._file = threading.Lock(), tempfile.TemporaryFile()  # noqa: SIM115 (closed at exit)
        self._watchdog: Watchdog | None = None
        atexit.register(self._file.close)

    def watched(self) -> Self:
        with self._lock:
            if not (self._watchdog and self._watchdog.is_alive):
                self._watchdog = Watchdog(if_killed=_KILL_GROUPS, stdout=self._file)
                atexit.register(self._watchdog.close)
        return self

    def note(self, group: int, is_live: bool) -> None:
        with self._lock:
            (self._live.add if is_live else self._live.discard)(group)
            os.pwrite(self._file.fileno(), f"{' '.join(map(str, self._live))}\n".encode(), 0)


@cache
def _groups_of(_pid: int) -> _Groups:
    """A fork of b2m needs its own."""
    return _Groups()


class Pool:
    """Runs commands under keys of the caller's choice. One loop watches them all, so there are no threads."""

    def __init__(self) -> None:
        self._children: dict[str, _Process] = {}
        self._finished: dict[str, Finished] = {}
        self._poll = select.poll()
        self._watched: dict[int, _Capture | None] = {}

    def __enter__(self) -> Self:
        self._groups = _groups_of(os.getpid()).watched()
        # With a `preexec_fn`, Python forks, which is many times slower.
        self._resets_signals = any(signal.getsignal(number) == signal.SIG_IGN for number in _RESET_SIGNALS)
        return self

    def __exit__(self, *_: object) -> None:
        with interrupts.deferred():
            for child in self._children.values():
                child.stop()
            while self._children:
                self._watch()

    def start(self, key: str, command: Command) -> None:
        with interrupts.deferred():
            try:
                child = self._children[key] = _Process(command, self._resets_signals)
            except OSError as error:
                self._finished[key] = Finished(None, False, 0.0, f"b2m: could not start the command: {error}\n")
                return
            self._groups.note(child.pid, is_live=True)
            for descriptor, capture in child.descriptors().items():
                self._watched[descriptor] = capture
                self._poll.register(descriptor, select.POLLIN)

    def wait(self) -> dict[str, Finished]:
        """The outcomes of the commands that have ended, as soon as there is one."""
        while self._children and not self._finished:
            with interrupts.deferred():
                self._watch()
            interrupts.check()
        finished, self._finished = self._finished, {}
        return finished

    def _watch(self) -> None:
        told_of_exits = all(child.exit_signal is not None for child in self._children.values())
        ready = dict(self._poll.poll(self._milliseconds_to_sleep() if told_of_exits else 5))
        for descriptor in ready:
            if (capture := self._watched[descriptor]) and capture.read() == b"":
                self._unwatch(descriptor)
        now = time.monotonic()
        for key, child in list(self._children.items()):
            if (child.exit_signal in ready or not told_of_exits) and child.has_exited():
                for descriptor in child.descriptors().keys() & self._watched.keys():
                    self._unwatch(descriptor)
                self._finished[key] = self._children.pop(key).finish()
                self._groups.note(child.pid, is_live=False)
            elif now >= child.deadline or (not child.signalled and child.is_stalled()):
                child.stop()

    def _milliseconds_to_sleep(self) -> int:
        """Until the next look at deadlines and interruptions. Hundreds of agents must cost little while they work."""
        now = time.monotonic()
        is_calm = all(child.started + 5 < now < child.deadline - 1 for child in self._children.values())
        return 500 if is_calm else 100

    def _unwatch(self, descriptor: int) -> None:
        self._poll.unregister(descriptor)
        del self._watched[descriptor]


@contextmanager
def awake() -> Iterator[None]:
    """Keep a Mac from going to sleep while idle. caffeinate also ends if this process is killed."""
    if sys.platform != "darwin":
        yield
        return
    words = ["/usr/bin/caffeinate", "-i", "-w", str(os.getpid())]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(words, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True) as caffeinate:
        try:
            yield
        finally:
            caffeinate.terminate()


def kill_marked(variable: str) -> None:
    """Kill the processes that inherited `NAME=value`. That finds servers in sessions of their own, on Linux alone."""
    marker = os.fsencode(variable)
    for pid in filter(str.isdigit, os.listdir("/proc") if os.path.isdir("/proc") else ()):
        with suppress(OSError), open(f"/proc/{pid}/environ", "rb", 0) as file:  # It has ended, or is another user's.
            if marker in (variables := file.read()) and marker in variables.split(b"\0"):
                os.kill(int(pid), signal.SIGKILL)


def raise_file_limit(jobs: int) -> None:
    """Raise the limit on open files if so many agents at once need that. It is often 1,024, and on macOS 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = _FILES_FOR_THE_REST + jobs * _FILES_FOR_A_JOB
    if soft == resource.RLIM_INFINITY or needed <= soft:
        return
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))
    except (ValueError, OSError):
        cause = f"With -j {jobs}, a run may have {needed:,} files open, which is more than this machine allows it."
        raise Refusal(cause, "Pass a lower -j, or raise the limit that `ulimit -Hn` shows.") from None


def _reset_signals() -> None:
    for number in _RESET_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
