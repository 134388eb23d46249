"""Ctrl-C, TERM and HUP: every thread hears of them, and a step that must not be torn is finished first."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_received = threading.Event()


class _ThisThread(threading.local):
    holds = 0
    cancelled = _received


_thread = _ThisThread()


def listen() -> None:
    """Make all three signals interrupt this process. One that it was told to ignore, as by nohup, stays ignored."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _on_signal)
    # If a parent left this ignored, exit codes would be thrown away.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)


def check() -> None:
    """Long loops call this, because Python delivers signals to the main thread alone."""
    if _is_pending() and not _thread.holds:
        raise KeyboardInterrupt


@contextmanager
def deferred() -> Iterator[None]:
    """Put off an interruption until the block ends."""
    already = _is_pending()
    _thread.holds += 1
    try:
        yield
    finally:
        _thread.holds -= 1
    if not already:
        check()


@contextmanager
def also_when(cancelled: threading.Event) -> Iterator[None]:
    """Let an event interrupt this block, and no other thread, as a signal would."""
    _thread.cancelled = cancelled
    try:
        yield
    finally:
        del _thread.cancelled


def _is_pending() -> bool:
    return _received.is_set() or _thread.cancelled.is_set()


def _on_signal(_number: int, _frame: FrameType | None) -> None:
    _received.set()
    check()
