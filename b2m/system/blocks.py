"""What a report is made of, as lines for people or as JSON, and how users' text is kept from acting on a terminal."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, TypeAlias

import msgspec
from msgspec import Struct

from b2m.system.text import inline, printable

ASSUMED = "No gate was run, so Done is assumed and not proved."

Tone = Literal["plain", "good", "bad", "warning", "hint", "heading"]


class Line(Struct, frozen=True):
    """A line of a report. If the text has several lines, the rest are shown as a quotation under the first.

    Agents do whatever they are told. Where that would be wrong for one in a run, `in_attempt` is what it reads instead.
    `in_draft` comes before that for one that states a ticket.
    """

    text: str
    tone: Tone = "plain"
    in_attempt: str | None = None
    in_draft: str | None = None


class Table(Struct, frozen=True):
    """Rows of a report, shown in aligned columns."""

    header: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]


Block: TypeAlias = Line | Table
Blocks: TypeAlias = Iterator[Block]


def for_an_attempt(blocks: Iterable[Block], drafting: bool) -> Blocks:
    """A report as an agent of a run gets it."""
    for block in blocks:
        if isinstance(block, Line) and drafting and block.in_draft:
            yield Line(block.in_draft, block.tone)
        elif isinstance(block, Table) or block.in_attempt is None:
            yield block
        elif block.in_attempt:
            yield Line(block.in_attempt, block.tone)


def one_line(text: str) -> str:
    return inline(printable(text))


def split(line: Line) -> tuple[str, str]:
    """The first line, and the quoted rest. The bar keeps a gate's output from posing as b2m's, or as a CI command."""
    first, *rest = printable(line.text).rstrip().split("\n")
    return first, "".join(f"\n  | {quoted}".rstrip() for quoted in rest)


def aligned(table: Table) -> str:
    rows = [table.header, *(tuple(map(one_line, row)) for row in table.rows)]
    widths = [min(40, max(map(len, column))) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def plain(blocks: Iterable[Block]) -> str:
    """A report as text with no colours."""
    return "".join(f"{aligned(block) if isinstance(block, Table) else ''.join(split(block))}\n" for block in blocks)


def caveat(structural: bool) -> Blocks:
    """The line that a report carries when it ran no gate."""
    if structural:
        yield Line(ASSUMED, "warning")


def problems(warnings: Iterable[str] = (), errors: Iterable[str] = ()) -> Blocks:
    yield from (Line(f"warning: {warning}", "warning") for warning in warnings)
    yield from (Line(f"error: {error}", "bad") for error in errors)


def counted(number: int, noun: str) -> str:
    """A number with its noun, such as "1 gate" or "2 gates"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def as_json(report: object) -> bytes:
    try:
        return msgspec.json.encode(report)
    except UnicodeEncodeError:
        # A file name that is not UTF-8 holds surrogates, which only an ASCII escape can carry.
        # All else is spelt as above, since secrets are looked for in these bytes.
        return json.dumps(msgspec.to_builtins(report), ensure_ascii=False).encode(errors="backslashreplace")
