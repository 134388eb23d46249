"""The reports of `land` and `judge`."""

from b2m.kernel.agents.outcomes import Landing
from b2m.kernel.judging.judgement import Judged
from b2m.kernel.messages.errors import listed
from b2m.views.blocks import Blocks, Line, Tone, one_line, problems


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
    yield from (Line(check, "bad") for check in report.failed_checks)
    for ruling in () if report.failed_checks else report.criteria:
        reasons = "\n".join(f"{'yes' if vote.passed else 'no'}: {one_line(vote.reason)}" for vote in ruling.votes)
        tone: Tone = "good" if ruling.outcome == "passed" else "bad"
        yield Line(f"{ruling.outcome}: {one_line(ruling.text)}\n{reasons or 'No answer was a vote.'}", tone)
    if report.cut:
        yield Line(f"Too large for the prompt, so the model saw only part of: {listed(report.cut)}.", "warning")
    yield from problems(report.warnings, report.errors)
    stored = " It was judged before; --again asks anew." if report.reused else ""
    yield Line(f"{report.key} scores {report.score:.2f}.{stored}")
