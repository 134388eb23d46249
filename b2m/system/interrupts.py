"""Stopping work early: on Ctrl-C, TERM or HUP, or because one thread's work was cancelled.

Either way the work gets a `KeyboardInterrupt`, and its `with` blocks clean up. A signal reaches every thread. A step
that must not be left half done is finished first.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_received = threading.Event()


class _ThisThread(threading.local):
    deferrals = 0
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
    """Raise if this thread is to stop. Long loops call it, as Python delivers signals to the main thread alone."""
    if _is_pending() and not _thread.deferrals:
        raise KeyboardInterrupt


@contextmanager
def deferred() -> Iterator[None]:
    """Put off an interruption until the block ends."""
    already = _is_pending()
    _thread.deferrals += 1
    try:
        yield
    finally:
        _thread.deferrals -= 1
    if not already:
        check()


@contextmanager
def cancelled_by(event: threading.Event) -> Iterator[None]:
    """Once `event` is set, interrupt this block as a signal would. Other threads go on."""
    _thread.cancelled = event
    try:
        yield
    finally:
        del _thread.cancelled


def _is_pending() -> bool:
    return _received.is_set() or _thread.cancelled.is_set()


def _on_signal(_number: int, _frame: FrameType | None) -> None:
    _received.set()
    check()
