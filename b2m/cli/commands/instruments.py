"""The commands that write stubs and compare the map with git's history."""

from typing import Any

import click

from b2m.cli.shared import options, output
from b2m.views.blocks import Line


@options.command("stub greet --out greet.py", "stub greet --out greet.py --check")
@click.argument("name")
@click.option("--format", type=click.Choice(["py", "pyi", "mjs", "dts"]), help="Default: as the block is written.")
@click.option("--out", metavar="FILE", help="Write to FILE instead of stdout. Only a stub is ever overwritten.")
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 if FILE differs.")
def stub(json: bool, **arguments: Any) -> None:
    """Write a stub, for a parent to build on before its child exists."""
    from b2m.ops.stub import stub

    if arguments["check"] and arguments["out"] is None:
        click.get_current_context().fail("--check needs --out FILE.")
    result = stub(**arguments)
    if json or result.out:
        said = f"Wrote {result.out}." if result.written else f"{result.out} is up to date."
        output.report(result, lambda _: [Line(said)], json)
    else:
        click.echo(result.text.encode(), nl=False)


@options.command("misalign --since v1.0")
@click.option("--since", metavar="REV", help="Read only the commits after REV.")
def misalign(json: bool, **arguments: Any) -> None:
    """Find files that change together though no import joins them."""
    from b2m.ops.misalign import misalign
    from b2m.views.terminal.misalign import misalignment

    result = misalign(**arguments)
    output.report(result, misalignment, json, not result.errors)
