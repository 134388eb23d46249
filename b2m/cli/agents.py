"""The commands that put agents to work."""

import os
import secrets
import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from b2m.agents.frame import BUDGET
from b2m.cli import options, output
from b2m.cli.check_views import how_to_allow
from b2m.system.blocks import Blocks, Line, problems
from b2m.system.errors import Refusal, listed, require
from b2m.system.text import printable

if TYPE_CHECKING:
    from b2m.queue.land import Landing


onto = click.option("--onto", metavar="BRANCH", help="Land there, not on the main branch. It is made if it is missing.")


@options.command("frame mul | claude -p")
@click.argument("name")
@click.option(
    "--budget",
    type=click.IntRange(min=0),
    default=BUDGET,
    show_default=True,
    metavar="BYTES",
    help="Leave out context to stay within this size.",
)
def frame(json: bool, **arguments: Any) -> None:
    """Print a contract as a prompt for an agent."""
    from b2m.agents.frame import frame

    result = frame(**arguments)
    if not json:
        click.echo(printable(result.text).encode(), nl=False)
    output.report(result, lambda _: (), json)


def landing_view(report: "Landing") -> Blocks:
    yield from problems(report.warnings, report.errors)
    if report.low_scores:
        yield Line(
            "It scores too low, and stays on its branch. Meet the criteria and land again, or ask a person.", "bad"
        )
        return
    if not report.landed:
        yield from how_to_allow(report.findings)
        yield Line(f'Not landed: "{report.branch}" is unchanged. Mend the change, commit, and land again.', "bad")
        return
    if report.already:
        yield Line(f'Nothing to land: "{report.branch}" has all of this change already, so nothing was checked.')
        return
    yield Line(f'Landed: "{report.branch}" is at {str(report.commit)[:10]}.', "good")
    if report.closed:
        yield Line(f"Now Done: {listed(report.closed, 20)}.", "good")


@options.command("land", "land feature --remote origin")
@click.argument("ref", default="HEAD")
@onto
@options.remote
@options.cluster
@options.allow_amendments
@options.by_agent
@options.sandbox
def land(json: bool, **arguments: Any) -> None:
    """Merge a change into the main branch, if it passes.

    REF is HEAD by default. The merge is made in a clone, and must pass all the checks of `b2m check` there.
    """
    from b2m.queue.land import land

    with output.spinner(), output.failing_with(landed=False, closed=[]):
        result = land(**arguments)
    output.report(result, landing_view, json, result.landed)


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
    "--idle-timeout",
    type=options.FiniteRange(min=0),
    metavar="SECONDS",
    help="Stop a call that prints and changes nothing for this long; 0 never does. Default: 900 under --with, else 0.",
)
@click.option(
    "--patience",
    type=options.FiniteRange(min=0),
    default=6 * 3600,
    show_default=True,
    metavar="SECONDS",
    help="Longest wait for an agent that meets a limit or an outage, or exits 75 to say try later.",
)
@options.under
@onto
@options.remote
@options.cluster
@click.option("--draft", is_flag=True, help="Have agents draft tests for each new ticket, for `b2m review`.")
@click.option("--trust-drafts", is_flag=True, help="As --draft, but land each draft with no review, and build it.")
@click.option(
    "--challenge/--no-challenge",
    default=None,
    help="Have a second call try to break finished work. Default: for drafted tickets, and under --with for every"
    " contract that a person wrote.",
)
@click.option("--watch", is_flag=True, help="Stay up for new tickets and answers, until a budget is used up.")
@click.option("--github", is_flag=True, help="Take tickets from GitHub's issues, and open a pull request for each.")
@click.option("--label", metavar="LABEL", help="The label of the issues that --github takes. Default: b2m.")
@click.option("--allow-revise", is_flag=True, help="Let agents revise or drop your contracts with no review.")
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
    github: bool,
    label: str | None,
    sandbox: bool | None,
    **limits: Any,
) -> None:
    """Have agents work until nothing is left to try.

    It reads only what is committed, and takes a ticket with no tests yet only under --draft. Each attempt gets its own
    clone, and lands only if it passes every check. Without the sandbox, an agent has all your rights.
    Exits 1 while any work is left, so also after --draft.
    """
    from b2m.cli import board
    from b2m.cli.runs import summary
    from b2m.run.driver import run
    from b2m.run.jobs import Limits, Run

    if github and dry_run:
        raise click.UsageError("--github does not go with --dry-run.")
    if label is not None and not github:
        raise click.UsageError("--label needs --github.")
    start: Callable[..., Run] = run
    if github:
        from b2m.forge.follow import follow

        start = partial(follow, label=label or "b2m", warn=board.warn)
    with board.watching(events) as watcher:
        result = start(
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


@click.command(epilog="\b\nExample:\n  b2m mcp --dir ~/shop")
@options.where
def mcp(dir: str | None) -> None:
    """Offer these commands to an MCP client, on stdio.

    The tools are frontier, frame, search, verify, publish, submit, abandon, ask and revise. Each takes a `dir`, for
    which --dir is the default.
    """
    require("mcp", "mcp")
    from b2m.serve.mcp import serve

    serve(dir)


@click.command(epilog="\b\nExample:\n  b2m serve --port 0")
@click.option("--host", metavar="HOST", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8787, show_default=True, metavar="N", help="0 picks a free one."
)
@click.option("--allow-host", "aliases", multiple=True, metavar="NAME", help="Another name that clients reach it by.")
@options.where
def serve(dir: str | None, host: str, port: int, aliases: tuple[str, ...]) -> None:
    """Watch and steer a run in a browser, or over HTTP.

    The page is at / and the API is described at /docs. A write needs the write token, B2M_TOKEN. From another
    machine a read needs that or the read token, B2M_READ_TOKEN. A token that is not set is made and printed.
    """
    require("fastapi", "serve")
    require("uvicorn", "serve")
    from b2m.serve import server
    from b2m.serve.auth import Tokens

    # Taken out of the environment, which gates inherit.
    write, read = (os.environ.pop(name, "").strip() for name in ("B2M_TOKEN", "B2M_READ_TOKEN"))
    if read and read == write:
        raise Refusal("B2M_READ_TOKEN is the same as B2M_TOKEN, so a reader could write.", "Change it, or unset it.")
    tokens = Tokens(write or secrets.token_urlsafe(24), read or secrets.token_urlsafe(24))

    def announce(url: str, needs_token: bool) -> None:
        click.echo(f"listening on {url}")
        click.echo(f"Serving the map at {url}/{'?token=TOKEN' if needs_token else ''}", err=True)
        if not write:
            click.echo(f"Token: {tokens.write}", err=True)
        if not read and (needs_token or aliases):
            click.echo(f"Read token, to share: {tokens.read}", err=True)

    server.serve(dir, host=host, port=port, aliases=aliases, tokens=tokens, announce=announce)
