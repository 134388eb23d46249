import pytest
from dimensions import describe, power, product


def test_exponents_add_and_scale():
    assert product((1, 1, 0), power((0, 0, 1), -2)) == (1, 1, -2)


@pytest.mark.parametrize(("dimension", "text"), [((0, 0, 0), ""), ((0, 0, -1), "1/s"), ((1, 2, -2), "kg m^2/s^2")])
def test_describes_in_base_units(dimension, text):
    assert describe(dimension) == text
