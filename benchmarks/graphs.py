"""Random maps shaped like the largest known, the formalization of Fermat's Last Theorem.

That one has 29,511 nodes, 3.6 imports a node, 28% leaves and about 117 levels.
"""

import math
import random
from collections.abc import Set

FERMAT = 29_511
_DEPTH, _LEAVES, _IMPORTERS = 117, 0.28, 3.6

Graph = dict[str, list[str]]


def layered(size: int) -> Graph:
    """The imports of each contract. The root comes first, and every contract before all that it imports."""
    dice = random.Random(size)
    depth = max(2, round(_DEPTH * math.sqrt(size / FERMAT)))
    graph: Graph = {"part-0": []}
    branches = [["part-0"]]
    for level in range(depth):
        numbers = range(1 + (size - 1) * level // depth, 1 + (size - 1) * (level + 1) // depth)
        layer = [f"part-{number}" for number in numbers]
        above = [name for names in branches[-3:] for name in names]
        for name in layer:
            graph[name] = []
            # Geometric, so that most contracts have few importers and some have many.
            importers = 1 + int(dice.expovariate(-math.log(1 - 1 / _IMPORTERS)))
            for parent in dice.sample(above, min(importers, len(above))):
                graph[parent].append(name)
        branches.append(dice.sample(layer, math.ceil(len(layer) * (1 - _LEAVES))))
    return graph


def reached_from(graph: Graph, names: Set[str]) -> set[str]:
    """Those contracts, and all that import one of them, however indirectly."""
    reached = set(names)
    for name in reversed(graph):
        if not reached.isdisjoint(graph[name]):
            reached.add(name)
    return reached
