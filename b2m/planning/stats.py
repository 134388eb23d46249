"""`b2m stats`: counts of a project's contracts, attempts and calls, and how their criteria fared."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import get_args

from msgspec import Struct

from b2m.agents.usage import Usage
from b2m.core.judgement import Judgement, Ruling, newest_judgements
from b2m.core.map import Map
from b2m.core.project import Project, Where
from b2m.core.records import moment
from b2m.core.status import Standing, Status
from b2m.gates.sources import source_for
from b2m.guard.weakness import criterion_is_name_only
from b2m.run import journal

MOST_FAILING = 10

Judgements = Mapping[str, Judgement]


class Tally(Struct, frozen=True):
    """The counts for one contract. `score` is that of its newest judged submission in play."""

    name: str
    status: Status
    attempts: int
    dead_ends: int
    criteria: int
    name_only: int
    score: float | None


class Failing(Struct, frozen=True):
    """A criterion, how often it failed among the times it was judged, and the newest reason given."""

    text: str
    failed: int
    judged: int
    reason: str


class Stats(Struct, frozen=True):
    """What `stats` reports.

    `contracts` and the counts of criteria cover live contracts. Attempts and judgements cover all.
    `calls` are those of agents, in the runs whose journals are kept. `usage` is all that those runs spent.
    """

    structural: bool
    status: dict[Status, int]
    attempts: int
    dead_ends: int
    calls: int
    usage: Usage
    criteria: int
    name_only_share: float | None
    judged: int
    pass_rate: float | None
    failing: list[Failing]
    contracts: list[Tally]
    warnings: list[str]
    errors: list[str]


def stats(dir: Where = None, *, structural: bool = False) -> Stats:
    """The project's record at a glance: its contracts, the attempts at them, and how their criteria fared."""
    project = Project.open(dir)
    standing = source_for(project, structural).statuses().standing
    runs = journal.runs_of(project.repository) if project.repository else {}
    calls, usage = 0, Usage()
    for run in runs:
        ledger = journal.ledger_of(run)
        calls, usage = calls + ledger.calls, usage + ledger.usage
    map_, (judgements, warnings) = project.map, newest_judgements(project)
    tallies = [tally(map_, standing, judgements, name) for name in map_.contracts]
    live = [row for row in tallies if row.status != "deprecated"]
    criteria = sum(row.criteria for row in live)
    outcomes = Counter(ruling.outcome for ruling in _rulings(judgements))
    return Stats(
        structural=structural,
        status={status: len(standing.having(status)) for status in get_args(Status)},
        attempts=sum(row.attempts for row in tallies),
        dead_ends=sum(row.dead_ends for row in tallies),
        calls=calls,
        usage=usage,
        criteria=criteria,
        name_only_share=sum(row.name_only for row in live) / criteria if criteria else None,
        judged=len(judgements),
        pass_rate=outcomes["passed"] / outcomes.total() if outcomes else None,
        failing=failing_most(judgements),
        contracts=live,
        warnings=warnings,
        errors=[str(error) for error in map_.errors],
    )


def tally(map_: Map, standing: Standing, judgements: Judgements, name: str) -> Tally:
    attempts, criteria = map_.attempts.get(name, ()), map_.contracts[name].criteria
    scores = [judgements[attempt.key].score for attempt in map_.in_play.get(name, ()) if attempt.key in judgements]
    return Tally(
        name=name,
        status=standing.status[name],
        attempts=len(attempts),
        dead_ends=sum(attempt.dead_end is not None for attempt in attempts),
        criteria=len(criteria),
        name_only=sum(map(criterion_is_name_only, criteria)),
        score=scores[-1] if scores else None,
    )


def failing_most(judgements: Judgements) -> list[Failing]:
    """The criteria that failed most often, worst first.

    The same words in several contracts are one criterion. Undecided is not failed.
    """
    rulings = list(_rulings(judgements))
    failures = [ruling for ruling in rulings if ruling.outcome == "failed"]
    judged, failed = Counter(ruling.text for ruling in rulings), Counter(ruling.text for ruling in failures)
    reasons = {ruling.text: vote.reason for ruling in failures for vote in ruling.votes if not vote.passed}
    worst = sorted(failed, key=lambda text: (-failed[text], judged[text], text))[:MOST_FAILING]
    return [Failing(text, failed[text], judged[text], reasons.get(text, "")) for text in worst]


def _rulings(judgements: Judgements) -> Iterable[Ruling]:
    """The rulings of all the judgements, oldest first."""
    for key in sorted(judgements, key=lambda key: (moment(judgements[key].created), key)):
        yield from judgements[key].criteria
