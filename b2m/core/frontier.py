"""What can be worked on now, and in which order."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from hashlib import blake2b
from typing import Literal

from msgspec import Struct, field

from b2m.core import graphs
from b2m.core.map import Attempt, Map, imports_of, parents
from b2m.core.records import DEFAULT_PRIORITY, PRIORITIES
from b2m.core.status import Standing, structural

Reason = Literal["unstarted", "gate-failed", "reopened", "child-blocked", "rework"]


class Repair(Struct, frozen=True):
    """An import that was deprecated, and its newest live successor if it has one."""

    deprecated: str = field(name="import")
    successor: str | None


class Task(Struct, frozen=True, omit_defaults=True):
    """An Open contract that can be worked on now. Only a run takes up Done ones too, for `rework`."""

    name: str
    closability: int
    title: str
    reason: Reason
    dead_ends: int
    blocked: bool
    repairs: tuple[Repair, ...] = ()
    priority: int = DEFAULT_PRIORITY


class Waiting(Struct, frozen=True):
    """An Open contract that is kept off the frontier until those that it `waits_for` are finished."""

    name: str
    waits_for: list[str]


def frontier_of(
    map_: Map, standing: Standing, agent: str | None = None, drafting: bool = False
) -> tuple[list[Task], list[Waiting]]:
    """The contracts to work on, best first, and those that must wait. Each `agent` gets an order of its own.

    When `drafting`, a placeholder does not wait: it can be stated before what it needs is built.
    """
    playing = {name: map_.in_play.get(name, []) for name, status in standing.status.items() if status == "open"}
    blocked = set(filter(map_.says_blocked, playing))
    reasons: dict[str, Reason] = {}
    waiting = []
    for name in playing:
        if reason := _reason(map_, name, standing.failed, blocked):
            awaited = [other for other in _awaited(map_, name) if other in playing]
            if awaited and not (drafting and map_.contracts[name].is_placeholder):
                waiting.append(Waiting(name, awaited))
            else:
                reasons[name] = reason

    edges = {name: imports_of(attempts) for name, attempts in playing.items()}
    depth = graphs.top_down(edges)
    if len(depth) < len(edges):
        # Submissions that import something deprecated may form a cycle. The viable ones cannot, so those stay.
        for members, _ in list(graphs.knots(edges)):
            for name in members:
                viable = imports_of([attempt for attempt in playing[name] if map_.is_viable(attempt)])
                edges[name] = (*viable, *(child for child in edges[name] if child not in members))
        depth = graphs.top_down(edges)
    closability = _closability(list(reasons), reversed(depth), playing, standing)
    priority = priorities(map_)

    tasks = [
        Task(
            name=name,
            closability=closability[name],
            title=map_.contracts[name].title,
            reason=reason,
            dead_ends=sum(attempt.dead_end is not None for attempt in map_.attempts.get(name, ())),
            blocked=name in blocked,
            repairs=repairs(map_, name) if reason in ("reopened", "child-blocked") else (),
            priority=priority[name],
        )
        for name, reason in reasons.items()
    ]
    if agent is None:
        tasks.sort(key=lambda task: (task.blocked, task.priority, -task.closability, -depth[task.name], task.name))
    else:
        tasks.sort(key=lambda task: (task.blocked, task.priority, -_affinity(agent, task), task.name))
    return tasks, waiting


def in_own_order(tasks: Iterable[Task], runner: str, rivals: Collection[str]) -> list[Task]:
    """Within each priority, a runner's own share comes first, and then what its owners would come to last.

    A task is in the share of the runner with the most affinity for it, so all who know of each other agree on that.
    """

    def rank(task: Task) -> tuple[bool, int, float]:
        own, others = _affinity(runner, task), max((_affinity(rival, task) for rival in rivals), default=0)
        return task.reason != "rework", task.priority, -own if own > others else others

    return sorted(tasks, key=rank)


def priorities(map_: Map) -> dict[str, int]:
    """Each contract's own priority, or else that of its most urgent parent, or else the default."""
    found = dict.fromkeys(map_.contracts, DEFAULT_PRIORITY)
    own = {name: each.priority for name, each in map_.contracts.items() if each.priority is not None}
    if not own:
        return found
    above = {name: parents(map_, name) for name in map_.contracts if name not in own}
    own |= {name: DEFAULT_PRIORITY for name, over in above.items() if not over}
    parts = graphs.inverted(above)
    for level in reversed(PRIORITIES):
        starts = [name for name, priority in own.items() if priority == level]
        found |= dict.fromkeys(graphs.reach(starts, lambda name: parts.get(name, ())), level)
    return found


def repairs(map_: Map, name: str) -> tuple[Repair, ...]:
    return tuple(Repair(old, map_.live_version(old)) for old in map_.imports.get(name, ()) if old in map_.deprecations)


def endless_waits(map_: Map) -> Iterator[tuple[str, list[str]]]:
    """Each cycle of imports and waits on which no contract could be finished first, after one that waits on it.

    An import of a revised contract stands for its successor, as that is what the repair will import.
    """

    def waits(name: str) -> list[str]:
        is_under_way = name in map_.deprecations or any(map(map_.is_viable, map_.in_play.get(name, ())))
        return [] if is_under_way else _awaited(map_, name)

    def needs(name: str) -> list[str]:
        imports = map(map_.live_version, imports_of(map_.in_play.get(name, [])))
        return [*waits(name), *(live for live in imports if live and live != name)]

    reached = graphs.reach(filter(waits, map_.waits_for), needs)
    edges = {name: needs(name) for name in reached}
    if len(graphs.top_down(edges)) == len(edges):
        return
    done = structural(map_).done()
    for members, cycle in graphs.knots({name: [] if name in done else others for name, others in edges.items()}):
        if waiting := [name for name in (*cycle, *sorted(members)) if not members.isdisjoint(waits(name))]:
            yield waiting[0], cycle


def _reason(map_: Map, name: str, failed: set[str], blocked: set[str]) -> Reason | None:
    """Why an Open contract needs work of its own, or None if it only waits for its imports."""
    attempts = map_.in_play.get(name)
    if not attempts or name in map_.unruled:
        return "unstarted"
    if name in failed:
        return "gate-failed"
    reason: Reason = "reopened"
    for attempt in attempts:
        if map_.is_viable(attempt):
            if blocked.isdisjoint(attempt.imports):
                return None
            reason = "child-blocked"
    return reason


def _awaited(map_: Map, name: str) -> list[str]:
    newest = (map_.live_version(other) for other in map_.waits_for.get(name, ()))
    return list(dict.fromkeys(live for live in newest if live and live != name))


def _closability(
    candidates: list[str], bottom_up: Iterable[str], playing: dict[str, list[Attempt]], standing: Standing
) -> dict[str, int]:
    """How many other contracts each candidate would close.

    A cascade for each candidate would be quadratic. Instead one pass gives every Open contract the set of candidates
    that would close it, as the bits of an integer: those that close all the missing imports of one of its submissions.
    """
    index = {name: position for position, name in enumerate(candidates)}
    closers: dict[str, int] = {}
    for name in bottom_up:
        if name in standing.failed:
            continue
        for attempt in playing[name]:
            common = -1
            for child in attempt.imports:
                if standing.status[child] != "done":
                    common &= closers.get(child, 0) | (1 << index[child] if child in index else 0)
                    if not common:
                        break
            if common > 0:
                closers[name] = closers.get(name, 0) | common
    counts = _bit_counts(closers.values())
    return {name: counts[position] for name, position in index.items()}


def _bit_counts(masks: Iterable[int]) -> Counter[int]:
    """How many masks have each bit set. `digits[k]` holds binary digit k of all the counts, so all add up at once."""
    digits = [0] * 32
    for carry in masks:
        place = 0
        while carry:
            digits[place], carry = digits[place] ^ carry, digits[place] & carry
            place += 1
    counts: Counter[int] = Counter()
    for place, digit in enumerate(digits):
        counts.update({position: 1 << place for position, bit in enumerate(f"{digit:b}"[::-1]) if bit == "1"})
    return counts


def _affinity(agent: str, task: Task) -> float:
    """Weighted rendezvous hashing: an agent ranks a task first with a chance in proportion to its weight."""
    digest = blake2b(repr((agent, task.name)).encode(), digest_size=6).digest()
    return (task.closability + 1) / -math.log((int.from_bytes(digest) + 0.5) / 2**48)
