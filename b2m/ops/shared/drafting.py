"""What the writing verbs share: checking a new contract, naming a new attempt, and what changed since the base."""

import os
from datetime import UTC, datetime

from b2m.host.project.base import NoBase, changes_since, find_base
from b2m.host.project.project import Project
from b2m.host.system.ids import new_id
from b2m.kernel.gates.gate_files import gate_files
from b2m.kernel.guard.diff import Change
from b2m.kernel.map.map import Map
from b2m.kernel.messages.errors import NameTaken, Refusal, listed
from b2m.kernel.records import codec
from b2m.kernel.records.codec import Fields
from b2m.kernel.records.paths import check_new_name, contract_path, message_path
from b2m.kernel.records.types import AGENT, REPORT, Contract, Law, Question, Word
from b2m.kernel.revision import timestamp


def contract_names(project: Project) -> list[str]:
    """Every name that is taken, also by a file with an error."""
    paths = (*project.records.contracts, *(path for path in project.records.faults if path.startswith("contracts/")))
    return [path.removeprefix("contracts/").removesuffix(".json") for path in paths]


def draft_contract(project: Project, fields: Fields) -> tuple[Contract, dict[str, bytes]]:
    """A new contract and its file, not yet written. A bad or taken name, or a bad field, is refused."""
    name = fields.get("name")
    if not isinstance(name, str):
        raise Refusal("The contract has no name.", 'Give one as an argument, or as "name" in the draft.')
    if (path := contract_path(name)) in project.records.contracts and _is_new(project, path):
        remedy = f"It is not merged yet, so you can edit {path}, or delete that and publish it again."
        raise NameTaken(f'The contract "{name}" already exists.', f"{remedy} Or choose another name.")
    check_new_name(name, contract_names(project))
    if AGENT in os.environ:
        fields = fields | {"stated_by": "agent"}
    contract = codec.build(Contract, fields, f'The contract "{name}"')
    unknown = {key: value for key, value in fields.items() if key not in Contract.__struct_fields__}
    return contract, {contract_path(name): codec.encode(codec.fields_of(contract) | unknown)}


def draft_warnings(after: Map, name: str) -> list[str]:
    """Warnings about the fields of a new contract that have no effect."""
    contract, path = after.contracts[name], contract_path(name)
    warnings = [str(warning) for warning in after.warnings if warning.path == path]
    if contract.min_tests and REPORT not in contract.acceptance:
        warnings.append(f'{path}: min_tests has no effect until the gate writes a report: --junitxml="${REPORT}".')
    return warnings


def existing_gate_files(project: Project, record: Contract | Law) -> list[str]:
    """A new record's gate files. They are frozen with it, so they must be there first."""
    wanted = gate_files(record)
    if not wanted.globs:
        return []
    if missing := wanted.missing(project.files):
        raise Refusal(f"Gate files are missing, or git ignores them: {listed(missing)}.", "Write the gate first.")
    return [path for path in wanted.among(project.files) if "__pycache__/" not in path]


def new_attempt(project: Project, name: str) -> tuple[str, str]:
    """The id of a new attempt, which no other branch will choose, and its `created` time."""
    now = datetime.now(UTC)
    return new_id(now), timestamp(project.map, name, now)


def draft_message(project: Project, kind: type[Question | Word], name: str, text: str) -> dict[str, bytes]:
    """The file of a new question or word, not yet written."""
    project.map.live_contract(name)
    if not text.strip():
        raise Refusal("The text is blank.", "Its reader has nothing else to go on.")
    what, (id, created) = kind.__name__.lower(), new_attempt(project, name)
    record = codec.build(kind, {"text": text.strip(), "created": created}, f"The {what}")
    return {message_path(what, name, id): codec.encode(record)}


def require_reason(reason: str) -> str:
    """The reason, which is refused if it is blank."""
    if not reason.strip():
        raise Refusal("The reason is blank.", "Say why, in --reason: the next reader has nothing else to go on.")
    return reason


def local_base(project: Project) -> str | None:
    """The commit that the work in the project's folder started from, or None if it has no base."""
    try:
        return find_base(project.repository, None, project.records.settings.main) if project.repository else None
    except NoBase:
        return None


def local_changes(project: Project) -> dict[str, Change] | None:
    """What changed in the project since its base, or None if it has no base."""
    if (repository := project.repository) is None:
        return None
    if (base := local_base(project)) is None:
        return None if repository.commit("HEAD") else {path: Change(None, True) for path in project.files}
    changes = changes_since(repository, base)
    return {path: change for path, change in changes.items() if not path.startswith("../")}


def _is_new(project: Project, path: str) -> bool:
    change = (local_changes(project) or {}).get(path)
    return change is not None and change.blob is None
