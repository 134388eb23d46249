"""How a model tells what each of its calls cost to a caller far above it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial

from b2m.kernel.programs.usage import Spent

# It is given the contract that a call was about.
Listener = Callable[[str, Spent], None]

_listener: ContextVar[Listener | None] = ContextVar("meter", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def about(contract: str) -> Callable[[Spent], None]:
    """What a model is to tell of its calls, from any thread. With no listener, nothing happens."""
    return partial(listener, contract) if (listener := _listener.get()) else lambda _: None
