"""The commands about what runs leave behind."""

import sys
import time
from typing import Any

import click
from msgspec import structs

from b2m.cli.shared import options, output
from b2m.views.blocks import Line
from b2m.views.terminal import runs as views

_REFRESH_SECONDS = 1


@options.command("status", "status --follow", "status --markdown > pull-request.md", "status --html night.html")
@click.option("--run", metavar="ID", help="An earlier run. Default: the newest, or the one that is still going.")
@click.option("--follow", is_flag=True, help="Show each change until the run is over. With --json, one object a line.")
@click.option(
    "--markdown", is_flag=True, help="Print the text of a pull request: each ticket's change, proof and cost."
)
@click.option("--html", metavar="FILE", help="Also write the run and its map as one page that works offline.")
def status(json: bool, follow: bool, markdown: bool, html: str | None, **arguments: Any) -> None:
    """Show what needs you, and what a run is doing or did.

    It reads the run's journal, and runs no gates.
    """
    if markdown:
        if json or follow or html:
            raise click.UsageError("--markdown goes with neither --json, --follow nor --html.")
        from b2m.ops.pull_request import pull_request
        from b2m.views.terminal import pull_request as text

        click.echo(text.markdown(pull_request(**arguments)).encode(), nl=False)
        return
    from b2m.ops import status

    redraws, shown = follow and not json and sys.stdout.isatty(), None
    for overview in status.follow(**arguments):
        timeless = structs.replace(
            overview, seconds=0, working=[structs.replace(row, seconds=0) for row in overview.working]
        )
        if redraws:
            click.clear()
        if redraws or timeless != shown:
            output.report(overview, views.status, json)
        if not follow or overview.state != "running":
            break
        shown = timeless
        time.sleep(_REFRESH_SECONDS)
    if html:
        from b2m.ops.watching.watcher import snapshot
        from b2m.views.html import page

        page_data, run_data = snapshot(arguments["dir"], run=overview.run)
        options.save(html, page(page_data, run_data=run_data))
        output.say([Line(f"Wrote {html}.")], err=True)


@options.command("prune --dry-run", "prune --older-than 3")
@click.option(
    "--older-than",
    type=options.FiniteRange(min=0),
    default=14,
    show_default=True,
    metavar="DAYS",
    help="Remove the logs of runs that ended this long ago.",
)
@options.dry_run
def prune(json: bool, **arguments: Any) -> None:
    """Remove old logs, and the attempt branches of Done contracts.

    Work that a person or the next run could still want is kept.
    """
    from b2m.ops.prune import prune

    with output.spinner():
        result = prune(**arguments)
    output.report(result, views.pruned, json)
