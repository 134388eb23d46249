import pytest

from b2m.checkout.toolchain import pins, unmet


@pytest.mark.parametrize(
    ("env", "found"),
    [
        ("", {}),
        ("git, bash", {"git": "", "bash": ""}),
        ("node >= 20; g++", {"node": ">= 20", "g++": ""}),
        ("python>=3.11,<4, git", {"python": ">=3.11,<4", "git": ""}),
        ("node>=20 npm>=10", {"node": ">=20", "npm": ">=10"}),
        ("node>=20 (no packages), git", {"node": ">=20", "git": ""}),
        ("any POSIX system, make", {"make": ""}),
    ],
)
def test_parsing(env, found):
    assert pins(env) == found


@pytest.mark.parametrize(
    ("env", "program", "prints", "complaint"),
    [
        ("node>=20", "node", "v20.1.0", None),
        ("node>=20", "node", "v18.19.1", "is version 18.19.1"),
        ("node==20", "node", "v20.1.0", None),
        ("node==20.*", "node", "v21.0.0", "is version 21.0.0"),
        ("node>=18 <20", "node", "v20.1.0", "is version 20.1.0"),
        ("node<=20", "node", "v20.1.0", None),
        ("Python>=3.9,<4", "python3", "Python 3.11.2", None),
        ("go>=1.22", "go", "go version go1.9.2 linux/amd64", "is version 1.9.2"),
        ("tool>=2", "tool", "unknown option", None),
        ("tool~=2", "tool", "1.0", None),
        ("rust", "node", "", "rust is missing"),
    ],
)
def test_unmet(tmp_path, env, program, prints, complaint):
    (tmp_path / program).write_text(f"#!/bin/sh\necho '{prints}'\n")
    (tmp_path / program).chmod(0o755)
    found = list(unmet(env, tmp_path, {"PATH": str(tmp_path)}))
    assert [complaint in text for text in found] == [True] if complaint else found == []
