"""A proposed split of a contract: its form, and what is checked of it before anything runs. None of it is trusted."""

import posixpath
from collections.abc import Iterator, Sequence
from hashlib import sha256

import msgspec
from msgspec import Struct, field

from b2m.core import codec
from b2m.core.checks import GateResult
from b2m.core.codec import Fields
from b2m.core.gate_files import gate_files, holders
from b2m.core.layout import Layout
from b2m.core.map import Map
from b2m.core.records import Contract, Law, Record, check_new_name
from b2m.guard.weakness import criterion_is_name_only, gate_is_name_only
from b2m.system import globs
from b2m.system.errors import Refusal, command, listed

PARTS = 3
MAX_PARTS = 50


def _exactly(**properties: Fields) -> Fields:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


# OpenAI's strict mode wants every property required, and has no objects with free keys. So what is optional may be
# null, and the files are a list.
_TEXT, _MAYBE_TEXT = {"type": "string"}, {"type": ["string", "null"]}
_MAYBE_TEXTS = {"type": ["array", "null"], "items": _TEXT}
_CHILD_SCHEMA = _exactly(
    name=_TEXT,
    title=_TEXT,
    interface=_TEXT,
    acceptance=_TEXT,
    criteria={"type": "array", "items": _TEXT},
    nl_description=_MAYBE_TEXT,
    env=_MAYBE_TEXT,
    gate=_MAYBE_TEXTS,
    min_tests={"type": ["integer", "null"]},
    waits_for=_MAYBE_TEXTS,
    files={"type": "array", "items": _exactly(path=_TEXT, text=_TEXT)},
)
ANSWER_SCHEMA = _exactly(children={"type": "array", "items": _CHILD_SCHEMA}, notes=_TEXT)


class Child(Record, frozen=True, kw_only=True):
    """A contract to be, and the text of its new gate files."""

    name: str
    title: str
    interface: str
    acceptance: str
    criteria: tuple[str, ...]
    nl_description: str | None = None
    env: str | None = None
    gate: tuple[str, ...] | None = None
    min_tests: int | None = None
    waits_for: tuple[str, ...] | None = None
    files: dict[str, str] = field(default_factory=dict)

    def contract_fields(self, parent: str) -> Fields:
        return {key: value for key, value in codec.fields_of(self).items() if key != "files"} | {"serves": parent}


class Answer(Record, frozen=True):
    """The children that together meet the contract, and how many there may be."""

    children: tuple[Child, ...]
    notes: str = ""
    parts: int = PARTS


class _File(Record, frozen=True):
    path: str
    text: str


class Plan(Struct, frozen=True, kw_only=True):
    """A proposed split of a contract, and what came of applying it.

    `digest` is of the contract as the model saw it. `parts` is the most children allowed. `key` is set once applied.
    """

    contract: str
    digest: str
    children: tuple[Child, ...]
    notes: str
    parts: int = PARTS
    kept: bool = False
    key: str | None = None
    gates: dict[str, GateResult] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def digest(contract: Contract) -> str:
    """A digest of a contract, by which a draft made for an earlier text of it is known to be stale."""
    return sha256(msgspec.json.encode(contract)).hexdigest()[:16]


def read_draft(contract: Contract, fields: Fields, source: str) -> Plan:
    """The draft in a model's answer, or in what `plan --json` printed."""
    again = f"{command('plan', contract.name)} asks for a new one."
    if fields.get("contract", contract.name) != contract.name:
        raise Refusal(f'{source} is for "{fields["contract"]}", not "{contract.name}".', again)
    if fields.get("digest", digest(contract)) != digest(contract):
        raise Refusal(f'{source} is stale: the contract "{contract.name}" has changed since.', again)
    try:
        given = {key: value for key in Answer.__struct_fields__ if (value := fields.get(key))}
        if isinstance(children := given.get("children"), list):
            given["children"] = list(map(_with_files_by_path, children))
        answer = msgspec.convert(given, Answer)
    except msgspec.ValidationError as error:
        raise Refusal(f"{source} is not a plan: {error}.", again) from None
    return Plan(contract=contract.name, digest=digest(contract), **msgspec.structs.asdict(answer))


def _with_files_by_path(child: object) -> object:
    """A model lists a child's files, and a draft keeps them by path."""
    if not (isinstance(child, dict) and isinstance(child.get("files"), list)):
        return child
    files = msgspec.convert(child["files"], list[_File])
    if len(by_path := {file.path: file.text for file in files}) < len(files):
        raise msgspec.ValidationError("a child lists one file twice")
    return child | {"files": by_path}


def how_many(parts: int) -> str:
    """The number of children that a plan may have, in words."""
    return {2: "two", 3: "two or three"}.get(parts, f"from two to {parts}")


def check_children(map_: Map, plan: Plan) -> None:
    """Refuse children that are too few or too many, share a name, or wait for what is above them.

    Each is also checked as any new contract is.
    """
    if not 2 <= (count := len(plan.children)) <= plan.parts:
        more = f"{command('plan', plan.contract, '--apply', '--parts', str(count))} takes it as it is."
        cause = f"A plan has {how_many(plan.parts)} children, and this one has {count}."
        raise Refusal(cause, more if 2 < count <= MAX_PARTS else "")
    above = map_.with_dependents([plan.contract])
    for place, child in enumerate(plan.children):
        check_new_name(child.name, (other.name for other in plan.children[:place]))
        if waiting := sorted(above.intersection(map(map_.live_version, child.waits_for or ()))):
            raise Refusal(f'"{child.name}" waits for {listed(waiting)}, which would wait for it: a cycle.')


def file_faults(map_: Map, plan: Plan, contracts: Sequence[Contract]) -> Iterator[str]:
    """Why the plan's files may not be written, as far as their paths can tell. `contracts` are its children's."""
    paths = [path.casefold() for child in plan.children for path in child.files]
    for child, contract in zip(plan.children, contracts, strict=True):
        for path in child.files:
            clashes = paths.count(path.casefold()) > 1 or any(p.startswith(f"{path.casefold()}/") for p in paths)
            if why := _path_fault(map_, contract, path) or (clashes and "clashes with another file of the plan"):
                yield f'The file "{path}" of "{child.name}" {why}.'


def _path_fault(map_: Map, contract: Contract, path: str) -> str | None:
    if codec.leaves_project(path):
        return "leaves the project"
    if path == "." or path != posixpath.normpath(path) or not path.isprintable():
        return "is not a plain relative path"
    # On some file systems `.GIT` is `.git`.
    folded = path.casefold()
    if any(step.startswith(".git") or step == ".venv" for step in folded.split("/")):
        return "belongs to git or to the toolchain"
    if Layout(map_.layout.prefix.casefold()).owns(folded):
        return "lies among b2m's records"
    protected = tuple(entry.partition("#")[0] for entry in map_.settings.protected)
    if globs.matches(protected, path) or globs.matches(protected, folded):
        return "is a protected path"
    if not gate_files(contract).among([path]):
        return "is not one of its gate files: neither a test that its command names, nor matched by `gate`"
    if others := holders([*map_.live.values(), *map_.laws.values()], [path], map_.layout).get(path):
        return f"would be a gate file of {listed(f'law {o.id}' if isinstance(o, Law) else o.name for o in others)}"
    return None


def weaknesses(contract: Contract) -> Iterator[str]:
    """What a person should know of a child before it is frozen."""
    if not gate_files(contract).globs:
        yield f'"{contract.name}" has no gate files, so nothing freezes its tests.'
    if gate_is_name_only(contract.acceptance):
        yield f'The gate of "{contract.name}" only checks that a name or file exists.'
    if not contract.criteria:
        yield f'"{contract.name}" has no criteria, so it cannot be judged.'
    for criterion in filter(criterion_is_name_only, contract.criteria):
        yield f'The criterion "{criterion}" of "{contract.name}" only checks a name.'


def check_parts(parts: int | None) -> None:
    if parts is not None and not 2 <= parts <= MAX_PARTS:
        raise Refusal(f"Cannot plan for {parts} parts.", f"Choose from 2 to {MAX_PARTS}.")
