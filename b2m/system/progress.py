"""How a long command tells its caller what is going on, without printing."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Generic, ParamSpec

_News = ParamSpec("_News")


class Channel(Generic[_News]):
    """One kind of news, for whoever listens in this thread."""

    def __init__(self) -> None:
        self._listener: ContextVar[Callable[_News, None]] = ContextVar("listener", default=lambda *_, **__: None)

    @property
    def listener(self) -> Callable[_News, None]:
        """Where nobody listens, it does nothing."""
        return self._listener.get()

    @contextmanager
    def listening(self, listener: Callable[_News, None]) -> Iterator[None]:
        token = self._listener.set(listener)
        try:
            yield
        finally:
            self._listener.reset(token)


_steps: Channel[[Collection[str], int, int]] = Channel()
listening = _steps.listening


def tell(running: Collection[str], finished: int = 0, total: int = 0) -> None:
    """Say what is running, and how many of all the steps are finished."""
    _steps.listener(running, finished, total)
