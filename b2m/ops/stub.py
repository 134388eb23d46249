"""`b2m stub`: generate stand-in code from a contract's interface."""

from pathlib import Path

from msgspec import structs

from b2m.host.project.project import Project, Where
from b2m.host.system.writes import write_all, write_lock
from b2m.kernel.messages.errors import Refusal, command
from b2m.kernel.stubs.stub import Format, Stub, as_text, generate, is_untouched


def stub(
    dir: Where = None, *, name: str, format: Format | None = None, out: str | None = None, check: bool = False
) -> Stub:
    """The stub of a contract. `out`, relative to the current folder, is written or, with `check`, compared."""
    made = generate(Project.open(dir).map.contract(name), format, out)
    if out is None:
        return made
    file = Path(out).resolve()
    if file.exists() and not file.is_file():
        raise Refusal(f"{out} is not a file.", "Choose another path.")
    found = as_text(file.read_bytes()) if file.exists() else ""
    if found == made.text:
        return made
    if found.strip() and not is_untouched(found):
        raise Refusal(
            f"{out} is not a stub, or was edited since.", "Choose another path, or delete it if it is no work."
        )
    if check:
        again = command("stub", name, *(["--dir", str(dir)] if dir else []), "--format", made.format, "--out", out)
        raise Refusal(f"{out} is {'out of date' if found else 'missing or empty'}.", f"{again} writes it.")
    file.parent.mkdir(parents=True, exist_ok=True)
    with write_lock(file.parent):
        write_all(file.parent, {file.name: made.text.encode()})
    return structs.replace(made, written=True)
