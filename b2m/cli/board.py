"""Following a run: a live board on a terminal, a line for each event in a pipe, and JSON Lines for programs."""

import os
import sys
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from threading import Timer
from typing import TextIO

import click

from b2m.agents.usage import dollars
from b2m.cli.output import step_line
from b2m.cli.runs import clock, duration, event_line
from b2m.run import journal
from b2m.run.events import Event
from b2m.run.ledger import Ledger
from b2m.run.status import Working, working
from b2m.system import progress
from b2m.system.blocks import one_line

Watcher = Callable[[Event, Ledger], None]

SLOW_SECONDS = 5


@contextmanager
def watching(print_events: bool) -> Iterator[Watcher]:
    """A board would draw over events that go to the same terminal, so those get plain lines beside them."""
    has_board = _is_terminal(sys.stderr) and not (print_events and _is_terminal(sys.stdout))
    with _board() if has_board else _lines() as tell:

        def show(event: Event, ledger: Ledger) -> None:
            if print_events:
                with unheeded(sys.stdout):
                    click.echo(journal.encode(event))
            with unheeded(sys.stderr):
                tell(event, ledger)

        yield show


def warn(text: str) -> None:
    """For news from beside a run, which its journal does not have."""
    with unheeded(sys.stderr):
        print(one_line(f"warning: {text}"), file=sys.stderr)  # A board makes room only for what goes through there.


@contextmanager
def unheeded(stream: TextIO) -> Iterator[None]:
    """A reader that has gone away must not harm a run, whose journal has it all."""
    try:
        yield
    except OSError:
        # Python would try what is still buffered again as it exits, and then exit 120.
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())


def _is_terminal(stream: TextIO | None) -> bool:
    """A stream that was closed before b2m started is None."""
    return stream is not None and stream.isatty()


@contextmanager
def _lines() -> Iterator[Watcher]:
    """A step of the checks gets a line only if it is slow, as there may be thousands."""
    slow: Timer | None = None

    def say(line: str) -> None:
        with unheeded(sys.stderr):
            click.echo(line.encode(), err=True)

    def end_step() -> None:
        if slow:
            slow.cancel()

    def note_step(running: Collection[str], finished: int, total: int) -> None:
        nonlocal slow
        end_step()
        slow = Timer(SLOW_SECONDS, say, [f"{clock(time.time())} {step_line(running, finished, total)}"])
        slow.start()

    def tell(event: Event, ledger: Ledger) -> None:
        end_step()
        if line := event_line(event, ledger):
            say(line)

    try:
        with progress.listening(note_step):
            yield tell
    finally:
        end_step()


@contextmanager
def _board() -> Iterator[Watcher]:
    from rich.console import Console, Group
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    spinner = Spinner("dots")
    # Rich draws from a thread of its own, so it gets copies, which are only ever replaced.
    rows: list[Working] = []
    copied, tally, step = time.time(), "", ""

    def drawn() -> Group:
        now = time.time()
        frame, later = str(spinner.render(now)), max(now - copied, 0)
        lines = [one_line(f"{frame} {duration(row.seconds + later)} {row.contract}: {row.stage}") for row in rows]
        lines += [f"{frame} {step}"] if step else []
        return Group(*(Text(line, no_wrap=True, overflow="ellipsis") for line in lines), Text(tally, style="bold"))

    def note_step(running: Collection[str], finished: int, total: int) -> None:
        """Of the checks on the branch, before any agent starts."""
        nonlocal step
        step = step_line(running, finished, total)

    def tell(event: Event, ledger: Ledger) -> None:
        nonlocal rows, copied, tally, step
        copied, step = time.time(), ""
        rows = working(ledger, copied)
        if tip := ledger.tip:
            tally = f"{tip.closed:,} closed in this run, {tip.open:,} still Open; calls: {ledger.calls:,}"
            tally += f"; {dollars(ledger.usage)}" if ledger.usage.cost_usd else ""
        if line := event_line(event, ledger):
            live.console.print(Text(line))

    console = Console(stderr=True, highlight=False)
    live = Live(console=console, transient=True, get_renderable=drawn, redirect_stdout=False)
    with unheeded(sys.stderr):
        live.start()
    try:
        with progress.listening(note_step):
            yield tell
    finally:
        with unheeded(sys.stderr):
            live.stop()
