"""`b2m revise`: replace a contract with a successor."""

from b2m.host.project.project import Project, Where
from b2m.kernel.gates.gate_files import gate_files
from b2m.kernel.messages.errors import Refusal, listed
from b2m.kernel.records import codec
from b2m.kernel.records.codec import Fields
from b2m.kernel.records.deprecations import Deprecation
from b2m.kernel.records.paths import contract_path, next_version
from b2m.kernel.records.types import Contract
from b2m.kernel.results import Retired
from b2m.ops.deprecate import retire
from b2m.ops.shared.drafting import contract_names, draft_contract, local_changes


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
        kept = _statement(project.records.fields(contract_path(name)))
        if successor is None:
            taken = {other.casefold() for other in contract_names(project)}
            successor = next_version(name, taken) if drafted == name else drafted
        new, files = draft_contract(project, kept | changes | {"name": successor})
        if new.serves is not None and new.serves != old.serves:
            project.map.live_contract(new.serves)
        written = _statement(codec.parse_json(files[contract_path(new.name)]))
        if written | {"name": name} == kept and not _gate_edited(project, old):
            remedy = "Say what changes with --set FIELD=VALUE or --file FILE, or edit its gate files first."
            raise Refusal(f'This revision of "{name}" changes nothing.', remedy)
        wanted = gate_files(new)
        missing = wanted.missing(project.files) if wanted.expected else []
        retired = retire(project, Deprecation(name, new.name, reason), files)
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
    merged = (own := changes.get(contract_path(contract.name))) is None or own.blob is not None
    return any(merged or changes[path].blob for path in gate_files(contract).among(list(changes)))
