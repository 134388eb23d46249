"""How a long op tells its caller what is going on, without printing."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[Collection[str], int, int], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def tell(running: Collection[str], finished: int = 0, total: int = 0) -> None:
    if listener := _listener.get():
        listener(running, finished, total)
