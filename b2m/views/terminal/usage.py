"""What calls have cost, in words."""

from collections.abc import Mapping

from b2m.kernel.programs.usage import Usage
from b2m.views.blocks import Blocks, Line, Table, counted

_MOST_ROWS = 10


def spending(usage: Usage) -> Blocks:
    """Nothing, if no call told any figure."""
    if not usage.calls or (usage.tokens is None and usage.cost_usd is None):
        return
    parts = [] if usage.cost_usd is None else [dollars(usage)]
    if usage.tokens is not None:
        least = "at least " if usage.calls_without_tokens else ""
        parts.append(f"{least}{usage.input_tokens or 0:,} tokens in, {usage.output_tokens or 0:,} out")
    gap = f" No cost is known for {counted(usage.calls_without_cost, 'call')}." if usage.calls_without_cost else ""
    yield Line(f"Spent: {'; '.join(parts)}.{gap}")


def dearest(by_contract: Mapping[str, Usage]) -> Blocks:
    known = [(name, usage) for name, usage in by_contract.items() if usage.cost_usd or usage.tokens]
    known.sort(key=lambda row: (row[1].cost_usd or 0, row[1].tokens or 0), reverse=True)
    rows = [
        (name, f"{usage.calls:,}", "unknown" if usage.tokens is None else f"{usage.tokens:,}", dollars(usage))
        for name, usage in known[:_MOST_ROWS]
    ]
    if len(rows) > 1:
        yield Table(("spent most on", "calls", "tokens", "cost"), rows)


def dollars(usage: Usage) -> str:
    if usage.cost_usd is None:
        return "unknown"
    digits = 4 if 0 < usage.cost_usd < 0.01 else 2
    return f"{'at least ' if usage.calls_without_cost else ''}${usage.cost_usd:,.{digits}f}"
