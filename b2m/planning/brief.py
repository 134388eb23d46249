"""The planner's prompt: a contract's frame, and how the project's past splits went."""

from heapq import nlargest

from msgspec import Struct

from b2m.agents.frame import frame
from b2m.agents.prompts import render
from b2m.core.judgement import Judgement, newest_judgements
from b2m.core.map import Attempt, Map
from b2m.core.project import Project, Where
from b2m.core.status import Standing
from b2m.gates.sources import source_for
from b2m.planning.proposal import PARTS, check_parts, how_many
from b2m.planning.stats import Judgements, Tally, failing_most, tally

MOST_DECOMPOSITIONS = 40
_MOST_PARTS = 6


class Brief(Struct, frozen=True):
    """The planner's prompt, and the warnings from making it."""

    text: str
    warnings: list[str]


class Split(Struct, frozen=True):
    """How a past decomposition went. Of its parts, `lost` were revised or retired, and `awaited` are not Done."""

    attempt: Attempt
    verdict: str
    judgement: Judgement | None
    why_retired: str | None
    parts: list[Tally]
    lost: list[str]
    awaited: list[str]
    blocked: list[str]


def planner_brief(dir: Where = None, *, name: str, structural: bool = False, parts: int | None = None) -> Brief:
    """The planner's prompt. Existing gates are run to learn how past decompositions ended, unless `structural`."""
    check_parts(parts)
    project = Project.open(dir)
    head = frame(project, name=name).text
    past = _recent_decompositions(project.map)
    named = [other for attempt in past for other in (attempt.contract, *attempt.imports)]
    standing = source_for(project, structural).statuses(lambda map_: map_.with_imports(named)).standing
    newest, warnings = newest_judgements(project)
    text = render(
        "plan",
        layout=project.map.layout,
        frame=head,
        splits=[_split(project.map, attempt, standing, newest) for attempt in past],
        failing=failing_most(newest),
        how_many=how_many(parts or PARTS),
    )
    return Brief(text, warnings)


def _recent_decompositions(map_: Map) -> list[Attempt]:
    """The newest submissions that split a contract, newest first, in play or not."""
    attempts = (attempt for attempts in map_.attempts.values() for attempt in attempts)
    splits = (attempt for attempt in attempts if attempt.submission and attempt.submission.kind == "decomposition")
    return nlargest(MOST_DECOMPOSITIONS, splits, key=Attempt.seniority)


def _split(map_: Map, attempt: Attempt, standing: Standing, judgements: Judgements) -> Split:
    deprecation = map_.deprecations.get(attempt.contract)
    awaited = [name for name in attempt.imports if standing.status.get(name) != "done"]
    return Split(
        attempt=attempt,
        verdict=standing.verdicts[attempt.key],
        judgement=judgements.get(attempt.key),
        why_retired=deprecation.reason if deprecation else None,
        parts=[tally(map_, standing, judgements, name) for name in attempt.imports[:_MOST_PARTS]],
        lost=[name for name in attempt.imports if name in map_.deprecations],
        awaited=awaited,
        blocked=list(filter(map_.says_blocked, awaited)),
    )
