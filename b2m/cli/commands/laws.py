"""The commands about laws."""

from typing import Any

import click

from b2m.cli.shared import options, output
from b2m.views.terminal import laws as views


@click.group(epilog="\b\nExample:\n  b2m law list")
def law() -> None:
    """Add, tighten and list laws, which check the whole project."""


@options.command(
    "law add todos --dimension debt --statement 'No new TODOs' \\\n"
    "    --check 'git grep TODO src | wc -l' --ratchet at_most",
    parent=law,
)
@click.argument("id")
@click.option("--dimension", required=True, help="The quality that it holds, such as speed or size.")
@click.option("--statement", required=True, help="What must stay true.")
@click.option(
    "--check", required=True, metavar="CMD", help="A shell command that passes only while the statement holds."
)
@click.option(
    "--ratchet", type=click.Choice(["at_most", "at_least"]), help="Make the number that CMD prints last its bound."
)
@click.option("--slack", type=float, metavar="PCT", help="Room to leave beyond today's level.")
def add(json: bool, **arguments: Any) -> None:
    """Write a law that holds today."""
    from b2m.ops.laws import add_law

    with output.spinner():
        result = add_law(**arguments)
    output.report(result, views.changes, json)


@options.command("law tighten todos", parent=law)
@click.argument("id", required=False)
def tighten(json: bool, **arguments: Any) -> None:
    """Move bounds to today's level, less slack. Never loosens."""
    from b2m.ops.laws import tighten_laws

    with output.spinner():
        result = tighten_laws(**arguments)
    output.report(result, views.changes, json)


@options.command("law list", parent=law, name="list")
def list_laws(json: bool, dir: str | None) -> None:
    """List the laws and their bounds."""
    from b2m.ops.laws import list_laws

    result = list_laws(dir)
    output.report(result, views.laws, json, not result.errors)
