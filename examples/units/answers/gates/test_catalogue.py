import pytest
from catalogue import METRIC, OTHER


def test_lists_the_units():
    assert set(METRIC) >= {"g", "m", "s", "L", "N", "J", "W", "Wh"}
    assert set(OTHER) >= {"lb", "ft", "mi", "min", "h", "day"}


def test_sizes_are_in_base_units():
    assert METRIC["g"] == (0.001, (1, 0, 0))
    assert METRIC["Wh"] == (3600, (1, 2, -2))
    assert OTHER["mi"][0] == pytest.approx(5280 * OTHER["ft"][0])
