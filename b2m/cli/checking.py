"""The commands that check a map, and those that keep its laws and its cache."""

from typing import Any

import click

from b2m.cli import options, output
from b2m.cli.check_views import audit_view, cache_cleared, cache_view, checked, comparison, frontier_view, verification
from b2m.cli.ci import annotated, junit_xml
from b2m.core.checks import bounds
from b2m.core.results import LawChanges, Laws
from b2m.system.blocks import Blocks, Line, Table, problems

_junit = click.option("--junit", metavar="FILE", help="Also write the results of the gates and laws as JUnit XML.")
_no_cache = click.option(
    "--no-cache", "cache", flag_value=False, default=True, help="Run every gate, even if nothing changed."
)


@options.command("verify", "verify parser --json")
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option(
    "-j", "--jobs", type=click.IntRange(min=1), metavar="N", help="Gates at once, up to 200. Default: one a core."
)
@click.option("--base", metavar="REF", help="Check the change since REF, and blame it only for what it broke.")
@options.allow_amendments
@options.structural
@_no_cache
@click.option("--explain", is_flag=True, help="Say why each gate ran.")
@options.cluster
@_junit
def verify(json: bool, junit: str | None, **arguments: Any) -> None:
    """Run the gates and laws, and say what is Done.

    Exits 1 on an error, a failed gate or a violated law. Work that is not submitted yet fails nothing. With names, it
    runs only the gates of those contracts, submitted or not, and of what they build on. With --base and no names, it
    runs the project's own tests too. --allow-amendments counts only with --base.
    """
    from b2m.verbs.reading import verify

    with output.spinner():
        result = verify(**arguments)
    if junit:
        options.save(junit, junit_xml(result))
    with annotated(result, json):
        output.report(result, verification, json, result.ok)


@options.command("frontier --limit 5", "frontier --agent alice --json")
@options.structural
@options.under
@click.option("--agent", metavar="ID", help="Use this agent's own stable order, so that agents rarely collide.")
@click.option("--limit", type=click.IntRange(min=0), metavar="N", help="List at most N contracts.")
def frontier(json: bool, **arguments: Any) -> None:
    """List what can be worked on now, best first.

    Contracts go by priority, then by how many others each would finish, then by the longest chain that waits for each.
    Blocked ones come last.
    """
    from b2m.verbs.reading import frontier

    with output.spinner():
        result = frontier(**arguments)
    output.report(result, frontier_view, json, not result.errors)


@options.command("check", "check origin/main --json")
@click.argument("ref", required=False)
@options.allow_amendments
@options.by_agent
@options.cluster
@options.sandbox
@_no_cache
@_junit
def check(json: bool, junit: str | None, **arguments: Any) -> None:
    """Say whether the working tree would land. Nothing moves.

    It makes the checks of `b2m land` on all that has changed since HEAD left REF (default: the main branch), committed
    or not. Exits 1 if that would be refused.
    """
    from b2m.guard.check import check

    with output.spinner():
        result = check(**arguments)
    if junit and result.verified:
        options.save(junit, junit_xml(result.verified))
    with annotated(result, json):
        output.report(result, checked, json, result.ok)


@options.command("check-immutability origin/main")
@click.argument("ref", required=False)
@options.allow_amendments
@options.by_agent
def check_immutability(json: bool, **arguments: Any) -> None:
    """Refuse edits to merged contracts and gates.

    It is the part of `b2m check` that runs no tests. REF is the main branch by default.
    """
    from b2m.guard.check import check_immutability

    result = check_immutability(**arguments)
    with annotated(result, json):
        output.report(result, comparison, json, not result.errors)


@options.command("audit --base origin/main", "audit parser --repeat 10")
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--base", metavar="REF", help="Check the change since REF: audit only what it adds.")
@click.option(
    "--repeat", type=click.IntRange(1, 1000), default=1, metavar="N", help="Run each gate N times, to find flaky ones."
)
def audit(json: bool, **arguments: Any) -> None:
    """Find gates that prove too little.

    Exits 1 on a gate that passes without the work (hollow), ignores its tests' failures (deaf) or is flaky. Gates run
    in a clone, so your files are never touched.
    """
    from b2m.guard.check import audit

    with output.spinner():
        result = audit(**arguments)
    with annotated(result, json):
        output.report(result, audit_view, json, not result.errors)


@click.group(epilog="\b\nExample:\n  b2m cache info")
def cache() -> None:
    """Look at or clear the cache of passed gates."""


@options.command("cache info", parent=cache)
def info(json: bool, dir: str | None) -> None:
    """Say where the cache and the clones are, and how much they hold."""
    from b2m.verbs.cache import cache_info

    output.report(cache_info(dir), cache_view, json)


@options.command("cache clear", parent=cache)
def clear(json: bool, dir: str | None) -> None:
    """Forget every cached pass, and delete the idle clones."""
    from b2m.verbs.cache import clear_cache

    output.report(clear_cache(dir), cache_cleared, json)


def laws_view(report: Laws) -> Blocks:
    if report.laws:
        rows = [
            (law["id"], law["dimension"], bounds(law.get("at_least"), law.get("at_most")), law["statement"])
            for law in report.laws
        ]
        yield Table(("law", "dimension", "bound", "statement"), rows)
    else:
        yield Line("There are no laws. `b2m law add` makes one.")
    yield from problems(errors=report.errors)


def law_changes_view(report: LawChanges) -> Blocks:
    for law in report.laws:
        level = "holds" if law.value is None else f"measures {law.value}"
        bound = bounds(law.at_least, law.at_most)
        fate = f", and its bound {'is now' if law.changed else 'stays'} {bound}" if bound else ""
        yield Line(f'The law "{law.id}" {level}{fate}.', "good" if law.changed else "plain")
    yield from problems(report.warnings)
    if not report.laws:
        yield Line("No law has a bound to tighten. `b2m law add --ratchet` makes one.")
    elif any(law.changed for law in report.laws):
        yield Line("Next: commit the law. Every `b2m verify` checks it from now on.", "hint")


@click.group(epilog="\b\nExample:\n  b2m law list")
def law() -> None:
    """Keep checks on the whole project, such as a linter."""


@options.command(
    "law add todos --dimension debt --statement 'No new TODOs' \\\n"
    "    --check 'git grep TODO src | wc -l' --ratchet at_most",
    parent=law,
)
@click.argument("id")
@click.option("--dimension", required=True, help="The quality that it holds, such as speed or size.")
@click.option("--statement", required=True, help="What must stay true.")
@click.option(
    "--check", required=True, metavar="CMD", help="A shell command that passes only while the statement holds."
)
@click.option(
    "--ratchet", type=click.Choice(["at_most", "at_least"]), help="Make the number that CMD prints last its bound."
)
@click.option("--slack", type=float, metavar="PCT", help="Room to leave beyond today's level.")
def add(json: bool, **arguments: Any) -> None:
    """Write a law that holds today."""
    from b2m.gates.laws import add_law

    with output.spinner():
        result = add_law(**arguments)
    output.report(result, law_changes_view, json)


@options.command("law tighten todos", parent=law)
@click.argument("id", required=False)
def tighten(json: bool, **arguments: Any) -> None:
    """Move bounds to today's level, with their slack. Never loosens."""
    from b2m.gates.laws import tighten_laws

    with output.spinner():
        result = tighten_laws(**arguments)
    output.report(result, law_changes_view, json)


@options.command("law list", parent=law, name="list")
def list_laws(json: bool, dir: str | None) -> None:
    """List the laws and their bounds."""
    from b2m.gates.laws import list_laws

    result = list_laws(dir)
    output.report(result, laws_view, json, not result.errors)
