"""The rejections that may be the moment's fault, as their agent did nothing or crashed.

Each waits until later calls show whether the agent works. Then it is confirmed, and goes on to be a dead end, or it is
excused, and costs nothing.
"""

from msgspec import structs

from b2m.kernel.runs import events
from b2m.kernel.runs.decisions import Decisions
from b2m.kernel.runs.jobs import Rejected
from b2m.kernel.runs.ledger import Entry


class Doubts:
    def __init__(self, decisions: Decisions) -> None:
        self._decisions = decisions
        self._waiting: list[tuple[Entry, Rejected]] = []

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def add(self, entry: Entry, rejected: Rejected) -> None:
        self._waiting.append((entry, rejected))

    def crashes(self) -> set[str]:
        """The ids of those that crashed. Their contracts need not wait for them."""
        return {entry.job.id for entry, rejected in self._waiting if rejected.doubt == "crash"}

    def settle(self, agent: str | None, *, idleness_counts: bool, crash_counts: bool) -> list[Entry]:
        """Of those of one `agent`, or of all, confirm those that count and return them. The rest are excused.

        A crash in an earlier run never counts, as this one cannot tell whether it was part of an outage.
        """
        confirmed, decisions = [], self._decisions
        settled = [each for each in self._waiting if agent in (None, each[0].job.agent)]
        self._waiting = [each for each in self._waiting if agent not in (None, each[0].job.agent)]
        for entry, rejected in settled:
            crashed = rejected.doubt == "crash"
            if (crash_counts and entry.calls) if crashed else idleness_counts:
                decisions.add(events.Concluded(entry.job.id, structs.replace(rejected, doubt=None), time=decisions.now))
                confirmed.append(entry)
            else:
                decisions.end(entry, "crashed" if crashed else "idle", rejected.detail)
        return confirmed
