import pytest
from units import lookup


@pytest.mark.parametrize(
    ("name", "found"), [("kg", (1, (1, 0, 0))), ("mm", (1e-3, (0, 1, 0))), ("min", (60, (0, 0, 1)))]
)
def test_finds_plain_and_prefixed_units(name, found):
    assert lookup(name) == found


@pytest.mark.parametrize("name", ["smoot", "kft"])
def test_names_an_unknown_unit(name):
    with pytest.raises(ValueError, match=name):
        lookup(name)
