"""Following a run: one line for each event."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import click

from b2m.kernel.runs import events
from b2m.kernel.runs.ledger import Ledger
from b2m.views.blocks import one_line


@contextmanager
def watching() -> Iterator[Callable[[events.Event, Ledger], None]]:
    def show(event: events.Event, ledger: Ledger) -> None:
        if isinstance(event, events.Ended):
            with suppress(OSError):
                click.echo(one_line(f"{event.trial.contract}: {event.trial.outcome}: {event.trial.detail}"), err=True)

    yield show
