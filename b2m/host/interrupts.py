"""Ctrl-C, TERM and HUP: every thread hears of them, and a step that must not be torn is finished first."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_received = threading.Event()
_held = threading.local()


def listen() -> None:
    """Make all three signals interrupt this process. One that it was told to ignore, as by nohup, stays ignored."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _on_signal)
    # If a parent left this ignored, exit codes would be thrown away.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)


def check() -> None:
    """Long loops call this, because Python delivers signals to the main thread alone."""
    if _received.is_set() and not getattr(_held, "depth", 0):
        raise KeyboardInterrupt


@contextmanager
def held() -> Iterator[None]:
    """Put off an interruption until the block ends."""
    already = _received.is_set()
    _held.depth = getattr(_held, "depth", 0) + 1
    try:
        yield
    finally:
        _held.depth -= 1
    if not already:
        check()


def _on_signal(_number: int, _frame: FrameType | None) -> None:
    _received.set()
    check()
