"""How a long command tells its caller what is going on, without printing."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[Collection[str], int, int], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Within the block, `listener` is given all that `tell` is told."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def tell(running: Collection[str], finished: int = 0, total: int = 0) -> None:
    """Say what is running, and how many of all the steps are finished. With no listener, nothing happens."""
    if listener := _listener.get():
        listener(running, finished, total)
