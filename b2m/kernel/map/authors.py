"""Whose a contract is, and how far agents have gone beyond what a person stated."""

from b2m.kernel.map import graphs
from b2m.kernel.map.map import Map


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
