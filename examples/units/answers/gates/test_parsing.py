import pytest
from parsing import parse


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        ("1 - 2 - 3", ("-", ("-", 1, 2), 3)),
        ("1 + 2 * 3", ("+", 1, ("*", 2, 3))),
        ("(1 + 2) * 3", ("*", ("+", 1, 2), 3)),
        ("6 m / 2 s", ("/", ("*", 6, "m"), ("*", 2, "s"))),
        ("-m^2", ("*", -1, ("^", "m", 2))),
    ],
)
def test_builds_a_tree(text, tree):
    assert parse(text) == tree


@pytest.mark.parametrize("text", ["", "1 +", "(1", "1)", "m^0.5"])
def test_refuses_a_malformed_expression(text):
    with pytest.raises(ValueError, match=r"\w"):
        parse(text)
