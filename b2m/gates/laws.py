"""`b2m law`: list laws, add one, or tighten their bounds."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Literal

from msgspec import structs

from b2m.core import codec
from b2m.core.checks import bounds, breach
from b2m.core.gate_files import existing_gate_files
from b2m.core.project import Project, Where
from b2m.core.records import Law, check_new_name
from b2m.core.results import LawChange, LawChanges, Laws
from b2m.gates.gates import Gates
from b2m.system.errors import NotFound, Refusal, suggestion
from b2m.system.text import markdown_text

_BEGIN, _END = "<!-- b2m:laws:begin -->", "<!-- b2m:laws:end -->"


def list_laws(dir: Where = None) -> Laws:
    """The laws as they are written. `verify` runs them."""
    project = Project.open(dir)
    errors = [str(error) for error in project.map.errors if error.path.startswith(f"{project.layout.laws}/")]
    return Laws([project.records.fields(project.layout.law_path(id)) for id in project.map.laws], errors)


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
    frozen = existing_gate_files(project, law)
    with Gates(project) as gates:
        level = _level(gates, structs.replace(law, at_most=float("inf")) if ratchet else law)
    if ratchet and level is not None:
        law = structs.replace(law, **{ratchet: bound_for(level, slack, upper=ratchet == "at_most")})
    with project.locked() as current:
        _check_new_id(current, id)
        _write(current, [law])
    path = project.layout.law_path(id)
    unfrozen = f"Nothing is frozen with it. If it relies on a script or data, list that as `gate` in {path}."
    return LawChanges([LawChange(id, level, law.at_most, law.at_least, changed=True)], [] if frozen else [unfrozen])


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


def bound_for(level: float, slack: float | None, upper: bool) -> int | float:
    """The bound that leaves `slack` percent of room beyond a level. Decimals keep 10 + 10% at 11."""
    exact = Decimal(str(level))
    room = abs(exact) * Decimal(str(slack or 0)) / 100
    bound = exact + room if upper else exact - room
    return int(bound) if bound == bound.to_integral_value() and abs(bound) < 10**15 else float(bound)


def tightened(law: Law, level: float) -> Law:
    """The law with its bounds moved up to a measured level, less slack. A bound is never loosened."""
    return structs.replace(
        law,
        at_most=None if law.at_most is None else min(law.at_most, bound_for(level, law.slack, upper=True)),
        at_least=None if law.at_least is None else max(law.at_least, bound_for(level, law.slack, upper=False)),
    )


def with_index(page: str, laws: Iterable[Law]) -> str:
    """`laws/laws.md` with its marked table brought up to date, and the rest as it was."""
    rows = [("law", "dimension", "statement", "bound"), ("---",) * 4]
    rows += ((law.id, law.dimension, law.statement, bounds(law.at_least, law.at_most)) for law in laws)
    table = "".join("| " + " | ".join(map(markdown_text, row)) + " |\n" for row in rows)
    block = f"{_BEGIN}\n{table}{_END}".replace("\n", newline := "\r\n" if "\r\n" in page else "\n")
    before, marked, rest = page.partition(_BEGIN)
    if marked:
        return before + block + (rest.partition(_END)[2] if _END in rest else rest)
    return (page.rstrip() or "# Laws") + newline * 2 + block + newline


def _check_new_id(project: Project, id: str) -> None:
    check_new_name(id, (path.stem for path in project.root.glob(project.layout.law_path("*"))), "law")


def _ratchet(project: Project, id: str) -> Law:
    """The law that a user named, which must have a bound."""
    if faults := project.records.faults.get(project.layout.law_path(id)):
        raise codec.Malformed(*faults, source=project.layout.law_path(id))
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
    paths = {project.layout.law_path(law.id): law for law in laws}
    files = {
        path: codec.encode(codec.fields_of(law) | project.records.unknown.get(path, {})) for path, law in paths.items()
    }
    index = project.root / project.layout.law_index
    try:
        page = codec.parse_text(index.read_bytes()) if index.exists() else ""
    except codec.Malformed as error:
        raise codec.Malformed(*error.faults, source=project.layout.law_index) from None
    if everything := project.map_with(files).laws.values():
        # The index comes first: if it alone is written, the same command can be given again.
        project.write({project.layout.law_index: with_index(page, everything).encode()} | files)
