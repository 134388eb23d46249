import pytest
from evaluate import evaluate


@pytest.mark.parametrize(
    ("text", "value", "unit"), [("1 + 2 * 3", 7, ""), ("1 km - 1 m", 999, "m"), ("(2 m)^2 / 8 s", 0.5, "m^2/s")]
)
def test_gives_a_quantity_in_base_units(text, value, unit):
    result = evaluate(text)
    assert (result.value, result.unit) == (pytest.approx(value), unit)


def test_measures_one_result_in_another():
    assert evaluate("1 mi").measured_in(evaluate("ft")) == pytest.approx(5280)
