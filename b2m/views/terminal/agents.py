"""The reports of `land`, `run` and `judge`."""

from b2m.kernel.agents.outcomes import VERDICTS, Landing, Run, Trial
from b2m.kernel.judging.judgement import Judged
from b2m.kernel.messages.errors import listed
from b2m.views.blocks import Blocks, Line, Tone, counted, one_line, problems

_MOST_LINES = 20


def landing(report: Landing) -> Blocks:
    yield from problems(report.warnings, report.errors)
    if report.low_scores:
        yield Line(
            "It scores too low, and stays on its branch. Meet the criteria and land again, or ask a person.", "bad"
        )
        return
    if not report.landed:
        yield Line(f'Not landed: "{report.branch}" is unchanged. Mend the change, commit, and land again.', "bad")
        return
    if report.already:
        yield Line(f'Nothing to land: "{report.branch}" has all of this change already, so nothing was checked.')
        return
    yield Line(f'Landed: "{report.branch}" is at {str(report.commit)[:10]}.', "good")
    if report.closed:
        yield Line(f"Now Done: {listed(report.closed, 20)}.", "good")


def judged(report: Judged) -> Blocks:
    yield from (Line(f"{check}", "bad") for check in report.failed_checks)
    for ruling in () if report.failed_checks else report.criteria:
        reasons = "\n".join(f"{'yes' if vote.passed else 'no'}: {one_line(vote.reason)}" for vote in ruling.votes)
        tone: Tone = "good" if ruling.outcome == "passed" else "bad"
        yield Line(f"{ruling.outcome}: {one_line(ruling.text)}\n{reasons or 'No answer was a vote.'}", tone)
    if report.cut:
        yield Line(f"Too large for the prompt, so the model saw only part of: {listed(report.cut)}.", "warning")
    yield from problems(report.warnings, report.errors)
    stored = " It was judged before; --again asks anew." if report.reused else ""
    yield Line(f"{report.key} scores {report.score:.2f}.{stored}")


def run(report: Run) -> Blocks:
    for name, why in list(report.skipped.items())[:_MOST_LINES]:
        yield Line(f'Left "{name}": {why}.', "warning")
    yield from problems(errors=report.errors)
    if report.would_start is not None:
        yield Line(f"Would start, in this order: {listed(report.would_start, 50) or 'nothing'}.")
        return
    for branch in report.for_review:
        yield Line(f"For a person to review: {branch}.", "warning")
    yield Line(f"Closed: {listed(report.closed, 20) or 'nothing'}, in {counted(report.attempts, 'paid attempt')}.")
    if kept := _kept(report):
        yield Line(f"Work that did not land is kept on: {listed(kept, 5)}.")
    if report.logs:
        yield Line(f"Each attempt's prompt, output and outcome: {report.logs}")
    if report.open:
        yield Line(f"Still Open: {listed(report.open, 20)}. `b2m show NAME` gives the dead ends of one.", "bad")
    else:
        yield Line("Nothing is left Open.", "good")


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
    return list(kept)
