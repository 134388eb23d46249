"""Which files make up a gate: those that its `gate` globs match, else the tests that its command names."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from msgspec import Struct

from b2m.kernel.codec import leaves_project
from b2m.kernel.globs import Globs, literal, select
from b2m.kernel.records import Contract, Law

_TOKEN = re.compile(r"""(?:[^\s;&|<>()`'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+|[<>]+&?|[;&|()`\n]""", re.DOTALL)
_TEST_LIKE = re.compile(r"(^|/)(acceptance|tests?)(/|$)|(^|/)test_[^/]*$|(_test|\.test|\.spec)\.[^/]*$")
_SURELY_A_PATH = re.compile(r"/|\.[a-z]{1,4}$")
_MOST_NESTING = 3


class GateFiles(Struct, frozen=True):
    """`expected` are the globs that must match something. The others may be plain words, as in `npm test`."""

    globs: Globs
    expected: Globs

    def among(self, paths: Sequence[str]) -> list[str]:
        """Those of the sorted `paths` that are gate files."""
        return select(self.globs, paths) if self.globs else []

    def missing(self, paths: Sequence[str]) -> list[str]:
        return [re.sub(r"^/|\\", "", glob) for glob in self.expected if not select((glob,), paths)]


def gate_files(record: Contract | Law) -> GateFiles:
    declared = record.gate or ()
    expected = tuple(glob for glob in declared if not glob.startswith("!"))
    if isinstance(record, Law):
        named = tuple(_glob(path) for path in _paths(record.check, ".") if path.startswith("laws/"))
        return GateFiles(declared + named, expected + named)
    if record.gate is not None:
        return GateFiles(declared, expected)
    return _named_tests(record.acceptance, record.workdir or ".")


def holders(records: Iterable[Contract | Law], paths: Sequence[str]) -> dict[str, list[Contract | Law]]:
    """Each of the sorted `paths` that is a gate file, with the records that have it."""
    any_tests = any(re.search("test|spec|acceptance", path) for path in paths)
    found: dict[str, list[Contract | Law]] = {}
    for record in records:
        if any_tests or record.gate or isinstance(record, Law):
            for path in gate_files(record).among(paths):
                found.setdefault(path, []).append(record)
    return found


@lru_cache(maxsize=4096)
def _named_tests(command: str, workdir: str) -> GateFiles:
    found: dict[str, bool] = {}
    for path in _paths(command, workdir):
        if _TEST_LIKE.search(path):
            found[_glob(path)] = bool(_SURELY_A_PATH.search(posixpath.relpath(f"/{path}", f"/{workdir}")))
        # `python -m unittest tests.test_add` names a file too.
        module = path.replace(".", "/") + ".py"
        if re.fullmatch(r"[\w/]+(\.\w+)*\.test_\w+", path) or re.fullmatch(r"([\w/]+/)?test_\w+", path):
            found.setdefault(_glob(module), False)
    return GateFiles(tuple(found), tuple(glob for glob, sure in found.items() if sure))


def _glob(path: str) -> str:
    return "/" + path if "*" in path else literal(path)


def _paths(command: str, folder: str, nesting: int = 0) -> Iterator[str]:
    """Every word of a shell command that could be a path, relative to the project."""
    program, previous = None, ""
    for token in _TOKEN.findall(command):
        redirected, previous = previous.startswith(">"), token
        if token in ";&|()`\n":
            program = None
        if token[0] in ";&|()`\n<>" or redirected:
            continue
        word = "".join(shlex.split(token)) if re.search(r"""['"\\]""", token) else token
        if program is None and not re.match(r"\w+=|(!|\{|if|then|else|do|while|exec|time)$", word):
            program = word
            if "/" not in word:
                continue
        if program == "cd":
            folder = posixpath.join(folder, word)
        elif " " in word and program in ("sh", "bash") and not re.fullmatch(r"[^;&|]*/\S* [^/]*", word):
            if nesting < _MOST_NESTING:
                yield from _paths(word, folder, nesting + 1)
        elif path := _path(word, folder):
            yield path


def _path(word: str, folder: str) -> str | None:
    option, equals, value = word.partition("=")
    if equals and re.fullmatch(r"[\w-]+", option):
        # These name what a run writes or leaves out, not what it reads.
        word = "" if re.search(r"(?i)out|report|junit|ignore|deselect|cov|path", option) else value
    word = re.sub(r"^\$\{?PWD\}?/|::.*|/\.\.\.$", "", word)
    if not word or word.startswith("-") or "$" in word or "\n" in word:
        return None
    path = posixpath.normpath(posixpath.join(folder, word))
    return None if leaves_project(path) else path
