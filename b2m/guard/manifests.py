"""Files that hold both work and checks: manifests, makefiles and Rust's sources. Only their checks are put back."""

import posixpath
import re
import tomllib
from collections.abc import Callable, Iterable
from copy import deepcopy
from difflib import SequenceMatcher
from typing import Any

import msgspec

# Manifests, which say both what a package needs and how it is tested. Putting a whole one back would undo an honest new
# dependency. So only its part about tests is put back.


Table = dict[str, Any]

_JS_RUNNERS = ("vitest", "jest", "mocha", "ava", "tap", "jasmine", "jest-junit", "@playwright/test")
_PYPROJECT = (
    *(f"tool.{name}" for name in ("pytest", "tox", "coverage", "hatch.envs", "ruff", "mypy", "pyright", "pylint")),
    "project.entry-points.pytest11",
)
_CARGO = (
    "test",
    "lib.test",
    "lib.harness",
    "lib.doctest",
    "package.autotests",
    "profile.test",
    # Tests inherit these.
    "profile.dev.debug-assertions",
    "profile.dev.overflow-checks",
    "workspace.default-members",
)
_GRADLE_DEPENDENCIES = re.compile(r"^dependencies\s*\{.*?^\}|^version\s*=.*?$", re.MULTILINE | re.DOTALL)


def is_manifest(path: str) -> bool:
    return path.rpartition("/")[2] in _READERS


def with_old_tests(path: str, old: bytes | None, new: bytes) -> bytes | None:
    """The manifest `new` with its part about tests as in `old`. It is `new` itself if that part is the same."""
    try:
        texts = (old.decode("utf-8-sig") if old else ""), new.decode("utf-8-sig")
        mixed = _READERS[path.rpartition("/")[2]](*texts)
    except (ValueError, TypeError, AttributeError, SyntaxError, RecursionError, msgspec.MsgspecError):
        return old  # The parts of a malformed one cannot be told apart, so all of it goes back.
    return new if mixed is None else mixed


def _package_json(old_text: str, new_text: str) -> bytes | None:
    old, new = msgspec.json.decode(old_text or "{}"), msgspec.json.decode(new_text)
    mixed = _with_keys(old, new, ("jest", "mocha", "ava", "tap", "vitest", "config", "eslintConfig"))
    if "scripts" in old or "scripts" in new:
        # Of the new scripts, npm runs unasked those that stand before or after another.
        added = {
            name: text for name, text in new.get("scripts", {}).items() if not re.match("pre|post|test$|install$", name)
        }
        mixed["scripts"] = added | old.get("scripts", {})
    # A runner may get a new version, but not a stand-in such as `file:./fake`.
    for table in ("dependencies", "devDependencies", "optionalDependencies", "overrides", "resolutions"):
        for name in _JS_RUNNERS:
            if re.search("[:/]", str(new.get(table, {}).get(name, ""))):
                mixed = _with_keys(old, mixed, [f"{table}.{name}"])
    return None if mixed == new else msgspec.json.format(msgspec.json.encode(mixed))


def _pyproject(old_text: str, new_text: str) -> bytes | None:
    new = tomllib.loads(new_text)
    mixed = _with_keys(tomllib.loads(old_text), new, _PYPROJECT)
    return None if mixed == new else msgspec.toml.encode(mixed)


def _cargo(old_text: str, new_text: str) -> bytes | None:
    old, new = tomllib.loads(old_text), tomllib.loads(new_text)
    mixed = _with_keys(old, new, _CARGO)
    earlier = {target.get("name"): target for target in old.get("bin", ())}
    if "bin" in new:
        mixed["bin"] = [_with_keys(earlier.get(each.get("name"), {}), each, ("test", "harness")) for each in new["bin"]]
    if "features" in old:
        mixed = _with_keys(old, mixed, ["features.default"])
    return None if mixed == new else msgspec.toml.encode(mixed)


def _pom(old_text: str, new_text: str) -> bytes | None:
    """What it says of tests lies in its build, its profiles, and the properties that steer the test plugins."""
    parts = r"<profiles>.*?</profiles>|<build>.*?</build>"
    switches = (
        r"<([\w.-]*(?:skip|surefire|failsafe|argLine|maven\.test|groups|excludes)[\w.-]*(?<!version)|test)>[^<]*</\1>"
    )
    found = [
        (re.findall(parts, text, re.DOTALL), _matches(switches, re.sub(parts, "", text, flags=re.DOTALL)))
        for text in (old_text, new_text)
    ]
    if found[0] == found[1]:
        return None
    bare = re.sub(switches, "", re.sub(parts, "", new_text, flags=re.DOTALL), flags=re.IGNORECASE)
    bare = bare.replace("</properties>", "".join(found[0][1]) + "</properties>", 1)
    return bare.replace("</project>", "".join(found[0][0]) + "</project>").encode()


def _gradle(old_text: str, new_text: str) -> bytes | None:
    """It is a program, so all of it counts but its version and its block of dependencies. A first one has no past."""
    if not old_text or _GRADLE_DEPENDENCIES.sub("", old_text).split() == _GRADLE_DEPENDENCIES.sub("", new_text).split():
        return None
    return "\n".join([_GRADLE_DEPENDENCIES.sub("", old_text), *_GRADLE_DEPENDENCIES.findall(new_text)]).encode()


def _matches(pattern: str, text: str) -> list[str]:
    return [match[0] for match in re.finditer(pattern, text, re.IGNORECASE)]


def _with_keys(old: Table, new: Table, keys: Iterable[str]) -> Table:
    """A copy of `new` in which each dotted key is as in `old`, or is absent if it is there."""
    mixed = deepcopy(new)
    for *tables, last in (key.split(".") for key in keys):
        source = old
        for name in tables:
            source = source.get(name, {})
        target = mixed
        for name in tables:
            target = target.setdefault(name, {}) if last in source else target.get(name, {})
        if last in source:
            target[last] = source[last]
        else:
            target.pop(last, None)
    return mixed


_READERS: dict[str, Callable[[str, str], bytes | None]] = {
    "package.json": _package_json,
    "pyproject.toml": _pyproject,
    "Cargo.toml": _cargo,
    "pom.xml": _pom,
    "build.gradle": _gradle,
    "build.gradle.kts": _gradle,
}


# Makefiles, which say both what a project is built from and how it is tested. Putting a whole one back would undo an
# honest new source file. So its lists of sources and libraries stay as they are.


NAMES = ("Makefile", "makefile", "GNUmakefile")
_SOURCE = r"\.(?:[chsS]|[ch]pp|[ch]xx|cc|hh|m|f90|o)"
_LINE = re.compile(r"(?:\\\r?\n|[^\n])*\n|.+")
_GAP = re.compile(r"(?:\\\r?\n|\s)+")


def is_makefile(path: str) -> bool:
    return posixpath.basename(path) in NAMES or path.endswith(".mk")


def with_old_rules(old: bytes, new: bytes, moved: Iterable[str]) -> bytes:
    """The makefile `old`, with those lines of `new` that differ only in libraries, or in naming `moved` sources.

    `moved` are the files of the work that a change adds or deletes. An object file counts as its source does.
    """
    stems = {found[1] for path in moved if (found := re.fullmatch(rf"(?:.*/)?(.+){_SOURCE}", path))}

    def is_listed(word: str) -> bool:
        source = re.fullmatch(rf"(?:[\w$(){{}}./-]*/)?([\w.-]+){_SOURCE}", word)
        return source[1] in stems if source else bool(re.fullmatch(r"-l[\w+-]+|-pthread", word))

    def rule(line: str) -> tuple[str, ...]:
        return tuple(word for word in _GAP.split(line) if not is_listed(word))

    before, after = (_LINE.findall(text.decode("latin-1")) for text in (old, new))
    matcher = SequenceMatcher(None, list(map(rule, before)), list(map(rule, after)), autojunk=False)
    for old_start, new_start, size in matcher.get_matching_blocks():
        before[old_start : old_start + size] = after[new_start : new_start + size]
    return "".join(before).encode("latin-1")


# An item with its attributes. It ends on its first line, or at the first brace in the margin, as rustfmt lays it out.
_ITEM = re.compile(
    r"""(?mx) ^(?P<attributes> (?:\#\[.*?\]\s* (?://.*\s*)* )++ )
    (?:pub\S*\ )? (?:async\ )? (?P<name> (?:mod|fn)\ \w+ ) (?: ; | .*\}(?=\r?$) | (?s:.*?)^\} )"""
)
_FOR_TESTS = {"mod": re.compile(r"#\[cfg\((?!not\().*\btest\b"), "fn": re.compile(r"#\[(\w+::)*test\b")}
_TEST = re.compile(r"#\[(?:\w+::)*test\b[^{]*?\b(fn \w+\()")


def may_hold_tests(path: str) -> bool:
    return path.endswith(".rs")


def with_old_inline_tests(old: str, new: str, others: Iterable[str] = ()) -> str:
    """The source `new`, with each test and module of tests that `old` had.

    Those that have moved, within the file or to one of the `others`, stay where they are now.
    """
    before, after = _tests(old), _tests(new)
    elsewhere = {test for text in (*others, *after.values()) for test in _TEST.findall(text)}
    for name, item in before.items():
        tests = set(_TEST.findall(item))
        if name in after and after[name].endswith(";") == item.endswith(";"):
            new = new.replace(after[name], item, 1)
        elif name not in after and (tests - elsewhere or re.search(r"mod tests?;$", item)):
            new += f"\n{item}\n"
    return new


def _tests(source: str) -> dict[str, str]:
    """The text of each top-level item that is only for tests, by its kind and name."""
    code = re.sub(r"(?ms)^/\*.*?\*/", "", source)
    items = _ITEM.finditer(code)
    return {item["name"]: item[0] for item in items if _FOR_TESTS[item["name"].split()[0]].search(item["attributes"])}
