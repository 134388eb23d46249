"""From the items of a backlog to tickets: which are new, what they are called, and what they wait for."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from b2m.kernel.map import graphs
from b2m.kernel.map.map import Map
from b2m.kernel.messages.errors import Refusal, listed
from b2m.kernel.records.codec import Fields
from b2m.kernel.records.types import UNSTATED
from b2m.kernel.results import Skipped
from b2m.kernel.tickets.items import Item, folded
from b2m.kernel.tickets.matching import match

MAX_TICKETS = 2_000
_NAME_LENGTH = 40
# Small words that are left hanging where a title is cut.
_HANGING = re.compile(r"(?:-(?:an?|and|as|at|by|for|from|if|in|is|of|on|or|such|that|the|to|when|with))+$")


class Intake(NamedTuple):
    """The fields of each new ticket, in the backlog's order, and what became of the other items."""

    tickets: list[Fields]
    skipped: list[Skipped]
    warnings: list[str]


def ticket(name: str, title: str, text: str) -> Fields:
    """A ticket's fields. Its words go only where nothing runs them."""
    return {"name": name, "title": title, "interface": UNSTATED, "acceptance": "false", "nl_description": text}


def free_name(title: str, taken: set[str]) -> str:
    """A name made of a title's first words. `taken` is case-folded."""
    plain = "".join(each for each in unicodedata.normalize("NFKD", title.casefold()) if not unicodedata.combining(each))
    stem = "-".join(re.findall(r"[a-z0-9]+", re.sub(r"['\u2019]", "", plain))) or "ticket"
    if len(stem) > _NAME_LENGTH:
        stem = _HANGING.sub("", stem[: _NAME_LENGTH + 1].rsplit("-", 1)[0][:_NAME_LENGTH])
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if name not in taken)


def by_hand(map_: Map, title: str, text: str, name: str | None, taken: set[str]) -> Intake:
    """The one ticket that a person typed, unless a live contract says the same."""
    if not title.strip():
        raise Refusal("The title is blank.", "Say in a few words what is wanted.")
    for other in map_.live.values():
        is_same = folded(other.title) == folded(title) and folded(text) in ("", folded(other.nl_description))
        if is_same and name in (None, other.name):
            return Intake([], [_known(title, other.name)], [])
    return Intake([ticket(free_name(title, taken) if name is None else name, title.strip(), text)], [], [])


def from_backlog(map_: Map, items: Sequence[Item], taken: Iterable[str]) -> Intake:
    """A ticket for each item that is neither finished nor on the map."""
    known, taken = match(map_, items), set(taken)
    intake = Intake([], [], [])
    new: dict[str, Item] = {}
    # What a dependency on each item waits for. It may name one that only an earlier backlog held.
    names = {folded(each.backlog_item): name for name, each in map_.contracts.items() if each.backlog_item}
    for place, item in enumerate(items):
        if item.left_out:
            intake.skipped.append(Skipped(item.title, None, item.left_out))
            names.pop(folded(item.address()), None)
            continue
        if contract := known.get(place):
            name = map_.live_version(contract.name) or contract.name
            intake.skipped.append(_known(item.title, name))
            if folded(item.title) not in (
                folded(contract.title),
                folded(contract.backlog_item or "").partition("#")[2],
            ):
                intake.warnings.append(
                    f'"{item.title}" was taken for a rewording of "{contract.title}", which stays as it is in {name}.'
                    " If it is new work, add it with `b2m add TITLE`."
                )
        else:
            if len(new) == MAX_TICKETS:
                raise Refusal(f"The backlog has over {MAX_TICKETS:,} new tickets, the limit.", "Add it in parts.")
            name = free_name(item.title, taken)
            taken.add(name)
            new[name] = item
        names[folded(item.address())] = name

    if dropped := list(_dangling(new.values(), {*names, *(folded(item.address()) for item in items)})):
        intake.warnings.append(
            f"These dependencies name nothing in the backlog or on the map, so they are dropped: {listed(dropped)}."
        )
    waits = {}
    for name, item in new.items():
        needed = (map_.live_version(names.get(folded(item.address(key)), name)) for key in item.needs)
        waits[name] = list(dict.fromkeys(other for other in needed if other and other != name))
        fields = {"priority": item.priority, "waits_for": waits[name], "backlog_item": item.address()}
        intake.tickets.append(ticket(name, item.title, item.text) | fields)
    for _, cycle in graphs.knots(waits):
        chain = listed((f'"{new[name].title}"' for name in cycle[:-1]), 20)
        remedy = "Remove one of those dependencies from the backlog. Nothing was added."
        raise Refusal(f"These items wait for each other in a cycle, so none could start: {chain}.", remedy)
    return intake


def _dangling(items: Iterable[Item], addresses: set[str]) -> Iterator[str]:
    """Text with commas is among an item's `needs` both whole and in parts, and either reading will do."""
    for item in items:
        found = [key for key in item.needs if folded(item.address(key)) in addresses]
        explained = {folded(part.strip(' .*`"')) for key in found for part in key.split(",")}
        missing = (key for key in item.needs if key and key not in found and "," not in key)
        yield from (f'"{item.title}" on "{key}"' for key in dict.fromkeys(missing) if folded(key) not in explained)


def _known(title: str, name: str) -> Skipped:
    return Skipped(title, name, "it is on the map already")
