"""What runs have landed on a branch, by ticket: what changed, what proves it, and what it cost."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from b2m.kernel.history.proof import Passed, Proof
from b2m.kernel.map.map import Map
from b2m.kernel.programs.usage import Usage
from b2m.kernel.status import structural


class Commit(Struct, frozen=True):
    """One that an attempt landed as. `files` leave out b2m's own records."""

    id: str
    contract: str
    subject: str
    notes: str
    files: list[str]


class Evidence(Struct, frozen=True):
    """What the newest landing that closed a contract showed, at `commit`. `suite` is as in a `Proof`."""

    commit: str
    gate: Passed
    suite: int | None


class Part(Struct, frozen=True):
    """One contract. It is `unproved` if its records say Done, and no run's journal tells of its gate."""

    name: str
    title: str
    state: Literal["done", "unproved", "open", "deprecated"]
    gate: str
    has_held_out: bool
    evidence: Evidence | None
    commits: list[Commit]
    usage: Usage


class Ticket(Struct, frozen=True):
    """A root, with those of the contracts under it that were worked on."""

    root: Part
    parts: list[Part]

    @property
    def commits(self) -> list[Commit]:
        return [commit for part in (self.root, *self.parts) for commit in part.commits]

    @property
    def usage(self) -> Usage:
        return sum((part.usage for part in self.parts), self.root.usage)


class Account(Struct, frozen=True):
    """What the journals say. `proofs` come oldest first, each with its commit.

    `tried` are the contracts that the runs in question worked on, and `open` those that the newest run left Open.
    """

    proofs: Sequence[tuple[str, Proof]]
    usage: Sequence[tuple[str, Usage]]
    tried: Collection[str]
    open: Collection[str]


def tickets(map_: Map, commits: Sequence[Commit], account: Account) -> list[Ticket]:
    """`map_` is the branch's as it is now. What was done for an earlier version of a contract counts for the newest."""
    status = structural(map_).status
    evidence = {
        name: Evidence(commit, gate, proof.suite)
        for commit, proof in account.proofs
        for name, gate in proof.gates.items()
    }
    usage: dict[str, Usage] = {}
    for name, spent in account.usage:
        usage[_newest(map_, name)] = usage.get(_newest(map_, name), Usage()) + spent
    landed: dict[str, list[Commit]] = {}
    for commit in commits:
        landed.setdefault(_newest(map_, commit.contract), []).append(commit)

    def part(name: str) -> Part:
        contract, state = map_.contracts[name], "open" if name in account.open else status[name]
        shown = evidence.get(name) if state == "done" else None
        return Part(
            name=name,
            title=contract.title or name,
            state="unproved" if state == "done" and not shown else state,
            gate=contract.acceptance,
            has_held_out=contract.holdout is not None,
            evidence=shown,
            commits=landed.get(name, []),
            usage=usage.get(name, Usage()),
        )

    by_root = _by_root(map_, [*landed, *sorted(_newest(map_, name) for name in account.tried)])
    return [Ticket(part(root), [part(name) for name in names if name != root]) for root, names in by_root.items()]


def _newest(map_: Map, name: str) -> str:
    return map_.live_version(name) or name


def _by_root(map_: Map, names: Iterable[str]) -> Mapping[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        if name in map_.contracts:
            found.setdefault(_root(map_, name), []).append(name)
    return found


def _root(map_: Map, name: str) -> str:
    chain = [name]
    while (above := _newest(map_, map_.contracts[chain[-1]].serves or "")) in map_.contracts and above not in chain:
        chain.append(above)
    return chain[-1]
