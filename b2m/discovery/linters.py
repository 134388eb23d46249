"""The linters, formatters and type checkers that a project uses, each as a command that only checks.

No task is taken by its name: `make lint` may do anything. Only a tool of the table below is ever run.
"""

import re
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from b2m.core.project import Project
from b2m.discovery.tasks import Script, Step, Tasks

_WRITES = re.compile(
    r"--(fix|write|apply|in-?place|unsafe|allow-dirty|watch|install-types|exit-zero|add-noqa|suppress-all).*|-[wi]"
)
_SAYS_ABOUT_ITSELF = {"--version", "--help", "--init", "version", "init", "install"}


class Linter(Struct, frozen=True):
    """`name` is the words that start it, and `checks` those that make it only check the project's own files.

    `origin` is where it is installed from. A project with a `sign`, which is a file and some text in it, uses it
    with the `usual` arguments even if no task says so.
    """

    name: str
    dimension: Literal["lint", "format", "types"]
    origin: Literal["pypi", "npm", ""] = ""
    checks: str = ""
    sign: tuple[str, str] | None = None
    usual: str = ""

    @property
    def program(self) -> str:
        return self.name.split()[0]


_KNOWN = (
    Linter("ruff check", "lint", "pypi", "--no-fix", ("pyproject.toml", "[tool.ruff"), "."),
    Linter("ruff format", "format", "pypi", "--check"),
    Linter("black", "format", "pypi", "--check", ("pyproject.toml", "[tool.black"), "."),
    Linter("isort", "format", "pypi", "--check-only"),
    Linter("mypy", "types", "pypi", sign=("pyproject.toml", "[tool.mypy"), usual="."),
    # These two would also read all that `setup` has installed.
    Linter("flake8", "lint", "pypi", "--extend-exclude=.venv"),
    Linter("pycodestyle", "lint", "pypi", "--exclude=.venv"),
    *(Linter(name, "lint", "pypi") for name in ("pylint", "pyflakes")),
    *(Linter(name, "types", "pypi") for name in ("pyright", "basedpyright", "ty check")),
    *(Linter(name, "lint", "npm") for name in ("eslint", "oxlint", "xo", "standard", "stylelint", "jshint")),
    *(Linter(f"biome {verb}", "lint", "npm") for verb in ("check", "ci", "lint")),
    *(Linter(name, "format", "npm", "--check") for name in ("prettier", "oxfmt")),
    Linter("tsc", "types", "npm", "--noEmit", ("tsconfig.json", "")),
    *(Linter(name, "types", "npm", "--noEmit") for name in ("tsgo", "vue-tsc")),
    Linter("tsd", "types", "npm"),
    Linter("cargo fmt", "format", checks="--check", sign=("Cargo.toml", ""), usual="--all"),
    Linter("cargo clippy", "lint"),
    Linter("go vet", "lint", sign=("go.mod", ""), usual="./..."),
    Linter("gofmt", "format", checks="-l", sign=("go.mod", ""), usual="."),
    *(Linter(name, "lint") for name in ("golangci-lint run", "staticcheck", "clang-tidy", "shellcheck")),
    Linter("clang-format", "format", checks="--dry-run --Werror"),
)


class Use(Struct, frozen=True):
    """One way in which a project runs a linter. `id` is the name of the law that it would make."""

    id: str
    linter: Linter
    command: str
    step: Step


def uses(project: Project, tasks: Tasks) -> list[Use]:
    """Those of CI come first. Several may share an id."""
    steps = [*tasks.everywhere, *(step for script in _by_signs(project) for step in tasks.steps(script))]
    found: dict[str, Use] = {}
    for step in steps:
        for linter in _KNOWN:
            if command := _checking(linter, step):
                id = re.sub(r"[^A-Za-z0-9]+", "-", f"{linter.name} {step.folder}").strip("-")
                found.setdefault(command, Use(id, linter, command, step))
    return list(found.values())


def _by_signs(project: Project) -> Iterator[Script]:
    for linter in _KNOWN:
        file, text = linter.sign or ("", "")
        if file in project.files and text in (project.text(file, 1_000_000) or ""):
            yield Script(f"{linter.name} {linter.usual}")


def _checking(linter: Linter, step: Step) -> str | None:
    """The step as a check, if it starts this linter."""
    name, words = linter.name.split(), step.tool
    if words[: len(name)] != name or _SAYS_ABOUT_ITSELF.intersection(words) or step.folder.startswith(("/", "..")):
        return None
    own = [word for word in words[len(name) :] if not _WRITES.fullmatch(word)]
    checks = [word for word in linter.checks.split() if word not in own]
    command = step.spelt([*(["npx", "--no", "--"] if linter.origin == "npm" else []), *name, *checks, *own])
    # It lists the files that it would change, and exits 0.
    return f'files=$({command}) && echo "$files" && test -z "$files"' if command and name == ["gofmt"] else command
