"""The map as one page that needs nothing else, and all the data that it shows. Its parts are in `static/`."""

from base64 import b64encode
from collections.abc import Iterable, Mapping
from hashlib import sha256
from html import escape
from importlib import resources
from itertools import islice
from string import Template
from typing import Literal

from msgspec import Struct

from b2m.agents.presets import UNNAMED
from b2m.agents.usage import Usage
from b2m.core.checks import GateResult, breach
from b2m.core.frontier import Task, Waiting, frontier, priorities
from b2m.core.judgement import Judgement, stored
from b2m.core.map import Attempt, Map
from b2m.core.project import Project, Where
from b2m.core.records import DEFAULT_PRIORITY, DeadEnd, Law
from b2m.core.results import why
from b2m.core.status import Standing, Verdict, derive
from b2m.gates.verify import Source, scope_under, source_for
from b2m.run.events import Detoured, Paused
from b2m.run.jobs import Limits, Need, Outcome, is_drafting
from b2m.run.ledger import Entry, Ledger, Stage
from b2m.run.status import HeldOut, Overview, State
from b2m.system.blocks import as_json
from b2m.system.text import clipped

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


def places(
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
        )

    return [place(name) for name in standing.status]


def level(law: Law, result: GateResult | None) -> Level:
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


def _state(task: Task) -> NodeState:
    return "blocked" if task.blocked else "failed" if task.reason == "gate-failed" else "frontier"


MOST_ATTEMPTS = 400
_MOST_DETAIL_BYTES = 300


class Span(Struct, frozen=True, omit_defaults=True, gc=False):
    """One attempt on the timeline. Its agent `returned` before it `ended`, and the time between went on checks."""

    id: str
    contract: str
    stage: Stage
    started: float
    returned: float | None = None
    ended: float | None = None
    outcome: Outcome | None = None
    detail: str = ""
    agent: str | None = None
    drafts: bool = False
    has_output: bool = False


class RunData(Struct, frozen=True, kw_only=True):
    """Before the first run, `run` is None. `commit` is the last that it verified, and `checkout` a person's branch.

    `attempts` are those under way and the newest others, in the order that they began. `earlier` counts the rest.
    """

    now: float
    checkout: str | None
    run: str | None = None
    branch: str | None = None
    commit: str | None = None
    state: State | None = None
    started: float | None = None
    ended: float | None = None
    limits: Limits | None = None
    usage: Usage = Usage()
    closed: int = 0
    dead_ends: int = 0
    needs_you: list[Need] = []
    attempts: list[Span] = []
    earlier: int = 0
    pauses: list[Paused] = []
    detour: Detoured | None = None
    warnings: list[str] = []
    errors: list[str] = []
    held_out: list[HeldOut] = []


def run_data(ledger: Ledger, seen: Overview, now: float, checkout: str | None) -> RunData:
    if not ledger.start:
        return RunData(now=now, checkout=checkout, held_out=seen.held_out)
    over = (entry for entry in reversed(ledger.entries.values()) if entry.ended and _is_news(entry))
    shown = [*ledger.under_way.values(), *islice(over, MOST_ATTEMPTS)]
    told = {need.text for need in seen.needs_you}
    return RunData(
        now=now,
        checkout=checkout,
        run=seen.run,
        branch=seen.branch,
        commit=ledger.tip.commit if ledger.tip else None,
        state=seen.state,
        started=seen.started,
        ended=None if seen.state == "running" else ledger.time,
        limits=ledger.start.limits,
        usage=seen.usage,
        closed=len(seen.closed),
        dead_ends=seen.dead_ends,
        needs_you=seen.needs_you,
        attempts=sorted(map(_span, shown), key=lambda span: span.started),
        earlier=sum(1 for _ in over),
        pauses=ledger.pauses[-MOST_ATTEMPTS:],
        detour=seen.detour,
        warnings=list(seen.warnings),
        errors=[error for error in seen.errors if error not in told],
        held_out=seen.held_out,
    )


def _is_news(entry: Entry) -> bool:
    """A bare submit that came to nothing is not."""
    return bool(entry.paid or (entry.ended and (entry.ended.trial.detail or entry.ended.commit)))


def _span(entry: Entry) -> Span:
    job, end = entry.job, entry.ended
    return Span(
        id=job.id,
        contract=job.contract,
        stage=entry.stage,
        started=entry.started,
        returned=entry.returned,
        ended=end.time if end else None,
        outcome=end.trial.outcome if end else None,
        detail=clipped(end.trial.detail, _MOST_DETAIL_BYTES) if end else "",
        agent=None if job.agent == UNNAMED else job.agent,
        drafts=is_drafting(job),
        has_output=entry.log is not None,
    )


_LIBRARIES = ("vendor/cytoscape.min", "vendor/cytoscape-dagre.min")
_LICENCES = ("vendor/cytoscape.LICENSE", "vendor/cytoscape-dagre.LICENSE", "vendor/dagre.LICENSE")
# In the order that they load. They share one scope, as a page opened from a file cannot import modules.
_SCRIPTS = (
    "parts",
    "model",
    "folds",
    "looks",
    "routes",
    "drawing",
    "lists",
    "detail",
    "access",
    "live",
    "run",
    "output",
    "steer",
    "main",
)


def page(page_data: PageData, live: bool = False, run_data: RunData | None = None) -> str:
    """The HTML of the map's page. With `live`, the page follows `/api/atlas` on the server that it came from."""
    scripts = [_part(f"{name}.js") for name in (*_LIBRARIES, *_SCRIPTS)]
    return Template(_part("index.html")).substitute(
        policy=_policy(scripts, live),
        style=_part("style.css") + _part("run.css"),
        mode="live" if live else "file",
        atlas=_embedded(page_data),
        run=escape(as_json(run_data or RunData(now=0, checkout=None)).decode()),
        scripts="\n".join(f"<script>{script}</script>" for script in scripts),
        licences="\n".join(map(_part, _LICENCES)),
    )


def _embedded(data: object) -> str:
    """With no "<" in it, no text can end the element that holds it."""
    return as_json(data).decode().replace("<", r"\u003c")


def _policy(scripts: list[str], live: bool) -> str:
    """The page's content security policy: only these very scripts may run, and they may reach no other host."""
    digests = (b64encode(sha256(script.encode()).digest()).decode() for script in scripts)
    allowed = {
        "default-src": "'none'",
        "script-src": " ".join(f"'sha256-{digest}'" for digest in digests),
        "style-src": "'unsafe-inline'",
        "img-src": "data:",
        "connect-src": "'self'" if live else "'none'",
        "base-uri": "'none'",
        "form-action": "'none'",
    }
    return "; ".join(f"{directive} {sources}" for directive, sources in allowed.items())


def _part(name: str) -> str:
    return (resources.files("b2m.serve") / "static" / name).read_text(encoding="utf-8")


def page_data(dir: Where = None, *, structural: bool = False, under: str | None = None) -> PageData:
    """All that the map's page shows. Unless `structural`, the gates and the laws run, through the cache."""
    return page_data_from(source_for(Project.open(dir), structural), under)


def page_data_from(source: Source, under: str | None = None) -> PageData:
    """A law with no result is shown as unmeasured, and not as violated."""
    project, found = source.project, source.statuses(scope_under(under), laws=True)
    map_, standing = project.map, found.standing
    tasks, waiting = frontier(map_, standing)
    drawn = PageData(
        project=project.root.name,
        structural=source.structural,
        under=under,
        contracts=places(map_, standing, tasks, found.gates, _judged(project)),
        frontier=tasks,
        waiting=waiting,
        laws=[level(law, found.laws.get(id)) for id, law in map_.laws.items()],
        errors=project.errors(),
    )
    return project.secrets().redact(drawn)


def _judged(project: Project) -> dict[str, Judgement]:
    """For each contract, the newest judgement of its submissions in play."""
    owners = {attempt.key: name for name, attempts in project.map.in_play.items() for attempt in attempts}
    return {owners[key]: judgement for key, judgement in stored(project)[0] if key in owners}
