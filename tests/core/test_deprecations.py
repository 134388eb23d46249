import pytest

from b2m.core.records import Deprecation, appended, parse_log


@pytest.mark.parametrize(
    ("text", "lines", "markers"),
    [
        ("\n  # a note\r\na  too\tslow \r\n", {3: ("a", None, "too slow")}, []),
        ("a", {1: ("a", None, "")}, []),
        ("a superseded-by:b why", {1: ("a", "b", "why")}, []),
        ("a why superseded-by:b", {1: ("a", "b", "why")}, []),
        ("a x\n\ufeffb y", {1: ("a", None, "x"), 2: ("b", None, "y")}, []),
        ("a x\u2028b y", {1: ("a", None, "x b y")}, []),
        ("<<<<<<< HEAD\na x\n||||||| base\n=======\n>>>>>>> theirs", {2: ("a", None, "x")}, [1, 3, 4, 5]),
    ],
)
def test_parsing(text, lines, markers):
    assert parse_log(text) == ({number: Deprecation(*line) for number, line in lines.items()}, markers)


@pytest.mark.parametrize("successor", [None, "b"])
@pytest.mark.parametrize("reason", ["one\nvictim two", "one\rvictim", "superseded-by:victim", "x\n=======", "# é"])
def test_a_reason_cannot_add_a_line_or_a_successor(reason, successor):
    lines, markers = parse_log(appended(b"", Deprecation("a", successor, reason)).decode())
    assert ([(line.name, line.successor) for line in lines.values()], markers) == ([("a", successor)], [])


@pytest.mark.parametrize(
    ("log", "added"), [(b"", b"b y\n"), (b"a x", b"\nb y\n"), (b"a x\r\n", b"b y\r\n"), (b"#\r\na x", b"\r\nb y\r\n")]
)
def test_appending_keeps_the_line_ends(log, added):
    assert appended(log, Deprecation("b", None, "y")) == log + added
