"""What a project itself runs: in CI, package.json, a makefile, a justfile, tox and pre-commit. It is only read.

A file that cannot be made sense of is passed over, as the project's own tools say what is wrong with it.
"""

import configparser
import json
import posixpath
import re
import shlex
import tomllib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import dropwhile
from typing import Any

from msgspec import Struct

from b2m.core import shell
from b2m.core.project import Project
from b2m.runners import make, workspace
from b2m.system import globs
from b2m.system.lazy import cached_property

_MOST_CHARACTERS = 1_000_000
_MISSHAPEN = (ValueError, LookupError, TypeError, AttributeError, configparser.Error)
_JUSTFILES = ("justfile", "Justfile", ".justfile")
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_RUNS_SCRIPTS = ("run-s", "run-p", "npm-run-all")
_ON_INSTALL = ("install", "prepublish", "prepare")
# A rule of make or a recipe of just: its names, what it needs first, and its indented lines.
_RULE = r"(?m)^@?(?P<names>\w[^:\n]*)::?(?![=:])(?P<needs>.*)(?P<lines>(?:\n(?:[ \t#].*|(?:if|else|endif).*)?$)*)"
_VARIABLE = r"(?m)^(?:export +)?(\w+) *[:?]*= *(.*)"
_SHIPS = re.compile(
    r"(\w+[-:_])*(publish|deploy|upload|push)([-:_.]\w+)*|(semantic-|go)?release(r|-it)?"
    r"|twine|gh|ssh|scp|rsync|kubectl|helm|terraform|aws|gcloud|sudo"
)


class Script(Struct, frozen=True):
    """Shell text, the folder in which it starts, and the Python packages that are installed for it."""

    text: str
    folder: str = "."
    packages: tuple[str, ...] = ()


class Step(Struct, frozen=True):
    """A simple command of a `script`, from its program on."""

    argv: list[str]
    folder: str
    script: Script

    @property
    def tool(self) -> list[str]:
        """Its words from the tool on, whatever starts that."""
        words = self.argv
        if re.fullmatch(r"python[\d.]*|coverage", posixpath.basename(words[0])) and "-m" in words[1:-1]:
            words = words[words.index("-m") + 1 :]
        elif words[0] in ("pnpm", "yarn", "uvx"):
            words = list(dropwhile(lambda word: word in ("exec", "run"), words[1:])) or words
        return [posixpath.basename(words[0]), *words[1:]]

    def spelt(self, words: Sequence[str]) -> str | None:
        """Some of its words as a command for the project's root. None if one holds a variable."""
        if any(re.search(r"\$|\{\{", word) for word in (self.folder, *words)):
            return None

        def is_bare_glob(word: str) -> bool:
            return bool(re.fullmatch(r"[\w./*?\[\]-]+", word)) and word in self.script.text.split()

        command = " ".join(word if is_bare_glob(word) else shlex.quote(word) for word in words)
        return command if self.folder == "." else f"cd {shlex.quote(self.folder)} && {command}"


class Tasks:
    def __init__(self, project: Project) -> None:
        self._project = project

    @cached_property
    def in_ci(self) -> list[Step]:
        return [step for script in _read(self._workflows) for step in self.steps(script)]

    @cached_property
    def everywhere(self) -> list[Step]:
        """Those of CI come first."""
        named = [script for scripts in self._named.values() for script in scripts]
        others = [*named, *_read(self._tox_ini), *_read(self._tox_toml), *_read(self._hooks)]
        return [*self.in_ci, *(step for script in others for step in _simple_commands(script))]

    def has(self, program: str, name: str) -> bool:
        return (program, ".", name) in self._named

    def shipping(self, command: str) -> str | None:
        """The innermost step of a command that seems to publish or deploy, if it has one."""
        steps = [step.argv for step in self.steps(Script(command)) if step.argv[0] not in ("echo", "printf")]
        return next((" ".join(argv) for argv in reversed(steps) if any(map(_ships, argv, ["", *argv]))), None)

    def steps(self, script: Script, seen: set[Script] | None = None) -> Iterator[Step]:
        """Each simple command, and after it those of the tasks and shell scripts that it starts."""
        seen = set() if seen is None else seen
        seen.add(script)
        for step in _simple_commands(script):
            yield step
            for inner in self._started_by(step):
                if inner not in seen:
                    yield from self.steps(inner, seen)

    def _started_by(self, step: Step) -> Iterator[Script]:
        program, *names = step.argv
        if program in (*_PACKAGE_MANAGERS, *_RUNS_SCRIPTS):
            names += _ON_INSTALL if {"ci", "install"} & set(names) else ()
            program, names = "npm", [f"{when}{name}" for name in names for when in ("pre", "", "post")]
        for name in names:
            yield from self._named.get((program, step.folder, name), ())
        for word in step.argv[:2]:
            text = self._text(posixpath.join(step.folder, word))
            if word.endswith(".sh") or re.match(r"#!.*sh\b", text):
                yield Script(text, step.folder)

    @cached_property
    def _named(self) -> dict[tuple[str, str, str], list[Script]]:
        """By program, folder and name."""
        found: dict[tuple[str, str, str], list[Script]] = {}
        for folder in (".", *workspace.members(self._project.root, self._project.files)):
            with suppress(*_MISSHAPEN):
                scripts = json.loads(self._text(f"{folder}/package.json"))["scripts"]
                found |= {("npm", folder, name): [Script(str(text), folder)] for name, text in scripts.items()}
        for program, files in (("make", make.NAMES), ("just", _JUSTFILES)):
            for name, script in _rules(program, "\n".join(map(self._text, files))):
                found.setdefault((program, ".", name), []).append(script)
        return found

    def _workflows(self) -> Iterator[Script]:
        for path in globs.select(("/.github/workflows/*.yml", "/.github/workflows/*.yaml"), self._project.files):
            with suppress(*_MISSHAPEN):
                workflow = self._yaml(path)
                for job in workflow["jobs"].values():
                    usual = (job.get("defaults") or workflow.get("defaults", {})).get("run", {})
                    for step in (usual | step for step in job.get("steps", ()) if "run" in step):
                        yield Script(str(step["run"]), posixpath.normpath(step.get("working-directory", ".")))

    def _tox_ini(self) -> Iterator[Script]:
        settings = configparser.ConfigParser(interpolation=None, strict=False)
        settings.read_string(self._text("tox.ini"))
        for name, env in settings.items():
            if name.startswith("testenv"):
                text = re.sub(r"\{posargs:?(.*?)\}", r"\1", env.get("commands", ""))
                text = re.sub(r"\{tox_?(inidir|root)\}", ".", re.sub(r"\{env_?python\}", "python", text))
                # A line with a condition or a blank is for some of its environments only.
                needs = [line for line in env.get("deps", "").split("\n") if line and not re.search(r": |\{", line)]
                yield Script(text, packages=tuple(needs))

    def _tox_toml(self) -> Iterator[Script]:
        tox = tomllib.loads(self._text("tox.toml")) or tomllib.loads(self._text("pyproject.toml"))["tool"]["tox"]
        for env in (tox.get("env_run_base", {}), *tox.get("env", {}).values()):
            for command in env.get("commands", ()):
                yield Script(shlex.join(_texts(command)), packages=_texts(env.get("deps", ())))

    def _hooks(self) -> Iterator[Script]:
        """A hook from another repository goes by the name of its tool, which is then installed in that version."""
        for source in self._yaml(".pre-commit-config.yaml")["repos"]:
            version = re.fullmatch(r"v?(\d+(\.\d+)+)", str(source.get("rev")))
            for hook in source["hooks"]:
                entry = hook.get("entry") or re.sub("^ruff$", "ruff check", hook["id"].replace("ruff-", "ruff "))
                words = [*_texts(hook.get("args", ())), *(["."] if hook.get("pass_filenames", True) else [])]
                pins = [f"{entry.split()[0]}=={version[1]}"] if version else []
                needs = (*pins, *_texts(hook.get("additional_dependencies", ())))
                yield Script(f"{entry} {shlex.join(words)}", packages=needs)

    def _yaml(self, path: str) -> Any:
        import yaml

        try:
            return yaml.safe_load(self._text(path))
        except yaml.YAMLError as error:
            raise ValueError(path) from error

    def _text(self, path: str) -> str:
        is_there = (path := posixpath.normpath(path)) in self._project.files
        return ((is_there and self._project.text(path, _MOST_CHARACTERS)) or "").replace("\r\n", "\n")


def _read(reader: Callable[[], Iterator[Script]]) -> Iterator[Script]:
    with suppress(*_MISSHAPEN):
        yield from reader()


def _texts(items: Sequence[object]) -> tuple[str, ...]:
    return tuple(item for item in items if isinstance(item, str))


def _ships(word: str, before: str) -> bool:
    """In `--config release`, the word is only an option's value."""
    return bool(_SHIPS.fullmatch(posixpath.basename(word))) and not (word == "release" and before.startswith("-"))


def _simple_commands(script: Script) -> Iterator[Step]:
    for command in shell.flattened(shell.parse(script.text, script.folder)):
        if argv := command.argv:
            yield Step(argv, posixpath.normpath(command.folder), script)


def _rules(program: str, text: str) -> Iterator[tuple[str, Script]]:
    """Each name in a makefile or a justfile, with a script that starts what it needs and then runs its lines."""
    text = text.replace("\\\n", " ")
    values = {name: value.strip("'\" ") for name, value in re.findall(_VARIABLE, text)} | {"MAKE": "make"}
    for _ in range(3):  # A value may hold another variable.
        text = re.sub(r"(?:\$[({]|\{\{ *)(\w+)(?: *\}\}|[)}])", lambda use: values.get(use[1], f"${use[1]}"), text)
    for rule in re.finditer(_RULE, text):
        lines = re.sub(r"(?m)^[ \t]+[@+-]*(.*)", r"(\1\n)", rule["lines"])  # Each has a shell of its own.
        for name in rule["names"].split()[: 1 if program == "just" else None]:
            yield name, Script(f"{program} {rule['needs']}\n{lines}")
