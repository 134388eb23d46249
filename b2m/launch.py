"""The `b2m` program."""

import gc


def main() -> None:
    # Imports and records make up to a million objects and no garbage, which the collector would search again and again.
    gc.set_threshold(500_000, 50, 100)
    from b2m.cli.main import main as command_line

    try:
        command_line()
    finally:
        gc.freeze()
