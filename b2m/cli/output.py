"""Printing: JSON for programs, plain text for pipes, and colour, tables and progress for terminals."""

import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

import click

from b2m.core.records import AGENT, TURN
from b2m.system import blocks, progress
from b2m.system.blocks import Block, Table, as_json
from b2m.system.errors import Refusal, listed

R = TypeVar("R")

_COLOURS = {"good": "green", "bad": "red", "warning": "yellow", "hint": "cyan"}


def report(result: R, view: Callable[[R], Iterable[Block]], json: bool, ok: bool = True) -> None:
    """Print what a verb returned, and exit 1 unless it is `ok`."""
    if json:
        click.echo(as_json(result))
    else:
        say(view(result))
    if not ok:
        raise click.exceptions.Exit(1)


@contextmanager
def failing_with(**keys: object) -> Iterator[None]:
    """If the block is refused under --json, print these keys beside `errors`."""
    try:
        yield
    except Refusal as refusal:
        if not click.get_current_context().params["json"]:
            raise
        report(keys | {"errors": refusal.errors}, lambda _: (), json=True, ok=False)


def fail(errors: list[str], json: bool, code: int = 1) -> int:
    # After a HUP there may be no terminal left to print to.
    with suppress(OSError):
        if json:
            click.echo(as_json({"errors": errors}))
        else:
            say(blocks.problems(errors=errors), err=True)
    return code


def say(report: Iterable[Block], err: bool = False) -> None:
    if AGENT in os.environ:
        report = blocks.for_an_attempt(report, drafting=os.environ.get(TURN) == "draft")
    stream = sys.stderr if err else sys.stdout
    if stream is None or not stream.isatty():
        click.echo(blocks.plain(report).encode(), nl=False, err=err)
        return
    from rich.console import Console
    from rich.table import Table as RichTable
    from rich.text import Text

    console = Console(file=stream, highlight=False)
    for block in report:
        if isinstance(block, Table):
            table = RichTable(box=None, pad_edge=False)
            for heading in block.header:
                table.add_column(heading, overflow="fold")
            for row in block.rows:
                table.add_row(*(Text(blocks.one_line(cell)) for cell in row))
            console.print(table)
        else:
            first, rest = blocks.split(block)
            style = "bold" if block.tone == "heading" else _COLOURS.get(block.tone, "")
            console.print(Text.assemble((first, style), rest), soft_wrap=True)


def step_line(running: Collection[str], finished: int, total: int) -> str:
    count = f"{finished:,} of at most {total:,} gates done; " if total > 1 else ""
    return blocks.one_line(f"{count}running {listed(running, 4)}")


@contextmanager
def spinner() -> Iterator[None]:
    """On a terminal, show what is running while the block lasts."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.text import Text

    status = Console(stderr=True).status("")

    def update(running: Collection[str], finished: int, total: int) -> None:
        status.update(Text(step_line(running, finished, total)))
        status.start()

    try:
        with progress.listening(update):
            yield
    finally:
        status.stop()
