"""How urgent each contract is."""

from b2m.kernel.map import graphs
from b2m.kernel.map.authors import parents
from b2m.kernel.map.map import Map
from b2m.kernel.records.types import DEFAULT_PRIORITY, PRIORITIES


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
