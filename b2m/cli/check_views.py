"""The reports of `verify`, `frontier`, `check`, `check-immutability`, `audit` and `cache`."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from b2m.cli.next_run import next_run
from b2m.core.checks import GateResult
from b2m.core.findings import Finding
from b2m.core.frontier import Task
from b2m.core.holdout import not_run
from b2m.core.project import layout_at
from b2m.core.records import DEFAULT_PRIORITY
from b2m.core.results import Audit, CacheInfo, Checked, Comparison, Frontier, Verification
from b2m.core.status import Status
from b2m.system.blocks import Blocks, Line, Table, Tone, caveat, counted, problems
from b2m.system.errors import command, listed

_MOST_ROWS = 60
_MOST_OUTPUTS = 10
_GIST_LINES = 8


def verification(report: Verification) -> Blocks:
    if len(report.status) <= _MOST_ROWS:
        yield Table(("contract", "status", "gate"), [_row(report, name) for name in report.status])
    if report.laws:
        laws = [
            (id, "holds" if law.ok else "VIOLATED", "" if law.value is None else str(law.value))
            for id, law in report.laws.items()
        ]
        yield Table(("law", "status", "level"), laws)
    yield from (Line(f'"{name}" ran: {why}.') for name, why in report.why.items())
    for name in report.failed[:_MOST_OUTPUTS]:
        yield _failure(name, report.gates[name], report.awaits.get(name, []))
    if rest := report.failed[_MOST_OUTPUTS:]:
        yield Line(f"Also failed: {listed(rest)}. {command('verify', rest[0])} shows the output of one.", "bad")
    if any(result.holdout == "failed" for result in report.gates.values()):
        yield Line("`b2m status` shows a person what the held-out tests printed.", "hint", in_attempt="")
    if report.unchecked:
        yield Line(not_run(report.unchecked), "warning")
    yield from problems(report.warnings, report.errors)

    for name in (name for name in report.awaits if name in report.gates and report.gates[name].ok):
        yield _pass(name, report.gates[name], report.awaits[name], report.status[name])

    cached = sum(result.cached for result in report.gates.values())
    ran = f"{counted(len(report.gates) - cached, 'gate')} run{f', {cached:,} cached' if cached else ''}"
    how = "Nothing was run: gates are assumed to pass." if report.structural else f"{ran}."
    yield Line(
        f"{'Green' if report.ok else 'Red'}: {totals(report.status.values())}. {how}", "good" if report.ok else "bad"
    )
    unsubmitted = [name for name, gate in report.gates.items() if gate.ok and report.status[name] == "open"]
    if broken := [name for name in report.failed if not report.awaits.get(name)]:
        red = "A draft's gate should fail. If it fails for want of the work, you are done: do not build it."
        yield Line(f"Next: mend the work, not the gate, then run {command('verify', broken[0])}.", "hint", in_draft=red)
    elif report.ok and unsubmitted and not report.awaits.get(unsubmitted[0]):
        green = "A chore needs no gate. Any other draft's gate must fail: test what is missing, and leave it unbuilt."
        yield Line(f"Next: {command('submit', unsubmitted[0])} records the work.", "hint", in_draft=green)
    elif (report.ok or report.failed) and "open" in report.status.values():
        yield Line("Next: `b2m frontier` says what to work on.", "hint", in_attempt="")


def gist(output: str) -> str:
    """The last lines of a gate's output, led by its first error if they hold none: some runners end with counts."""
    lines = output.rstrip().split("\n")
    errors = [place for place, line in enumerate(lines) if re.search(r"(?i)error\b[^:]{0,40}: *\S", line)]
    cause = [lines[errors[0]], "..."] if errors and errors[-1] < len(lines) - _GIST_LINES else []
    return "\n".join([*cause, *lines[-_GIST_LINES:]])


def gate_summary(result: GateResult) -> str:
    """How a gate ended, as the words that follow "The gate"."""
    if result.ok:
        return "passed (cached)" if result.cached else f"passed in {result.seconds:.2f} s"
    if result.timed_out:
        return "timed out"
    return f"failed with exit code {result.exit_code}" if result.exit_code else "failed"


def frontier_view(report: Frontier) -> Blocks:
    placeholders = set(report.placeholders)
    if report.open:
        rows = [(task.name, str(task.closability), _state(task, placeholders), task.title) for task in report.open]
        yield Table(("contract", "closes", "state", "title"), rows)
    for task in report.open:
        for repair in task.repairs:
            fate = f'is now "{repair.successor}"' if repair.successor else "is deprecated with no successor"
            yield Line(f'"{task.name}" imports "{repair.deprecated}", which {fate}.')
    for waiting in report.waiting:
        yield Line(f'"{waiting.name}" waits for {listed(waiting.waits_for)}.')
    yield from problems(errors=report.errors)
    yield Line(f"{totals(report.totals)}.")
    yield from caveat(report.structural)
    if report.open:
        first = min(report.open, key=lambda task: (task.blocked, task.name in placeholders))
        yield Line(f"Next: {_next_step(report.dir, first, placeholders)}.", "hint", in_attempt="")
    elif not report.totals["open"] and not report.errors:
        yield Line(
            "Nothing is Open. Add work with `b2m add TITLE`, or `b2m publish NAME --root ...`.", "good", in_attempt=""
        )


def checked(report: Checked) -> Blocks:
    """The report of `check`."""
    yield from problems(str(each) for each in report.findings if each.level == "warning")
    yield from problems(f"allowed: {each}" for each in report.findings if each.level == "amendment" and report.ok)
    yield from problems(errors=report.errors)
    yield from _to_read(report)
    yield from how_to_allow(report.findings if not report.ok else ())
    if report.base is None:
        yield Line(f"{'Green' if report.ok else 'Red'}: a first push has no base, so only its gates and laws were run.")
    elif report.ok:
        closes = f" It would close {listed(report.closed, 20)}." if report.closed else ""
        yield Line(f"Green: the change since {report.base[:10]} would land.{closes}", "good")
    else:
        yield Line(f"Red: the change since {report.base[:10]} would not land.", "bad")


def how_to_allow(findings: Iterable[Finding]) -> Blocks:
    """For a person, where the flag would let a change in. It does not stand for held-out tests that did not run."""
    obstacles = [each for each in findings if each.level != "warning"]
    if obstacles and all(each.level == "amendment" and each.rule != "unchecked" for each in obstacles):
        yield Line("If you mean these amendments, pass --allow-amendments.", "hint", in_attempt="")


def comparison(report: Comparison) -> Blocks:
    """The report of `check-immutability`."""
    refusing = set(report.errors)
    for problem in report.violations:
        yield Line(f"violation: {problem}", "bad")
    for problem in report.amendments:
        refused = str(problem) in refusing
        yield Line(f"amendment{'' if refused else ' (allowed)'}: {problem}", "bad" if refused else "warning")
    yield from _to_read(report)
    if report.base is None:
        yield Line("Green: a first push has no base to compare with.", "good")
    else:
        found = f"{counted(len(report.violations), 'violation')} and {counted(len(report.amendments), 'amendment')}"
        yield Line(
            f"{'Red' if refusing else 'Green'}: {found} since {report.base[:10]}.", "bad" if refusing else "good"
        )


def audit_view(report: Audit) -> Blocks:
    for found in report.findings:
        tone: Tone = "bad" if found.severity == "error" else "warning"
        yield Line(f"{found.severity}: {found.message}", tone)
    errors = sum(found.severity == "error" for found in report.findings)
    yield from problems(errors=report.errors[: len(report.errors) - errors])
    tally = f"{counted(errors, 'error')} and {counted(len(report.findings) - errors, 'warning')}"
    verdict = f"{'Red' if report.errors else 'Green'}: {tally} in {counted(report.audited, 'contract')}."
    yield Line(verdict, "bad" if report.errors else "good")


def cache_view(report: CacheInfo) -> Blocks:
    yield Line(f"{report.path}: {_contents(report)}." if report.path else "There is no cache outside git.")
    if report.slots:
        yield Line(f"{report.slots_path}: {_slots(report)}.")


def cache_cleared(report: CacheInfo) -> Blocks:
    yield Line(f"Cleared {_contents(report)}." if report.path else "There is no cache outside git.")
    if report.slots:
        yield Line(f"Deleted {_slots(report)}.")


def totals(statuses: Iterable[Status] | Mapping[Status, int]) -> str:
    """The number of contracts of each status, in words."""
    count = Counter(statuses)
    retired = f", {count['deprecated']:,} deprecated" if count["deprecated"] else ""
    return f"{count['done']:,} done, {count['open']:,} open{retired}"


def _pass(name: str, result: GateResult, awaited: list[str], status: Status) -> Line:
    count = f", with {counted(result.passed, 'test')}" if result.passed else ""
    rest = "is Done" if status == "done" else f"waits for {listed(awaited)}" if awaited else "is Open until submitted"
    return Line(f'The gate of "{name}" passes{count}. The contract {rest}.', "good")


def _failure(name: str, result: GateResult, awaited: list[str]) -> Line:
    if not awaited:
        return Line(f'The gate of "{name}" {gate_summary(result)}:\n{result.output}', "bad")
    cause = f'"{name}" is a sketch that waits for {listed(awaited)}, so its gate need not pass yet. It ends:'
    return Line(f"{cause}\n{gist(result.output)}", "warning")


def _to_read(report: Checked | Comparison) -> Blocks:
    for label, names in (("New", report.new), ("Retired", report.retired)):
        if names:
            yield Line(f"{label} contracts, for a person to read: {listed(names, 100)}.")


def _slots(report: CacheInfo) -> str:
    return f"{counted(report.slots, 'slot')}, {report.slots_bytes / 1e6:.1f} MB"


def _contents(report: CacheInfo) -> str:
    return f"{counted(report.passes, 'cached result')}, {report.bytes / 1e6:.1f} MB"


def _row(report: Verification, name: str) -> tuple[str, ...]:
    successor = f" -> {report.successors[name]}" if name in report.successors else ""
    return name, report.status[name] + successor, gate_summary(report.gates[name]) if name in report.gates else ""


def _state(task: Task, placeholders: set[str]) -> str:
    marks = {
        "placeholder": task.name in placeholders,
        f"priority {task.priority}": task.priority != DEFAULT_PRIORITY,
        "blocked": task.blocked,
        counted(task.dead_ends, "dead end"): task.dead_ends,
    }
    return ", ".join([task.reason, *(mark for mark, applies in marks.items() if applies)])


def _next_step(dir: str, task: Task, placeholders: set[str]) -> str:
    show, submit = command("show", task.name), command("submit", task.name)
    if task.blocked:
        return f"all that is left is blocked. {show} says why; a person can revise or deprecate it"
    if task.name in placeholders:
        return (
            f"`b2m add TITLE` adds a ticket, and `{next_run(dir, draft=True)}` has agents draft tests for each."
            f" Or write the interface in {layout_at(dir).contract_path(task.name)}, which says TODO, and its gate"
        )
    if task.reason == "gate-failed":
        return f"{command('verify', task.name)} shows the failure"
    if task.reason == "unstarted":
        return f"read {show}, do what it says, then {submit}"
    if task.reason == "reopened" and all(repair.successor for repair in task.repairs):
        return f"{submit} moves its imports to their successors"
    return f"split it another way, then {command('submit', task.name, '--import', 'CHILD')}"
