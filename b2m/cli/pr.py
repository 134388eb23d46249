"""`b2m pr`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from b2m.cli import options, output
from b2m.system.blocks import Blocks, Line, Table, problems

if TYPE_CHECKING:
    from b2m.forge.pulls import Published


@options.command("pr", "pr export-csv", "pr --dry-run")
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--onto", metavar="BRANCH", help="The branch that has the work. Default: the newest run's.")
@click.option("--remote", default="origin", show_default=True, metavar="NAME", help="The repository on GitHub.")
@click.option("--dry-run", is_flag=True, help="Only make the local branches, which serve any forge.")
def pr(json: bool, **arguments: Any) -> None:
    """Open or update a pull request for each Done ticket.

    Each gets a branch with one commit, which is checked by itself. A ticket that needs another is stacked on it.
    """
    from b2m.forge.pulls import publish

    with output.spinner():
        published = publish(**arguments, on_wait=lambda why: output.say([Line(why, "warning")], err=True))
    output.report(published, _view, json, ok=not published.errors)


def _view(published: Published) -> Blocks:
    if rows := [(each.ticket, each.branch, each.base, each.url or "none yet") for each in published.pulls]:
        yield Table(("ticket", "branch", "into", "pull request"), rows)
    yield from problems(published.warnings, published.errors)
    if not (published.changed or published.errors):
        yield Line("Nothing changed." if rows else "No Done ticket waits for a pull request.")
    if not published.errors and any(each.state == "local" for each in published.pulls):
        yield Line("The title of each is its commit's subject, and `b2m status --markdown NAME` is its text.", "hint")
