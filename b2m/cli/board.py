"""Following a run: a live board on a terminal, and one line for each event in a pipe."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from b2m.kernel.errors import listed
from b2m.kernel.swarm import Board
from b2m.views.blocks import one_line


@contextmanager
def watching() -> Iterator[Callable[[Board], None]]:
    if not sys.stderr.isatty():
        yield lambda board: click.echo(_line(board).encode(), err=True)
        return
    from rich.console import Console, Group
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    with Live(console=Console(stderr=True, highlight=False), transient=True) as live:

        def show(board: Board) -> None:
            live.console.print(Text(_line(board)))
            rows = [Spinner("dots", Text(one_line(f"{name}: {doing}"))) for name, doing in board.working.items()]
            tally = f"{board.left:,} open; {len(board.closed):,} closed {listed(board.closed, 5)}"
            live.update(Group(*rows, Text(one_line(tally), style="bold")))

        yield show


def _line(board: Board) -> str:
    return f"{time.strftime('%H:%M:%S')} {one_line(board.event)[:300]}"
