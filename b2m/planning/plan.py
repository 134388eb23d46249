"""`b2m plan`: have a model draft a split of a contract, keep the draft for a person to read, and publish it."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from zlib import crc32

from msgspec import structs, to_builtins

from b2m.checkout.scratch import working_copy
from b2m.core import codec, status
from b2m.core.checks import CANNOT_START, GateResult
from b2m.core.codec import Fields, Malformed
from b2m.core.environment import refuse_reentry
from b2m.core.gate_files import existing_gate_files
from b2m.core.map import Map
from b2m.core.project import Project, Where
from b2m.core.records import Submission
from b2m.gates.gates import Gates
from b2m.judge import models
from b2m.planning.brief import planner_brief
from b2m.planning.proposal import (
    ANSWER_SCHEMA,
    PARTS,
    Plan,
    check_children,
    check_parts,
    digest,
    file_faults,
    read_draft,
    weaknesses,
)
from b2m.system.errors import Refusal, command
from b2m.system.files import write_all, write_lock
from b2m.system.text import clipped
from b2m.verbs.drafting import draft_contract, draft_warnings, new_attempt
from b2m.verbs.unpack import require_unpacked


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
    check_parts(parts)
    project = Project.open(dir)
    contract = project.map.live_contract(name)
    if apply:
        require_unpacked(project, name)
    if draft is not None:
        proposal = read_draft(contract, draft, "The draft")
    elif apply and (kept := _kept_draft(project, name)) is not None:
        proposal = read_draft(contract, kept, "The kept draft")
    else:
        proposal = _ask(project, name, model_command, structural, parts or PARTS)
    proposal = structs.replace(proposal, parts=parts or proposal.parts)
    proposal = structs.replace(proposal, kept=_keep_draft(project, name, to_builtins(proposal)))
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
    _forget_draft(project, name)
    doubts = [
        f'The gate of "{child}" is red because it timed out or could not run. Check that it can pass at all.'
        for child, result in results.items()
        if result.timed_out or result.exit_code in CANNOT_START
    ]
    return structs.replace(proposal, kept=False, key=key, gates=results, warnings=[*proposal.warnings, *doubts])


def _ask(project: Project, name: str, model_command: str | None, structural: bool, parts: int) -> Plan:
    model = models.choose(project.map.settings.model, model_command, project)
    prompt = planner_brief(project, name=name, structural=structural, parts=parts)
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
    if faults := faults or list(_obstacles(project, files)):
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
    with _rehearsal(project, files) as copy:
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
    if name in status.structural(after, after.with_imports([name])).done():
        warnings.append(f'"{name}" has a submission that waits for nothing. If its gate passes, this closes nothing.')
    return warnings


def _keep_draft(project: Project, name: str, draft: Fields) -> bool:
    """Keep a contract's draft in place of the last one. Outside git there is nowhere to keep it."""
    if file := _draft_file(project, name):
        file.parent.mkdir(parents=True, exist_ok=True)
        with write_lock(file.parent):
            write_all(file.parent, {file.name: codec.encode(draft)})
    return file is not None


def _kept_draft(project: Project, name: str) -> Fields | None:
    if not (file := _draft_file(project, name)) or not file.exists():
        return None
    try:
        return codec.parse_json(file.read_bytes())
    except Malformed:
        raise Refusal(f"The kept draft {file} is damaged.", f"{command('plan', name)} asks for a new one.") from None


def _forget_draft(project: Project, name: str) -> None:
    if file := _draft_file(project, name):
        file.unlink(missing_ok=True)


def _obstacles(project: Project, paths: Iterable[str]) -> Iterator[str]:
    """Why some relative paths cannot be made as new files."""
    for path in paths:
        folders = [project.root / folder for folder in Path(path).parents[:-1]]
        if any(map(os.path.islink, folders)):
            yield f'The file "{path}" lies behind a symbolic link, which could lead out of the project.'
        elif os.path.lexists(project.root / path) or any(map(os.path.isfile, folders)):
            yield f'The file "{path}" exists, or another is in its way, and a plan overwrites nothing.'


@contextmanager
def _rehearsal(project: Project, files: Mapping[str, bytes]) -> Iterator[Project]:
    """A temporary copy of the working tree with `files` written, ready for gates."""
    with working_copy(project) as copy:
        if faults := list(_obstacles(copy, files)):
            raise Refusal(faults[0], "`setup` made it: choose another path.")
        copy.write(files)
        yield Project(copy.root, copy.isolation)


def _draft_file(project: Project, name: str) -> Path | None:
    """One worktree can hold several projects."""
    if not (repository := project.repository):
        return None
    return repository.own_folder / "b2m-plans" / f"{crc32(os.fsencode(repository.prefix)):08x}-{name}.json"
