"""`b2m plan`: have a model draft a split of a contract, and publish it. Nothing in the draft is trusted."""

import os
import posixpath
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from hashlib import sha256
from heapq import nlargest
from pathlib import Path
from zlib import crc32

import msgspec
from msgspec import Struct, field, structs, to_builtins

from b2m.agents.frame import frame
from b2m.agents.prompts import render
from b2m.checkout.scratch import working_copy
from b2m.core import codec
from b2m.core.checks import CANNOT_START, GateResult
from b2m.core.codec import Fields, Malformed
from b2m.core.environment import refuse_reentry
from b2m.core.gate_files import existing_gate_files, gate_files, holders
from b2m.core.judgement import Judgement, newest_judgements
from b2m.core.layout import Layout
from b2m.core.map import Attempt, Map
from b2m.core.project import Project, Where
from b2m.core.records import Contract, Law, Record, Submission, check_new_name
from b2m.core.status import Standing
from b2m.core.status import structural as assuming_passes
from b2m.gates.gates import Gates
from b2m.gates.verify import source_for
from b2m.guard.weakness import criterion_is_name_only, gate_is_name_only
from b2m.judge import models
from b2m.planning.stats import Judgements, Tally, failing_most, tally
from b2m.system import globs
from b2m.system.errors import Refusal, command, listed
from b2m.system.files import write_all, write_lock
from b2m.system.text import clipped
from b2m.verbs.drafting import draft_contract, draft_warnings, new_attempt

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


class Brief(Struct, frozen=True):
    """The planner's prompt, and the warnings from making it."""

    text: str
    warnings: list[str]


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


MOST_DECOMPOSITIONS = 40
_MOST_PARTS = 6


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


def recent_decompositions(map_: Map) -> list[Attempt]:
    """The newest submissions that split a contract, newest first, in play or not."""
    attempts = (attempt for attempts in map_.attempts.values() for attempt in attempts)
    splits = (attempt for attempt in attempts if attempt.submission and attempt.submission.kind == "decomposition")
    return nlargest(MOST_DECOMPOSITIONS, splits, key=Attempt.seniority)


def planner_prompt(
    frame: str, map_: Map, past: Sequence[Attempt], standing: Standing, judgements: Judgements, parts: int
) -> str:
    """The planner's prompt. `standing` covers the contracts of the `past` decompositions, and their imports."""
    splits = [_split(map_, attempt, standing, judgements) for attempt in past]
    return render(
        "plan",
        layout=map_.layout,
        frame=frame,
        splits=splits,
        failing=failing_most(judgements),
        how_many=how_many(parts),
    )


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


def keep(project: Project, name: str, draft: Fields) -> bool:
    """Keep a contract's draft in place of the last one. Outside git there is nowhere to keep it."""
    if file := _place(project, name):
        file.parent.mkdir(parents=True, exist_ok=True)
        with write_lock(file.parent):
            write_all(file.parent, {file.name: codec.encode(draft)})
    return file is not None


def kept_plan(project: Project, name: str) -> Fields | None:
    if not (file := _place(project, name)) or not file.exists():
        return None
    try:
        return codec.parse_json(file.read_bytes())
    except Malformed:
        raise Refusal(f"The kept draft {file} is damaged.", f"{command('plan', name)} asks for a new one.") from None


def forget(project: Project, name: str) -> None:
    if file := _place(project, name):
        file.unlink(missing_ok=True)


def obstacles(project: Project, paths: Iterable[str]) -> Iterator[str]:
    """Why some relative paths cannot be made as new files."""
    for path in paths:
        folders = [project.root / folder for folder in Path(path).parents[:-1]]
        if any(map(os.path.islink, folders)):
            yield f'The file "{path}" lies behind a symbolic link, which could lead out of the project.'
        elif os.path.lexists(project.root / path) or any(map(os.path.isfile, folders)):
            yield f'The file "{path}" exists, or another is in its way, and a plan overwrites nothing.'


@contextmanager
def rehearsal(project: Project, files: Mapping[str, bytes]) -> Iterator[Project]:
    """A temporary copy of the working tree with `files` written, ready for gates."""
    with working_copy(project) as copy:
        if faults := list(obstacles(copy, files)):
            raise Refusal(faults[0], "`setup` made it: choose another path.")
        copy.write(files)
        yield Project(copy.root, copy.isolation)


def _place(project: Project, name: str) -> Path | None:
    """One worktree can hold several projects."""
    if not (repository := project.repository):
        return None
    return repository.own_folder / "b2m-plans" / f"{crc32(os.fsencode(repository.prefix)):08x}-{name}.json"


def brief(dir: Where = None, *, name: str, structural: bool = False, parts: int | None = None) -> Brief:
    """The planner's prompt. Existing gates are run to learn how past decompositions ended, unless `structural`."""
    _check_parts(parts)
    project = Project.open(dir)
    head = frame(project, name=name).text
    past = recent_decompositions(project.map)
    named = [other for attempt in past for other in (attempt.contract, *attempt.imports)]
    standing = source_for(project, structural).statuses(lambda map_: map_.with_imports(named)).standing
    newest, warnings = newest_judgements(project)
    return Brief(planner_prompt(head, project.map, past, standing, newest, parts or PARTS), warnings)


def plan(
    dir: Where = None,
    *,
    name: str,
    apply: bool = False,
    draft: Fields | None = None,
    model_command: str | None = None,
    structural: bool = False,
    parts: int | None = None,
    show: Callable[[Plan], None] = lambda _: None,
) -> Plan:
    """Draft a split of a contract and, with `apply`, publish it: all of it or nothing.

    The draft is the one given, else with `apply` the one that was kept, else the model's. `show` gets it before any
    of it runs. A draft with `errors` is returned and kept all the same, so that it can be mended.
    `parts` is the most children allowed: by default, as many as the draft was asked for.
    """
    _check_parts(parts)
    project = Project.open(dir)
    contract = project.map.live_contract(name)
    if draft is not None:
        proposal = read_draft(contract, draft, "The draft")
    elif apply and (kept := kept_plan(project, name)) is not None:
        proposal = read_draft(contract, kept, "The kept draft")
    else:
        proposal = _ask(project, name, model_command, structural, parts or PARTS)
    proposal = structs.replace(proposal, parts=parts or proposal.parts)
    proposal = structs.replace(proposal, kept=keep(project, name, to_builtins(proposal)))
    show(proposal)
    try:
        key, after, files = _admit(project, proposal)
    except Refusal as refusal:
        return structs.replace(proposal, errors=refusal.errors)
    proposal = structs.replace(proposal, warnings=[*proposal.warnings, *_warnings(after, proposal)])
    if not apply:
        return proposal

    results = _try_gates(project, proposal, files)
    if green := [child for child, result in results.items() if result.ok]:
        errors = [f'The gate of "{child}" already passes, so it would prove nothing.' for child in green]
        return structs.replace(proposal, gates=results, errors=errors)
    with project.locked() as current:
        key, _, files = _admit(current, proposal)
        current.write(files)
    forget(project, name)
    doubts = [
        f'The gate of "{child}" is red because it timed out or could not run. Check that it can pass at all.'
        for child, result in results.items()
        if result.timed_out or result.exit_code in CANNOT_START
    ]
    return structs.replace(proposal, kept=False, key=key, gates=results, warnings=[*proposal.warnings, *doubts])


def _check_parts(parts: int | None) -> None:
    if parts is not None and not 2 <= parts <= MAX_PARTS:
        raise Refusal(f"Cannot plan for {parts} parts.", f"Choose from 2 to {MAX_PARTS}.")


def _ask(project: Project, name: str, model_command: str | None, structural: bool, parts: int) -> Plan:
    model = models.choose(project.map.settings.model, model_command, project)
    prompt = brief(project, name=name, structural=structural, parts=parts)
    [answer] = model.ask([prompt.text], ANSWER_SCHEMA)
    if (fields := models.json_object(answer)) is None:
        remedy = f"{command('plan', name)} asks again.\n{clipped(answer, 1000)}"
        raise Refusal("The model's answer is no JSON object, or more than one.", remedy)
    proposal = read_draft(project.map.contracts[name], fields | {"parts": parts}, "The model's answer")
    return structs.replace(proposal, warnings=prompt.warnings)


def _admit(project: Project, proposal: Plan) -> tuple[str, Map, dict[str, bytes]]:
    """Refuse a plan that may not join the map.

    Otherwise return its decomposition's key, the map with it, and its files in a safe order to write.
    """
    name, children = proposal.contract, proposal.children
    if digest(project.map.live_contract(name)) != proposal.digest:
        raise Refusal(f'The contract "{name}" has changed since the draft.', f"{command('plan', name)} asks again.")
    check_children(project.map, proposal)
    drafted = [draft_contract(project, child.contract_fields(name)) for child in children]
    files = {path: text.encode() for child in children for path, text in child.files.items()}
    faults = list(file_faults(project.map, proposal, [contract for contract, _ in drafted]))
    if faults := faults or list(obstacles(project, files)):
        raise Refusal(faults[0], details=faults[1:])

    id, created = new_attempt(project, name)
    key = f"{name}/{id}"
    split = Submission(name, "decomposition", tuple(child.name for child in children), (), proposal.notes, created)
    records = {path: data for _, record in drafted for path, data in record.items()}
    records[project.layout.submission_path(key)] = codec.encode(split)
    return key, project.map_with(records), files | records


def _try_gates(project: Project, proposal: Plan, files: dict[str, bytes]) -> dict[str, GateResult]:
    """Run the children's gates in a temporary copy of the project that has the plan's files."""
    refuse_reentry(project)
    with rehearsal(project, files) as copy:
        children = [copy.map.contract(child.name) for child in proposal.children]
        for child in children:
            existing_gate_files(copy, child)
        with Gates(copy) as gates:
            results = gates.try_early(*children)
    return {child.name: results[child.name] for child in children}


def _warnings(after: Map, proposal: Plan) -> list[str]:
    name = proposal.contract
    warnings = [
        warning
        for child in proposal.children
        for warning in (*draft_warnings(after, child.name), *weaknesses(after.contracts[child.name]))
    ]
    if name in assuming_passes(after, after.with_imports([name])).done():
        warnings.append(f'"{name}" has a submission that waits for nothing. If its gate passes, this closes nothing.')
    return warnings
