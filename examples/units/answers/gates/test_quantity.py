import pytest
from quantity import Quantity

METRE, SECOND = Quantity(1, (0, 1, 0)), Quantity(1, (0, 0, 1))


def test_arithmetic_carries_the_dimension():
    result = (Quantity(4) * METRE - METRE) ** 2 / (SECOND + SECOND)
    assert (result.value, result.unit) == (4.5, "m^2/s")
    assert METRE.measured_in(METRE + METRE) == 0.5


@pytest.mark.parametrize("operation", [Quantity.__add__, Quantity.__sub__, Quantity.measured_in])
def test_unlike_dimensions_do_not_mix(operation):
    with pytest.raises(ValueError, match="m and s"):
        operation(METRE, SECOND)
