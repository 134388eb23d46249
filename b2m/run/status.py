"""`b2m status`. It runs no gates, and asks git only what has changed since the run."""

import os
import time
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping
from operator import attrgetter
from pathlib import Path
from typing import Literal

from msgspec import Struct, structs

from b2m.agents.usage import Usage
from b2m.core import holdout
from b2m.core.base import main_branch
from b2m.core.layout import Layout
from b2m.core.project import Project, Where
from b2m.core.records import AGENT, parse_log
from b2m.core.status import derive, structural
from b2m.gates.known_failures import known_at
from b2m.guard.evidence import Passed
from b2m.queue.history import kept_branches, unlanded
from b2m.run import holds, journal
from b2m.run.events import Detoured, Landed, Paused, RunStarted
from b2m.run.jobs import Need, is_drafting
from b2m.run.ledger import Ledger, Stage
from b2m.run.recovery import Leftover, Unfinished, left_by
from b2m.system.git import Repository

State = Literal["running", "ended", "interrupted", "killed"]

_MOST_CLASHES = 5


class Working(Struct, frozen=True):
    """An attempt under way. `log` is the file that its agent prints to, once one has been called."""

    contract: str
    stage: Stage
    seconds: float
    log: str | None


class Arrived(Struct, frozen=True, gc=False, omit_defaults=True):
    """An attempt whose work reached the branch, in `commit`. If it `is_draft`, that only states the contract."""

    contract: str
    commit: str
    is_draft: bool = False


class Checked(Struct, frozen=True):
    """What the landing that made a contract Done showed, at `commit`. `suite` and `laws` are as in `Evidence`."""

    contract: str
    commit: str
    gate: Passed
    suite: int | None
    laws: int | None


def checked(landings: Iterable[Landed]) -> dict[str, Checked]:
    """The newest for each contract."""
    return {
        name: Checked(name, landing.commit, gate, evidence.suite, evidence.laws)
        for landing in sorted(landings, key=attrgetter("time"))
        if (evidence := landing.evidence)
        for name, gate in evidence.gates.items()
    }


def arrivals(ledger: Ledger) -> list[Landed]:
    """A landing counts once it has reached the branch, which one on a detour has not."""
    entries = (ledger.entries.get(end.attempt) for end in ledger.ended if end.commit)
    return [entry.landed for entry in entries if entry and entry.landed]


class Waiting(Struct, frozen=True):
    """Work that the next run takes up. If it is `finished`, that needs no agent."""

    contract: str
    branch: str | None
    finished: bool


class Clash(Struct, frozen=True):
    """A file, and how many attempts conflicted in it."""

    file: str
    times: int


class HeldOut(Struct, frozen=True):
    """The last failure of a contract's held-out tests, with what they printed."""

    contract: str
    time: float
    output: str


class Overview(Struct, frozen=True, kw_only=True):
    """What `status` reports. Before the first run, `run` is None. A run is `preparing` until agents can start."""

    run: str | None = None
    branch: str | None = None
    state: State | None = None
    preparing: bool = False
    started: float | None = None
    seconds: float = 0
    needs_you: list[Need] = []
    working: list[Working] = []
    pause: Paused | None = None
    detour: Detoured | None = None
    left_over: list[Waiting] = []
    skipped: dict[str, str] = {}
    landed: list[Arrived] = []
    closed: list[str] = []
    checked: list[Checked] = []
    open: list[str] = []
    attempts: int = 0
    dead_ends: int = 0
    usage: Usage = Usage()
    usage_by_contract: dict[str, Usage] = {}
    logs: str | None = None
    warnings: list[str] = []
    errors: list[str] = []
    held_out: list[HeldOut] = []
    clashes: list[Clash] = []


class Since(Struct, frozen=True):
    """What people and later runs have done since a run's last event.

    `unlanded` has the commit of each attempt's branch that is still there and not merged. `answered` are the contracts
    that have been revised or have a new submission. `has_successor` says that a later run took up the same branch.
    `told` are the contracts that have new feedback.
    """

    unlanded: Mapping[str, str]
    answered: Container[str | None]
    has_successor: bool
    told: Container[str | None] = ()


def overview(ledger: Ledger, since: Since, *, is_live: bool, now: float, logs: str) -> Overview:
    assert ledger.start
    state = _state(ledger, is_live)
    running = state == "running"
    pause, detour = ledger.pause, ledger.detour
    leftovers = [] if running or since.has_successor else left_by([ledger], since.unlanded)
    skipped = ledger.end.skipped if ledger.end else ledger.left
    return Overview(
        run=ledger.start.run,
        branch=ledger.start.branch,
        state=state,
        preparing=running and not ledger.tip,
        started=ledger.start.time,
        seconds=_between(ledger.start.time, now if running else ledger.time),
        needs_you=[need for need in ledger.needs.values() if not _is_answered(need, since)],
        working=working(ledger, now) if running else [],
        pause=pause if running and pause and pause.until > now else None,
        detour=detour if detour and detour.branch in since.unlanded else None,
        left_over=[_waiting(left, since) for left in leftovers if left.job.contract not in since.answered],
        skipped={name: why for name, why in skipped.items() if name not in since.answered},
        landed=list(_landed(ledger)),
        closed=_closed(ledger),
        open=ledger.end.open if ledger.end else [],
        attempts=ledger.attempts,
        dead_ends=ledger.tip.dead_ends if ledger.tip else 0,
        usage=ledger.usage,
        usage_by_contract=ledger.usage_by_contract,
        logs=logs,
        warnings=ledger.warnings,
        errors=ledger.errors,
        clashes=_worst_clashes(ledger),
    )


def working(ledger: Ledger, now: float) -> list[Working]:
    return [
        Working(entry.job.contract, entry.stage, _between(entry.started, now), entry.log)
        for entry in ledger.under_way.values()
    ]


def _landed(ledger: Ledger) -> Iterator[Arrived]:
    for end in ledger.ended:
        if end.commit and end.trial.outcome == "landed":
            entry = ledger.entries.get(end.attempt)
            yield Arrived(end.trial.contract, end.commit, bool(entry and is_drafting(entry.job)))


def _worst_clashes(ledger: Ledger) -> list[Clash]:
    times = Counter({file: len(attempts) for file, attempts in ledger.clashes.items()})
    return [Clash(*row) for row in times.most_common(_MOST_CLASHES)]


def _state(ledger: Ledger, is_live: bool) -> State:
    if ledger.end:
        return "interrupted" if ledger.end.interrupted else "ended"
    return "running" if is_live else "killed"


def _is_answered(need: Need, since: Since) -> bool:
    # The branch of the other kinds only holds a dead end's work, and deleting that answers nothing.
    if need.kind in ("review", "fault") and need.branch:
        return need.branch not in since.unlanded
    return need.contract in since.answered or (need.kind != "fault" and need.contract in since.told)


def _waiting(left: Leftover, since: Since) -> Waiting:
    branch = left.job.branch if left.job.branch in since.unlanded else None
    return Waiting(left.job.contract, branch, not isinstance(left, Unfinished) or left.exit is not None)


def _closed(ledger: Ledger) -> list[str]:
    if ledger.end:
        return ledger.end.closed
    return sorted({name for landed in arrivals(ledger) for name in landed.closed})


def _between(start: float, end: float) -> float:
    """A clock can be set back."""
    return round(max(end - start, 0), 3)


def status(dir: Where = None, *, run: str | None = None) -> Overview:
    """The run with that id, or else the project's newest, where one that is still going comes first."""
    return next(follow(dir, run=run))


def follow(dir: Where = None, *, run: str | None = None) -> Iterator[Overview]:
    """The same as it is each time that it is asked for, until the run is over. No event is read twice."""
    follower = Follower(Project.open(dir))
    while (seen := follower.look(run)).state == "running":
        yield seen
    yield seen


class Follower:
    """Reads a run's journal as it grows. It keeps to one run until it has seen that end. `ledger` is that run's."""

    def __init__(self, project: Project) -> None:
        self._project, self.ledger = project, Ledger()
        self._folder: Path | None = None
        self._position, self._was_running = 0, False

    def look(self, run: str | None = None) -> Overview:
        project = self._project
        runs = journal.runs_of(project.repository) if project.repository else {}
        folder = self._folder if self._was_running and self._folder in runs else journal.chosen(list(runs), run)
        if folder != self._folder:
            self._folder, self.ledger, self._position = folder, Ledger(), 0
        if not folder:
            return Overview(held_out=_held_out(project, 0))
        # This is asked first, or a run that ends in between would seem to have been killed.
        is_live = journal.is_live(folder)
        news, self._position = journal.read(folder, self._position)
        for event in news:
            self.ledger.add(event)
        if not (start := self.ledger.start):  # It has just been pruned.
            return self.look(run)
        has_successor = any(other.branch == start.branch and other.time > start.time for other in runs.values())
        since = _since(project, start, self.ledger, has_successor)
        seen = overview(self.ledger, since, is_live=is_live, now=time.time(), logs=str(folder))
        self._was_running = seen.state == "running"
        rows = list(checked([*arrivals(self.ledger), *journal.acceptances(folder)]).values())
        seen = _reopened(project, _with_accepted(seen, start, runs))
        return structs.replace(seen, checked=rows, held_out=_held_out(project, start.time))


def _with_accepted(seen: Overview, start: RunStarted, runs: Mapping[Path, RunStarted]) -> Overview:
    """What the run left Open is closed if a person has since accepted its work, which any run may have held."""
    folders = (folder for folder, other in runs.items() if seen.open and other.branch == start.branch)
    landings = (each for folder in folders for each in journal.acceptances(folder) if each.time > start.time)
    done = {name for each in landings for name in each.closed if name in seen.open}
    return structs.replace(
        seen, closed=[*seen.closed, *sorted(done)], open=[name for name in seen.open if name not in done]
    )


def _reopened(project: Project, seen: Overview) -> Overview:
    """What the run closed is Open again if held-out tests, its own or an import's, have since failed on the branch."""
    tip = project.require_repository().commit(f"refs/heads/{seen.branch}") if seen.closed else None
    if not (tip and (failures := known_at(project, tip))):
        return seen
    map_ = Project(project.root).map
    lost = structural(map_).done() - derive(map_, lambda name: name not in failures).done()
    closed = [name for name in seen.closed if name not in lost]
    return structs.replace(seen, closed=closed, open=sorted(lost.union(seen.open)))


def _held_out(project: Project, since: float) -> list[HeldOut]:
    """They are for a person alone."""
    failures = () if AGENT in os.environ else holdout.outputs(project)
    return [HeldOut(name, when, output) for name, when, output in failures if when >= since]


def _since(project: Project, start: RunStarted, ledger: Ledger, has_successor: bool) -> Since:
    repository = project.require_repository()
    main = main_branch(repository, project.records.settings.main) if start.onto else start.branch
    names = dict.fromkeys([start.branch, main])
    tips = [tip for name in names if (tip := repository.commit(f"refs/heads/{name}"))]
    held = (hold for place in dict.fromkeys([start.remote, None]) for hold in holds.stored(repository, main, place))
    branches = kept_branches(repository, start.remote) | {hold.branch: hold.commit for hold in held}
    waiting = unlanded(repository, branches.values(), *tips)
    kept = {branch: commit for branch, commit in branches.items() if commit in waiting}
    seen = ledger.tip.commit if ledger.tip else None
    changes = {tip: _changed(repository, seen, tip) for tip in tips if seen and tip != seen}
    answered = {name for tip, paths in changes.items() for name in _answered(repository, project.layout, tip, paths)}
    layout = project.layout
    told = {layout.name_at(path) for paths in changes.values() for path in paths if layout.kind_at(path) == "word"}
    return Since(kept, answered, has_successor, told)


def _changed(repository: Repository, seen: str, tip: str) -> set[str]:
    """The paths that `tip` has changed, and the commit `seen` had not."""

    def changed(*commits: str) -> set[str]:
        names = repository.text("diff", "-z", "--name-only", "--no-renames", "--no-relative", *commits, "--")
        prefix = repository.prefix
        return {path.removeprefix(prefix) for path in names.split("\0") if path.startswith(prefix)}

    # If git has collected the run's commit, or history was replaced, nothing is known to be answered.
    if not (repository.commit(seen) and repository.ask("merge-base", seen, tip)):
        return set()
    # The first alone has what only the run did, and the second what a squash merge took from the run.
    return changed(seen, tip) & changed(f"{seen}...{tip}")


def _answered(repository: Repository, layout: Layout, tip: str, changed: set[str]) -> Iterator[str]:
    """The contracts that were edited, deprecated or submitted to by a change of these paths."""
    for path in changed:
        match layout.kind_at(path):
            case "contract" | "submission":
                yield layout.name_at(path)
            case "log":
                deprecations, _ = parse_log(os.fsdecode(repository.file_at(tip, layout.log)))
                yield from (each.name for each in deprecations.values())
