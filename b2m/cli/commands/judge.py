"""The command that asks a model to judge a submission."""

from typing import Any

import click

from b2m.cli.shared import options, output
from b2m.views.terminal import agents as views


@options.command("judge parser --model-command 'claude -p' --min-score 0.75")
@click.argument("name")
@click.option(
    "--votes",
    type=click.IntRange(min=1),
    default=3,
    show_default=True,
    metavar="N",
    help="Calls for each criterion, up to 25.",
)
@click.option(
    "--min-score", type=click.FloatRange(0, 1), metavar="X", help="Exit 1 below it. Default: [judge] in b2m.toml."
)
@click.option("--again", is_flag=True, help="Judge anew, though this work has a judgement.")
@options.model_command
def judge(json: bool, **arguments: Any) -> None:
    """Have a model judge a submission by its contract's criteria.

    The score is the share of criteria that most votes pass. It never changes a status.
    """
    from b2m.ops.judge import judge

    with output.spinner():
        result = judge(**arguments)
    output.report(result, views.judged, json, not result.errors)
