"""The command that asks a model to split a contract."""

from typing import IO, Any

import click

from b2m.cli.shared import options, output
from b2m.views.blocks import printable, problems
from b2m.views.terminal import plan as views


@options.command("plan parser", "plan parser --apply", "plan parser --brief")
@click.argument("name")
@click.option("--brief", is_flag=True, help="Print just the prompt. It needs no model.")
@click.option("--apply", is_flag=True, help="Publish the draft that was last shown, once its gates are seen red.")
@click.option("--file", type=click.File("rb"), metavar="FILE", help="A draft, as --json prints it; - is stdin.")
@options.structural
@click.option("--parts", type=int, metavar="N", help="The most children, from 2 to 50. Default: 3.")
@options.model_command
def plan(
    json: bool, brief: bool, apply: bool, file: IO[bytes] | None, model_command: str | None, **arguments: Any
) -> None:
    """Have a model split a contract into children.

    The draft is printed, and nothing of it is run or written until --apply. Read it first: its gates will run with
    your rights.
    """
    from b2m.ops import plan as ops

    if brief and (apply or file):
        raise click.UsageError("--brief only prints the prompt, so it goes with neither --apply nor --file.")
    if brief:
        with output.spinner():
            prompt = ops.brief(**arguments)
        if not json:
            output.say(problems(prompt.warnings), err=True)
            click.echo(printable(prompt.text).encode(), nl=False)
        output.report(prompt, lambda _: (), json)
        return
    with output.spinner():
        result = ops.plan(
            apply=apply,
            draft=options.drafted_fields(file, ()) if file else None,
            model_command=model_command,
            show=lambda draft: output.say(views.draft(draft), err=json),
            **arguments,
        )
    output.report(result, views.outcome, json, not result.errors)
