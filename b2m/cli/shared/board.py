"""Following a run: a live board on a terminal, and one line for each event in a pipe."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

import click

from b2m.kernel.agents.outcomes import Board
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

    spinner = Spinner("dots")
    # Each row with the time at which it appeared. Rich draws from a thread of its own, so this is only ever replaced.
    rows: dict[str, float] = {}
    tally = ""

    def drawn() -> Group:
        now = time.monotonic()
        frame = str(spinner.render(now))
        lines = (f"{frame} {timedelta(seconds=int(now - since))} {row}" for row, since in rows.items())
        return Group(*(Text(line, no_wrap=True, overflow="ellipsis") for line in lines), Text(tally, style="bold"))

    with Live(console=Console(stderr=True, highlight=False), transient=True, get_renderable=drawn) as live:

        def show(board: Board) -> None:
            nonlocal rows, tally
            current = (one_line(f"{name}: {stage}") for name, stage in board.working.items())
            rows = {row: rows.get(row, time.monotonic()) for row in current}
            tally = "" if board.left is None else f"{board.closed:,} closed in this run, {board.left:,} still Open"
            live.console.print(Text(_line(board)))

        yield show


def _line(board: Board) -> str:
    return f"{time.strftime('%H:%M:%S')} {one_line(board.event)[:300]}"
