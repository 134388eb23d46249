import pytest
from prefixes import split_prefix


@pytest.mark.parametrize(
    ("name", "parts"), [("km", (1e3, "m")), ("MW", (1e6, "W")), ("ns", (1e-9, "s")), ("m", (1, "m")), ("ft", (1, "ft"))]
)
def test_splits_off_a_prefix(name, parts):
    assert split_prefix(name) == parts
