"""What runs leave in git's common folder: a folder for each run, with its journal and a folder for each attempt.

`b2m prune` can delete a run's folder at any moment. To a reader, that run is then over, and has no events.
"""

import fcntl
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from glob import glob
from hashlib import sha256
from pathlib import Path

import msgspec

from b2m.run.events import Event, Landed, RunStarted
from b2m.run.jobs import Job, Trial
from b2m.run.ledger import Ledger
from b2m.system.errors import Refusal, listed
from b2m.system.git import RUNS, Repository

JOURNAL, OUTCOME, ACCEPTED = "journal.jsonl", "outcome.json", "accepted.json"

_decoder: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)


def runs_folder(repository: Repository) -> Path:
    return repository.common_folder / RUNS


def files(repository: Repository, pattern: str) -> list[Path]:
    """What a glob matches in the folder of runs. `Path.glob` would raise if a folder went while it looked."""
    top = runs_folder(repository)
    return sorted(top / name for name in glob(pattern, root_dir=top))


def runs_of(repository: Repository) -> dict[Path, RunStarted]:
    """The folder of each run of this project that has a journal, with its first event. The oldest comes first."""
    found = {}
    for path in files(repository, f"*/{JOURNAL}"):
        # A journal that is being pruned, or has no whole first line yet, tells of no run.
        with suppress(FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError), path.open("rb") as file:
            line = file.readline()
            start = _decoder.decode(line)
            if line.endswith(b"\n") and isinstance(start, RunStarted) and start.project == repository.prefix:
                found[path.parent] = start
    return dict(sorted(found.items(), key=lambda item: item[1].time))


def chosen(runs: list[Path], id: str | None) -> Path | None:
    """Of some `runs`, oldest first, the one with that id. Or else the newest, where one that is live comes first."""
    newest_first = runs[::-1]
    if id is None:
        return next(filter(is_live, newest_first), runs[-1] if runs else None)
    if found := next((run for run in runs if run.name == id), None):
        return found
    known = listed([run.name for run in newest_first], 10)
    raise Refusal(f'This project has no run "{id}".', f"Its newest are: {known}." if runs else "`b2m run` starts one.")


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
            found.append(_event(line))
        except (msgspec.DecodeError, UnicodeDecodeError):
            continue
    return found, start + len(whole) + len(newline)


def ledger_of(run: Path) -> Ledger:
    return Ledger(read(run)[0])


def _event(line: bytes) -> Event:
    try:
        return _decoder.decode(line)
    except msgspec.ValidationError:
        # Release 0.2 named no kind of job, and its fields tell which it was.
        match msgspec.json.decode(line):
            case {"job": dict(job)} as event if "kind" not in job:
                calls = "draft" if job.get("drafts") else "build"
                job["kind"] = "recheck" if job.get("exit") else calls if job.get("calls") else "submit"
                return _decoder.decode(msgspec.json.encode(event))
        raise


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


@contextmanager
def only_run(repository: Repository, branch: str) -> Iterator[None]:
    """Refuse unless no other run of this project works on the branch. The lock ends with its process."""
    folder = repository.common_folder / "b2m-running"
    folder.mkdir(exist_ok=True)
    with (folder / sha256(os.fsencode(f"{branch}:{repository.prefix}")).hexdigest()).open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            cause = f'Another run is at work on "{branch}", and both would pay for the same contracts.'
            raise Refusal(cause, "`b2m status` shows it. For more agents, stop it and pass a higher -j.") from None
        yield


def earlier(repository: Repository, start: RunStarted) -> list[Ledger]:
    """The earlier runs on the same branch, oldest first."""
    return [ledger_of(folder) for folder, each in runs_of(repository).items() if each.branch == start.branch]


def outcomes(repository: Repository) -> Iterator[tuple[Path, Trial]]:
    """How each attempt that has logs ended, with their folder."""
    for file in files(repository, f"*/*/{OUTCOME}"):
        with suppress(OSError, msgspec.DecodeError):  # It was torn or pruned, and tells nothing.
            yield file.parent, msgspec.json.decode(file.read_bytes(), type=Trial)


def note_outcome(folder: Path, trial: Trial) -> None:
    with suppress(OSError):  # On a full disk the journal reports the loss.
        folder.mkdir(exist_ok=True)
        (folder / OUTCOME).write_bytes(msgspec.json.format(encode(trial)) + b"\n")


def note_acceptance(folder: Path, landed: Landed) -> None:
    """Held work lands after its run, or beside it, so its evidence cannot go into the journal."""
    with suppress(OSError):  # The work has landed all the same. A pull request then only lacks its evidence.
        (folder / ACCEPTED).write_bytes(encode(landed) + b"\n")


def acceptances(run: Path) -> Iterator[Landed]:
    """The landings of a run's held work that a person has accepted."""
    for name in sorted(glob(f"*/{ACCEPTED}", root_dir=run)):
        with suppress(OSError, msgspec.DecodeError):  # It was torn or pruned, and shows nothing.
            yield msgspec.json.decode((run / name).read_bytes(), type=Landed)
