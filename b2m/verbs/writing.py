"""The short verbs that write records: `publish`, `abandon`, `deprecate`, `revise`, `ask` and `tell`."""

import os
from collections.abc import Iterator, Mapping

from b2m.core import codec
from b2m.core.base import local_changes
from b2m.core.checks import CANNOT_START, GateResult, could_not_load
from b2m.core.codec import Fields
from b2m.core.gate_files import existing_gate_files, gate_files, holders
from b2m.core.index import MAX_LOG_BYTES
from b2m.core.layout import Layout
from b2m.core.map import Map, open_question
from b2m.core.project import Project, Where
from b2m.core.records import AGENT, Contract, DeadEnd, Deprecation, Feedback, Question, appended, next_version
from b2m.core.results import Abandoned, Asked, Published, Retired, Told
from b2m.core.revision import reopened
from b2m.core.status import structural
from b2m.gates.gates import Gates
from b2m.system.errors import NotFound, Refusal, command, listed
from b2m.verbs.drafting import (
    contract_names,
    draft_contract,
    draft_message,
    draft_warnings,
    new_attempt,
    require_reason,
)
from b2m.verbs.rough import Folder, Rough, try_gate
from b2m.verbs.search import similar


def publish(
    dir: Where = None, *, contract: Fields, already_met: bool = False, rough: Folder | None = None
) -> Published:
    """Write a new contract, given by its fields, after showing that its gate is red.

    `rough` is a folder of files with which the gate must pass. They are kept as a patch, for whoever builds it.
    """
    project = Project.open(dir)
    record, records = draft_contract(project, contract)
    if record.serves is not None:
        project.map.live_contract(record.serves)
    after = project.map_with(records)
    pinned = existing_gate_files(project, record)
    with Gates(project) as gates:
        result = gates.try_early(record)[record.name]
    if result.ok and not already_met:
        remedy = "Make it test what is missing. If the work really exists already, pass --already-met."
        raise Refusal(f'The gate of "{record.name}" already passes, so it would prove nothing.', remedy)
    tried, files = None, dict(records)
    if rough is not None:
        solution = Rough(project, rough)
        tried = try_gate(project, record, solution)
        files |= {project.layout.rough_path(record.name): solution.patch()} if solution.changes else {}

    with project.locked() as current:
        draft_contract(current, contract)
        current.map_with(records)
        current.write(files)
    return Published(
        name=record.name,
        file=project.layout.contract_path(record.name),
        serves=record.serves,
        gate=result,
        gate_files=pinned,
        similar=similar(project.map, record),
        warnings=[*draft_warnings(after, record.name), *_warnings(project.map, record, pinned, tried or result)],
        loaded=not could_not_load(result),
        tried=tried,
    )


def _nothing_frozen(layout: Layout, contract: Contract) -> str:
    return f"Nothing freezes its tests. List them as `gate` in {layout.contract_path(contract.name)}."


def _warnings(map_: Map, contract: Contract, pinned: list[str], result: GateResult) -> Iterator[str]:
    if not pinned:
        yield _nothing_frozen(map_.layout, contract)
    if result.exit_code in CANNOT_START or result.timed_out:
        yield "The gate is red because it timed out or could not run. Check that it can pass at all."
    if shared := holders(map_.live.values(), pinned):
        names = listed(
            sorted({other.name for others in shared.values() for other in others if isinstance(other, Contract)})
        )
        files = f"file {next(iter(shared))}" if len(shared) == 1 else f"files {listed(sorted(shared), 3)}"
        yield f"It shares the gate {files} with {names}: a change there takes a revision of each that has the file."


def abandon(
    dir: Where = None,
    *,
    name: str,
    reason: str,
    id: str | None = None,
    blocked: bool = False,
    output: str = "",
    ref: str | None = None,
) -> Abandoned:
    """Record a dead end: the submission `id`, or a new empty one. `blocked` says that the contract cannot be met."""
    with Project.open(dir).locked() as project:
        project.map.live_contract(name)
        new_id, created = new_attempt(project, name)
        key = f"{name}/{new_id}" if id is None else _open_submission(project, name, id)
        fields = {
            "reason": require_reason(reason),
            "blocked": blocked,
            "output": output,
            "ref": ref,
            "created": created,
        }
        record = {project.layout.dead_end_path(key): codec.encode(codec.build(DeadEnd, fields, "The dead end"))}
        after = project.map_with(record)
        project.write(record)
    warnings = []
    if id is not None and (lost := sorted(structural(project.map).done() - structural(after).done())):
        warnings.append(f"Without it, {listed(lost)} cannot be Done. If it is merged, that change needs a person.")
    if id is None and (playing := after.in_play.get(name)):
        give_up = command("abandon", name, "--id", playing[-1].id, "--reason", "WHY")
        warnings.append(f"{playing[-1].key} is still in play. To give that up too: {give_up}.")
    return Abandoned(key, blocked, warnings)


def _open_submission(project: Project, name: str, id: str) -> str:
    """The key of the submission `id`, which must not have been given up yet.

    It is looked up among the records, because one on a cycle is not on the map.
    """
    key = f"{name}/{id.removeprefix(f'{name}/')}"
    if (project.root / project.layout.dead_end_path(key)).exists():
        raise Refusal(f"{key} is a dead end already.", "Leave out --id to record another.")
    if project.layout.submission_path(key) not in project.records.submissions:
        raise NotFound(f'"{name}" has no submission "{id}".', f"{command('show', name)} lists its attempts.")
    return key


def deprecate(dir: Where = None, *, name: str, reason: str) -> Retired:
    """Retire a contract with no successor, and report what that reopened."""
    with Project.open(dir).locked() as project:
        return retire(project, Deprecation(name, None, reason), {})


def retire(project: Project, line: Deprecation, successor_file: Mapping[str, bytes]) -> Retired:
    """Append a line to the log of a locked project."""
    contract = project.map.live_contract(line.name)
    require_reason(line.reason)
    if line.name.split() != [line.name] or line.name.startswith("#"):
        raise Refusal(f'{project.layout.log} cannot hold the name "{line.name}", which has a space or starts with #.')
    if faults := [str(error) for error in project.map.errors if error.path == project.layout.log]:
        raise Refusal(faults[0], "Then try again.", details=faults[1:])
    log = project.root / project.layout.log
    # The successor comes first: alone it is one more Open contract, while the line alone would be an error.
    files = {**successor_file, project.layout.log: appended(log.read_bytes() if log.exists() else b"", line)}
    if len(files[project.layout.log]) > MAX_LOG_BYTES:
        raise Refusal(
            f"{project.layout.log} would be over {MAX_LOG_BYTES // 1_000_000} MB, the limit.", "Give a shorter reason."
        )
    after = project.map_with(files)
    project.write(files)
    warnings = draft_warnings(after, line.successor) if line.successor else []
    if contract.is_root and not contract.is_placeholder:
        warnings.append(f'"{line.name}" is a root. Once it is merged, retiring it is a change that needs a person.')
    return Retired(line.name, line.successor, *reopened(project.map, after, line.name), warnings)


def revise(
    dir: Where = None, *, name: str, reason: str, changes: Fields | None = None, successor: str | None = None
) -> Retired:
    """Publish the successor of a contract, with `changes` made and every other field kept, and retire the old one."""
    changes = dict(changes or {})
    drafted = changes.pop("name", name)
    if drafted != name and successor not in (None, drafted):
        raise Refusal(f'The successor is named both "{successor}" and "{drafted}".', "Keep one of the two.")
    with Project.open(dir).locked() as project:
        old = project.map.live_contract(name)
        kept = _statement(project.records.fields(project.layout.contract_path(name)))
        if successor is None:
            taken = {other.casefold() for other in contract_names(project)}
            successor = next_version(name, taken) if drafted == name else drafted
        new, files = draft_contract(project, kept | changes | {"name": successor})
        if new.serves is not None and new.serves != old.serves:
            project.map.live_contract(new.serves)
        written = _statement(codec.parse_json(files[project.layout.contract_path(new.name)]))
        if written | {"name": name} == kept and not _gate_edited(project, old):
            remedy = "Say what changes with --set FIELD=VALUE or --file FILE, or edit its gate files first."
            raise Refusal(f'This revision of "{name}" changes nothing.', remedy)
        wanted, paths = gate_files(new), project.files
        if (tests := project.map.waiting_tests.get(name)) and wanted.among(sorted(tests.files)) and not new.chore:
            files = {**files, project.layout.waiting_tests_path(new.name): codec.encode(tests)}
            paths = sorted({*paths, *tests.files})
        missing = wanted.missing(paths) if wanted.expected else []
        is_unfrozen = not (missing or new.is_placeholder or new.chore or wanted.among(paths))
        retired = retire(project, Deprecation(name, new.name, reason), files)
    if is_unfrozen:
        retired.warnings.append(_nothing_frozen(project.layout, new))
    if missing:
        cause = f"Gate files are missing, or git ignores them: {listed(missing)}."
        retired.warnings.append(f"{cause} Write them before this is merged: after that, they need a person.")
    return retired


def _statement(fields: Fields) -> Fields:
    """A contract's fields without its author, as a successor is stated by whoever revises."""
    return {key: value for key, value in fields.items() if key != "stated_by"}


def _gate_edited(project: Project, contract: Contract) -> bool:
    """Whether the contract's gate files have changed since the base, which is a revision in itself."""
    changes = local_changes(project) or {}
    merged = (own := changes.get(project.layout.contract_path(contract.name))) is None or own.blob is not None
    return any(merged or changes[path].blob for path in gate_files(contract).among(list(changes)))


def ask(dir: Where = None, *, name: str, text: str) -> Asked:
    """Record a question. Runs leave the contract alone until a person has answered it."""
    with Project.open(dir).locked() as project:
        own = os.environ.get(AGENT, name)
        if own in project.map.contracts and name not in project.map.versions(own):
            raise Refusal(f'This attempt is at "{own}".', f"Ask about that: {command('ask', own, 'QUESTION')}.")
        [path] = files = draft_message(project, Question, name, text)
        project.write(files)
    return Asked(name, path)


def tell(dir: Where = None, *, name: str, text: str) -> Told:
    """Answer a contract's question, lift its block, renew its attempts or, if it is Done, ask for rework."""
    with Project.open(dir).locked() as project:
        files, map_ = feedback_files(project, name, text), project.map
        project.write(files)
    [path], question = files, open_question(map_, name)
    is_built = name in structural(map_, map_.with_imports([name])).done()
    is_ticket = map_.contracts[name].is_placeholder
    return Told(name, path, question.text if question else None, map_.says_blocked(name), is_built, is_ticket)


def feedback_files(project: Project, name: str, text: str) -> dict[str, bytes]:
    """The file of new feedback, by its path in the project. It is not written."""
    if AGENT in os.environ:
        raise Refusal("An agent cannot give a person's feedback.", f"To get some: {command('ask', name, 'QUESTION')}.")
    return draft_message(project, Feedback, name, text)
