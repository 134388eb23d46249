"""What runs leave in git's common folder: a folder for each run, with its journal and a folder for each attempt.

`b2m prune` can delete a run's folder at any moment. To a reader, that run is then over, and has no events.
"""

import fcntl
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from glob import glob
from pathlib import Path

import msgspec

from b2m.host.git.repository import RUNS, Repository
from b2m.kernel.runs.events import Event, RunStarted
from b2m.kernel.runs.jobs import Job

JOURNAL = "journal.jsonl"

_decoder: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)


def runs_folder(repository: Repository) -> Path:
    return repository.common_folder / RUNS


def files(repository: Repository, pattern: str) -> list[Path]:
    """What a glob matches in the folder of runs. `Path.glob` would raise if a folder went while it looked."""
    top = runs_folder(repository)
    return sorted(top / name for name in glob(pattern, root_dir=top))


def runs(repository: Repository) -> list[Path]:
    """The folder of each run that has a journal, oldest first."""
    return [file.parent for file in files(repository, f"*/{JOURNAL}")]


def runs_of(repository: Repository) -> dict[Path, RunStarted]:
    """The same for this project alone, each with its first event."""
    found = {}
    for run in runs(repository):
        # A journal that is being pruned, or has no whole first line yet, tells of no run.
        with suppress(FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError), (run / JOURNAL).open("rb") as file:
            line = file.readline()
            start = _decoder.decode(line)
            if line.endswith(b"\n") and isinstance(start, RunStarted) and start.project == repository.prefix:
                found[run] = start
    return dict(sorted(found.items(), key=lambda item: item[1].time))


def attempt_folder(run: Path, job: Job) -> Path:
    return run / f"{job.branch.split('/')[1]}-{job.id.rpartition('-')[2]}"


def is_live(run: Path) -> bool:
    """Whether a run's process is still there. It holds a lock on its journal, which ends with it."""
    with suppress(FileNotFoundError), (run / JOURNAL).open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def read(run: Path, start: int = 0) -> tuple[list[Event], int]:
    """The events from the byte `start` on, and the byte to go on from later.

    A line that is torn, or of a kind that only a later release knows, is passed over.
    """
    try:
        with (run / JOURNAL).open("rb") as file:
            file.seek(start)
            whole, newline, _ = file.read().rpartition(b"\n")
    except FileNotFoundError:
        return [], start
    found = []
    for line in whole.split(b"\n"):
        try:
            found.append(_decoder.decode(line))
        except (msgspec.DecodeError, UnicodeDecodeError):
            continue
    return found, start + len(whole) + len(newline)


def encode(event: msgspec.Struct) -> bytes:
    """One line, without its end. A file name that is not UTF-8 is spelt with escapes."""
    try:
        return msgspec.json.encode(event)
    except UnicodeEncodeError:
        return msgspec.json.encode(_valid(msgspec.to_builtins(event)))


def _valid(value: object) -> object:
    match value:
        case str():
            return value.encode(errors="backslashreplace").decode()
        case dict():
            return {_valid(key): _valid(each) for key, each in value.items()}
        case list() | tuple():
            return list(map(_valid, value))
    return value


class Journal:
    """The journal of a run that is under way. Any thread may append. `failure` is set once a line has been lost."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._lock = descriptor, threading.Lock()
        self._torn = False
        self.failure: OSError | None = None

    def append(self, event: Event) -> None:
        """A full disk does not stop the run: its branches still keep the work."""
        line = encode(event) + b"\n"
        with self._lock:
            line, self._torn = b"\n" + line if self._torn else line, True
            try:
                self._torn = os.write(self._descriptor, line) < len(line)
            except OSError as error:
                self.failure = error


@contextmanager
def writing(run: Path) -> Iterator[Journal]:
    run.mkdir(parents=True)
    # It is locked before it gets its name, so that nobody takes a new run for a dead one.
    draft = run / f".{JOURNAL}"
    with draft.open("ab", buffering=0) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        draft.rename(run / JOURNAL)
        try:
            yield Journal(file.fileno())
        finally:
            with suppress(OSError):  # Without this, only a power cut could lose the last lines.
                os.fsync(file.fileno())
