"""A frame's Context: what an agent should know besides its own contract, and how that is cut to fit."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec import Struct

from b2m.agents.prompts import macros
from b2m.core.checks import for_an_agent
from b2m.core.frontier import repairs
from b2m.core.map import Map, Message, history, open_question, unaddressed
from b2m.core.records import Contract
from b2m.core.status import structural
from b2m.system.text import clipped, fenced, inline, quoted, size

_MOST_RELATED = 20
_LEAST_WORTH_SHOWING = 200
_LEAST_OF_EACH_FILE = 2000


class Passage(Struct, frozen=True):
    """One entry of the Context. When the budget is short, the lowest `rank` is kept first."""

    rank: int
    heading: str
    body: str

    def text(self) -> str:
        return f"### {self.heading}\n\n{quoted(self.body)}".rstrip()


def surroundings(map_: Map, contract: Contract) -> Iterator[Passage]:
    """The contracts around this one: what it serves, builds on, must repair and replaces, and its relatives."""
    heading = macros("context")

    def headline(other: Contract) -> str:
        return inline(heading.headline(other, map_.in_play.get(other.name)))

    def interface(rank: int, role: Callable[[str], str], other: Contract) -> Passage:
        return Passage(rank, role(headline(other)), other.interface)

    name = contract.name
    versions = map_.versions(name)
    served = map_.contracts.get(map_.live_version(contract.serves) or "") if contract.serves else None
    if served:
        yield interface(3, heading.serves, served)
    needs = [*(other for version in versions for other in _imports(map_, version, name)), *contract.waits_for]
    usable = [live for live in dict.fromkeys(map(map_.live_version, needs)) if live in map_.contracts and live != name]
    yield from (interface(2, heading.builds_on, map_.contracts[other]) for other in usable)
    for repair in repairs(map_, name):
        yield Passage(0, heading.repair(repair), map_.deprecations[repair.deprecated].reason)
    for other in filter(map_.says_blocked, usable):
        dead_end = max(map_.attempts[other], key=lambda attempt: attempt.last_touched()).dead_end
        yield Passage(0, heading.blocked(other), dead_end.reason if dead_end else "")
    if earlier := map_.predecessors.get(name):
        yield Passage(1, heading.replaces(earlier), map_.deprecations[earlier].reason)

    shown = {*versions, *usable, *map_.deprecations, served.name if served else name}
    family = {*versions, *(map_.versions(served.name) if served else ())}
    related = {other.name: other for other in map_.contracts.values() if other.serves in family}
    named = [other for other in _named(map_, contract, related) if other not in shown]
    yield from (interface(2, heading.names, map_.contracts[other]) for other in named)
    rest = [other for other in related.values() if other.name not in shown and other.name not in named]
    rest.sort(key=lambda other: (other.serves not in versions, other.name not in map_.in_play))
    if rest:
        yield Passage(4, heading.related(), "\n".join(map(headline, rest[:_MOST_RELATED])))


def earlier_attempts(map_: Map, name: str, objections: Sequence[str]) -> Iterator[Passage]:
    """What has been tried, newest first."""
    heading = macros("context")
    if objections:
        yield Passage(1, heading.objections(), "\n".join(objections))
    attempts = map_.attempts_ever(name)[::-1]
    if files := next((attempt.files for attempt in attempts if attempt.files and not attempt.dead_end), None):
        yield Passage(1, inline(heading.work_so_far(files)), "")
    for attempt in attempts:
        if dead_end := attempt.dead_end:
            why = f"{dead_end.reason}\n{for_an_agent(dead_end.output)}"
            yield Passage(1, inline(heading.dead_end(attempt.key, dead_end.ref)), why)
        elif attempt.submission and attempt.submission.notes:
            yield Passage(3, inline(heading.notes(attempt.key)), attempt.submission.notes)


def fitted(passages: list[Passage], room: int) -> list[str]:
    """The texts of as many passages as fit in `room` bytes, chosen by rank and given in their first order."""
    kept: dict[int, str] = {}
    for place, passage in sorted(enumerate(passages), key=lambda pair: pair[1].rank):
        text = passage.text()
        if size(text) + 2 > room:
            # At most half of what is left, so that one long passage cannot crowd out all the others.
            share = room // 2 - size(passage.heading)
            shortened = Passage(0, passage.heading, clipped(passage.body, share))
            text = shortened.text() if share > _LEAST_WORTH_SHOWING else ""
        if text and size(text) + 2 <= room:
            kept[place] = text
            room -= size(text) + 2
    return [kept[place] for place in sorted(kept)]


def gate_texts(texts: Mapping[str, str], room: int) -> Iterator[str]:
    """As much of the gate's files as fits in `room` bytes. Short ones stay whole, and the rest share what is left.

    Many scraps tell less than a few long parts, so the last of `texts` are left out until each has a fair share.
    """
    paths = [path for path in texts if "\0" not in texts[path]]
    while len(paths) > 1 and sum(min(size(texts[path]), _LEAST_OF_EACH_FILE) for path in paths) > room:
        paths.pop()
    paths.sort(key=lambda path: size(texts[path]))
    for done, path in enumerate(paths):
        heading, text = f"### {macros('context').gate_file(path)}\n\n", texts[path].strip("\n")
        share = room // (len(paths) - done) - size(heading) - (size(fenced(text)) - size(text)) - 2
        if share >= min(_LEAST_WORTH_SHOWING, size(text)):
            yield (shown := heading + fenced(clipped(text, share)))
            room -= size(shown) + 2


def _named(map_: Map, contract: Contract, related: Mapping[str, Contract]) -> list[str]:
    """The contracts that a statement names. Names are often plain words, so only a relative's counts unquoted."""
    text = "\n".join([contract.interface, contract.nl_description, *contract.criteria])
    words = (word.rstrip(".") for word in re.findall(r"[\w.-]+", text))
    names = [*re.findall(r"`([\w.-]+)`", text), *(word for word in words if word in related)]
    live = dict.fromkeys(map_.live_version(name) for name in names if name in map_.contracts)
    return [name for name in live if name and name in map_.contracts]


def _imports(map_: Map, version: str, name: str) -> Sequence[str]:
    """What a contract's submissions in play import or, for an earlier version, what its last one did."""
    if version == name or not map_.attempts.get(version):
        return map_.imports.get(version, ())
    return map_.attempts[version][-1].imports


_MOST_EARLIER = 10
_MOST_INTERFACE_BYTES = 2000
_TURNED_DOWN = "An earlier {kind} was turned down: "


def rejection(kind: str, objection: str, interface: str) -> str:
    """The feedback that turns held work down. A draft's branch goes, and the objection may make no sense without it."""
    text = _TURNED_DOWN.format(kind=kind) + objection
    return f"{text}\n\nThat draft said: {clipped(interface, _MOST_INTERFACE_BYTES)}" if interface else text


class Discussion(Struct, frozen=True):
    """What was said about a contract. `new` is the part of `shown` that is yet to be acted on."""

    shown: list[Message]
    new: Sequence[Message]
    draft_is_settled: bool
    awaits_answer: bool
    wants_rework: bool


def discussion(map_: Map, name: str) -> Discussion | None:
    """None if nothing was said."""
    said, new = history(map_, name), unaddressed(map_, name)
    if not said:
        return None
    turned_down = any(message.record.text.startswith(_TURNED_DOWN.format(kind="draft")) for message in new)
    return Discussion(
        shown=[message for message in said if message in new or message in said[-_MOST_EARLIER:]],
        new=new,
        draft_is_settled=turned_down and not map_.contracts[name].is_placeholder,
        awaits_answer=open_question(map_, name) is not None,
        wants_rework=bool(new) and name in structural(map_, map_.with_imports([name])).done(),
    )
