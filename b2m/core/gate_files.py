"""Which files make up a gate: those that its `gate` globs match, else the tests that its command names."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from msgspec import Struct

from b2m.core.codec import leaves_project
from b2m.core.records import Contract, Law
from b2m.runners import all_of, any_of, known
from b2m.system.globs import Finder, Globs, fault, literal, select

_TOKEN = re.compile(r"""#[^\n]*|(?:[^\s;&|<>()`'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+|[<>]+&?|[;&|()`\n]""", re.DOTALL)
_QUOTED = re.compile(r"""\\(.)|'([^']*)'|"((?:[^"\\]|\\.)*)\"""", re.DOTALL)
_TEST_LIKE = re.compile(
    r"(^|/)(acceptance|[Tt]ests?|spec|__tests__)(/|$)|(^|/)test_[^/]*$|([._](test|spec)|\.cy)\.[^/]*$"
)
_BUILT = re.compile(r"(^|/)(_?build|cmake-build[^/]*|dist|out|target)/")
_SURELY_A_PATH = re.compile(r"/|\.[a-z]{1,4}$")
_NOT_THE_PROGRAM = re.compile(r"\w+=|(!|\{|if|then|else|do|while|exec|time)$")
_SHELL_SCRIPT_NEXT = re.compile(r"(^|[ /])(ba|da|z)?sh( -\S+| pipefail)* -[a-z]*c$")
_MOST_NESTING = 3
_MOST_BEFORE_TASK = 50
# A longer word is no path, and matching it could take hours.
_LONGEST_PATH = 1024


class GateFiles(Struct, frozen=True):
    """The globs that pick out the files of one gate.

    `expected` are those that must match something. The others may be plain words, as in `rake test`.
    """

    globs: Globs
    expected: Globs

    def among(self, paths: Sequence[str]) -> list[str]:
        """Those of the sorted `paths` that are gate files."""
        return select(self.globs, paths) if self.globs else []

    def missing(self, paths: Sequence[str]) -> list[str]:
        """The expected globs that match none of the sorted `paths`, spelt for a message."""
        return [re.sub(r"^/|\\", "", glob) for glob in self.expected if not select((glob,), paths)]


def gate_files(record: Contract | Law) -> GateFiles:
    """The gate files of a contract or a law. A law's include the files under `laws/` that its command names."""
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
    any_tests = any(re.search(r"[Tt]est|spec|acceptance|\.cy\.", path) for path in paths)
    finder = Finder(paths)
    found: dict[str, list[Contract | Law]] = {}
    for record in records:
        if any_tests or record.gate or isinstance(record, Law):
            for path in finder.select(gate_files(record).globs):
                found.setdefault(path, []).append(record)
    return found


@lru_cache(maxsize=4096)
def _named_tests(command: str, workdir: str) -> GateFiles:
    """The gate files of a contract with no `gate`: the words of its command that look like tests."""
    found: dict[str, bool] = {}
    for path in dict.fromkeys(_paths(command, workdir)):
        if _TEST_LIKE.search(path):
            is_path = _SURELY_A_PATH.search(posixpath.relpath(f"/{path}", f"/{workdir}"))
            found[_glob(path)] = bool(is_path) and not _BUILT.search(path)
    for path in _implied_tests(command, workdir):
        found.setdefault(_glob(path), False)
    return GateFiles(tuple(found), tuple(glob for glob, sure in found.items() if sure))


def _implied_tests(command: str, workdir: str) -> Iterator[str]:
    """The tests that a runner finds by a package, a module or a target which the command names."""
    for folder, words in _commands(command, workdir):
        inputs = list(_inputs(folder, words))
        for runner in known():
            yield from filter(None, (_path(word, folder) for word in runner.files_of(words, inputs)))


def _glob(path: str) -> str:
    return "/" + path if ("*" in path or "?" in path) and not fault("/" + path) else literal(path)


def _unquoted(quoted: re.Match[str]) -> str:
    """A quoted part of a shell word without its quotes, as `shlex` would give it but in linear time."""
    return quoted[1] or quoted[2] or re.sub(r'\\(["\\])', r"\1", quoted[3] or "")


def _paths(command: str, workdir: str) -> Iterator[str]:
    """Every word of a shell command that could be a path, relative to the project."""
    for folder, words in _commands(command, workdir):
        for word in _inputs(folder, words):
            yield from filter(None, (_path(choice, folder) for choice in _braces_expanded(word)))


def _inputs(folder: str, words: Sequence[str]) -> Iterator[str]:
    """Those words of a simple command that could name something for it to read."""
    before: list[str] = []
    for word in words:
        if len(folder) + len(word) < _LONGEST_PATH and _may_be_input(word, before):
            yield word
        if before or not _NOT_THE_PROGRAM.match(word):
            before.append(word)


def _commands(script: str, folder: str, nesting: int = 0) -> Iterator[tuple[str, list[str]]]:
    """The words of each simple command in a shell script, after the folder in which it runs."""
    words: list[str] = []
    outer_folders, previous, program = [], "", ""
    for token in [*_TOKEN.findall(script.replace("\\\n", "")), "\n"]:
        redirected, previous = previous.startswith(">"), token
        if token in ";&|()`\n":
            yield folder, words
            words, program = [], ""
        if token == "(":
            outer_folders.append(folder)
        elif token == ")" and outer_folders:
            folder = outer_folders.pop()
        if token[0] in ";&|()`\n<>#" or redirected:
            continue
        word = _QUOTED.sub(_unquoted, token)
        if program == "cd":
            folder = posixpath.join(folder, word)[:_LONGEST_PATH]
        elif _SHELL_SCRIPT_NEXT.search(" ".join(words[-4:])):
            if nesting < _MOST_NESTING:
                yield from _commands(word, folder, nesting + 1)
            words.append("")
        else:
            words.append(word)
        if not program and not _NOT_THE_PROGRAM.match(word):
            program = word


def _may_be_input(word: str, before: list[str]) -> bool:
    """Whether a word could name a file that the command reads. `before` are the words from the program on."""
    if not before:
        return "/" in word or "=" in word
    if word in ("test", "tests", "acceptance"):
        start = before[:_MOST_BEFORE_TASK]
        if "--" not in start and any(posixpath.basename(each) in all_of("task_programs") for each in start):
            return False
    return not (before[-1].startswith("-") and any_of("no_input_option").fullmatch(before[-1]))


def _braces_expanded(word: str) -> list[str]:
    braces = re.fullmatch(r"([^{]*)\{([^{}]*,[^{}]*)\}(.*)", word)
    return [braces[1] + choice + braces[3] for choice in braces[2].split(",")] if braces else [word]


def _path(word: str, folder: str) -> str | None:
    """The path from the project's root that a word names when the shell is in `folder`, if it names one."""
    option, equals, value = word.partition("=")
    if equals and re.fullmatch(r"[\w-]+", option):
        # These name what a run writes or leaves out, not what it reads.
        word = "" if re.search(r"(?i)out|report|junit|ignore|deselect|cov|path|test-dir|filter", option) else value
    # After a file's name, `::test_x`, `:12` or `[1:2]` picks one of its tests.
    word = re.sub(r"^\$\{?PWD\}?/|::.*|(:\d+)+$|(?<=\.rb)\[[\d:,]+\]$|/\.\.\.$", "", word)
    if not word or word.startswith("-") or re.search(r"[$\n]|://", word):
        return None
    path = posixpath.normpath(posixpath.join(folder, word))
    return None if leaves_project(path) else path
