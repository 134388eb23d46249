"""The journal of a very long run."""

from collections.abc import Iterator
from pathlib import Path

from b2m.run import events, journal
from b2m.run.jobs import Build, Exit, Limits, Ready, Trial, attempt_branch

EVENTS_EACH = 10
_RUN, _COMMIT = "20260101-000000-00000000", "1" * 40


def write(root: Path, attempts: int) -> Path:
    """Give a project a run that was killed in the middle of a line, after landing so many attempts."""
    file = root / ".git/b2m-runs" / _RUN / journal.JOURNAL
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(b"".join(journal.encode(event) + b"\n" for event in _night(attempts)) + b'{"event":"sta')
    return file


def _night(attempts: int) -> Iterator[events.Event]:
    yield events.RunStarted(_RUN, "main", "", False, Limits(), time=0)
    for number in range(attempts):
        id, name, time = f"{_RUN}-{number}", f"part-{number}", float(number)
        job = Build(
            id=id,
            contract=name,
            reason="unstarted",
            base=_COMMIT,
            branch=attempt_branch(name, id),
            created=time,
            calls=2,
        )
        yield events.Started(job, time=time)
        yield events.Calling(id, "read", f"{name}/read-output.log", time=time)
        yield events.Calling(id, "work", f"{name}/output.log", time=time)
        yield events.Returned(id, Exit(0, words="The gate passes."), time=time)
        yield events.Concluded(id, Ready(commit=_COMMIT), time=time)
        yield events.Checking([id], time=time)
        yield events.TipVerified(_COMMIT, number + 1, attempts - number - 1, 0, time=time)
        yield events.Landed(id, _COMMIT, [name], time=time)
        yield events.Ended(id, Trial(name, "landed", f"closed {name}", None, 1, True), _COMMIT, time=time)
        yield events.CheckEnded(time=time)
