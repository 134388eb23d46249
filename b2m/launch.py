"""The `b2m` program."""

import gc
import os
import sys


def main() -> None:
    # Imports and records make up to a million objects and no garbage, which the collector would search again and again.
    gc.set_threshold(500_000, 50, 100)
    _reopen_closed_streams()
    from b2m.cli.main import main as command_line

    try:
        command_line()
    finally:
        gc.freeze()


def _reopen_closed_streams() -> None:
    """Else the next file to be opened would take a closed stream's number, and get what is printed."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115 (it stays open for good)
            os.set_inheritable(getattr(sys, name).fileno(), True)
