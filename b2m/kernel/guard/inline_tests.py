"""Tests that share a file with the code, as Rust's do."""

import re
from collections.abc import Iterable

# An item with its attributes. It ends on its first line, or at the first brace in the margin, as rustfmt lays it out.
_ITEM = re.compile(
    r"""(?mx) ^(?P<attributes> (?:\#\[.*?\]\s* (?://.*\s*)* )++ )
    (?:pub\S*\ )? (?:async\ )? (?P<name> (?:mod|fn)\ \w+ ) (?: ; | .*\}(?=\r?$) | (?s:.*?)^\} )"""
)
_FOR_TESTS = {"mod": re.compile(r"#\[cfg\((?!not\().*\btest\b"), "fn": re.compile(r"#\[(\w+::)*test\b")}
_TEST = re.compile(r"#\[(?:\w+::)*test\b[^{]*?\b(fn \w+\()")


def may_hold_tests(path: str) -> bool:
    return path.endswith(".rs")


def with_old_tests(old: str, new: str, others: Iterable[str] = ()) -> str:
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
