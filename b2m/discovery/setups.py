"""The commands that may make a fresh checkout ready for a project's tests and linters."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from b2m.checkout import toolchain
from b2m.core.project import Project
from b2m.discovery.linters import Use
from b2m.discovery.tasks import Tasks
from b2m.runners.npm import Package
from b2m.system import globs

_FOR_TESTS = ("test", "tests", "testing")
_FOR_LINTERS = ("lint", "typing", "types", "mypy")
_REQUIREMENTS = r"(tests?/)?((dev|tests?)[-_.])?requirements([-_./](base|dev|tests?))?\.txt"
_NODE_INSTALL = r"\b(npm ci|(npm|pnpm|yarn|bun) install)\b"


class Setup(Struct, frozen=True):
    """`inputs` are globs for all that the command reads. There are none if it builds from sources."""

    command: str = ""
    inputs: Sequence[str] = ()

    def __add__(self, other: "Setup") -> "Setup":
        if not (self.command and other.command):
            return self if self.command else other
        inputs = [*self.inputs, *other.inputs] if self.inputs and other.inputs else []
        return Setup(f"{self.command} && {other.command}", list(dict.fromkeys(inputs)))


def of_locks(folder: Path) -> Setup:
    """What the lock files call for, which is no guess."""
    setup = Setup(toolchain.detect(folder).setup, toolchain.setup_inputs(folder))
    if (folder / "go.sum").is_file() or (folder / "go.work").is_file():
        setup += Setup("go mod download", ["go.mod", "go.sum", "go.work", "go.work.sum"])
    return setup


def candidates(project: Project, tasks: Tasks, linters: Sequence[Use]) -> list[Setup]:
    """The fullest comes first, and that of the locks alone last."""
    folder, files = project.root, project.files
    locked, guessed = of_locks(folder), Setup()
    if "Cargo.toml" in files:
        # Gates have no network to get crates with.
        command = "cargo fetch --locked" if "Cargo.lock" in files else "cargo fetch"
        guessed += Setup(command, ["Cargo.toml", "Cargo.lock", ".cargo/", "rust-toolchain*"])
    if "go.mod" in files:
        # This compiles and vets all that the tests import, and runs none of it. A red gate may not compile yet.
        guessed += Setup("{ go test -count=1 -exec true ./... || true; }", ["go.mod", "go.sum", "vendor/modules.txt"])
    if (package := Package.read(folder, files)) and not re.search(_NODE_INSTALL, locked.command):
        inputs = [] if toolchain.node_builds(folder) else ["package.json", ".npmrc"]
        if package.needs or any(path.endswith("/package.json") for path in files):
            guessed += Setup("npm install --no-package-lock", inputs)
    tools = [
        each
        for use in linters
        if use.linter.origin == "pypi"
        for each in (*use.step.script.packages, use.linter.program)
    ]
    found = [_with_python(project, tasks, locked, each) + guessed for each in (tools, [])]
    safe = (_without_shipping(setup, tasks) for setup in (*found, locked))
    return list({setup.command: setup for setup in safe}.values())


def _without_shipping(setup: Setup, tasks: Tasks) -> Setup:
    """A package's own scripts run as it is installed."""
    if not tasks.shipping(" && ".join(found[0] for found in re.finditer(_NODE_INSTALL, setup.command))):
        return setup
    return Setup(re.sub(_NODE_INSTALL, r"\g<0> --ignore-scripts", setup.command), setup.inputs)


def _with_python(project: Project, tasks: Tasks, locked: Setup, tools: Sequence[str]) -> Setup:
    """`locked`, and what else the tests and these `tools` need of Python's packages."""
    folder, stated = project.root, toolchain.pyproject(project.root)
    extras = _chosen(_table(_table(stated, "project"), "optional-dependencies"), tools)
    groups = _table(stated, "dependency-groups")
    if "uv.lock" in project.files:
        options = [*(f" --extra {name}" for name in extras), *(f" --group {name}" for name in _chosen(groups, tools))]
        setup = Setup(locked.command.replace("--locked", "--locked" + "".join(options), 1), locked.inputs)
        listed = project.text("uv.lock", 100_000_000) or ""
        lacking = [tool for tool in tools if 'name = "{}"'.format(*re.split(r"[^\w.-]", tool)) not in listed]
        return setup + Setup(f"uv pip install {_words(lacking)}" if lacking else "", _files(lacking) or ["uv.lock"])
    if any(lock.file in project.files for lock in toolchain.PYTHON_LOCKS):
        return locked
    needs = [f"-r {path}" for path in project.files if re.fullmatch(_REQUIREMENTS, path)]
    if toolchain.is_python_package(folder):
        # pip only warns of an extra that a package lacks.
        extras = (
            extras
            if "project" in stated
            else re.findall(r"\b(tests?|testing)['\"]? *[:=] *[\[\n]", _setup_text(project))
        )
        needs.insert(0, f"-e .[{','.join(dict.fromkeys(extras))}]" if extras else "-e .")
    # With no sign that it installs anything, the machine's Python is the one that it uses.
    if not (needs or (folder / ".venv").is_dir()) or not globs.select(("*.py",), project.files):
        return locked
    needs += [each for name in _chosen(groups, tools) for each in _in_group(groups, name)]
    needs += [
        each for step in tasks.everywhere if step.tool[0] in ("pytest", "unittest") for each in step.script.packages
    ]
    needs += ["pytest", *tools]
    inputs = (
        []
        if toolchain.python_builds(folder)
        else ["pyproject.toml", "setup.cfg", "*requirements*", *_files(needs), *toolchain.read_by_install(folder)]
    )
    return locked + Setup(f"python3 -m venv .venv && .venv/bin/pip install -q {_words(needs)}", inputs)


def _setup_text(project: Project) -> str:
    return "\n".join(project.text(name, 1_000_000) or "" for name in ("setup.py", "setup.cfg"))


def _table(table: dict[str, object], key: str) -> dict[str, object]:
    return inner if isinstance(inner := table.get(key), dict) else {}


def _chosen(names: Iterable[str], tools: Sequence[str]) -> list[str]:
    """The extras or groups to install."""
    for_tests = [name for name in names if name in _FOR_TESTS] or [name for name in names if name == "dev"]
    return for_tests + [name for name in names if tools and name in _FOR_LINTERS]


def _in_group(groups: dict[str, object], name: str) -> Iterator[str]:
    items, others = groups.get(name), {key: value for key, value in groups.items() if key != name}
    for item in items if isinstance(items, list) else ():
        yield from _in_group(others, str(item.get("include-group"))) if isinstance(item, dict) else [str(item)]


def _files(needs: Iterable[str]) -> list[str]:
    return [globs.literal(need[2:].strip()) for need in needs if need.startswith(("-r", "-c"))]


def _words(needs: Iterable[str]) -> str:
    """Lines of a requirements file, as arguments. A name that is also pinned is given once."""
    lines = list(dict.fromkeys(needs))
    kept = [line for line in lines if not any(other.startswith(f"{line}==") for other in lines)]
    return shlex.join(word for line in kept for word in (line.split(None, 1) if line.startswith("-") else [line]))
