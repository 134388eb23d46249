"""Walks over a graph of names. None recurses, and each is linear in the graph."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain

Edges = Mapping[str, Sequence[str]]


def top_down(edges: Edges) -> dict[str, int]:
    """The keys of `edges`, each before those that it points at, with the length of the longest chain above it.

    Those on or under a cycle are left out.
    """
    pointers = dict(Counter(chain.from_iterable(edges.values())))
    order = [(name, 0) for name in edges if name not in pointers]
    for name, depth in order:
        for target in edges[name]:
            pointers[target] = left = pointers[target] - 1
            if not left and target in edges:
                order.append((target, depth + 1))
    return dict(order)


def reach(starts: Iterable[str], step: Callable[[str], Iterable[str]]) -> set[str]:
    """The starts, and all that repeated steps lead to."""
    seen = set(starts)
    pending = list(seen)
    while pending:
        for name in step(pending.pop()):
            if name not in seen:
                seen.add(name)
                pending.append(name)
    return seen


def inverted(edges: Edges) -> dict[str, list[str]]:
    """The same edges, each pointing the other way."""
    sources = defaultdict(list)
    for name, targets in edges.items():
        for target in targets:
            sources[target].append(name)
    return dict(sources)


def knots(edges: Edges) -> Iterator[tuple[set[str], list[str]]]:
    """Each group of names that all reach one another, with a shortest cycle through its first name."""
    tangled = edges.keys() - top_down(edges)
    if not tangled:
        return
    import networkx as nx

    graph: nx.DiGraph[str] = nx.DiGraph([(name, target) for name in sorted(tangled) for target in sorted(edges[name])])
    for members in sorted(nx.strongly_connected_components(graph), key=min):
        first, knot = min(members), graph.subgraph(members)
        if knot.number_of_edges():
            distance = nx.single_source_shortest_path_length(knot, first)
            last = min(knot.predecessors(first), key=lambda name: (distance[name], name))
            yield members, [*nx.bidirectional_shortest_path(knot, first, last), first]
