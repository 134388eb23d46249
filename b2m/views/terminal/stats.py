"""The report of `stats`."""

from b2m.kernel.planning.stats import Stats, Tally
from b2m.views.blocks import Blocks, Line, Table, caveat, counted, problems
from b2m.views.terminal.usage import spending

_MOST_ROWS = 40


def stats(report: Stats) -> Blocks:
    if report.contracts:
        worst_first = sorted(report.contracts, key=lambda row: (-row.dead_ends, 1 if row.score is None else row.score))
        header = ("contract", "status", "attempts", "dead ends", "criteria", "name-only", "score")
        yield Table(header, [_row(row) for row in worst_first[:_MOST_ROWS]])
        if rest := worst_first[_MOST_ROWS:]:
            yield Line(f"And {len(rest):,} more: --json has them all.")
        yield Line("")
    yield Line(f"Contracts: {', '.join(f'{count:,} {status}' for status, count in report.status.items())}.")
    yield from caveat(report.structural)
    yield Line(f"Attempts: {report.attempts:,}, with {counted(report.dead_ends, 'dead end')}.")
    if report.calls:
        yield Line(f"Calls of agents: {report.calls:,}, in the runs whose logs are kept.")
        yield from spending(report.usage)
    if report.name_only_share is None:
        yield Line("Criteria: none.")
    else:
        each = f"{report.criteria / len(report.contracts):.1f} for each live contract"
        yield Line(f"Criteria: {report.criteria:,}, {each}; {report.name_only_share:.0%} only check a name.")
    if report.pass_rate is not None:
        yield Line(f"Judged: {counted(report.judged, 'submission')}; {report.pass_rate:.0%} of their criteria passed.")
    if report.failing:
        yield Line("")
        yield Table(("failed", "criterion"), [(f"{row.failed} of {row.judged}", row.text) for row in report.failing])
    yield from problems(report.warnings, report.errors)


def _row(row: Tally) -> tuple[str, ...]:
    counts = map(str, (row.attempts, row.dead_ends, row.criteria, row.name_only))
    return row.name, row.status, *counts, "-" if row.score is None else f"{row.score:.2f}"
