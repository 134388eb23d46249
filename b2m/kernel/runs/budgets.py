"""The bounds on what a run spends: calls, money, tokens and time."""

import math
from collections.abc import Iterator

from b2m.kernel.programs.presets import UNNAMED, called
from b2m.kernel.programs.usage import Spent
from b2m.kernel.runs.events import RunStarted
from b2m.kernel.runs.jobs import Limits
from b2m.kernel.runs.ledger import Ledger


def deadline(run: RunStarted) -> float:
    return math.inf if run.limits.max_hours is None else run.time + run.limits.max_hours * 3600


def used_up(ledger: Ledger, calls_left: int, when: float) -> str | None:
    """Why no call may start at the time `when`. A call that tells nothing counts for no money and no tokens."""
    assert ledger.start
    limits = ledger.start.limits
    if calls_left <= 0:
        return "the calls ran out (--max-calls)"
    if limits.max_cost is not None and (ledger.usage.cost_usd or 0) >= limits.max_cost:
        return "the money ran out (--max-cost)"
    if limits.max_tokens is not None and (ledger.usage.tokens or 0) >= limits.max_tokens:
        return "the tokens ran out (--max-tokens)"
    if when >= deadline(ledger.start):
        return "the time ran out (--max-hours)"
    return None


def unmeasured(limits: Limits, agent: str | None, spent: Spent, timed_out: bool = False) -> Iterator[str]:
    """A warning for each budget that a call has escaped. The judge's calls have no `agent`."""
    who, table = (called(agent), f"[agents.{agent}]") if agent else ("the judge", "[model]")
    tell = "A command can write cost_usd, input_tokens and output_tokens to the file $B2M_USAGE, as a JSON object."
    if timed_out:
        tell = "One ran into --agent-timeout before it told its usage. --max-calls and --max-hours bound such calls."
    if limits.max_cost is not None and spent.cost_usd is None:
        remedy = tell if spent.tokens is None or agent == UNNAMED else f"Set prices under {table} in b2m.toml."
        yield f"--max-cost cannot count the calls of {who} that tell no cost. {remedy}"
    if limits.max_tokens is not None and spent.tokens is None:
        yield f"--max-tokens cannot count the calls of {who} that tell no tokens. {tell}"
