"""What the page shows of the map."""

from collections.abc import Iterable, Mapping
from typing import Literal

from msgspec import Struct

from b2m.core.checks import GateResult, breach
from b2m.core.frontier import Task, Waiting, frontier_of, priorities
from b2m.core.judgement import Judgement, stored
from b2m.core.map import Attempt, Map, history, open_question, unaddressed
from b2m.core.project import Project, Where
from b2m.core.records import DEFAULT_PRIORITY, DeadEnd, Law
from b2m.core.results import why
from b2m.core.status import Standing, Verdict, derive
from b2m.gates.sources import Source, scope_under, source_for

# A status, with Open told apart: `frontier`, `failed` and `blocked` are on the frontier, and `open` waits for others.
# One that is `checking` will be Done if the gates that have no result yet pass.
NodeState = Literal["done", "checking", "open", "frontier", "failed", "blocked", "deprecated"]


class PageAttempt(Struct, frozen=True, omit_defaults=True, gc=False):
    """An attempt, as the page shows it. `imports` are positions in `PageData.contracts`."""

    id: str
    verdict: Verdict
    imports: tuple[int, ...] = ()
    files: tuple[str, ...] = ()
    notes: str = ""
    created: str | None = None
    dead_end: DeadEnd | None = None


class Earlier(Struct, frozen=True, omit_defaults=True, gc=False):
    """An earlier version of a contract: why it was revised, and what was tried on it in vain."""

    name: str
    reason: str
    dead_ends: tuple[DeadEnd, ...] = ()


class Said(Struct, frozen=True, gc=False):
    """A question, which `waits` for an answer, or feedback, which waits for work that addresses it."""

    kind: Literal["question", "feedback"]
    text: str
    created: str
    waits: bool


class Place(Struct, frozen=True, omit_defaults=True, gc=False):
    """A contract, as the page shows it. `failure` is the output of its gate, if that failed in this pass."""

    name: str
    state: NodeState
    why: str
    interface: str
    acceptance: str
    title: str = ""
    description: str = ""
    serves: str | None = None
    env: str = ""
    gate: tuple[str, ...] | None = None
    failure: str | None = None
    criteria: tuple[str, ...] = ()
    judgement: Judgement | None = None
    attempts: tuple[PageAttempt, ...] = ()
    versions: tuple[str, ...] = ()
    earlier: tuple[Earlier, ...] = ()
    priority: int = DEFAULT_PRIORITY
    drafted: Literal["reviewed", "trusted"] | None = None
    messages: tuple[Said, ...] = ()


class Level(Struct, frozen=True):
    """A law, and where it stands. `ok` is None if it was not run."""

    id: str
    dimension: str
    statement: str
    at_most: int | float | None
    at_least: int | float | None
    ok: bool | None
    value: int | float | None
    failure: str | None


class PageData(Struct, frozen=True):
    """All that the page shows of one project. It holds no timings, so two passes over one map give equal data.

    It has a `branch` and a `commit` if it shows a run's branch, and not the working tree.
    """

    project: str
    structural: bool
    under: str | None
    contracts: list[Place]
    frontier: list[Task]
    waiting: list[Waiting]
    laws: list[Level]
    errors: list[str]
    branch: str | None = None
    commit: str | None = None


def page_data(dir: Where = None, *, structural: bool = False, under: str | None = None) -> PageData:
    """All that the map's page shows. Unless `structural`, the gates and the laws run, through the cache."""
    return page_data_from(source_for(Project.open(dir), structural), under)


def page_data_from(source: Source, under: str | None = None) -> PageData:
    """A law with no result is shown as unmeasured, and not as violated."""
    project, found = source.project, source.statuses(scope_under(under), laws=True)
    map_, standing = project.map, found.standing
    tasks, waiting = frontier_of(map_, standing)
    drawn = PageData(
        project=project.root.name,
        structural=source.structural,
        under=under,
        contracts=_places(map_, standing, tasks, found.gates, _judged(project)),
        frontier=tasks,
        waiting=waiting,
        laws=[_level(law, found.laws.get(id)) for id, law in map_.laws.items()],
        errors=project.errors(),
    )
    return project.secrets().redact(drawn)


def _places(
    map_: Map,
    standing: Standing,
    tasks: Iterable[Task],
    results: Mapping[str, GateResult],
    judgements: Mapping[str, Judgement],
) -> list[Place]:
    """Each contract of the standing, in name order. `judgements` are by contract."""
    positions = {name: position for position, name in enumerate(standing.status)}
    states: dict[str, NodeState] = dict.fromkeys(_in_check(map_, standing), "checking")
    states |= {task.name: _state(task) for task in tasks}
    urgency = priorities(map_)

    def page_attempt(attempt: Attempt) -> PageAttempt:
        record = attempt.submission or attempt.dead_end
        return PageAttempt(
            id=attempt.id,
            verdict=standing.verdicts[attempt.key],
            imports=tuple(positions[name] for name in attempt.imports if name in positions),
            files=attempt.files,
            notes=attempt.submission.notes if attempt.submission else "",
            created=record.created if record else None,
            dead_end=attempt.dead_end,
        )

    def place(name: str) -> Place:
        contract, result, versions = map_.contracts[name], results.get(name), map_.versions(name)
        return Place(
            name=name,
            state=states.get(name, standing.status[name]),
            why=why(map_, standing, name),
            interface=contract.interface,
            acceptance=contract.acceptance,
            title=contract.title,
            description=contract.nl_description,
            serves=contract.serves,
            env=contract.env,
            gate=contract.gate,
            failure=result.output if result and not result.ok else None,
            criteria=contract.criteria,
            judgement=judgements.get(name),
            attempts=tuple(map(page_attempt, map_.attempts.get(name, ()))),
            versions=tuple(versions) if len(versions) > 1 else (),
            earlier=() if name in map_.deprecations else tuple(_earlier(map_, old) for old in versions if old != name),
            priority=urgency[name],
            drafted=contract.drafted,
            messages=_said(map_, name),
        )

    return [place(name) for name in standing.status]


def _level(law: Law, result: GateResult | None) -> Level:
    failure = breach(law, result) if result else None
    ok, value = (failure is None, result.value) if result else (None, None)
    return Level(law.id, law.dimension, law.statement, law.at_most, law.at_least, ok, value, failure)


def _in_check(map_: Map, standing: Standing) -> set[str]:
    if "PENDING" not in standing.verdicts.values():
        return set()
    return derive(map_, lambda name: name not in standing.failed, standing.status).done() - standing.done()


def _earlier(map_: Map, name: str) -> Earlier:
    dead_ends = tuple(attempt.dead_end for attempt in map_.attempts.get(name, ()) if attempt.dead_end)
    return Earlier(name, map_.deprecations[name].reason, dead_ends)


def _said(map_: Map, name: str) -> tuple[Said, ...]:
    waiting = [open_question(map_, name), *(each.record for each in unaddressed(map_, name))]
    return tuple(
        Said(
            kind="question" if each.kind == "question" else "feedback",
            text=each.record.text,
            created=each.record.created,
            waits=each.record in waiting and name not in map_.deprecations,
        )
        for each in history(map_, name)
    )


def _state(task: Task) -> NodeState:
    return "blocked" if task.blocked else "failed" if task.reason == "gate-failed" else "frontier"


def _judged(project: Project) -> dict[str, Judgement]:
    """For each contract, the newest judgement of its submissions in play."""
    owners = {attempt.key: name for name, attempts in project.map.in_play.items() for attempt in attempts}
    return {owners[key]: judgement for key, judgement in stored(project)[0] if key in owners}
