"""Telling a rename from an edit of the tests: a test under a new name, and tests that follow a renamed module."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import takewhile

from b2m.core import brought_tests
from b2m.runners import known

Texts = Mapping[str, str]

_IMPORT = re.compile(r"\b(import|from|require|use|mod)\b")


def renamed_tests(gone: Collection[str], new: Collection[str], before: Texts, after: Texts) -> dict[str, str]:
    """The new name of each test that has one. It has kept its title or its body, or has gained parameters.

    `before` and `after` are the changed files of tests, by path.
    """
    found: dict[str, str] = {}
    keys: list[Callable[[str, Texts], str]] = [lambda name, _: brought_tests.title(name), _body, _unnumbered]
    for key in keys:
        if not (unmatched := sorted(set(gone) - found.keys())):
            break
        free: dict[str, list[str]] = {}
        for name in sorted(set(new) - set(found.values()), reverse=True):
            free.setdefault(key(name, after), []).append(name)
        free.pop("", None)
        found |= {name: names.pop() for name in unmatched if (names := free.get(key(name, before)))}
    parametrized = {name.partition("[")[0]: name for name in sorted(new)}
    return {name: parametrized[name] for name in gone if name in parametrized} | found


def mentions(files: Texts, test: str) -> bool:
    """Whether some files hold a test, as far as its title tells."""
    title = brought_tests.title(test).partition("[")[0]
    return any(
        title in text or title in path.replace("/", ".") or title in path for path, text in files.items() if text
    )


def _unnumbered(name: str, files: Texts) -> str:
    """pytest names a parameter that it cannot print by its row, as in `[args5-two]`. A new row renumbers the rest.

    A value may end in a number too, as `sha256` does. So the word must be an argument or a fixture in the `files`.
    """

    def without_row(part: re.Match[str]) -> str:
        is_declared = any(re.search(rf"\bdef\b[^)]*\b{part[1]}\b", text) for text in files.values())
        return part[1] if is_declared else part[0]

    test, bracket, parameters = name.partition("[")
    return bracket and f"{test}[" + re.sub(r"(?:^|(?<=-))([^\W\d]\w*?)\d+(?=[-\]])", without_row, parameters)


def _body(name: str, files: Texts) -> str:
    """A test's code without its title or spacing: what is indented under the title, or the file of that name."""
    title, _, parameters = brought_tests.title(name).partition("[")
    for path, text in files.items():
        if f"/{path}".endswith(f"/{title}"):
            return text
        if found := re.search(rf"""(?m)^([ \t]*)[^#/\n]*?[ '"`]{re.escape(title)}(?=[('"`])""", text):
            rest, *lines = text[found.end() :].split("\n")
            inside = takewhile(re.compile(rf"{found[1]}\s|\s*$|\s*\).*:\s*$").match, lines)
            return re.sub(r"""[\s'"`]""", "", "".join([parameters, rest, *inside]))
    return ""


def following(moves: Collection[tuple[str, str]], before: Texts, after: Texts) -> dict[str, str]:
    """Those of the files `before` that name a moved module, with the lines of `after` that only follow the move.

    `moves` are the old and the new paths of files that are no tests.
    """
    old_names = dict(filter(None, (_module_names(*move) for move in moves)))
    if not old_names:
        return {}
    names = re.compile(rf"\b(?:{'|'.join(map(re.escape, sorted(old_names, key=len, reverse=True)))})\b")

    packages = tuple(f"{posixpath.basename(folder)}." for _, new in moves if (folder := posixpath.dirname(new)))

    def is_module(line: str, name: re.Match[str]) -> bool:
        """A function or a value may have the same name, and to swap that would change what a test asks."""
        is_qualified = line.endswith(packages, 0, name.start()) and not line.startswith("(", name.end())
        return is_qualified or line.startswith(".", name.end()) or bool(_IMPORT.search(line))

    def undone(line: str) -> str:
        return names.sub(lambda at: old_names[at[0]] if is_module(line, at) else at[0], line)

    lines = (line for text in after.values() for line in text.split("\n"))
    followed = {old: line for line in lines if (old := undone(_dotted(line))) != _dotted(line)}
    texts = {path: "\n".join(followed.get(_dotted(line), line) for line in before[path].split("\n")) for path in before}
    return {path: text for path, text in texts.items() if text != before[path]}


def _module_names(old: str, new: str) -> tuple[str, str] | None:
    """The new and the old name of a moved file, with dots, and without the parts that both have."""
    was, now = (posixpath.splitext(path)[0].split("/") for path in (old, new))
    for end in (0, -1):
        while len(was) > 1 and len(now) > 1 and was[end] == now[end]:
            del was[end], now[end]
    are_names = all(re.fullmatch(r"[^\W\d][\w.-]*", part) for part in (*was, *now))
    return (".".join(now), ".".join(was)) if are_names and was != now else None


def _dotted(line: str) -> str:
    """Languages join the parts of a module's name in three ways."""
    return line.replace("::", ".").replace("/", ".")


# Some runners report a test that is only a title as they report a pass, so only the source can tell which it is.


def emptied(tests: Collection[str], before: Texts, after: Texts) -> set[str]:
    """Those of `tests` that have a body in the files `before`, and only a title in the files `after`."""
    (written, bare), (still_written, now_bare) = _titles(before), _titles(after)
    return _titled(tests, (written - still_written) & (now_bare - bare))


def dropped(tests: Collection[str], before: Texts, after: Texts) -> set[str]:
    """Those of `tests` that were only a title in the files `before`, and that the files `after` no longer have."""
    (written, bare), (still_written, now_bare) = _titles(before), _titles(after)
    gone = (bare - now_bare).keys()
    return _titled(tests, gone) - _titled(tests, written - still_written)


def _titles(files: Texts) -> tuple[Counter[str], Counter[str]]:
    """The titles with a body, and those without."""
    written, bare = Counter[str](), Counter[str]()
    for text in files.values():
        for title, has_body in (each for runner in known() for each in runner.titles(text)):
            (written if has_body else bare)[title] += 1
    return written, bare


def _titled(tests: Collection[str], titles: Iterable[str]) -> set[str]:
    """jest-junit puts only a space between a group and a title."""
    endings = tuple(f"{joint}{title}" for title in titles for joint in (" ", "::"))
    return {test for test in tests if test.endswith(endings)}
