"""Which items of a backlog are on the map already, though either may have been edited since."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from heapq import nlargest
from typing import Self

from b2m.kernel.map.map import Map
from b2m.kernel.records.types import Contract
from b2m.kernel.tickets.items import Item, folded

_ALIKE = 0.85
_MOST_COMPARED = 10


def match(map_: Map, items: Sequence[Item]) -> dict[int, Contract]:
    """The contract that each item became, by the item's place in the list. No contract stands for two items.

    A revised contract is known by its first version. The surest signs are tried first.
    """
    free = {name: contract for name, contract in map_.contracts.items() if name not in map_.predecessors}
    found: dict[int, Contract] = {}

    def pair(of_item: Callable[[Item], Hashable], of_contract: Callable[[Contract], Hashable]) -> None:
        by_sign = defaultdict(list)
        for contract in free.values():
            by_sign[of_contract(contract)].append(contract.name)
        for place, item in enumerate(items):
            if place not in found and (sign := of_item(item)) and by_sign[sign]:
                found[place] = free.pop(by_sign[sign].pop(0))

    # The same words, which outlive a file's move and a list's renumbering.
    pair(
        lambda item: not item.is_lasting and (folded(item.title), folded(item.text)),
        lambda contract: contract.backlog_item and (folded(contract.title), folded(contract.nl_description)),
    )
    pair(lambda item: folded(item.address()), lambda contract: folded(contract.backlog_item or ""))
    # A ticket that was added by hand.
    pair(lambda item: folded(item.title), lambda contract: not contract.backlog_item and folded(contract.title))

    unknown = {place: item for place, item in enumerate(items) if place not in found and item.key == item.title}
    for _, place, name in sorted(_rewordings(unknown, free.values()), reverse=True):
        if place not in found and name in free:
            found[place] = free.pop(name)
    return found


class _Wording:
    """A title and its text, ready for many comparisons."""

    def __init__(self, title: str, text: str) -> None:
        self.title = folded(title)
        self.words = set(re.findall(r"\w+", self.title))
        # A word or two, such as "TBD", may stand under any title.
        self.text = folded(text) if len(text.split()) > 2 else None

    def overlap(self, other: Self) -> float:
        """A quick guess at `likeness`."""
        if self.text and self.text == other.text:
            return 1
        return len(self.words & other.words) / (len(self.words) + len(other.words) + 1)

    def likeness(self, other: Self) -> float:
        """How alike the titles are spelt. It is enough if one only gained words, or if the text is the same."""
        fewer, more = sorted((self.words, other.words), key=len)
        is_enough = (self.text and self.text == other.text) or (len(fewer) > 1 and fewer <= more)
        return SequenceMatcher(None, self.title, other.title).ratio() + (_ALIKE if is_enough else 0)


def _rewordings(items: dict[int, Item], contracts: Iterable[Contract]) -> Iterator[tuple[float, int, str]]:
    """Items with no id that are like one that has gone from their file: how alike, their place, and its contract."""
    if not items:
        return
    prefix = next(iter(items.values())).address("")
    gone = {
        _Wording(each.backlog_item.removeprefix(prefix), each.nl_description): each.name
        for each in contracts
        if each.backlog_item and each.backlog_item.startswith(prefix)
    }
    for place, item in items.items():
        new = _Wording(item.title, item.text)
        for old in nlargest(_MOST_COMPARED, gone, key=new.overlap):
            if (likeness := new.likeness(old)) >= _ALIKE:
                yield likeness, place, gone[old]
