"""The commands that put agents to work."""

import sys
from typing import Any

import click

from b2m.cli.shared import options, output
from b2m.kernel.agents.frame import BUDGET
from b2m.views.blocks import printable
from b2m.views.terminal import agents as views

onto = click.option("--onto", metavar="BRANCH", help="Land there, not on the main branch. It is made if it is missing.")


@options.command("frame mul | claude -p")
@click.argument("name")
@click.option(
    "--budget",
    type=click.IntRange(min=0),
    default=BUDGET,
    show_default=True,
    metavar="BYTES",
    help="Cut the Context to stay within this size.",
)
def frame(json: bool, **arguments: Any) -> None:
    """Print a contract as a prompt for an agent."""
    from b2m.ops.frame import frame

    result = frame(**arguments)
    if not json:
        click.echo(printable(result.text).encode(), nl=False)
    output.report(result, lambda _: (), json)


@options.command("land", "land feature --remote origin")
@click.argument("ref", default="HEAD")
@onto
@options.remote
@options.cluster
@options.allow_amendments
@options.by_agent
@options.sandbox
def land(json: bool, **arguments: Any) -> None:
    """Merge a change into the main branch, if it passes every check.

    REF is HEAD by default. The merge is made in a scratch checkout. It must pass check-immutability, verify --base
    and the audit, and the judge if b2m.toml sets a min_score.
    """
    from b2m.ops.merge_queue.land import land

    with output.spinner(), output.failing_with(landed=False, closed=[]):
        result = land(**arguments)
    output.report(result, views.landing, json, result.landed)


@options.command("run --with claude --max-cost 20 -j 4", "run --dry-run")
@click.option(
    "--with",
    "agents",
    multiple=True,
    metavar="NAMES",
    help="claude, codex, gemini, opencode, aider, or an [agents.NAME] of b2m.toml. With commas, later attempts go to"
    " later names. Default: [run] in b2m.toml.",
)
@click.option(
    "--agent", metavar="CMD", help="A shell command that reads a prompt on stdin. Default: [run] in b2m.toml."
)
@click.option(
    "-j", "--jobs", type=click.IntRange(1, 256), default=1, show_default=True, metavar="N", help="Agents at once."
)
@click.option(
    "--attempts",
    type=click.IntRange(min=1),
    default=3,
    show_default=True,
    metavar="N",
    help="Most attempts at one contract.",
)
@click.option(
    "--max-calls",
    type=click.IntRange(min=0),
    default=100,
    show_default=True,
    metavar="N",
    help="Start no call of an agent after this many.",
)
@click.option(
    "--max-cost", type=options.FiniteRange(min=0), metavar="USD", help="Start no call once this much is spent."
)
@click.option(
    "--max-tokens", type=click.IntRange(min=0), metavar="N", help="Start no call after this many tokens, in and out."
)
@click.option("--max-hours", type=options.FiniteRange(min=0), metavar="HOURS", help="Start no call after this long.")
@click.option(
    "--agent-timeout",
    type=options.FiniteRange(min=0, min_open=True),
    default=3600,
    show_default=True,
    metavar="SECONDS",
    help="Time for each call.",
)
@click.option(
    "--patience",
    type=options.FiniteRange(min=0),
    default=6 * 3600,
    show_default=True,
    metavar="SECONDS",
    help="Longest wait for an agent that meets a limit, or exits 75 to say try later.",
)
@options.under
@onto
@options.remote
@options.cluster
@click.option("--draft", is_flag=True, help="Have agents state each ticket as a red gate, for `b2m review`.")
@click.option("--trust-drafts", is_flag=True, help="As --draft, but land each draft with no review, and build it.")
@click.option("--watch", is_flag=True, help="Stay up for new tickets and answers, until a budget is used up.")
@click.option("--allow-revise", is_flag=True, help="Land attempts that revise or deprecate a person's contracts.")
@click.option("--read-turn", is_flag=True, help="Always ask the agent first what it needs to read.")
@options.dry_run
@click.option("--events", is_flag=True, help="Print each event as a line of JSON. With --json, the report comes last.")
@options.sandbox
def run(
    dir: str | None,
    json: bool,
    agent: str | None,
    agents: tuple[str, ...],
    under: str | None,
    onto: str | None,
    remote: str | None,
    cluster: str | None,
    dry_run: bool,
    events: bool,
    sandbox: bool | None,
    **limits: Any,
) -> None:
    """Have agents work on the contracts until nothing is left to try.

    Each attempt gets its own clone, and lands only if it passes every check. Without the sandbox, the agent runs with
    your rights. Exits 1 if work is still Open. Runs on several machines can share one --remote.
    """
    from b2m.cli.shared import board
    from b2m.kernel.runs.jobs import Limits
    from b2m.ops.runner.run import run
    from b2m.views.terminal.runs import summary

    with board.watching(events) as watcher:
        result = run(
            dir,
            agent=agent,
            agents=",".join(agents) if agents else None,
            limits=Limits(**limits),
            under=under,
            onto=onto,
            remote=remote,
            cluster=cluster,
            dry_run=dry_run,
            sandbox=sandbox,
            watcher=watcher,
        )
    if events and not json:
        with board.unheeded(sys.stderr):
            output.say(summary(result, under), err=True)
        raise click.exceptions.Exit(0 if result.ok else 1)
    output.report(result, lambda report: summary(report, under), json, result.ok)
