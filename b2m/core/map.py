"""The map: contracts, the attempts at them and the laws, with every reference known to hold."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal, TypeAlias

from msgspec import Struct

from b2m.core import graphs
from b2m.core.layout import Layout
from b2m.core.records import (
    Completion,
    Contract,
    DeadEnd,
    Deprecation,
    Feedback,
    Law,
    Question,
    Submission,
    WaitingTests,
    moment,
)
from b2m.core.settings import Settings
from b2m.system.errors import NotFound, Problem, Refusal, command, listed, suggestion
from b2m.system.lazy import cached_property


class Attempt(Struct, frozen=True, gc=False):
    """One try at a contract, as its folder under `impl/` records it. `key` is `CONTRACT/ID`.

    The folder holds a submission, a dead end, or both if the submission was given up.
    """

    key: str
    contract: str
    imports: tuple[str, ...]
    files: tuple[str, ...]
    submission: Submission | None
    dead_end: DeadEnd | None

    @property
    def id(self) -> str:
        return self.key.rpartition("/")[2]

    def seniority(self) -> tuple[datetime, str]:
        """A sort key that puts the oldest attempt first."""
        record = self.submission or self.dead_end
        return moment(record.created if record else None), self.key

    def last_touched(self) -> tuple[datetime, str]:
        """A sort key by the time of the attempt's newest record."""
        given_up = moment(self.dead_end.created if self.dead_end else None)
        return max(self.seniority()[0], given_up), self.key


class Message(Struct, frozen=True):
    """A question or feedback, with the contract that it is about."""

    contract: str
    id: str
    record: Question | Feedback

    @property
    def key(self) -> str:
        return f"{self.contract}/{self.id}"

    @property
    def kind(self) -> Literal["question", "word"]:
        return "question" if isinstance(self.record, Question) else "word"

    def seniority(self) -> tuple[datetime, str]:
        """A sort key that puts the oldest first, and that compares with those of attempts."""
        return moment(self.record.created), self.id


Attempts: TypeAlias = dict[str, list[Attempt]]


class Map(Struct, frozen=True, dict=True):
    """A project's contracts, attempts and laws, linked into one graph. It holds no status.

    Tables are in name order and attempts and messages are oldest first.
    A record with an error is in `errors` alone.

    A ticket is in `waiting_tests` until it has a submission, and in `completions` once it has landed without a gate.
    Neither has gate files. Between the two it is `bringing_tests`.
    """

    contracts: dict[str, Contract]
    attempts: Attempts
    in_play: Attempts
    messages: dict[str, list[Message]]
    waiting_tests: dict[str, WaitingTests]
    completions: dict[str, Completion]
    waits_for: dict[str, tuple[str, ...]]
    deprecations: dict[str, Deprecation]
    laws: dict[str, Law]
    settings: Settings
    layout: Layout
    errors: list[Problem]
    warnings: list[Problem]
    bringing_tests: frozenset[str] = frozenset()

    def contract(self, name: str) -> Contract:
        """The contract that a user named."""
        if name in self.contracts:
            return self.contracts[name]
        if faults := [str(error) for error in self.errors if error.path == self.layout.contract_path(name)]:
            raise Refusal(faults[0], details=faults[1:])
        hint = suggestion(name, self.contracts).strip() or f"{command('search', name)} looks for it."
        if name.casefold() == "root" and (roots := [key for key, each in self.contracts.items() if not each.serves]):
            hint = f"Give the root's own name: {listed(roots)}."
        raise NotFound(f'There is no contract "{name}".', hint)

    def live_contract(self, name: str) -> Contract:
        """The contract that a user named, which is refused if it is deprecated."""
        contract = self.contract(name)
        if name in self.deprecations:
            live = self.live_version(name)
            remedy = f'Use its successor "{live}".' if live else f"It has no successor: see {command('show', name)}."
            raise Refusal(f'The contract "{name}" is deprecated.', remedy)
        return contract

    @cached_property
    def live(self) -> dict[str, Contract]:
        """The contracts that are not deprecated."""
        return {name: contract for name, contract in self.contracts.items() if name not in self.deprecations}

    @cached_property
    def unruled(self) -> set[str]:
        """The chores that are submitted, and have yet to land with a ruling on their criteria."""
        return {name for name in self.in_play if self.contracts[name].chore and name not in self.completions}

    @cached_property
    def with_holdout(self) -> list[str]:
        """The live contracts that have held-out tests."""
        return [name for name, each in self.contracts.items() if each.holdout and name not in self.deprecations]

    @cached_property
    def has_exclusive(self) -> bool:
        return any(contract.exclusive for contract in self.contracts.values())

    @cached_property
    def successors(self) -> dict[str, str]:
        return {name: line.successor for name, line in self.deprecations.items() if line.successor}

    @cached_property
    def predecessors(self) -> dict[str, str]:
        return {new: old for old, new in self.successors.items()}

    @cached_property
    def _live_versions(self) -> dict[str, str | None]:
        newest: dict[str, str | None] = dict.fromkeys(self.deprecations)
        for name in reversed(graphs.top_down({old: [new] for old, new in self.successors.items()})):
            newest[name] = newest.get(self.successors[name], self.successors[name])
        return newest

    def live_version(self, name: str) -> str | None:
        """The live contract at the end of a chain of successors: `name` itself if it is live."""
        return self._live_versions.get(name, name)

    def versions(self, name: str) -> list[str]:
        """The chain of revisions that `name` is part of, oldest first."""
        earlier, later = {name: None}, {name: None}
        for chain, links in ((earlier, self.predecessors), (later, self.successors)):
            step = name
            while (step := links.get(step, name)) not in chain:
                chain[step] = None
        return list(dict.fromkeys([*reversed(earlier), *later]))

    def attempts_ever(self, name: str) -> list[Attempt]:
        """The attempts at all of a contract's versions, from the oldest version on."""
        return [attempt for version in self.versions(name) for attempt in self.attempts.get(version, ())]

    @cached_property
    def imports(self) -> graphs.Edges:
        """What the submissions in play import, for each contract that has one."""
        return {name: imports_of(attempts) for name, attempts in self.in_play.items()}

    @cached_property
    def dependents(self) -> graphs.Edges:
        """For each contract, those whose submissions in play import it."""
        return graphs.inverted(self.imports)

    @cached_property
    def depths(self) -> dict[str, int]:
        """The longest chain of dependents above each contract that has a submission in play."""
        return graphs.top_down(self.imports)

    def with_imports(self, names: Iterable[str]) -> set[str]:
        """The names and what they import, however indirectly."""
        return graphs.reach(names, lambda name: self.imports.get(name, ()))

    def with_dependents(self, names: Iterable[str]) -> set[str]:
        """The names and what imports them, however indirectly."""
        return graphs.reach(names, lambda name: self.dependents.get(name, ()))

    def scope_of(self, name: str) -> set[str]:
        """All the work that `name` can still need: `with_imports`, and the successors of deprecated imports."""
        self.contract(name)
        return graphs.reach([name], lambda name: self.imports.get(name) or [self.successors.get(name, name)])

    def is_viable(self, attempt: Attempt) -> bool:
        """Whether an attempt could still be accepted: it imports nothing deprecated."""
        return self.deprecations.keys().isdisjoint(attempt.imports)

    @cached_property
    def _with_dead_ends(self) -> set[str]:
        return {attempt.contract for attempts in self.attempts.values() for attempt in attempts if attempt.dead_end}

    def says_blocked(self, name: str) -> bool:
        """Whether a contract's newest attempt is a dead end that says it cannot be met, with no feedback since."""
        if name not in self._with_dead_ends:
            return False
        newest = max(self.attempts[name], key=Attempt.last_touched)
        return bool(newest.dead_end and newest.dead_end.blocked) and self.is_since_last_feedback(newest)

    def is_since_last_feedback(self, attempt: Attempt) -> bool:
        """Whether no person has spoken of an attempt's contract, in any of its versions, after the attempt."""
        said = (message for version in self.versions(attempt.contract) for message in self.messages.get(version, ()))
        return all(message.seniority() < attempt.last_touched() for message in said if message.kind == "word")


def imports_of(attempts: list[Attempt]) -> tuple[str, ...]:
    """All that some attempts import, each name once."""
    if len(attempts) == 1:
        return attempts[0].imports
    return tuple(dict.fromkeys(name for attempt in attempts for name in attempt.imports))


def is_an_agents(map_: Map, name: str) -> bool:
    """Whether agents stated every version of a contract, and all that it took the place of. Otherwise it is a person's.

    To grant an agent anything, ask this of the base's map. The guard keeps the marks there true, and the agent's own
    tree says whatever the agent likes.
    """

    def replaced(new: str) -> list[str]:
        return [old for old, successor in map_.successors.items() if successor == new]

    return all(map_.contracts[each].stated_by == "agent" for each in graphs.reach(map_.versions(name), replaced))


def served(map_: Map, name: str) -> list[str]:
    """The live version of the contract that one serves, if there is any."""
    live = map_.live_version(map_.contracts[name].serves or "")
    return [live] if live and live in map_.contracts else []


def parents(map_: Map, name: str) -> list[str]:
    """The contracts that import one, or an earlier version of it. While none does, the one that it serves."""
    importers = {parent for version in map_.versions(name) for parent in map_.dependents.get(version, ())}
    return sorted(importers) or served(map_, name)


def depth(map_: Map, name: str) -> int:
    """How many levels of agents' contracts lead down to one, by the shortest way. A person's own is at 0."""
    level, seen, count = {name}, {name}, 0
    while level and all(is_an_agents(map_, each) for each in level):
        level = {parent for each in level for parent in parents(map_, each)} - seen
        seen |= level
        count += 1
    return count


def may_be_revised_by_agents(map_: Map, name: str) -> bool:
    """Whether a contract is an agent's part of a person's, whose gate stands whatever becomes of this one."""
    above = graphs.reach([name], lambda each: parents(map_, each))
    persons = (map_.contracts[each] for each in above if not is_an_agents(map_, each))
    return is_an_agents(map_, name) and any(not contract.is_placeholder for contract in persons)


def history(map_: Map, name: str) -> list[Message]:
    """The questions and feedback of all of a contract's versions, oldest first."""
    if not map_.messages:
        return []
    said = (message for version in map_.versions(name) for message in map_.messages.get(version, ()))
    return sorted(said, key=Message.seniority)


def open_question(map_: Map, name: str) -> Question | None:
    """A live contract's newest question, unless feedback or a submission came after it."""
    if name not in map_.messages or name in map_.deprecations:
        return None
    newest = map_.messages[name][-1]
    overtaken = any(attempt.seniority() > newest.seniority() for attempt in map_.in_play.get(name, ()))
    return newest.record if isinstance(newest.record, Question) and not overtaken else None


def unaddressed(map_: Map, name: str) -> list[Message]:
    """The feedback that no submission was made with in mind, oldest first.

    Time cannot tell that: an agent may have been at work already when the feedback was given.
    """
    if not (feedback := [message for message in history(map_, name) if message.kind == "word"]):
        return []
    attempts = map_.attempts_ever(name)
    addressed = {id for each in attempts if each.submission and not each.dead_end for id in each.submission.addresses}
    return [each for each in feedback if each.id not in addressed]
