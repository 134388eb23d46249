"""What `review` says."""

from b2m.kernel.agents.review import Held, Review
from b2m.kernel.messages.errors import command, listed
from b2m.views.blocks import Blocks, Line, one_line, problems


def held(work: Held) -> Blocks:
    yield Line(one_line(f"{work.contract} ({work.kind}): {work.title}"), "heading")
    yield Line(f"Why it is held:\n{work.reason}")
    if work.kind != "draft":
        yield Line(f"The change, on {work.branch}:\n{work.diff}")
        return
    yield Line(f"The ticket:\n{work.ticket}")
    if work.read_back:
        yield Line(f"A model that saw only the gate says that it demands:\n{work.read_back}")
    for name, value in work.statement.items():
        yield Line(f"{name}:\n" + ("\n".join(map(str, value)) if isinstance(value, list | tuple) else str(value)))
    yield from (Line(f"The gate's file {one_line(path)}:\n{text}") for path, text in work.gate.items())
    yield from (Line(f"The held-out file {one_line(path)}:\n{text}") for path, text in work.held_out.items())


def listing(report: Review) -> Blocks:
    for work in report.held:
        yield from held(work)
        if any(map(work.is_rival_of, report.held)):
            choose = command("review", work.branch, "--accept")
            yield Line(f"This is not the only {work.kind} of {work.contract}. To choose it: {choose}.", "hint")
        yield Line("")
    if report.held:
        name = report.held[0].contract if len(report.held) == 1 else "NAME"
        answers = f"{command('review', name, '--accept')} or {command('review', name, '--reject', 'WHY')}"
        yield Line(f"Next: {answers}.", "hint")
    else:
        yield Line("Nothing is held for review.", "good")
    yield from problems(report.warnings)


def answered(report: Review) -> Blocks:
    for label, names in (("Accepted", report.accepted), ("Rejected", report.rejected), ("Now Done", report.closed)):
        if names:
            yield Line(f"{label}: {listed(names, 20)}.", "good")
    yield from problems(report.warnings, report.errors)
    if not (report.accepted or report.rejected or report.errors):
        yield Line("Nothing is held for review.", "good")


def settled(report: Review) -> Blocks:
    """The answers, and what to do after the last of them."""
    yield from answered(report)
    yield from next_run([report])


def next_run(answers: list[Review]) -> Blocks:
    if any(each.rejected for each in answers):
        yield Line("Next: run again. A ticket whose draft you rejected is drafted anew only with --draft.", "hint")
    elif any(name not in each.closed for each in answers for name in each.accepted):
        yield Line("Next: run again, and agents build what you accepted.", "hint")
