"""The commands that check a map."""

from typing import Any

import click

from b2m.cli.shared import github, options, output
from b2m.views.terminal import checking as views


@options.command("verify", "verify parser --json")
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option(
    "-j", "--jobs", type=click.IntRange(min=1), metavar="N", help="Gates at once, up to 200. Default: one a core."
)
@click.option("--base", metavar="REF", help="Check the change since REF, and blame it only for what it broke.")
@options.allow_amendments
@options.structural
@click.option("--no-cache", "cache", flag_value=False, default=True, help="Run every gate, even if nothing changed.")
@click.option("--explain", is_flag=True, help="Say why each gate ran.")
@options.cluster
@click.option("--junit", metavar="FILE", help="Also write the result as JUnit XML.")
def verify(json: bool, junit: str | None, **arguments: Any) -> None:
    """Run the gates and laws, and derive every status.

    Exits 1 on an error, a failed gate or a violated law. Open work alone is green. With names, covers only those
    contracts and what they import, tries their gates even before a submission, and skips the laws. With --base and
    no names, runs the [suite] of b2m.toml too. --allow-amendments counts only with --base.
    """
    from b2m.ops.verify import verify

    with output.spinner():
        result = verify(**arguments)
    if junit:
        from b2m.views.ci.junit import junit as as_junit

        options.save(junit, as_junit(result))
    with github.annotated(result, json):
        output.report(result, views.verification, json, result.ok)


@options.command("frontier --limit 5", "frontier --agent alice --json")
@options.structural
@options.under
@click.option("--agent", metavar="ID", help="Use this agent's own stable order, so that agents rarely collide.")
@click.option("--limit", type=click.IntRange(min=0), metavar="N", help="List at most N contracts.")
def frontier(json: bool, **arguments: Any) -> None:
    """List the contracts that can be worked on now, best first.

    They go by priority, then by how many others each would close, then by the longest chain of Open work above each.
    Blocked ones come last.
    """
    from b2m.ops.frontier import frontier

    with output.spinner():
        result = frontier(**arguments)
    output.report(result, views.frontier, json, not result.errors)


@options.command("check-immutability origin/main")
@click.argument("ref", required=False)
@options.allow_amendments
@options.by_agent
def check_immutability(json: bool, **arguments: Any) -> None:
    """Refuse edits to what is frozen.

    Compares the working tree with the merge base of HEAD and REF (default: the main branch). Runs no gates.
    """
    from b2m.ops.check_immutability import check_immutability

    result = check_immutability(**arguments)
    with github.annotated(result, json):
        output.report(result, views.comparison, json, not result.errors)


@options.command("audit --base origin/main", "audit parser --repeat 10")
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--base", metavar="REF", help="Check the change since REF: audit only what it adds.")
@click.option(
    "--repeat", type=click.IntRange(1, 1000), default=1, metavar="N", help="Run each gate N times, to find flaky ones."
)
def audit(json: bool, **arguments: Any) -> None:
    """Find weak statements, such as gates that pass without the work.

    Gates run in a scratch checkout, so the working tree is never touched. Exits 1 on a hollow, deaf or flaky gate.
    """
    from b2m.ops.audit import audit

    with output.spinner():
        result = audit(**arguments)
    with github.annotated(result, json):
        output.report(result, views.audit, json, not result.errors)
