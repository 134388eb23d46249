"""An item of a backlog, in the one shape that every kind of backlog is read into."""

import re
import unicodedata

from msgspec import Struct

_LEVELS = {"critical": 0, "urgent": 0, "highest": 0, "high": 1, "medium": 2, "normal": 2, "low": 3, "lowest": 4}
LEVEL = rf"(?:p?[0-4]|{'|'.join(_LEVELS)})\b"


class Item(Struct, frozen=True, kw_only=True):
    """One entry of a backlog.

    `key` is what other items call it in `needs`: its id, or its title if it has none. `backlog` names the list within
    which that key counts. A key `is_lasting` if a tracker never gives it to another item. `left_out` says why the item
    is to be no ticket.
    """

    backlog: str
    key: str
    title: str
    text: str = ""
    priority: int | None = None
    needs: tuple[str, ...] = ()
    is_lasting: bool = False
    left_out: str | None = None

    def address(self, key: str | None = None) -> str:
        """What a ticket records as its `backlog_item`: for this item, or for another of the same backlog."""
        return f"{self.backlog}#{self.key if key is None else key}"


def priority_of(level: str) -> int | None:
    """The priority that `1`, `P1` or `high` stands for."""
    level = folded(level).strip(".!")
    return int(level[-1]) if re.fullmatch(r"p?[0-4]", level) else _LEVELS.get(level)


def folded(text: str) -> str:
    """Text for comparing, without the differences of case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
