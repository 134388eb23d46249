"""Which items of a backlog are on the map already, though either may have been edited since."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from difflib import SequenceMatcher

from b2m.kernel.map.map import Map
from b2m.kernel.records.types import Contract
from b2m.kernel.tickets.items import Item, folded

_ALIKE = 0.85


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

    # An item with no id may be the rewording of one that has gone from the same file.
    gone = [contract for contract in free.values() if items and _former_title(contract, items[0])]
    unknown = [(place, item) for place, item in enumerate(items) if place not in found and item.key == item.title]
    scores = ((_likeness(item, contract), place, contract.name) for place, item in unknown for contract in gone)
    for _, place, name in sorted((score for score in scores if score[0] >= _ALIKE), reverse=True):
        if place not in found and name in free:
            found[place] = free.pop(name)
    return found


def _former_title(contract: Contract, item: Item) -> str:
    """What a contract was called in an item's backlog, if it came from there."""
    recorded, prefix = contract.backlog_item or "", item.address("")
    return recorded.removeprefix(prefix) if recorded.startswith(prefix) else ""


def _likeness(item: Item, contract: Contract) -> float:
    """How alike two titles are spelt. It is enough if one only gained words, or if the text below is the same."""
    old, new = folded(_former_title(contract, item)), folded(item.title)
    fewer, more = sorted((set(re.findall(r"\w+", title)) for title in (old, new)), key=len)
    same_text = len(item.text.split()) > 2 and folded(item.text) == folded(contract.nl_description)
    spelling = SequenceMatcher(None, old, new)
    if same_text or (len(fewer) > 1 and fewer <= more):
        return _ALIKE + spelling.ratio()
    return spelling.ratio() if spelling.quick_ratio() >= _ALIKE else 0
