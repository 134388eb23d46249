"""Reading a shell command without running it: its simple commands, and the files whose exit status is its verdict."""

import posixpath
import re
import sys
from collections.abc import Iterator, Sequence
from itertools import dropwhile

from msgspec import Struct

from b2m.core.codec import leaves_project

# A longer word is no path, and matching it could take hours.
LONGEST_PATH = 1024
_MOST_NESTING = 3

_TOKEN = re.compile(
    r"""#[^\n]*|(?:[^\s;&|<>()`'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+|[<>]+&?|&&|\|\||[;&|()`\n]""", re.DOTALL
)
_QUOTED = re.compile(r"""\\(.)|'([^']*)'|"((?:[^"\\]|\\.)*)\"""", re.DOTALL)
_ENDS = frozenset(("&&", "||", ";", "&", "|", "(", ")", "`", "\n"))
NOT_THE_PROGRAM = re.compile(r"\w+=|(!|\{|if|then|else|do|while|exec|time)$")
_SHELL_SCRIPT_NEXT = re.compile(r"(^|[ /])(ba|da|z)?sh( -\S+| pipefail)* -[a-z]*c$")

# These start the command that follows them, and exit as it does.
_WRAPPER = re.compile(r"env|timeout|nice|nohup|command|xvfb-run|cross-env|npx|bunx|uv|poetry|pdm|pipenv|hatch|bundle")
_WRAPPERS_OWN = re.compile(r"-.*|\w+=.*|[\d.]+[smh]?|run|exec", re.DOTALL)
_INTERPRETER = re.compile(
    r"(ba|da|z|k)?sh|\.|source|(python|pypy)[\d.]*|node|tsx|ts-node|deno|bun|ruby|perl|php|lua|Rscript|bats"
)
_VALUE_NEXT = re.compile(r"-[a-z]*o|-[WXIr]|--(import|require|loader|env-file|with|python|project|group|extra)")
# With one of these, an interpreter runs the code on its command line, or only parses the file.
_RUNS_NO_FILE = {"sh": r"-[a-z]*[cns][a-z]*", "other": r"-[cepl]|-[a-z]e|--(eval|print|check)"}
_TOOLS = frozenset(("pytest", "mypy", "ruff", "flake8", "pylint", "black", "coverage", "tox", "nox", "pip", "b2m"))
_SAYS_NOTHING = re.compile(r"|echo|printf|exit|true|:|\}|fi|done")
_PREPARES = re.compile(
    r"build|compile|configure|set_?up|install|bootstrap|prepare|migrate|seed|gen(erate)?\b|gradlew|mvnw"
)


class Command(Struct, frozen=True):
    """A simple command, the `folder` in which it runs, and the operator that ends it.

    It is `captured` inside `$(...)`, and it `saves` if its output goes to a file. `inner` is the script of `sh -c`.
    """

    folder: str
    words: list[str]
    end: str
    captured: bool
    saves: bool
    inner: list["Command"]

    @property
    def argv(self) -> list[str]:
        """The words from the program on, past variables, keywords and wrappers such as `timeout 5` or `uv run`."""
        words = list(dropwhile(NOT_THE_PROGRAM.match, self.words))
        at = 0
        while at < len(words) and _WRAPPER.fullmatch(posixpath.basename(words[at])):
            at += 1
            while at < len(words) and _WRAPPERS_OWN.fullmatch(words[at]):
                at += 2 if words[at] == "-u" or (words[at].startswith("--") and _VALUE_NEXT.fullmatch(words[at])) else 1
        # `uv run check.py` needs no interpreter.
        return ["python", *words[at:]] if 0 < at < len(words) and words[at].endswith(".py") else words[at:]

    def path(self, word: str) -> str | None:
        """The path from the project's root that one of its words names, if that is plain and in the project."""
        word = re.sub(r"^\$\{?PWD\}?/", "./", word)
        if len(word) > LONGEST_PATH or re.search(r"[$`*?\n]|^~", word):
            return None
        path = posixpath.normpath(posixpath.join(self.folder, word))
        return None if path == "." or leaves_project(path) else path


def parse(script: str, folder: str, nesting: int = 0) -> list[Command]:
    """The simple commands of a script that starts in `folder`. What is malformed is read as far as it can be."""
    found: list[Command] = []
    words: list[str] = []
    inner: list[Command] = []
    # For each bracket that is open: the folder outside it, and whether output was captured there.
    outside: list[tuple[str, bool]] = []
    previous, program, captured, quoted, saves = "", "", False, False, False
    for token in [*_TOKEN.findall(script.replace("\\\n", "")), "\n"]:
        before, previous = previous, token
        if token in _ENDS:
            if words or token != "\n":
                found.append(Command(folder, words, token, captured or quoted, saves, inner))
            words, inner, program, saves = [], [], "", False
            quoted ^= token == "`"
            if token == "(":
                outside.append((folder, captured))
                captured = captured or before.endswith(("$", "<"))
            elif token == ")" and outside:
                folder, captured = outside.pop()
        elif before.startswith(">"):
            saves = saves or not (before.endswith("&") or token == "/dev/null" or "B2M_REPORT" in token)
        elif token[0] not in "<>#":
            word = _QUOTED.sub(_unquoted, token)
            if program == "cd":
                folder = posixpath.join(folder, word)[:LONGEST_PATH]
            elif _SHELL_SCRIPT_NEXT.search(" ".join(words[-4:])):
                inner += parse(word, folder, nesting + 1) if nesting < _MOST_NESTING else []
                words.append("")
            else:
                words.append(word)
            if not program and not NOT_THE_PROGRAM.match(word):
                program = word
    return found


def flattened(commands: Sequence[Command]) -> Iterator[Command]:
    """The commands, with those that `sh -c` runs."""
    for command in commands:
        yield from flattened(command.inner)
        yield command


def verdict_files(script: str, folder: str = ".") -> list[str]:
    """The files whose exit status is the verdict of a script, as paths from the project's root. Some may not exist."""
    return list(dict.fromkeys(path for command in deciding(parse(script, folder)) for path in files_run(command)))


def deciding(commands: Sequence[Command]) -> list[Command]:
    """The commands that give the verdict: the last one, and the checks before it whose failure ends the script.

    A command is the work, or a step towards it, if it is negated or its output is read, and also if a later command
    looks at what it left, as in `sh convert.sh && grep -q 42 out`.
    """
    stops_at_failure = any(re.match(r"set .*-[a-z]*e", " ".join(command.words[:4])) for command in commands)
    found: list[Command] = []
    is_last, is_inspected, joint = True, False, ""
    for command in reversed([command for command in commands if not command.captured]):
        # After a bracket, the operator that follows it is the one that counts.
        joint = joint if command.end == ")" else command.end
        argv = command.argv
        if not argv or _SAYS_NOTHING.fullmatch(argv[0]):
            continue
        counts = (is_last or stops_at_failure or joint in ("&&", "||")) and joint not in ("|", "&")
        files = " ".join(files_run(command))
        if counts and "!" not in command.words[:2]:
            # A task such as `make app` builds, unless its name says otherwise.
            is_step = is_inspected or command.saves or not (files or command.inner)
            is_check = is_named_as_a_check(files or " ".join(argv[1:])) or not is_step
            if is_last or (is_check and not _PREPARES.search(files)):
                found += reversed(deciding(command.inner)) if command.inner else [command]
        is_last = False
        is_inspected = is_inspected or is_named_as_a_check(files) or not (argv[0] == "cd" or command.inner or files)
    return found[::-1]


def is_named_as_a_check(name: str) -> bool:
    return bool(re.search(r"(?<![a-z])(acceptance|check|verify|lint|test)s?(?![a-z])", name))


def files_run(command: Command) -> list[str]:
    """The files that a command may run as its program, by itself or through an interpreter."""
    program, *arguments = command.argv or [""]
    if _INTERPRETER.fullmatch(name := posixpath.basename(program)):
        words = _scripts(name, arguments)
    else:
        words = [program] if "/" in program and not re.search(r"node_modules/|venv/|gradlew$|mvnw$", program) else []
    return list(filter(None, map(command.path, words)))


def _unquoted(quoted: re.Match[str]) -> str:
    """A quoted part of a shell word without its quotes, as `shlex` would give it but in linear time."""
    return quoted[1] or quoted[2] or re.sub(r'\\(["\\])', r"\1", quoted[3] or "")


def _scripts(interpreter: str, arguments: Sequence[str]) -> list[str]:
    is_shell = interpreter.endswith("sh") or interpreter in (".", "source")
    for at, word in enumerate(arguments):
        before = arguments[at - 1] if at else ""
        if before == "-m":
            module = word.replace(".", "/")
            is_installed = word in _TOOLS or word.partition(".")[0] in sys.stdlib_module_names
            return [] if is_installed else [f"{module}.py", f"{module}/__main__.py"]
        if word == "-" or re.fullmatch(_RUNS_NO_FILE["sh" if is_shell else "other"], word):
            return []
        if not (word.startswith("-") or _VALUE_NEXT.fullmatch(before) or word in ("run", "test")):
            # Node and Python also run a folder, which is a whole program.
            return [word] if is_shell or re.search(r"\.\w+$|\w/\w", word) else []
    return []
