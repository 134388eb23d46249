"""`b2m law`: list laws, add one, or tighten their bounds."""

from typing import Literal

from msgspec import structs

from b2m.host.gates.gates import Gates
from b2m.host.project.project import Project, Where
from b2m.kernel.gates.checks import breach
from b2m.kernel.gates.ratchet import bound_for, tightened, with_index
from b2m.kernel.messages.errors import NotFound, Refusal, suggestion
from b2m.kernel.records import codec
from b2m.kernel.records.paths import LAW_INDEX, check_new_name, law_path
from b2m.kernel.records.types import Law
from b2m.kernel.results import LawChange, LawChanges, Laws
from b2m.ops.shared.drafting import existing_gate_files


def list_laws(dir: Where = None) -> Laws:
    """The laws as they are written. `verify` runs them."""
    project = Project.open(dir)
    errors = [str(error) for error in project.map.errors if error.path.startswith("laws/")]
    return Laws([project.records.fields(law_path(id)) for id in project.map.laws], errors)


def add_law(
    dir: Where = None,
    *,
    id: str,
    dimension: str,
    statement: str,
    check: str,
    ratchet: Literal["at_most", "at_least"] | None = None,
    slack: float | None = None,
) -> LawChanges:
    """Write a law that holds today. With `ratchet`, today's level and `slack` percent of room become its bound."""
    project = Project.open(dir)
    _check_new_id(project, id)
    if slack is not None and ratchet is None:
        raise Refusal("Slack is room beyond a bound, and this law has none.", "Add --ratchet, or drop --slack.")
    slack = int(slack) if slack is not None and float(slack).is_integer() else slack
    fields = {"id": id, "dimension": dimension, "statement": statement, "check": check, "slack": slack}
    law = codec.build(Law, fields, f'The law "{id}"')
    existing_gate_files(project, law)
    with Gates(project) as gates:
        level = _level(gates, structs.replace(law, at_most=float("inf")) if ratchet else law)
    if ratchet and level is not None:
        law = structs.replace(law, **{ratchet: bound_for(level, slack, upper=ratchet == "at_most")})
    with project.locked() as current:
        _check_new_id(current, id)
        _write(current, [law])
    return LawChanges([LawChange(id, level, law.at_most, law.at_least, changed=True)])


def tighten_laws(dir: Where = None, *, id: str | None = None) -> LawChanges:
    """Move the bound of one law, or of all that have one, to today's level less slack. Never loosens."""
    project = Project.open(dir)
    chosen = [law for law in project.map.laws.values() if law.is_measured] if id is None else [_ratchet(project, id)]
    with Gates(project) as gates:
        levels = {law.id: _level(gates, law) for law in chosen}
    with project.locked() as current:
        laws = {id: tightened(_ratchet(current, id), level) for id, level in levels.items() if level is not None}
        moved = [law for id, law in laws.items() if law != current.map.laws[id]]
        _write(current, moved)
    return LawChanges([LawChange(id, levels[id], law.at_most, law.at_least, law in moved) for id, law in laws.items()])


def _check_new_id(project: Project, id: str) -> None:
    check_new_name(id, (path.stem for path in project.root.glob("laws/*.json")), "law")


def _ratchet(project: Project, id: str) -> Law:
    """The law that a user named, which must have a bound."""
    if faults := project.records.faults.get(law_path(id)):
        raise codec.Malformed(*faults, source=law_path(id))
    if (law := project.map.laws.get(id)) is None:
        raise NotFound(f'There is no law "{id}".{suggestion(id, project.map.laws)}', "`b2m law list` lists them.")
    if not law.is_measured:
        raise Refusal(f'The law "{id}" has no bound to tighten.', "`b2m law add --ratchet` makes one that has.")
    return law


def _level(gates: Gates, law: Law) -> int | float | None:
    """Run a law, and return what it measured. A law that does not hold is refused."""
    result = gates.law(law)
    if violation := breach(law, result):
        raise Refusal(
            f'The law "{law.id}" does not hold today, so nothing was written.', f"Mend that first.\n{violation}"
        )
    return result.value


def _write(project: Project, laws: list[Law]) -> None:
    paths = {law_path(law.id): law for law in laws}
    files = {
        path: codec.encode(codec.fields_of(law) | project.records.unknown.get(path, {})) for path, law in paths.items()
    }
    index = project.root / LAW_INDEX
    try:
        page = codec.parse_text(index.read_bytes()) if index.exists() else ""
    except codec.Malformed as error:
        raise codec.Malformed(*error.faults, source=LAW_INDEX) from None
    if everything := project.map_with(files).laws.values():
        # The index comes first: if it alone is written, the same command can be given again.
        project.write({LAW_INDEX: with_index(page, everything).encode()} | files)
