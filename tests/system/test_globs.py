import subprocess
from itertools import product

import pytest

from b2m.system import globs
from b2m.system.errors import Refusal

NAMES = ["a", "b", "ab", "a.py", "b.py"]
PATHS = sorted("/".join(parts) for depth in (1, 2, 3) for parts in product(NAMES, repeat=depth))
GLOBS = [
    *["*", "**", "a", "a/", "/a", "./a", "a/b", "a/*", "a/**", "**/a", "a/**/b", "*/a", "a/*/", "/*"],
    *["*.py", "/*.py", "a/*.py", "a/**/*.py", "a*", "?", "??", "a?", "[ab]", "[!a]", "[ab].py", "?.py", "*b"],
]


@pytest.mark.parametrize(
    ("glob", "hit", "miss"),
    [
        ("*.py", "deep/in/a.py", "a.pyc"),
        ("src/", "lib/src/a", "src"),
        ("./src", "src/a", "lib/src/a"),
        ("src/*.py", "src/a.py", "src/in/a.py"),
        ("src/**/a", "src/a", "lib/src/a"),
    ],
)
def test_globs_are_as_in_gitignore(glob, hit, miss):
    assert globs.select((glob,), sorted([hit, miss])) == [hit]


def test_select_agrees_with_trying_every_path():
    finder, every = globs.Finder(PATHS), [*GLOBS, "**/a/b", "**/a*", "**/", "/**/a", " a", "a ", "#a"]
    for spec in [*product(every), *product(every, [*every, "!b.py", "!a/"]), *product(["!a"], every)]:
        assert finder.select(spec) == [path for path in PATHS if globs.matches(spec, path)], spec


def test_many_records_do_not_each_try_every_path(monkeypatch):
    tried, matches = [], globs.matches
    monkeypatch.setattr(globs, "matches", lambda spec, path: tried.append(path) or matches(spec, path))
    finder = globs.Finder(sorted(["setup.toml", *(f"src/part{number}.py" for number in range(100))]))
    for number in range(100):
        assert finder.select((f"part{number}.py", "*.toml")) == ["setup.toml", f"src/part{number}.py"]
    assert len(tried) == 100 + 101


@pytest.mark.parametrize("path", ["a*", "[id]", "a?", "#a", "!a", "a b", "a ", "a\\b", "é"])
def test_a_literal_matches_only_itself(path):
    paths = sorted([path, f"{path}/in", f"out/{path}", "a", "ab", "i"])
    assert globs.select((globs.literal(path),), paths) == [path, f"{path}/in"]


def test_includes_never_calls_a_narrowing_safe():
    matched = {glob: set(globs.select((glob,), PATHS)) for glob in GLOBS}
    claims = [(wide, narrow) for wide, narrow in product(GLOBS, GLOBS) if globs.includes((wide,), (narrow,))]
    assert [(wide, narrow) for wide, narrow in claims if not matched[wide] >= matched[narrow]] == []


@pytest.mark.parametrize(
    ("wider", "narrower", "sure"),
    [
        ("b a", "a", True),
        ("src/", "src/a.py src/in/*.py", True),
        ("*.py", "src/**/*.py", True),
        ("**", "src/ *.py", True),
        ("src/", "src/ !src/a", True),
        ("src/ !src/a lib/", "src/ !src/a", True),
        ("src/ !src/a", "src/", False),
        ("src/*.py", "src/**/*.py", False),
        ("", "a", False),
    ],
)
def test_includes(wider, narrower, sure):
    assert globs.includes(tuple(wider.split()), tuple(narrower.split())) == sure


def test_within_takes_whole_names():
    paths = ["a-b", "a.py", "a/b", "ab"]
    assert [list(globs.within(paths, path)) for path in ("a", "a.py", "c", ".")] == [["a/b"], ["a.py"], [], paths]


def test_a_bad_glob_is_refused():
    with pytest.raises(Refusal, match="gitignore"):
        globs.matches(("a\\",), "a")


@pytest.mark.parametrize("glob", ["a*" * 5 + "b", "**/a/" * 9 + "b", "a*/" * 9])
def test_a_glob_that_could_backtrack_for_hours_is_a_fault(glob):
    assert "at most 8 wildcards" in globs.glob_fault(glob)


@pytest.mark.parametrize("glob", ["[[]", "[[a]", "[a&&b]", "[a||b]", "[a~~b]", "[+--]", "[[:digit:]]", "[![:alpha:]_]"])
def test_brackets_that_pathspec_would_misread_are_a_fault(glob):
    assert "only characters and ranges" in globs.glob_fault(glob)


@pytest.mark.parametrize("glob", ["**/test_*/**/*_*_*.py", "[ab]--[cd]", globs.literal("app/[[...slug]]/*a*b*c*d*e")])
def test_ordinary_globs_have_no_fault(glob):
    assert globs.glob_fault(glob) is None


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("brackets", ["[a-z0-9_]", "[]-]", "[!]]", "[^a]", "[a-]", "[:digit:]"])
def test_brackets_mean_what_they_do_to_git(box, brackets):
    paths = [f"x{chr(code)}y" for code in range(32, 127) if chr(code) != "/"]
    box.put(".gitignore", f"/x{brackets}y\n")
    asked = ["git", "-c", "core.ignoreCase=false", "check-ignore", "-z", "--stdin"]
    ignored = subprocess.run(asked, cwd=box.root, input="\0".join(paths), capture_output=True, text=True).stdout
    assert globs.select((f"/x{brackets}y",), paths) == ignored.split("\0")[:-1]
