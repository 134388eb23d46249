"""The commands about what runs leave behind."""

from __future__ import annotations

import sys
import time
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import click
from msgspec import structs

from b2m.agents.presets import UNNAMED, called
from b2m.agents.usage import Usage, dollars
from b2m.cli import options, output
from b2m.run import checked, events
from b2m.run.jobs import VERDICTS, Need, Run, Trial, resumed_by, step_of
from b2m.run.ledger import STAGE_OF_TURN, Ledger
from b2m.system.blocks import Blocks, Line, Table, counted, one_line, problems
from b2m.system.errors import command, listed

if TYPE_CHECKING:
    from b2m.run.prune import Pruned
    from b2m.run.status import Checked, Overview

_MOST_ROWS = 10


def spending(usage: Usage) -> Blocks:
    """Nothing, if no call told any figure."""
    if not usage.calls or (usage.tokens is None and usage.cost_usd is None):
        return
    parts = [] if usage.cost_usd is None else [dollars(usage)]
    if usage.tokens is not None:
        least = "at least " if usage.calls_without_tokens else ""
        parts.append(f"{least}{usage.input_tokens or 0:,} tokens in, {usage.output_tokens or 0:,} out")
    gap = f" No cost is known for {counted(usage.calls_without_cost, 'call')}." if usage.calls_without_cost else ""
    yield Line(f"Spent: {'; '.join(parts)}.{gap}")


def dearest(by_contract: Mapping[str, Usage]) -> Blocks:
    known = [(name, usage) for name, usage in by_contract.items() if usage.cost_usd or usage.tokens]
    known.sort(key=lambda row: (row[1].cost_usd or 0, row[1].tokens or 0), reverse=True)
    rows = [
        (name, f"{usage.calls:,}", "unknown" if usage.tokens is None else f"{usage.tokens:,}", dollars(usage))
        for name, usage in known[:_MOST_ROWS]
    ]
    if len(rows) > 1:
        yield Table(("spent most on", "calls", "tokens", "cost"), rows)


_MOST_LINES = 20
_MOST_LANDINGS = 10
_MOST_CHARACTERS = 500
_PREPARING = "Before any agent starts, it runs `setup` and the checks in a fresh clone."
_STATES = {
    "running": "has been going for",
    "ended": "ended after",
    "interrupted": "was interrupted after",
    "killed": "was killed after",
}


def event_line(event: events.Event, ledger: Ledger) -> str | None:
    """None for an event that only programs care about."""
    text = _news(event, ledger)
    return f"{clock(event.time)} {_short(text)}" if text else None


def summary(report: Run, under: str | None = None) -> Blocks:
    yield from _needs(report.needs_you)
    yield from _left(report)
    yield from problems(report.warnings, report.errors)
    if report.has_suite is False:
        yield Line(f"{checked.NO_SUITE} `b2m init --suite CMD` names them.", "warning")
    if report.would_start is not None:
        yield Line(f"Would start, in this order: {listed(report.would_start, 50) or 'nothing'}.")
        return
    yield _cost(report)
    yield from spending(report.usage)
    if kept := _kept(report):
        yield Line(f"Work that did not land is kept on: {listed(kept, 5)}.")
    if report.logs:
        yield Line(f"Each attempt's prompt, output and outcome: {report.logs}")
    if report.open:
        yield Line(f"Still Open: {listed(report.open, 20)}. `b2m show NAME` tells of one.", "bad")
    else:
        yield Line(f'Nothing under "{under}" is left Open.' if under else "Nothing is left Open.", "good")
    if any(need.command.startswith("b2m review") for need in report.needs_you):
        yield Line("Next: `b2m review` takes you through all that is held.", "hint")


def status_view(report: Overview) -> Blocks:
    for each in report.held_out[:_MOST_LINES]:
        yield Line(f'The held-out tests of "{each.contract}" last failed at {clock(each.time)}:\n{each.output}', "bad")
    yield from _more(report.held_out)
    if report.state is None:
        yield Line("This project has had no run yet. `b2m run` starts one.")
        return
    yield from _needs(report.needs_you)
    yield Line(f'Run {report.run} on "{report.branch}" {_STATES[report.state]} {duration(report.seconds)}.', "heading")
    if report.preparing:
        yield Line(_PREPARING)
    yield from (Line(_detail(event), "warning") for event in (report.pause, report.detour) if event)
    yield from _left(report)
    told = {need.text for need in report.needs_you}
    yield from problems(report.warnings, [error for error in report.errors if error not in told])
    if report.working:
        rows = [(row.contract, row.stage, duration(row.seconds), row.log or "") for row in report.working]
        yield Table(("working on", "stage", "time", "log"), rows)
    if finished := [row.contract for row in report.left_over if row.finished]:
        yield Line(f"The next run checks and lands finished work, with no agent: {listed(finished, 20)}.", "hint")
    if unfinished := [row.contract for row in report.left_over if not row.finished]:
        yield Line(f"The next run goes on from unfinished work: {listed(unfinished, 20)}.", "hint")
    if built := [row for row in report.landed if not row.is_draft]:
        yield Table(("landed", "commit"), [(row.contract, row.commit[:10]) for row in built[-_MOST_LANDINGS:]])
        yield from _more(built, _MOST_LANDINGS)
    if drafts := sorted({row.contract for row in report.landed}.difference(row.contract for row in built)):
        yield Line(f"Only the draft has landed of: {listed(drafts, 20)}.")
    yield from _checked(report.checked)
    if report.clashes:
        files = ", ".join(f"{clash.file} ({counted(clash.times, 'time')})" for clash in report.clashes)
        yield Line(one_line(f"Conflicts cost calls in: {files}. A merge driver in .gitattributes can spare them."))
    yield from dearest(report.usage_by_contract)
    yield _cost(report)
    yield from spending(report.usage)
    if report.open:
        yield Line(f"It left Open: {listed(report.open, 20)}. `b2m show NAME` tells of one.", "warning")
    yield Line(f"Logs: {report.logs}")


def _checked(rows: Sequence[Checked]) -> Blocks:
    """The newest, and every other that has a question."""
    asking = {row.contract for row in rows if row.gate.challenge and row.gate.challenge.questions}
    shown = [row for row in rows if row.contract in asking or row in rows[-_MOST_LANDINGS:]]
    for row in shown:
        yield Line(f"{row.contract}:")
        yield from (Line(f"  {label}: {text}") for label, text in checked.facts(row, one_line))
        if row.contract in asking:
            yield Line(f"  To have it reworked: {command('tell', row.contract, 'ANSWER')}", "hint")
    yield from _more(rows, len(shown))


def pruned(report: Pruned) -> Blocks:
    verb = "Would remove" if report.dry_run else "Removed"
    yield from (Line(f"{verb} {row.branch} (at {row.commit[:10]}).") for row in report.branches)
    if report.runs:
        yield Line(f"{verb} the logs of {counted(len(report.runs), 'run')}: {listed(report.runs, 5)}.")
    yield from problems(report.warnings)
    if not (report.branches or report.runs):
        yield Line("Nothing to prune.")


def duration(seconds: float) -> str:
    return str(timedelta(seconds=int(seconds)))


def _news(event: events.Event, ledger: Ledger) -> str | None:
    def name(attempt: str) -> str:
        return ledger.entries[attempt].job.contract

    match event:
        case events.RunStarted():
            return f'Run {event.run} on "{event.branch}". {_PREPARING}'
        case events.Started(job=job) if step := step_of(job):
            return f"{job.contract}: started its {step}"
        case events.Started(job=job):
            return f"{job.contract}: started{', from earlier work' if resumed_by(job) else ''}"
        case events.Recovered(job=job):
            return f"{job.contract}: taken up from an earlier attempt"
        case events.Calling():
            which = "" if (agent := ledger.entries[event.attempt].job.agent) == UNNAMED else f" ({agent})"
            return f"{name(event.attempt)}: the agent is {STAGE_OF_TURN.get(event.turn, 'working')}{which}"
        case events.Checking() if event.attempts:
            return f"Checking {listed(list(map(name, event.attempts)))}."
        case events.CheckFailed():
            return f"{name(event.attempt)}: could not be checked: {event.detail}"
        case events.CheckEnded() if event.error:
            return f"Could not verify the branch: {event.error}"
        case events.Ended(trial=trial) if trial.paid or trial.detail or event.commit:
            return ": ".join(filter(None, [trial.contract, trial.outcome, trial.detail]))
        case events.Paused() | events.Detoured():
            return _detail(event)
        case events.Rejoined():
            return "The branch has caught up." if event.took else "The branch has moved, so the work lands anew."
        case events.Needed(need=need):
            return f"{need.contract or 'The run'} needs you ({need.kind}): {need.command}"
        case events.Warned():
            return f"warning: {event.text}"
        case events.Stopping():
            return f"Stopping: {event.reason}"
    return None


def _detail(event: events.Paused | events.Detoured) -> str:
    if isinstance(event, events.Detoured):
        return f'The checkout is busy, so landings gather on "{event.branch}".\n{event.why}'
    why = "says to try later" if event.cause == "limit" else "crashed"
    said = _short(event.words) or "nothing"
    days = int((event.until - event.time) // 86_400)
    until = f"for over {counted(days, 'day')}" if days else f"until {clock(event.until)}"
    return f"Paused {until}, as {called(event.agent)} {why}. It said: {said}"


def _needs(needs: Sequence[Need]) -> Blocks:
    for need in needs[:_MOST_LINES]:
        text = need.text if need.kind == "question" else _short(need.text)  # Half a question cannot be answered.
        yield Line(f"{need.contract or 'The run'} needs you ({need.kind}): {text}", "warning")
        if need.branch and need.branch not in need.command:
            yield Line(f"  Its work is on {need.branch}.")
        yield Line(f"  {need.command}", "hint")
    yield from _more(needs)


def _left(report: Run | Overview) -> Blocks:
    told = {need.contract for need in report.needs_you}
    left = [(name, why) for name, why in report.skipped.items() if name not in told]
    yield from (Line(f'Left "{name}": {why}.', "warning") for name, why in left[:_MOST_LINES])
    yield from _more(left)


def _kept(report: Run) -> list[str]:
    """An attempt that goes on after a conflict or a limit shares its branch, which is deleted once that work lands."""
    kept: dict[str, Trial] = {}
    for trial in report.history:
        if trial.outcome == "landed":
            kept = {
                name: old for name, old in kept.items() if old.contract != trial.contract or old.outcome in VERDICTS
            }
        elif trial.branch:
            kept[trial.branch] = trial
    named = {need.branch for need in report.needs_you}
    return [branch for branch in kept if branch not in named]


def _cost(report: Run | Overview) -> Line:
    spent = f"{counted(report.usage.calls, 'call')}, and left {counted(report.dead_ends, 'dead end')}"
    return Line(f"Closed: {listed(report.closed, 20) or 'nothing'}. The run made {spent}.")


def _more(rows: Sequence[object], shown: int = _MOST_LINES) -> Blocks:
    if len(rows) > shown:
        yield Line(f"And {len(rows) - shown:,} more: --json has them all.")


def _short(text: str) -> str:
    line = one_line(text)
    return line if len(line) <= _MOST_CHARACTERS else f"{line[:_MOST_CHARACTERS]}..."


def clock(moment: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(moment))


_REFRESH_SECONDS = 1


@options.command("status", "status --follow", "status --markdown > pull-request.md", "status --html night.html")
@click.argument("name", required=False)
@click.option("--run", metavar="ID", help="An earlier run. Default: the newest, or the one that is still going.")
@click.option("--follow", is_flag=True, help="Show each change until the run is over. With --json, one object a line.")
@click.option(
    "--markdown", is_flag=True, help="Print the text of a pull request: each ticket's change, checks and cost."
)
@click.option("--html", metavar="FILE", help="Also write the run as one page that works offline.")
def status(name: str | None, json: bool, follow: bool, markdown: bool, html: str | None, **arguments: Any) -> None:
    """Show what needs you, and what a run is doing or did.

    It runs no tests. NAME keeps --markdown to one ticket.
    """
    if name and not markdown:
        raise click.UsageError(f"NAME goes with --markdown. {command('show', name)} tells of one contract.")
    if markdown:
        if json or follow or html:
            raise click.UsageError("--markdown goes with neither --json, --follow nor --html.")
        from b2m.forge import pull_text

        click.echo(pull_text.markdown(name=name, **arguments).encode(), nl=False)
        return
    from b2m.run import status

    redraws, shown = follow and not json and sys.stdout.isatty(), None
    for overview in status.follow(**arguments):
        timeless = structs.replace(
            overview, seconds=0, working=[structs.replace(row, seconds=0) for row in overview.working]
        )
        if redraws:
            click.clear()
        if redraws or timeless != shown:
            output.report(overview, status_view, json)
        if not follow or overview.state != "running":
            break
        shown = timeless
        time.sleep(_REFRESH_SECONDS)
    if html:
        from b2m.serve.page import page
        from b2m.serve.watching import snapshot
        from b2m.serve.work_data import with_diffs

        page_data, run_data = snapshot(arguments["dir"], run=arguments["run"])
        options.save(html, page(page_data, run_data=run_data, work=with_diffs(arguments["dir"], overview.run)))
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
    """Remove old logs, and branches that runs no longer need.

    Work that a person or the next run could still want is kept.
    """
    from b2m.run.prune import prune

    with output.spinner():
        result = prune(**arguments)
    output.report(result, pruned, json)
