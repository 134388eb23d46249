"""The command that sums up a project's record."""

from typing import Any

from b2m.cli.shared import options, output
from b2m.views.terminal import stats as views


@options.command("stats --structural")
@options.structural
def stats(json: bool, **arguments: Any) -> None:
    """Count contracts, attempts and dead ends, and how criteria fared."""
    from b2m.ops.stats import stats

    with output.spinner():
        result = stats(**arguments)
    output.report(result, views.stats, json, not result.errors)
