"""The commands about the cache."""

import click

from b2m.cli.shared import options, output
from b2m.views.terminal import checking as views


@click.group(epilog="\b\nExample:\n  b2m cache info")
def cache() -> None:
    """Look at or clear the cache of passed gates."""


@options.command("cache info", parent=cache)
def info(json: bool, dir: str | None) -> None:
    """Say where the cache and the clones are, and how much they hold."""
    from b2m.ops.cache import cache_info

    output.report(cache_info(dir), views.cache_info, json)


@options.command("cache clear", parent=cache)
def clear(json: bool, dir: str | None) -> None:
    """Forget every cached pass, and delete the idle clones."""
    from b2m.ops.cache import clear_cache

    output.report(clear_cache(dir), views.cache_cleared, json)
