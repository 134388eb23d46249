"""Following a command into the scripts and task files that it starts, to all the files that give its verdict."""

import json
import posixpath
import re
from collections.abc import Callable, Container, Iterator

from b2m.core import shell
from b2m.runners.make import NAMES

# The text of a file of the project, by its path.
Read = Callable[[str], str]

_OWN_FOLDER = re.compile(r"""\$\(dirname (-- )?"?\$(0|\{0\}|\{BASH_SOURCE(\[0\])?\})"?\)|\$\{0%/\*\}""")
_SHEBANG = re.compile(r"#!.*\b(ba|da|z|k)?sh\b")
_IMPORTING = (".py", ".js", ".mjs", ".cjs", ".ts", ".mts")
_FAILS = re.compile(r"\bassert\b|AssertionError|SystemExit|\bexit(\(|Code)|\bthrow\b")
_DEFINITION = re.compile(r"\b(?:def|function|class) +(\w+)|\b(\w+) *= *(?:async|function|\(|\w+ *=>)")
# A call whose own result is dropped, and that is given the result of another.
_GIVEN_A_RESULT = re.compile(r"(?m)^[ \t]*(?:await )?(?:\w+\.)*(\w+)\(.*?\b(\w+)\(")


class VerdictFiles:
    """The `scripts` whose exit status is the verdict of some commands, and the `task_files` through which they run.

    Only the files at `paths` count. A script for which `is_test` holds is not followed, as what it runs is the work.
    `helpers` define a function that judges for a script, so they are never the work.
    """

    def __init__(self, paths: Container[str], read: Read, is_test: Callable[[str], bool]) -> None:
        self.scripts: set[str] = set()
        self.helpers: set[str] = set()
        self.task_files: set[str] = set()
        self._paths, self._read, self._is_test = paths, read, is_test
        self._seen: set[tuple[str, str]] = set()

    def follow(self, command: str, folder: str = ".") -> None:
        waiting = [(command, folder)]
        while waiting:
            if (script := waiting.pop()) not in self._seen:
                self._seen.add(script)
                waiting += self._started_by(shell.parse(*script))

    def _started_by(self, commands: list[shell.Command]) -> Iterator[tuple[str, str]]:
        """The text and the folder of each script that gives the verdict of these commands."""
        for command in shell.deciding(commands):
            program = posixpath.basename(command.argv[0])
            if program in ("npm", "pnpm", "yarn"):
                yield from self._package_script(command)
            elif program in ("make", "gmake"):
                yield from self._recipes(command)
            for path in filter(self._paths.__contains__, shell.files_run(command)):
                self.scripts.add(path)
                if not self._is_test(path) and self._is_shell(program, path):
                    own = posixpath.relpath(f"/{posixpath.dirname(path)}", f"/{command.folder}")
                    yield (
                        _OWN_FOLDER.sub(own.replace("\\", r"\\"), self._read(path)),
                        posixpath.normpath(command.folder),
                    )
                elif not self._is_test(path):
                    self.helpers.update(self._judging_modules(path, command.folder))
            self.helpers.update(self._defining(command, commands))

    def _is_shell(self, program: str, path: str) -> bool:
        if program == posixpath.basename(path):
            return bool(_SHEBANG.match(self._read(path))) or path.endswith(".sh")
        return program.endswith("sh") or program in (".", "source")

    def _defining(self, call: shell.Command, commands: list[shell.Command]) -> Iterator[str]:
        """The sourced files that define a function which judges a result, as in `same "$given" 42`.

        One that is given only constants, as in `is_even 4`, is the work.
        """
        name, *arguments = call.argv
        if any("$" in word for word in arguments):
            sourced = (
                path for each in commands if each.argv[:1] in (["."], ["source"]) for path in shell.files_run(each)
            )
            definition = re.compile(rf"(?m)^\s*(function\s+{re.escape(name)}\s|{re.escape(name)}\s*\(\))")
            yield from (path for path in sourced if path in self._paths and definition.search(self._read(path)))

    def _judging_modules(self, script: str, folder: str) -> Iterator[str]:
        """The modules to which a Python or JavaScript file leaves its verdict, as in `same(slug("A b"), "a-b")`.

        A script that can fail by itself may import nothing but the work. A module that gives the result is the work.
        """
        if not (script.endswith(_IMPORTING) and (text := self._read(script))) or _FAILS.search(text):
            return
        calls = _GIVEN_A_RESULT.findall(text)
        for paths in _imports(script, text, folder) if calls else ():
            module = next((self._read(path) for path in paths if path in self._paths), "")
            defined = {name for names in _DEFINITION.findall(module) for name in names}
            if _FAILS.search(module) and any(outer in defined and inner not in defined for outer, inner in calls):
                yield from paths

    def _package_script(self, command: shell.Command) -> Iterator[tuple[str, str]]:
        folder, words = _in_folder(command, ("--prefix", "--cwd", "--dir", "-C"))
        name = next((word for word in words if word not in ("run", "run-script") and not word.startswith("-")), "")
        path = posixpath.normpath(f"{folder}/package.json")
        try:
            scripts = json.loads(self._read(path) if path in self._paths else "{}")["scripts"]
            script = scripts["test" if name == "t" else name]
        except (ValueError, LookupError, TypeError, RecursionError):
            return  # The package manager finds no script there either.
        self.task_files.add(path)
        yield str(script), folder

    def _recipes(self, command: shell.Command) -> Iterator[tuple[str, str]]:
        """The recipes of the targets, and of those prerequisites that are named as checks. The others build."""
        folder, words = _in_folder(command, ("-C",))
        names = words[words.index("-f") + 1 :][:1] if "-f" in words else NAMES
        for path in (posixpath.normpath(f"{folder}/{name}") for name in names):
            if path not in self._paths:
                continue
            text = self._read(path)
            self.task_files.add(path)
            rules = re.findall(r"(?m)^([\w -]+):(?!=)([^;\n]*);?(.*(?:\n\t.*)*)", text.replace("\\\n", " "))
            for targets, needs, recipe in rules:
                if not set(words).isdisjoint(targets.split()):
                    steps = [f"make -f {posixpath.relpath(f'/{path}', f'/{folder}')} {need}" for need in needs.split()]
                    yield from ((step, folder) for step in steps if shell.is_named_as_a_check(step.split()[-1]))
                    lines = (line.strip().lstrip("@+") for line in _expanded(recipe, text).split("\n"))
                    yield " && ".join(f"({line})" for line in lines if line and line[0] not in "-#"), folder


def _imports(script: str, text: str, folder: str) -> Iterator[list[str]]:
    """For each module that a script imports, the paths at which it would be found."""
    home = posixpath.dirname(script)
    if script.endswith(".py"):
        lists = re.findall(r"(?m)^[ \t]*(?:import|from) +([\w., ]+)", text)
        modules = [words[0] for each in ",".join(lists).split(",") if (words := each.split())]
        for package, names in re.findall(r"(?m)^[ \t]*from +([\w.]+) +import +\(?([\w, ]+)", text):
            modules += (f"{package}.{name}" for name in re.findall(r"\w+", names))
        stems = [f"{start or '.'}/{module.replace('.', '/')}" for module in modules for start in {home, folder}]
        endings = ["/__init__.py", ".py"]
    else:
        modules = re.findall(r"""(?:from|require\(|import\()\s*['"](\.[^'"]+)""", text)
        stems, endings = [posixpath.join(home, module) for module in modules], ["", ".js", ".ts", "/index.js"]
    return ([posixpath.normpath(stem + ending) for ending in endings] for stem in stems)


def _in_folder(command: shell.Command, options: tuple[str, ...]) -> tuple[str, list[str]]:
    """The folder in which a task runs, which one of `options` may set, and the other arguments."""
    folder, rest, words = command.folder, [], iter(command.argv[1:])
    for word in words:
        if word in options:
            folder = posixpath.join(folder, next(words, ""))
        else:
            rest.append(word)
    return posixpath.normpath(folder), rest


def _expanded(recipe: str, makefile: str) -> str:
    """A recipe as the shell gets it, as far as plain variables tell."""
    values = {"MAKE": "make", "SHELL": "sh"} | dict(re.findall(r"(?m)^(\w+) *[:?]?= *(.*)", makefile))
    return re.sub(r"\$\$|\$[({](\w+)[)}]", lambda use: values.get(use[1], "") if use[1] else "$", recipe)
