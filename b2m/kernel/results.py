"""What the ops return. Each is also the object that its command prints for `--json`.

In any of them, `structural` says that no gate was run, so that each Done in it is assumed and not proved.
"""

from typing import Literal

from msgspec import Struct, field

from b2m.kernel.frontier import Repair, Task, Waiting
from b2m.kernel.gates.checks import GateResult, LawResult
from b2m.kernel.messages.errors import Problem
from b2m.kernel.records.codec import Fields
from b2m.kernel.records.types import DEFAULT_PRIORITY, Kind
from b2m.kernel.status import Status, Verdict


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


class Finding(Struct, frozen=True):
    contract: str
    kind: Weakness
    severity: Literal["error", "warning"]
    message: str


class Audit(Struct, frozen=True):
    """The weak statements found. `errors` holds the map's own errors, then the findings of that severity."""

    dir: str
    audited: int
    findings: list[Finding]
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

    `tried` is its gate's pass on a rough solution of those.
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


class Abandoned(Struct, frozen=True):
    key: str
    blocked: bool
    warnings: list[str]


class Asked(Struct, frozen=True):
    """A new question, and the `path` of its record."""

    name: str
    path: str


class Told(Struct, frozen=True):
    """A new word, and the `path` of its record.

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
    """A question or a word. It `waits` until it is answered, or acted on."""

    kind: Literal["question", "word"]
    key: str
    text: str
    created: str
    waits: bool


class Detail(Struct, frozen=True):
    """All about one contract."""

    name: str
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


class Laws(Struct, frozen=True):
    laws: list[Fields]
    errors: list[str]
