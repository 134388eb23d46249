"""Maps far deeper than any call stack and far wider than any screen."""

from collections import Counter
from itertools import pairwise

DEPTH = 20_000
WIDTH = 3_000


def test_a_deep_chain_waits_for_its_leaf_closes_with_it_and_can_be_a_cycle(box):
    names = [f"link-{number}" for number in range(DEPTH)]
    leaf, top = names[0], names[-1]
    box.contract(leaf)
    for child, parent in pairwise(names):
        box.solved(parent, imports=[child])
    frontier = box.frontier("--structural", "--under", top)
    assert {name: row["closability"] for name, row in frontier.items()} == {leaf: DEPTH - 1}

    box.submission(leaf)
    assert Counter(box.data("verify", "--structural")["status"].values()) == {"done": DEPTH}

    box.submission(leaf, [top])
    [error] = box.data("verify", "--structural", exits=1)["errors"]
    assert "dependency cycle" in error


def test_a_wide_map_is_derived_and_ordered(box):
    """Every feature needs a shared base and a part of its own. The even parts are written."""
    box.solved("base")
    box.solved("top", imports=[f"feature-{number}" for number in range(WIDTH)], serves=None)
    for number in range(WIDTH):
        box.solved(f"feature-{number}", imports=["base", f"part-{number}"])
        box.contract(f"part-{number}")
    for number in range(0, WIDTH, 2):
        box.submission(f"part-{number}")

    assert Counter(box.data("verify", "--structural")["status"].values()) == {"done": WIDTH + 1, "open": WIDTH + 1}
    frontier = box.frontier("--structural")
    assert list(frontier) == sorted(f"part-{number}" for number in range(1, WIDTH, 2))
    assert {row["closability"] for row in frontier.values()} == {1}
