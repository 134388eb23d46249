"""What never lands unasked, and the honest files that look like it."""

import pytest

from b2m.guard.unwanted import File, conflict_markers, links_out, names_alike, secrets_and_bulk

# In pieces, so that this file holds no key itself.
HEADER = b"-----BEGIN RSA " + b"PRIVATE KEY-----"


@pytest.mark.parametrize(
    ("data", "is_conflict"),
    [
        (b"a\r\n<<<<<<< HEAD\r\nb\r\n", True),
        (b"\xef\xbb\xbf<<<<<<< ours\n", True),
        (b"a\n>>>>>>> 1234abc (Subject)\n", True),
        (b"Title\n=======\n>>>>>>>\n", False),
        (b"    <<<<<<< quoted\n", False),
        (b"\0\n<<<<<<< HEAD\n", False),
    ],
)
def test_conflict_markers(data, is_conflict):
    assert bool(conflict_markers(File("a", len(data), data))) == is_conflict


@pytest.mark.parametrize(
    ("path", "data", "is_secret"),
    [
        ("app/.env.production", b"A=1", True),
        ("deploy/ID_RSA", b"", True),
        ("a.pem", HEADER + b"\r\nMIIE", True),
        ("account.json", HEADER + b"\\nMIIE", True),
        ("a.py", b"token = 'ghp_" + b"a" * 36 + b"'", True),
        (".env.example", b"A=", False),
        ("id_rsa.pub", b"ssh-rsa AAAA", False),
        ("environment.py", b"", False),
        ("parse.py", b'START = "' + HEADER + b'"\n', False),
    ],
)
def test_secrets(path, data, is_secret):
    assert bool(secrets_and_bulk(File(path, len(data), data), 10)) == is_secret


def test_a_file_may_be_as_large_as_the_limit():
    assert [bool(secrets_and_bulk(File("a", size, b""), 10)) for size in (10_000_000, 10_000_001)] == [False, True]


@pytest.mark.parametrize(
    ("links", "out"),
    [
        ({"a/new": "../b"}, []),
        ({"a/new": "new"}, []),
        ({"a/new": "x", "old": "/elsewhere"}, []),
        ({"a/new": "../../b"}, ["a/new"]),
        ({"a/new": "../.git/config"}, ["a/new"]),
        ({"a/new": "up/..", "a/up": ".."}, ["a/new"]),
        ({"a/new": "..", "old": "a/new/.."}, ["old"]),
    ],
)
def test_links(links, out):
    assert [problem.path for problem in links_out(links, {"a/new"})] == out


@pytest.mark.parametrize(
    ("kept", "added", "deleted", "clashes"),
    [
        (["readme"], ["README"], [], True),
        (["src/a"], ["Src/b"], [], True),
        (["caf\u00e9"], ["cafe\u0301"], [], True),
        ([], ["README"], ["readme"], False),
        (["src/a", "Src/b"], ["src/c"], [], False),
    ],
)
def test_names(kept, added, deleted, clashes):
    assert bool(list(names_alike(kept, added, deleted))) == clashes
