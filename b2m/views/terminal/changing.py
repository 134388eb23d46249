"""What the writing verbs say: what happened, and what to do next."""

from collections import Counter

from b2m.kernel.messages.errors import command, listed
from b2m.kernel.results import Abandoned, Added, Asked, Initialised, Published, Retired, Submitted, Told
from b2m.views.blocks import Blocks, Line, counted, one_line, problems
from b2m.views.terminal.checking import gate_summary, gist

_FINISHED = "Next: leave your work as it is, and exit. It is checked and merged for you."


def initialised(report: Initialised) -> Blocks:
    for label, paths in (("created", report.created), ("updated", report.updated), ("kept", report.kept)):
        yield from (Line(f"{label:<8}{path}") for path in paths)
    changed = report.created or report.updated
    yield Line(f"{report.dir} is {'now' if changed else 'already'} a b2m project.", "good")
    yield from (Line(advice, "hint") for advice in report.advice)


def added(report: Added) -> Blocks:
    yield from (Line(f"added   {name}") for name in report.added)
    yield from (Line(f"removed {path}") for path in report.removed)
    if report.removed:
        yield Line(
            "That was the starter root of `b2m init`, which nobody had touched. Tickets need no root above them."
        )
    for why, number in Counter(item.why for item in report.skipped).items():
        which = listed((item.name or f'"{item.title}"' for item in report.skipped if item.why == why), 3)
        yield Line(one_line(f"Skipped {counted(number, 'item')} ({why}): {which}."))
    yield from problems(report.warnings)
    if report.added:
        yield Line(f"Added {counted(len(report.added), 'ticket')}.", "good")
        yield Line("Next: commit, then `b2m run --draft` has agents state each ticket as a red gate.", "hint")
    else:
        yield Line("There is no new ticket.")


def published(report: Published) -> Blocks:
    gate, ending = f"The gate {gate_summary(report.gate)}", gist(report.gate.output)
    if report.tried:
        yield Line(f"{gate}. With the rough solution it {gate_summary(report.tried)}.")
    elif report.loaded:
        yield Line(f"{gate}{'.' if report.gate.ok else ', as a new gate should.'}\n{ending}")
    else:
        doubt = "That is fine if it only lacks the work. If the fault is in its own files, mend them now."
        proof = f"To show that it can pass, delete {report.file} and publish it again with --try DIR."
        yield Line(f"{gate} before any test ran. {doubt} {proof}\n{ending}", "warning")
    yield Line(f"Published {report.file}.", "good")
    if report.gate_files:
        yield Line(f"Frozen with it once merged: {listed(report.gate_files)}.")
    if report.similar:
        yield Line(f"Similar contracts exist, and may already cover this: {listed(report.similar)}.", "warning")
    yield from problems(report.warnings)
    step = f"Next: {'' if report.gate.ok else 'do the work, then '}{command('submit', report.name)}."
    yield Line(step, "hint", in_attempt=None if report.gate.ok else "Another agent will build it.")
    if report.serves:
        sketch = command("submit", report.serves, "--import", report.name)
        yield Line(f'To build "{report.serves}" on it: {sketch}, with an --import for each of its parts.', "hint")


def submitted(report: Submitted) -> Blocks:
    yield Line(f"Submitted {report.key}: {report.verdict}.", "good")
    for label, names in (("Imports", report.imports), ("Files", report.files)):
        if names:
            yield Line(f"{label}: {listed(names)}")
    if report.tried:
        yield Line(f"With the rough solution, its gate {gate_summary(report.tried)}.")
    if report.closed:
        yield Line(f"Now Done: {listed(report.closed, 20)}.", "good")
    elif report.awaits:
        yield Line(f"Its gate runs once these are Done: {listed(report.awaits)}.")
    else:
        yield Line("The gate passes, and the contract is Done. An earlier submission keeps the credit.")
    yield from problems(report.warnings)
    yield Line("Next: commit the work together with impl/, then `b2m frontier`.", "hint", in_attempt=_FINISHED)


def asked(report: Asked) -> Blocks:
    yield Line(f"Recorded the question in {report.path}.", "good")
    yield Line("Next: stop work on this contract, and leave what you have. Outside a run, commit the question.", "hint")


def told(report: Told) -> Blocks:
    yield Line(f"Recorded your word in {report.path}.", "good")
    if report.answers:
        yield Line(f"It answers:\n{report.answers}")
    if report.unblocked:
        yield Line("The contract is no longer blocked.")
    effect = "reworks" if report.rework else "has new attempts for"
    run = "`b2m run --draft`" if report.placeholder else "`b2m run`"
    yield Line(f'Next: commit it. Then {run} {effect} "{report.name}".', "hint")


def abandoned(report: Abandoned) -> Blocks:
    yield Line(f"Recorded the dead end {report.key}.", "good")
    if report.blocked:
        yield Line("The contract is now blocked: it comes last on the frontier, and its parents need another split.")
    yield from problems(report.warnings)
    yield Line("Next: commit it, so that the next attempt learns of it.", "hint", in_attempt=_FINISHED)


def retired(report: Retired) -> Blocks:
    if report.successor:
        yield Line(f'Published contracts/{report.successor}.json, which supersedes "{report.name}".', "good")
    else:
        yield Line(f'Deprecated "{report.name}".', "good")
    yield Line(f"Reopened: {listed(report.reopened, 20)}." if report.reopened else "Nothing reopened.")
    yield from problems(report.warnings)
    if report.successor:
        yield Line(f"Next: {command('submit', report.successor)} once its gate passes.", "hint")
    for name in report.repair[:5]:
        if report.successor:
            yield Line(f"Then {command('submit', name)} moves its import to the successor.", "hint", in_attempt="")
        else:
            yield Line(f"Next: {command('submit', name)} with --import or --no-imports, to build without it.", "hint")
