"""Walks over a graph of names."""

from b2m.core.graphs import top_down


def test_a_name_comes_after_all_that_point_at_it_and_has_the_longest_chain():
    edges = {"leaf": ["outside"], "low": ["leaf"], "high": ["low"], "root": ["leaf", "high"], "other": ["leaf"]}
    assert list(top_down(edges).items()) == [("root", 0), ("other", 0), ("high", 1), ("low", 2), ("leaf", 3)]


def test_what_is_on_or_under_a_cycle_is_left_out():
    assert top_down({"root": ["a"], "a": ["b"], "b": ["a", "leaf"], "leaf": []}) == {"root": 0}
