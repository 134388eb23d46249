"""What the writing verbs share: checking a new contract or message, and naming a new attempt."""

import os
from datetime import UTC, datetime

from b2m.core import codec
from b2m.core.base import is_new
from b2m.core.codec import Fields
from b2m.core.map import Map
from b2m.core.project import Project
from b2m.core.records import AGENT, REPORT, Contract, Feedback, Question, check_new_name
from b2m.core.revision import timestamp
from b2m.system.errors import NameTaken, Refusal
from b2m.system.files import new_id


def contract_names(project: Project) -> list[str]:
    """Every name that is taken, also by a file with an error."""
    folder = f"{project.layout.contracts}/"
    paths = (*project.records.contracts, *(path for path in project.records.faults if path.startswith(folder)))
    return [path.removeprefix(folder).removesuffix(".json") for path in paths]


def draft_contract(project: Project, fields: Fields) -> tuple[Contract, dict[str, bytes]]:
    """A new contract and its file, not yet written. A bad or taken name, or a bad field, is refused."""
    name = fields.get("name")
    if not isinstance(name, str):
        raise Refusal("The contract has no name.", 'Give one as an argument, or as "name" in the draft.')
    if (path := project.layout.contract_path(name)) in project.records.contracts and is_new(project, path):
        remedy = f"It is not merged yet, so you can edit {path}, or delete that and publish it again."
        raise NameTaken(f'The contract "{name}" already exists.', f"{remedy} Or choose another name.")
    check_new_name(name, contract_names(project))
    if AGENT in os.environ:
        fields = fields | {"stated_by": "agent"}
    contract = codec.build(Contract, fields, f'The contract "{name}"')
    unknown = {key: value for key, value in fields.items() if key not in Contract.__struct_fields__}
    return contract, {project.layout.contract_path(name): codec.encode(codec.fields_of(contract) | unknown)}


def draft_warnings(after: Map, name: str) -> list[str]:
    """Warnings about the fields of a new contract that have no effect."""
    contract, path = after.contracts[name], after.layout.contract_path(name)
    warnings = [str(warning) for warning in after.warnings if warning.path == path]
    if contract.min_tests and REPORT not in contract.acceptance:
        warnings.append(f'{path}: min_tests has no effect until the gate writes a report: --junitxml="${REPORT}".')
    return warnings


def new_attempt(project: Project, name: str) -> tuple[str, str]:
    """The id of a new attempt, which no other branch will choose, and its `created` time."""
    now = datetime.now(UTC)
    return new_id(now), timestamp(project.map, name, now)


def draft_message(project: Project, kind: type[Question | Feedback], name: str, text: str) -> dict[str, bytes]:
    """The file of a new question or of new feedback, not yet written."""
    project.map.live_contract(name)
    if not text.strip():
        raise Refusal("The text is blank.", "Its reader has nothing else to go on.")
    what = "question" if kind is Question else "word"
    id, created = new_attempt(project, name)
    record = codec.build(kind, {"text": text.strip(), "created": created}, f"The {kind.__name__.lower()}")
    return {project.layout.message_path(what, name, id): codec.encode(record)}


def require_reason(reason: str) -> str:
    """The reason, which is refused if it is blank."""
    if not reason.strip():
        raise Refusal("The reason is blank.", "Say why, in --reason: the next reader has nothing else to go on.")
    return reason
