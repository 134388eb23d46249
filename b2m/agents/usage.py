"""What calls of agents and models cost. A figure that nobody told is None, never 0."""

import os
from codecs import BOM_UTF8
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct, structs

from b2m.core.settings import Prices
from b2m.system.progress import Channel

Tokens = Annotated[int, Meta(ge=0, le=10**15)]
Dollars = Annotated[float, Meta(ge=0, le=10**9)]
_Figure = TypeVar("_Figure", int, float)


class Spent(Struct, frozen=True, omit_defaults=True, gc=False):
    """What one call has cost. `cached_tokens` are a part of `input_tokens`."""

    input_tokens: Tokens | None = None
    output_tokens: Tokens | None = None
    cost_usd: Dollars | None = None
    cached_tokens: Tokens | None = None

    @property
    def tokens(self) -> int | None:
        return _sum(self.input_tokens, self.output_tokens)

    def __add__(self, other: "Spent") -> "Spent":
        return Spent(*map(_sum, structs.astuple(self), structs.astuple(other)))

    def since(self, earlier: "Spent") -> "Spent":
        """What a running total has gained. One that is below the `earlier` one has begun anew."""
        pairs = zip(structs.astuple(self), structs.astuple(earlier), strict=True)
        return Spent(*(_sum(now, -then) if now and then and now >= then else now for now, then in pairs))

    def completed_by(self, other: "Spent") -> "Spent":
        """With the figures of `other` where this has none."""
        pairs = zip(structs.astuple(self), structs.astuple(other), strict=True)
        return Spent(*(theirs if own is None else own for own, theirs in pairs))

    def priced(self, prices: Prices | None) -> "Spent":
        """With a cost from `prices`, if it has none."""
        if not prices or self.cost_usd is not None or self.input_tokens is None or self.output_tokens is None:
            return self
        cached = 0 if prices.cached_input is None else min(self.cached_tokens or 0, self.input_tokens)
        cost = (self.input_tokens - cached) * prices.input + cached * (prices.cached_input or 0)
        return structs.replace(self, cost_usd=(cost + self.output_tokens * prices.output) / 1_000_000)


class Usage(Struct, frozen=True, gc=False):
    """What some calls have cost. Each figure is the sum of those that were told, and None if no call told it."""

    calls: int = 0
    input_tokens: int | None = 0
    output_tokens: int | None = 0
    cost_usd: float | None = 0
    calls_without_tokens: int = 0
    calls_without_cost: int = 0

    @classmethod
    def of(cls, call: Spent) -> "Usage":
        unknown = int(call.tokens is None), int(call.cost_usd is None)
        return cls(1, call.input_tokens, call.output_tokens, call.cost_usd, *unknown)

    @property
    def tokens(self) -> int | None:
        return _sum(self.input_tokens, self.output_tokens)

    def __add__(self, other: "Usage") -> "Usage":
        if not (self.calls and other.calls):
            return self if self.calls else other
        return Usage(
            self.calls + other.calls,
            _sum(self.input_tokens, other.input_tokens),
            _sum(self.output_tokens, other.output_tokens),
            _sum(self.cost_usd, other.cost_usd),
            self.calls_without_tokens + other.calls_without_tokens,
            self.calls_without_cost + other.calls_without_cost,
        )


def _sum(one: _Figure | None, other: _Figure | None) -> _Figure | None:
    """It is rounded, so that ten calls of ten cents use up a dollar."""
    return one if other is None else other if one is None else round(one + other, 9)


USAGE = "B2M_USAGE"
_MOST_BYTES = 1_000_000


def read(file: Path) -> Spent:
    """The sum of its JSON objects. Raises ValueError if it holds anything else."""
    try:
        # The command may have left a link or a pipe in its place.
        with open(os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", buffering=0) as opened:
            data = opened.read(_MOST_BYTES) or b""
        return sum(msgspec.json.Decoder(Spent).decode_lines(data.removeprefix(BOM_UTF8)), Spent())
    except FileNotFoundError:
        return Spent()
    except (OSError, msgspec.DecodeError, RecursionError) as error:
        raise ValueError(error.strerror if isinstance(error, OSError) else str(error)) from None


# Its listener is given the contract that a call was about.
_calls: Channel[[str, Spent]] = Channel()
listening = _calls.listening


def about(contract: str) -> Callable[[Spent], None]:
    """What a model is to tell of its calls, from any thread. With no listener, nothing happens."""
    return partial(_calls.listener, contract)


def dollars(usage: Usage) -> str:
    if usage.cost_usd is None:
        return "unknown"
    digits = 4 if 0 < usage.cost_usd < 0.01 else 2
    return f"{'at least ' if usage.calls_without_cost else ''}${usage.cost_usd:,.{digits}f}"
