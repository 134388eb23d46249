"""The reports of `land` and `run`."""

from b2m.kernel.errors import command, listed
from b2m.kernel.reports import Landing
from b2m.kernel.swarm import Run
from b2m.views.blocks import Blocks, Line, counted, problems

_MOST_LINES = 20


def landing(report: Landing) -> Blocks:
    yield from problems(report.warnings, report.errors)
    if not report.landed:
        yield Line(f'Not landed: "{report.branch}" is unchanged. Mend the change, commit, and land again.', "bad")
        return
    yield Line(f'Landed: "{report.branch}" is at {report.commit[:10]}.', "good")
    if report.closed:
        yield Line(f"Now Done: {listed(report.closed, 20)}.", "good")


def run(report: Run) -> Blocks:
    for name, why in list(report.skipped.items())[:_MOST_LINES]:
        yield Line(f'Left "{name}": {why}.', "warning")
    yield from problems(errors=report.errors)
    if report.would_start is not None:
        yield Line(f"Would start, in this order: {listed(report.would_start, 50) or 'nothing'}.")
        return
    for branch in report.for_review:
        yield Line(f"For a person to review: {branch}. {command('land', branch)} lands it.", "warning")
    yield Line(f"Closed: {listed(report.closed, 20) or 'nothing'}, in {counted(report.attempts, 'paid attempt')}.")
    if kept := [trial.branch for trial in report.history if trial.branch]:
        yield Line(f"Work that did not land is kept on: {listed(kept, 5)}.")
    if report.logs:
        yield Line(f"Each attempt's prompt, output and outcome: {report.logs}")
    if report.open:
        yield Line(f"Still Open: {listed(report.open, 20)}. `b2m show NAME` gives the dead ends of one.", "bad")
    else:
        yield Line("Nothing is left Open.", "good")
