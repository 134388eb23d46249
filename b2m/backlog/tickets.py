"""From the items of a backlog to tickets: which are new, what they are called, and what they wait for."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from heapq import nlargest
from itertools import count
from typing import NamedTuple, Self

from msgspec import Struct

from b2m.core import graphs
from b2m.core.codec import Fields, Malformed
from b2m.core.map import Map
from b2m.core.records import UNSTATED, Contract
from b2m.core.results import Skipped
from b2m.system.errors import Refusal, listed

_LEVELS = {"critical": 0, "urgent": 0, "highest": 0, "high": 1, "medium": 2, "normal": 2, "low": 3, "lowest": 4}
LEVEL = rf"(?:p?[0-4]|{'|'.join(_LEVELS)})\b"

_NO_WORK = re.compile(r"closed|tombstone|done|completed|(in )?review|cancelled|won't do|pinned|deferred")
# What starts the end of an item's text, which it shares with the others under its heading.
PART_OF = "Part of: "

_ALIKE = 0.85
_MOST_COMPARED = 10
_ORDINAL = re.compile(r"^(?:\w+ [\d.]+[:.)]|[\d.]+[:)]?) ")

MAX_TICKETS = 2_000
_NAME_LENGTH, _LONG_NAME = 40, 64
_PHRASE_END = re.compile(
    r"[,;:.!?]\s|\s[-(\u2013\u2014]|\s(?:after|and|as|at|because|before|but|by|during|for|from|if|in|instead|into|on|or"
    r"|so|such|that|to|unless|until|via|when|where|which|while|with|without)\s"
)
# Small words that are left hanging where a title is cut.
_HANGING = re.compile(r"(?:-(?:an?|and|as|at|by|for|from|if|in|is|of|on|or|such|that|the|to|when|with))+$")
# Japanese has no spaces, but a word tends to end where hiragana, katakana or kanji do.
_ONE_SCRIPT = re.compile(r"[\u3040-\u309f]+|[\u30a0-\u30ff]+|[\u4e00-\u9fff]+")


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


class Intake(NamedTuple):
    """The fields of each new ticket, in the backlog's order, and what became of the other items."""

    tickets: list[Fields]
    skipped: list[Skipped]
    warnings: list[str]


def by_hand(map_: Map, title: str, text: str, name: str | None, taken: set[str]) -> Intake:
    """The one ticket that a person typed, unless a live contract says the same."""
    if not title.strip():
        raise Refusal("The title is blank.", "Say in a few words what is wanted.")
    for other in map_.live.values():
        is_same = folded(other.title) == folded(title) and folded(text) in ("", folded(other.nl_description))
        if is_same and name in (None, other.name):
            return Intake([], [_known(title, other.name)], [])
    return Intake([ticket(free_name(title, taken) if name is None else name, title.strip(), text)], [], [])


def from_backlog(map_: Map, items: Sequence[Item], taken: Iterable[str], anew: bool = False) -> Intake:
    """A ticket for each item that is neither finished nor on the map. With `anew`, retired tickets do not count."""
    contracts = {name: each for name, each in map_.contracts.items() if not anew or map_.live_version(name)}
    first_versions = (each for name, each in contracts.items() if name not in map_.predecessors)
    known, taken = _match(first_versions, items), set(taken)
    intake = Intake([], [], [])
    new: dict[str, Item] = {}
    # What a dependency on each item waits for. It may name one that only an earlier backlog held.
    names = {folded(each.backlog_item): name for name, each in contracts.items() if each.backlog_item}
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


def priority_of(level: str) -> int | None:
    """The priority that `1`, `P1` or `high` stands for."""
    level = folded(level).strip(".!")
    return int(level[-1]) if re.fullmatch(r"p?[0-4]", level) else _LEVELS.get(level)


def stated_priority(level: str, task: object) -> int | None:
    """The same for a field that holds nothing else, so that a word which is no priority is refused."""
    if (priority := priority_of(level)) is None and level:
        raise Malformed(f'task {task} has the priority "{level}". Write critical, high, medium or low.')
    return priority


def is_no_work(status: str) -> bool:
    return _NO_WORK.fullmatch(folded(status)) is not None


def _own_words(text: str) -> str:
    return re.split(f"(?m)^{PART_OF}", text)[0]


def folded(text: str) -> str:
    """Text for comparing, without the differences of case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


class _Wording:
    """A title and its text, ready for many comparisons."""

    def __init__(self, title: str, text: str) -> None:
        self.title = folded(title)
        self.words = set(re.findall(r"\d+(?:\.\d+)+|\w+", self.title))
        self.numbers = set(re.findall(r"\d+(?:\.\d+)*", _ORDINAL.sub("", self.title)))
        text = _own_words(text)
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
        # "Support Python 3.13" follows "Support Python 3.12", and is no rewording of it.
        if not is_enough and self.numbers - other.numbers and other.numbers - self.numbers:
            return 0
        return SequenceMatcher(None, self.title, other.title).ratio() + (_ALIKE if is_enough else 0)


def ticket(name: str, title: str, text: str) -> Fields:
    """A ticket's fields. Its words go only where nothing runs them."""
    return {"name": name, "title": title, "interface": UNSTATED, "acceptance": "false", "nl_description": text}


def free_name(title: str, taken: set[str]) -> str:
    """A name made of a title's first words. `taken` is case-folded."""
    stem = _shortened(re.sub(r"['\u2019]", "", _romanised(title).casefold())) or "ticket"
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if name not in taken)


def _romanised(text: str) -> str:
    """With its letters and digits in ASCII. Symbols stay, or an emoji would become a word."""
    if text.isascii():
        return text
    from anyascii import anyascii

    spaced = _ONE_SCRIPT.sub(r" \g<0> ", unicodedata.normalize("NFKC", text))
    return "".join(anyascii(each) if unicodedata.category(each)[0] in "LMN" else each for each in spaced)


def _match(first_versions: Iterable[Contract], items: Sequence[Item]) -> dict[int, Contract]:
    """The contract that each item became, by the item's place in the list. No contract stands for two items.

    The surest signs are tried first.
    """
    free = {contract.name: contract for contract in first_versions}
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
    # The same words, in a ticket that has no headings.
    pair(
        lambda item: not item.is_lasting and (folded(item.title), folded(_own_words(item.text))),
        lambda contract: contract.backlog_item and (folded(contract.title), folded(contract.nl_description)),
    )
    # A ticket that was added by hand.
    pair(lambda item: folded(item.title), lambda contract: not contract.backlog_item and folded(contract.title))

    unknown = {place: item for place, item in enumerate(items) if place not in found and item.key == item.title}
    for _, place, name in sorted(_rewordings(unknown, free.values()), reverse=True):
        if place not in found and name in free:
            found[place] = free.pop(name)
    return found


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


def _shortened(title: str) -> str:
    """A long title is cut where a phrase ends: the last such place that fits, or else the first that nearly does."""
    ends = [*(found.start() for found in _PHRASE_END.finditer(title)), len(title)]
    *starts, whole = (_hyphenated(title[:end]) for end in ends)
    if len(whole) <= _NAME_LENGTH:
        return whole
    phrases = [name for name in (*(_HANGING.sub("", start) for start in starts), whole) if name.count("-") >= 2]
    fitting = [name for name in phrases if len(name) <= _NAME_LENGTH]
    if best := fitting[-1:] or [name for name in phrases if len(name) <= _LONG_NAME]:
        return best[0]
    return _HANGING.sub("", whole[: _NAME_LENGTH + 1].rsplit("-", 1)[0][:_NAME_LENGTH])


def _hyphenated(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text))


def _dangling(items: Iterable[Item], addresses: set[str]) -> Iterator[str]:
    """Text with commas is among an item's `needs` both whole and in parts, and either reading will do."""
    for item in items:
        found = [key for key in item.needs if folded(item.address(key)) in addresses]
        explained = {folded(part.strip(' .*`"')) for key in found for part in key.split(",")}
        missing = (key for key in item.needs if key and key not in found and "," not in key)
        yield from (f'"{item.title}" on "{key}"' for key in dict.fromkeys(missing) if folded(key) not in explained)


def _known(title: str, name: str) -> Skipped:
    return Skipped(title, name, "it is on the map already")
