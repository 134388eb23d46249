"""What the verbs return, and the parts that several of them share. Each report is what `--json` prints.

In any of them, `structural` says that no gate was run, so that each Done in it is assumed and not proved.
"""

from typing import Literal

from msgspec import Struct, field

from b2m.core import codec
from b2m.core.checks import GateResult, LawResult
from b2m.core.codec import Fields
from b2m.core.findings import Finding
from b2m.core.frontier import Repair, Task, Waiting
from b2m.core.map import Attempt, Map, history, open_question, unaddressed
from b2m.core.records import DEFAULT_PRIORITY, Kind
from b2m.core.status import Standing, Status, Verdict
from b2m.system.errors import Problem, listed


class Verification(Struct, frozen=True):
    """The result of a pass over the gates and laws. `failed` names the gates that make it red.

    `unchecked` are the contracts whose held-out tests could not run, so that only their gates speak for them. `awaits`
    has each contract that was asked for by name, with the imports that its newest sketch still waits for.
    """

    dir: str
    ok: bool
    structural: bool
    status: dict[str, Status]
    successors: dict[str, str]
    verdicts: dict[str, Verdict]
    failed: list[str]
    errors: list[str]
    warnings: list[str]
    gates: dict[str, GateResult]
    laws: dict[str, LawResult]
    why: dict[str, str]
    unchecked: list[str] = field(default_factory=list)
    awaits: dict[str, list[str]] = field(default_factory=dict)


class Frontier(Struct, frozen=True):
    """The contracts that can be worked on. `placeholders` are those of `open` that have yet to be stated."""

    dir: str
    structural: bool
    open: list[Task]
    waiting: list[Waiting]
    placeholders: list[str]
    totals: dict[Status, int]
    errors: list[str]


class Comparison(Struct, frozen=True):
    """What a change does to the frozen parts of the map. `errors` repeats the findings that refuse it."""

    dir: str
    base: str | None
    violations: list[Problem]
    amendments: list[Problem]
    new: list[str]
    retired: list[str]
    errors: list[str]


Weakness = Literal["hollow", "deaf", "flaky", "name-only", "unpinned", "orphan", "inconclusive"]


class WeakContract(Struct, frozen=True):
    contract: str
    kind: Weakness
    severity: Literal["error", "warning"]
    message: str


class Checked(Struct, frozen=True):
    """Whether a change would land. `errors` has the findings that keep it out, and `closed` what it would make Done.

    `new` and `retired` are the contracts that it adds and deprecates. `verified` is None if no gate was run.
    """

    dir: str
    base: str | None
    ok: bool
    findings: list[Finding]
    errors: list[str]
    closed: list[str] = field(default_factory=list)
    new: list[str] = field(default_factory=list)
    retired: list[str] = field(default_factory=list)
    verified: Verification | None = None


class Audit(Struct, frozen=True):
    """The weak statements found. `errors` holds the map's own errors, then the findings of that severity."""

    dir: str
    audited: int
    findings: list[WeakContract]
    errors: list[str]


class CacheInfo(Struct, frozen=True):
    """Where the cache is and what it holds. `path` is None outside git, where there is no cache.

    The repository's clones are kept apart from it, in `slots` folders under `slots_path`.
    """

    path: str | None
    passes: int
    bytes: int
    slots: int = 0
    slots_bytes: int = 0
    slots_path: str | None = None


class Initialised(Struct, frozen=True):
    dir: str
    root: str | None
    created: list[str]
    updated: list[str]
    kept: list[str]
    advice: list[str]


class Published(Struct, frozen=True):
    """A new contract. Unless its gate `loaded`, no test of it has run. `tried` is its pass on a rough solution."""

    name: str
    file: str
    serves: str | None
    gate: GateResult
    gate_files: list[str]
    similar: list[str]
    warnings: list[str]
    loaded: bool = True
    tried: GateResult | None = None


class Skipped(Struct, frozen=True):
    """An item of a backlog that made no new ticket. `name` is the contract that stands for it already."""

    title: str
    name: str | None
    why: str


class Added(Struct, frozen=True):
    """The names of the new tickets. `removed` are the files of `init`'s starter root, if they took its place."""

    added: list[str]
    skipped: list[Skipped]
    removed: list[str]
    warnings: list[str]


class Prioritised(Struct, frozen=True):
    """The priority that a contract now has, be it its own or inherited."""

    name: str
    file: str
    priority: int


class Submitted(Struct, frozen=True):
    """A new submission, and its contract's `status`. `closed` became Done by it. `awaits` are imports not yet Done.

    `tried` is its gate's pass on a rough solution of those. `replaced` is an earlier one of the same attempt.
    """

    key: str
    verdict: Verdict
    status: Status
    closed: list[str]
    imports: list[str]
    files: list[str]
    awaits: list[str]
    warnings: list[str]
    tried: GateResult | None = None
    replaced: str | None = None


class Unpacked(Struct, frozen=True):
    """The `files` to which a ticket's waiting tests were written."""

    name: str
    files: list[str]


class Abandoned(Struct, frozen=True):
    key: str
    blocked: bool
    warnings: list[str]


class Asked(Struct, frozen=True):
    """A new question, and the `path` of its record."""

    name: str
    path: str


class Told(Struct, frozen=True):
    """New feedback, and the `path` of its record.

    `answers` is the question that was open. `rework` says that the contract is Done, if its gates pass.
    """

    name: str
    path: str
    answers: str | None
    unblocked: bool
    rework: bool
    placeholder: bool


class Retired(Struct, frozen=True):
    """A contract that was revised or deprecated.

    `reopened` were Done, or had a way to be, and no longer do. `repair` are those that need a new submission.
    """

    name: str
    successor: str | None
    reopened: list[str]
    repair: list[str]
    warnings: list[str]


class AttemptDetail(Struct, frozen=True):
    """One submission or dead end, with its verdict. `kind` is None for a dead end with no submission."""

    key: str
    verdict: Verdict
    kind: Kind | None
    imports: tuple[str, ...]
    files: tuple[str, ...]
    notes: str
    created: str | None
    dead_end: Fields | None


class MessageDetail(Struct, frozen=True):
    """A question or feedback. It `waits` until it is answered, or acted on."""

    kind: Literal["question", "word"]
    key: str
    text: str
    created: str
    waits: bool


class Detail(Struct, frozen=True):
    """All about one contract."""

    name: str
    file: str
    status: Status
    structural: bool
    why: str
    contract: Fields
    gate: GateResult | None
    score: float | None
    attempts: list[AttemptDetail]
    repairs: tuple[Repair, ...]
    versions: list[str]
    dependents: list[str]
    errors: list[str]
    messages: list[MessageDetail]
    priority: int = DEFAULT_PRIORITY
    blocked: bool = False


class ContractMatch(Struct, frozen=True):
    name: str
    title: str
    deprecated: bool
    excerpt: str


class AttemptMatch(Struct, frozen=True):
    key: str
    dead_end: bool
    excerpt: str


class MessageMatch(Struct, frozen=True):
    kind: Literal["question", "word"]
    key: str
    excerpt: str


class Matches(Struct, frozen=True):
    """What a search found, best first."""

    contracts: list[ContractMatch]
    submissions: list[AttemptMatch]
    messages: list[MessageMatch]


class Node(Struct, frozen=True, omit_defaults=True):
    name: str
    title: str
    status: Status
    serves: str | None
    attempts: list[AttemptDetail]
    successor: str | None = None


class Edge(Struct, frozen=True, gc=False, rename={"parent": "from", "child": "to"}):
    parent: str
    child: str
    verdict: Verdict
    submission: str


class Graph(Struct, frozen=True):
    dir: str
    nodes: list[Node]
    edges: list[Edge]
    laws: list[Fields]
    errors: list[str]
    structural: bool


class LawChange(Struct, frozen=True):
    """A law's bounds after it was added or tightened. `value` is today's level."""

    id: str
    value: int | float | None
    at_most: int | float | None
    at_least: int | float | None
    changed: bool


class LawChanges(Struct, frozen=True):
    laws: list[LawChange]
    warnings: list[str] = []


class Laws(Struct, frozen=True):
    laws: list[Fields]
    errors: list[str]


def attempts(map_: Map, standing: Standing, name: str) -> list[AttemptDetail]:
    """The attempts at a contract with their verdicts, oldest first."""
    return [_detail(attempt, standing) for attempt in map_.attempts.get(name, ())]


def messages(map_: Map, name: str) -> list[MessageDetail]:
    """What was asked and told of a contract, in any of its versions, oldest first."""
    waiting = [open_question(map_, name), *(each.record for each in unaddressed(map_, name))]
    return [
        MessageDetail(each.kind, each.key, each.record.text, each.record.created, each.record in waiting)
        for each in history(map_, name)
    ]


def why(map_: Map, standing: Standing, name: str) -> str:
    """The reason for a contract's status, in a sentence."""
    playing = map_.in_play.get(name, [])
    if line := map_.deprecations.get(name):
        return (f'Superseded by "{line.successor}": ' if line.successor else "Deprecated: ") + line.reason
    if standing.status[name] == "done":
        accepted = next(attempt.key for attempt in playing if standing.verdicts[attempt.key] == "ACCEPTED")
        return f"{accepted} is accepted."
    blocked = " Its newest dead end says that it cannot be met as written." if map_.says_blocked(name) else ""
    if not playing:
        return f"No submission is in play.{blocked}"
    if name in map_.unruled:
        return f"It is a chore, and Done once it lands with a ruling on its criteria.{blocked}"
    if name in standing.failed:
        return f"Its gate failed.{blocked}"
    if any(standing.verdicts[attempt.key] == "PENDING" for attempt in playing):
        return f"Its gate has no result yet.{blocked}"
    if viable := [attempt for attempt in playing if map_.is_viable(attempt)]:
        return f"{viable[-1].key} waits for {listed(awaited(map_, standing, name))}.{blocked}"
    retired = [other for other in map_.imports[name] if other in map_.deprecations]
    return f"Reopened: every submission in play imports something deprecated ({listed(retired)}).{blocked}"


def awaited(map_: Map, standing: Standing, name: str) -> list[str]:
    """The imports that are not Done of a contract's newest viable submission, unless its gate is due all the same."""
    viable = list(filter(map_.is_viable, map_.in_play.get(name, ())))
    if not viable or standing.status[name] == "done" or name in standing.failed:
        return []
    return [other for other in viable[-1].imports if standing.status[other] != "done"]


def _detail(attempt: Attempt, standing: Standing) -> AttemptDetail:
    submission, dead_end = attempt.submission, attempt.dead_end
    return AttemptDetail(
        key=attempt.key,
        verdict=standing.verdicts[attempt.key],
        kind=submission.kind if submission else None,
        imports=attempt.imports,
        files=attempt.files,
        notes=submission.notes if submission else "",
        created=submission.created if submission else dead_end.created if dead_end else None,
        dead_end=codec.fields_of(dead_end) if dead_end else None,
    )
