"""The commands of tools/replay."""

import sys
from collections.abc import Collection, Iterator
from pathlib import Path

import click
import msgspec
from msgspec import structs

from b2m.system import interrupts
from b2m.system.errors import Refusal, listed
from benchmarks.replay.judging import Judge, Score
from benchmarks.replay.tickets import Upstream, load
from benchmarks.replay.ways import Alone, Folder, Way, WithB2m, play

_PATH = click.Path(path_type=Path, resolve_path=True)
_tickets = click.argument("file", metavar="TICKETS", type=_PATH)
_work = click.argument("work", type=_PATH)
_only = click.option("--only", multiple=True, metavar="NAME", help="Keep to this ticket. May be repeated.")


@click.group()
def replay() -> None:
    """Replay a repository's tickets, and judge the work by the tests that its maintainers wrote later.

    Agents work in the folder WORK. All that tells of upstream's tests is written beside the file TICKETS.
    Keep that file and the repository outside b2m's checkout:

    \b
    repository = "library.git"     # a clone with its history, from this file's folder
    setup = "uv sync"              # optional: what makes a checkout ready
    suite = '.venv/bin/pytest --continue-on-collection-errors --junitxml="$B2M_REPORT"'
    tests = ["tests/"]             # globs for the files of its tests
    [[tickets]]
    name = "csv-header"
    title = "The export has no header row"
    text = "What the reporter wrote, with any public name that the tests need, and no hint of the fix."
    commit = "1a2b3c4"             # the commit that settled it, with its tests

    A ticket starts from its own `base`, else from the file's, else from the parent of its commit. The last is the
    fairest, as upstream's tests may rely on anything before their commit. Submodules are left out.

    Read each failure's output in `tickets.results/`, since upstream's tests can demand more than a ticket says.
    Prefer recent commits, on which no model was trained. Only `b2m run` is sandboxed, so use a container.
    """


@replay.command()
@_tickets
@_only
def check(file: Path, only: tuple[str, ...]) -> None:
    """Check that each ticket has tests that fail at its base and pass by its commit."""
    for ticket, judge in _judges(file, _load(file, only)).items():
        click.echo(f"{ticket}: {len(judge.own)} to turn green, {len(judge.kept)} to stay green")


@replay.command()
@_tickets
@_work
@click.argument("more", nargs=-1, metavar="[-- OPTIONS OF B2M RUN]")
@click.option("--with", "preset", metavar="NAME", help="A preset, as for `b2m run`.")
@click.option("--agent", metavar="CMD", help="A shell command that reads a prompt on stdin.")
@click.option("--alone", is_flag=True, help="Give each ticket to one call of the agent, without b2m.")
@click.option("-j", "--jobs", default=1, type=click.IntRange(1), help="Tickets at once.")
@click.option("--agent-timeout", default=3600.0, metavar="SECONDS", help="Time for each call.")
@click.option("--no-sandbox", is_flag=True, help="Run agents with your rights. --alone needs this.")
@_only
def run(
    file: Path,
    work: Path,
    more: tuple[str, ...],
    preset: str | None,
    agent: str | None,
    alone: bool,
    jobs: int,
    agent_timeout: float,
    no_sandbox: bool,
    only: tuple[str, ...],
) -> None:
    """Settle the tickets that have no outcome in WORK yet, and score all."""
    if bool(preset) == bool(agent):
        raise click.UsageError("Pass either --with or --agent.")
    if alone and (more or not no_sandbox):
        raise click.UsageError("--alone starts no b2m, so it needs --no-sandbox, and takes no options of `b2m run`.")
    way: Way
    if alone:
        way = Alone(agent, agent_timeout) if agent else Alone.of_preset(str(preset), agent_timeout)
    else:
        who = f"--agent={agent}" if agent else f"--with={preset}"
        way = WithB2m([who, f"--agent-timeout={agent_timeout}", *(["--no-sandbox"] if no_sandbox else []), *more])
    upstream = _load(file, only)
    judges = _judges(file, upstream)  # No call is paid for until every ticket can be judged.
    for ticket, outcome in play(upstream, way, work, jobs):
        click.echo(f"{ticket.name}: {outcome if isinstance(outcome, Refusal) else outcome.end}", err=True)
    _score(file, work, judges, ())


@replay.command()
@_tickets
@_work
@click.option("--names", multiple=True, metavar="NAME", help="Set this ticket apart: it fails only about names.")
@_only
def score(file: Path, work: Path, names: tuple[str, ...], only: tuple[str, ...]) -> None:
    """Run upstream's tests on the work again. No agent is called."""
    _score(file, work, _judges(file, _load(file, only)), names)


def _load(file: Path, only: Collection[str]) -> Upstream:
    upstream = load(file)
    if unknown := set(only) - {ticket.name for ticket in upstream.tickets}:
        raise Refusal(f"{file} has no ticket {listed(sorted(unknown))}.")
    return structs.replace(upstream, tickets=tuple(each for each in upstream.tickets if not only or each.name in only))


def _judges(file: Path, upstream: Upstream) -> dict[str, Judge]:
    return {
        ticket.name: Judge(upstream, ticket, file.with_suffix(".results") / ".cache") for ticket in upstream.tickets
    }


def _score(file: Path, work: Path, judges: dict[str, Judge], about_names: Collection[str]) -> None:
    results = file.with_suffix(".results") / work.name
    results.mkdir(parents=True, exist_ok=True)
    found = {name: judge.score(Folder(work / name), results / f"{name}.log") for name, judge in judges.items()}
    scores = [each for each in found.values() if each]
    (results / "scores.json").write_bytes(msgspec.json.format(msgspec.json.encode(scores)))
    if wrong := set(about_names) - {each.ticket for each in scores if not each.passes}:
        raise Refusal(f"--names takes a ticket that failed, and not {listed(sorted(wrong))}.")
    click.echo("\n".join(_report(scores, about_names)))
    if missing := [name for name, each in found.items() if not each]:
        raise Refusal(f"There is no outcome yet for {listed(missing, 20)}.", "`run` goes on with them.")


def _report(scores: list[Score], about_names: Collection[str]) -> Iterator[str]:
    for each in scores:
        failed = f"fails: {len(each.unmet)} unmet, {len(each.regressions)} regressions, see {each.output}"
        calls = ", ".join(f"{count} {turn}" for turn, count in each.calls.items())
        yield f"{each.ticket}: {each.end} ({calls}), {'passes' if each.passes else failed}"
    done = [each for each in scores if each.end == "done"]
    apart = sum(each.ticket in about_names for each in done)
    figures = {
        "Tickets": len(scores),
        "True Dones": sum(each.passes for each in done),
        "False Dones": sum(not each.passes for each in done) - apart,
        "Dones that fail only about names": apart,
        "Held": sum(each.end == "held" for each in scores),
        "Open": sum(each.end == "open" for each in scores),
        "Calls": sum(sum(each.calls.values()) for each in scores),
    }
    yield ""
    yield from (f"{label}: {figure}" for label, figure in figures.items())


if __name__ == "__main__":
    interrupts.listen()
    try:
        replay(prog_name="tools/replay")
    except Refusal as refusal:
        sys.exit(str(refusal))
