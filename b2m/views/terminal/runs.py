"""What people are told of runs: a line for an event, the summary, `status` and `prune`."""

import time
from collections.abc import Sequence
from datetime import timedelta

from b2m.kernel.agents.outcomes import VERDICTS, Need, Run, Trial
from b2m.kernel.messages.errors import listed
from b2m.kernel.overviews.overview import Overview
from b2m.kernel.overviews.pruning import Pruned
from b2m.kernel.programs.presets import called
from b2m.kernel.runs import events
from b2m.kernel.runs.ledger import Ledger
from b2m.views.blocks import Blocks, Line, Table, counted, one_line, problems
from b2m.views.terminal.usage import dearest, spending

_MOST_LINES = 20
_MOST_LANDINGS = 10
_MOST_CHARACTERS = 500
_STATES = {
    "running": "has been going for",
    "ended": "ended after",
    "interrupted": "was interrupted after",
    "killed": "was killed after",
}


def event_line(event: events.Event, ledger: Ledger) -> str | None:
    """None for an event that only programs care about."""
    text = _news(event, ledger)
    return f"{_clock(event.time)} {_short(text)}" if text else None


def summary(report: Run, under: str | None = None) -> Blocks:
    yield from _needs(report.needs_you)
    yield from _left(report)
    yield from problems(report.warnings, report.errors)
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


def status(report: Overview) -> Blocks:
    for each in report.held_out[:_MOST_LINES]:
        yield Line(f'The held-out tests of "{each.contract}" last failed at {_clock(each.time)}:\n{each.output}', "bad")
    yield from _more(report.held_out)
    if report.state is None:
        yield Line("This project has had no run yet. `b2m run` starts one.")
        return
    yield from _needs(report.needs_you)
    yield Line(f'Run {report.run} on "{report.branch}" {_STATES[report.state]} {duration(report.seconds)}.', "heading")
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
    if report.landed:
        yield Table(("landed", "commit"), [(row.contract, row.commit[:10]) for row in report.landed[-_MOST_LANDINGS:]])
        yield from _more(report.landed, _MOST_LANDINGS)
    if report.clashes:
        files = ", ".join(f"{clash.file} ({counted(clash.times, 'time')})" for clash in report.clashes)
        yield Line(one_line(f"Conflicts cost calls in: {files}. A merge driver in .gitattributes can spare them."))
    yield from dearest(report.usage_by_contract)
    yield _cost(report)
    yield from spending(report.usage)
    if report.open:
        yield Line(f"It left Open: {listed(report.open, 20)}. `b2m frontier` says where each stands now.", "warning")
    yield Line(f"Logs: {report.logs}")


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
            return f'Run {event.run} is verifying "{event.branch}".'
        case events.Started(job=job):
            return f"{job.contract}: started{', from earlier work' if job.resume else ''}"
        case events.Recovered(job=job):
            return f"{job.contract}: taken up from an earlier attempt"
        case events.Calling():
            who = called(ledger.entries[event.attempt].job.agent)
            return f"{name(event.attempt)}: {who} is {'reading' if event.turn == 'read' else 'working'}"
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
    until = f"for over {counted(days, 'day')}" if days else f"until {_clock(event.until)}"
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


def _clock(moment: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(moment))
