"""The commands by which agents and people talk about a contract."""

from typing import Any

import click

from b2m.cli.shared import options, output
from b2m.views.terminal import changing as views


@options.command("ask price 'Should half a cent round up, or to even?'")
@click.argument("name")
@click.argument("text", nargs=-1, required=True)
def ask(json: bool, text: tuple[str, ...], **arguments: Any) -> None:
    """Put a question to a person.

    It is no dead end. Runs leave the contract alone until `b2m tell` answers it.
    """
    from b2m.ops.ask import ask

    output.report(ask(text=" ".join(text), **arguments), views.asked, json)


@options.command("tell price 'Round half up'")
@click.argument("name")
@click.argument("text", nargs=-1, required=True)
def tell(json: bool, text: tuple[str, ...], **arguments: Any) -> None:
    """Answer a question, or give feedback.

    Your word heads the contract's next frame, lifts its block and renews its attempts. If the contract is Done, the
    next run reworks it.
    """
    from b2m.ops.tell import tell

    output.report(tell(text=" ".join(text), **arguments), views.told, json)
