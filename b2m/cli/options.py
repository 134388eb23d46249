"""What the commands have in common."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import click

from b2m.core import codec
from b2m.system.errors import Refusal

where = click.option("--dir", type=click.Path(), metavar="PATH", help="The project. Default: the nearest from here up.")
structural = click.option("--structural", is_flag=True, help="Run no gates, and assume that they pass.")
under = click.option("--under", metavar="NAME", help="Keep to the contract NAME and what it builds on.")
allow_amendments = click.option(
    "--allow-amendments", is_flag=True, help="For people only: accept changes to the checks, such as an edited test."
)
by_agent = click.option("--by-agent", is_flag=True, help="Hold the change to the rules for an agent's work.")
cluster = click.option("--cluster", metavar="ADDRESS", help="Send the gates to this Dask scheduler.")
remote = click.option("--remote", metavar="NAME", help="Work from that remote's branches, and land there by a push.")
dry_run = click.option("--dry-run", is_flag=True, help="Only show what would be done.")
rough = click.option(
    "--try", "rough", metavar="DIR", help="A folder with a rough solution, with which the gate must pass."
)
sandbox = click.option(
    "--sandbox/--no-sandbox",
    default=None,
    help="Confine agents, setup and tests. Default: [run] in b2m.toml, else B2M_SANDBOX, else on.",
)
reason = click.option("--reason", required=True, help="Why, for whoever comes next.")
model_command = click.option(
    "--model-command",
    metavar="CMD",
    help="A command that answers the prompt on its stdin. Default: [model] in b2m.toml.",
)
assignments = click.option(
    "--set",
    "assignments",
    multiple=True,
    metavar="FIELD=VALUE",
    help="Set a field. VALUE is JSON, unless the field is text.",
)
draft = click.option("--file", "draft", type=click.File("rb"), metavar="FILE", help="Fields as JSON; - is stdin.")


class FiniteRange(click.FloatRange):
    """A range of floats that refuses `nan` and `inf`, which click's own can let through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not math.isfinite(number := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


def command(
    *examples: str, parent: click.Group | None = None, name: str | None = None
) -> Callable[[Callable[..., Any]], click.Command]:
    """Declare a command that prints a report: it takes --dir and --json, and its help ends with examples."""

    def make(function: Callable[..., Any]) -> click.Command:
        epilog = "\b\nExample:\n" + "\n".join(f"  b2m {example}" for example in examples)
        made: click.Command = (parent or click).command(name, epilog=epilog)(function)
        where(made)
        click.option("--json", is_flag=True, help="Print one JSON object.")(made)
        return made

    return make


def drafted_fields(draft: IO[bytes] | None, assignments: tuple[str, ...]) -> codec.Fields:
    from b2m.core.revision import parse_assignments

    try:
        fields = codec.parse_json(draft.read(codec.MAX_BYTES + 1)) if draft else {}
    except codec.Malformed as error:
        raise codec.Malformed(*error.faults, source=draft.name if draft else "") from None
    return fields | parse_assignments(assignments)


def save(path: str, text: str) -> None:
    """Write a file that the user asked for, whole or not at all."""
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        is_device = Path(path).exists() and not Path(path).is_file()
        with click.open_file(path, "wb", atomic=not is_device) as file:
            file.write(text.encode())
    except OSError as error:
        raise Refusal(f"Could not write {path}: {error.strerror}.", "Choose another path.") from None
