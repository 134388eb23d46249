"""The command that chooses among rival branches."""

from typing import Any

import click

from b2m.cli.shared import options, output
from b2m.views.terminal import race as views


@options.command("race parser by-table by-descent")
@click.argument("name")
@click.argument("refs", nargs=-1, metavar="REF REF...")
@options.model_command
def race(json: bool, refs: tuple[str, ...], **arguments: Any) -> None:
    """Rank rival branches that meet the same contract.

    A rival that fails the gate is out. A model compares the rest in pairs, blind and in both orders, by the rubric
    races/NAME.md as it was at their common ancestor.
    """
    from b2m.ops.race import race

    if len(refs) < 2:
        raise click.UsageError("A race takes at least two rivals. Name their branches.")
    with output.spinner():
        result = race(refs=refs, **arguments)
    output.report(result, views.race, json, not result.errors)
