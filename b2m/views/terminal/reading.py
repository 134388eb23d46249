"""The reports of `show` and `search`."""

import json

from b2m.kernel.gates.holdout import not_run
from b2m.kernel.messages.errors import command, listed
from b2m.kernel.records.paths import contract_path
from b2m.kernel.records.types import DEFAULT_PRIORITY, says_todo
from b2m.kernel.results import AttemptDetail, Detail, Matches
from b2m.views.blocks import Blocks, Line, caveat, one_line, problems
from b2m.views.terminal.checking import gate_summary


def detail(report: Detail) -> Blocks:
    fields = dict(report.contract)
    yield Line(one_line(f"{fields.pop('name')}: {fields.pop('title')}"), "heading")
    proved = report.status == "done" and not report.structural
    yield Line(f"status: {report.status}. {report.why}", "good" if proved else "plain")
    yield from caveat(report.structural)
    if fields.get("holdout") and report.gate and report.gate.ok and not report.gate.holdout:
        yield Line(not_run([report.name]), "warning")
    for name, value in fields.items():
        if isinstance(value, list) and value:
            yield Line("\n".join([f"{name}:", *map(str, value)]))
        elif value not in ("", None):
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield Line(f"{name}:\n{text}" if "\n" in text else f"{name}: {text}")
    if "priority" not in fields and report.priority != DEFAULT_PRIORITY:
        yield Line(f"priority: {report.priority} (inherited)")
    if report.score is not None:
        yield Line(f"score: {report.score:.2f}")
    if len(report.versions) > 1:
        yield Line(f"versions: {' -> '.join(report.versions)}")
    if report.dependents:
        yield Line(f"dependents: {listed(report.dependents, 20)}")
    for attempt in report.attempts:
        yield Line("\n".join([f"{attempt.key}: {attempt.verdict}", *_attempt_lines(attempt)]))
    for message in report.messages:
        state = {"question": " (open)", "word": " (not acted on yet)"}[message.kind] if message.waits else ""
        yield Line(f"{message.key}: {message.kind}{state}\n{message.text}")
    if report.gate and not report.gate.ok:
        yield Line(f"The gate {gate_summary(report.gate)}:\n{report.gate.output}", "bad")
    yield from problems(errors=report.errors)
    if any(message.kind == "question" and message.waits for message in report.messages):
        yield Line(f"Next: a person answers with {command('tell', report.name, 'ANSWER')}.", "hint")
    elif report.status == "open" and (step := _next_step(report)):
        # An agent of a run mostly looks at other contracts than its own, and must not take them on.
        yield Line(f"Next: {step}.", "hint", in_attempt="")


def _next_step(report: Detail) -> str | None:
    submit = command("submit", report.name)
    if says_todo(report.contract["interface"]):
        return (
            f"it is a placeholder, so write its interface in {contract_path(report.name)}, and its gate."
            " Or have an agent do that: `b2m run --draft`"
        )
    if report.blocked:
        revise = command("revise", report.name, "--reason", "...")
        return f"a person reads why it is blocked, then mends it with {revise} or deprecates it"
    if report.repairs:
        movable = all(repair.successor for repair in report.repairs)
        return (
            f"{submit} moves its imports to their successors" if movable else f"{submit} with --import or --no-imports"
        )
    if all(attempt.dead_end for attempt in report.attempts):
        return f"do the work, then {submit}. Or split it: {command('publish', 'PART', '--serves', report.name, '...')}"
    return None


def matches(report: Matches) -> Blocks:
    for contract in report.contracts:
        heading = one_line(f"{contract.name}{' (deprecated)' if contract.deprecated else ''}: {contract.title}")
        yield Line(f"{heading}\n{contract.excerpt}", "heading")
    for attempt in report.submissions:
        yield Line(f"{attempt.key}{' (dead end)' if attempt.dead_end else ''}\n{attempt.excerpt}", "heading")
    for message in report.messages:
        yield Line(f"{message.key} ({message.kind})\n{message.excerpt}", "heading")
    if not (report.contracts or report.submissions or report.messages):
        yield Line("Nothing matches. Try fewer or shorter words.")


def _attempt_lines(attempt: AttemptDetail) -> list[str]:
    dead_end = attempt.dead_end or {}
    parts = {
        "imports": listed(attempt.imports, 20),
        "files": listed(attempt.files, 20),
        "notes": attempt.notes,
        "blocked" if dead_end.get("blocked") else "dead end": dead_end.get("reason"),
        "kept on": dead_end.get("ref"),
    }
    return [f"{label}: {text}" for label, text in parts.items() if text]
