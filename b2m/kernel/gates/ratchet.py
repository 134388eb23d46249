"""Laws with a measured bound, which only ever moves one way."""

import re
from collections.abc import Iterable
from decimal import Decimal

from msgspec import structs

from b2m.kernel.records.types import Law

_BEGIN, _END = "<!-- b2m:laws:begin -->", "<!-- b2m:laws:end -->"


def bound_for(level: float, slack: float | None, upper: bool) -> int | float:
    """The bound that leaves `slack` percent of room beyond a level. Decimals keep 10 + 10% at 11."""
    exact = Decimal(str(level))
    room = abs(exact) * Decimal(str(slack or 0)) / 100
    bound = exact + room if upper else exact - room
    return int(bound) if bound == bound.to_integral_value() and abs(bound) < 10**15 else float(bound)


def tightened(law: Law, level: float) -> Law:
    """The law with its bounds moved up to a measured level, less slack. A bound is never loosened."""
    return structs.replace(
        law,
        at_most=None if law.at_most is None else min(law.at_most, bound_for(level, law.slack, upper=True)),
        at_least=None if law.at_least is None else max(law.at_least, bound_for(level, law.slack, upper=False)),
    )


def bounds(at_least: float | None, at_most: float | None) -> str:
    """A law's bounds in words, such as "at least 3, at most 9"."""
    sides = (("at least", at_least), ("at most", at_most))
    return ", ".join(f"{side} {bound}" for side, bound in sides if bound is not None)


def with_index(page: str, laws: Iterable[Law]) -> str:
    """`laws/laws.md` with its marked table brought up to date, and the rest as it was."""
    rows = [("law", "dimension", "statement", "bound"), ("---",) * 4]
    rows += ((law.id, law.dimension, law.statement, bounds(law.at_least, law.at_most)) for law in laws)
    table = "".join("| " + " | ".join(map(markdown_text, row)) + " |\n" for row in rows)
    block = f"{_BEGIN}\n{table}{_END}".replace("\n", newline := "\r\n" if "\r\n" in page else "\n")
    before, marked, rest = page.partition(_BEGIN)
    if marked:
        return before + block + (rest.partition(_END)[2] if _END in rest else rest)
    return (page.rstrip() or "# Laws") + newline * 2 + block + newline


def markdown_text(text: str) -> str:
    """One line that Markdown shows as it is, also in a table."""
    escaped = re.sub(r"[\\`*_\[\]|~$]", r"\\\g<0>", " ".join(text.split()))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
