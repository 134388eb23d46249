"""What the writing verbs say: what happened, and what to do next."""

import re

from b2m.kernel.messages.errors import command, listed
from b2m.kernel.results import Abandoned, Initialised, Published, Retired, Submitted
from b2m.views.blocks import Blocks, Line, problems
from b2m.views.terminal.checking import gate_summary


def initialised(report: Initialised) -> Blocks:
    for label, paths in (("created", report.created), ("updated", report.updated), ("kept", report.kept)):
        yield from (Line(f"{label:<8}{path}") for path in paths)
    changed = report.created or report.updated
    yield Line(f"{report.dir} is {'now' if changed else 'already'} a b2m project.", "good")
    yield from (Line(advice, "hint") for advice in report.advice)


def published(report: Published) -> Blocks:
    ending = _gist(report.gate.output)
    yield Line(f"The gate {gate_summary(report.gate)}{'.' if report.gate.ok else ', as a new gate should.'}\n{ending}")
    yield Line(f"Published {report.file}.", "good")
    if report.gate_files:
        yield Line(f"Frozen with it once merged: {listed(report.gate_files)}.")
    if report.similar:
        yield Line(f"Similar contracts exist, and may already cover this: {listed(report.similar)}.", "warning")
    yield from problems(report.warnings)
    yield Line(f"Next: {'' if report.gate.ok else 'do the work, then '}{command('submit', report.name)}.", "hint")
    if report.serves:
        sketch = command("submit", report.serves, "--import", report.name)
        yield Line(f'To build "{report.serves}" on it: {sketch}, with an --import for each of its parts.', "hint")


def _gist(output: str, most: int = 8) -> str:
    """The last lines of a gate's output, led by its first error if they hold none: some runners end with counts."""
    lines = output.rstrip().split("\n")
    errors = [place for place, line in enumerate(lines) if re.search(r"(?i)error\b[^:]{0,40}: *\S", line)]
    cause = [lines[errors[0]], "..."] if errors and errors[-1] < len(lines) - most else []
    return "\n".join([*cause, *lines[-most:]])


def submitted(report: Submitted) -> Blocks:
    yield Line(f"Submitted {report.key}: {report.verdict}.", "good")
    for label, names in (("Imports", report.imports), ("Files", report.files)):
        if names:
            yield Line(f"{label}: {listed(names)}")
    if report.closed:
        yield Line(f"Now Done: {listed(report.closed, 20)}.", "good")
    elif report.awaits:
        yield Line(f"Its gate runs once these are Done: {listed(report.awaits)}.")
    else:
        yield Line("The gate passes, and the contract is Done. An earlier submission keeps the credit.")
    yield from problems(report.warnings)
    yield Line("Next: commit the work together with impl/, then `b2m frontier`.", "hint")


def abandoned(report: Abandoned) -> Blocks:
    yield Line(f"Recorded the dead end {report.key}.", "good")
    if report.blocked:
        yield Line("The contract is now blocked: it comes last on the frontier, and its parents need another split.")
    yield from problems(report.warnings)
    yield Line("Next: commit it, so that the next attempt learns of it.", "hint")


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
            yield Line(f"Then {command('submit', name)} moves its import to the successor.", "hint")
        else:
            yield Line(f"Next: {command('submit', name)} with --import or --no-imports, to build without it.", "hint")
