"""What a folder's files tell of its language, and of how to make a fresh checkout ready."""

import posixpath
import re
import tomllib
from pathlib import Path
from typing import Any, Literal, NamedTuple

from b2m.host.toolchain.builds import node_builds, python_builds

Language = Literal["python", "node", "other"]


class Lock(NamedTuple):
    """A package manager's lock file, and the command that installs what it lists."""

    file: str
    setup: str
    installer: str = ""  # gets the package manager onto a GitHub runner
    reads: tuple[str, ...] = ()  # the manager's own settings


class Toolchain(NamedTuple):
    """A folder's language, its `setup` command, and the commands that give CI its package managers."""

    language: Language
    setup: str
    installers: list[str]


# Each puts its environment in `.venv`, where gates look first.
PYTHON_LOCKS = [
    Lock("uv.lock", "uv sync --locked", "pipx install uv", ("uv.toml", ".python-version")),
    Lock("poetry.lock", "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install", "pipx install poetry", ("poetry.toml",)),
    Lock("pdm.lock", "pdm sync", "pipx install pdm", ("pdm.toml", ".python-version")),
    Lock("Pipfile.lock", "PIPENV_VENV_IN_PROJECT=1 pipenv sync --dev", "pipx install pipenv", ("Pipfile",)),
]
NODE_LOCKS = [
    Lock("pnpm-lock.yaml", "pnpm install --frozen-lockfile", "corepack enable", ("pnpm-workspace.yaml", ".pnpmfile.*")),
    Lock("yarn.lock", "yarn install --frozen-lockfile", "corepack enable", (".yarnrc*",)),
    Lock("bun.lock", "bun install --frozen-lockfile", "npm install --global bun", ("bunfig.toml",)),
    Lock("bun.lockb", "bun install --frozen-lockfile", "npm install --global bun", ("bunfig.toml",)),
    Lock("package-lock.json", "npm ci"),
    Lock("npm-shrinkwrap.json", "npm ci"),
]
PYTHON_SIGNS = ["pyproject.toml", "setup.py", "setup.cfg", "requirements*.txt", "pytest.ini"]
# For a Python package with no lock file.
OWN_VENV = "python3 -m venv .venv && .venv/bin/pip install -e . pytest"


def detect(folder: Path) -> Toolchain:
    """Guess a folder's toolchain from its lock files and other telltale names."""

    def holds(*patterns: str) -> bool:
        return any(any(folder.glob(pattern)) for pattern in patterns)

    python, node = _first(folder, PYTHON_LOCKS), _first(folder, NODE_LOCKS)
    language: Language
    if python or holds(*PYTHON_SIGNS):
        language = "python"
    elif node or holds("package.json"):
        language = "node"
    else:
        language = "python" if holds("*.py", "tests/test_*.py") else "other"
    locks = [lock for lock in (python, node) if lock]
    setup = " && ".join(lock.setup for lock in locks)
    return Toolchain(language, setup, [lock.installer for lock in locks if lock.installer])


def setup_inputs(folder: Path) -> list[str]:
    """Globs for all that the detected `setup` reads, in workspaces too. There are none if it builds from sources."""
    python, node = _first(folder, PYTHON_LOCKS), _first(folder, NODE_LOCKS)
    if (python and python_builds(folder)) or (node and node_builds(folder)):
        return []
    return [
        *([python.file, "pyproject.toml", *python.reads, *_packaged_texts(folder)] if python else []),
        *([node.file, "package.json", ".npmrc", *node.reads] if node else []),
    ]


def is_python_package(folder: Path) -> bool:
    return (folder / "setup.py").is_file() or bool({"project", "build-system"} & _pyproject(folder).keys())


def guesses_packages(folder: Path) -> bool:
    """Whether setuptools takes each folder here for a package. It refuses to build once it finds several."""
    stated = _pyproject(folder)
    try:
        backend = stated.get("build-system", {}).get("build-backend", "setuptools")
        settings = [str(stated.get("tool", {}).get("setuptools")), *map(_text, folder.glob("setup.*"))]
    except AttributeError:
        return False  # A table that is none stops every build, and this only gives advice.
    told = re.search(r"""\b(packages|(py|ext)[-_]modules|package[-_]dir)['"]?\s*[=:.]""", " ".join(settings))
    return is_python_package(folder) and "setuptools" in str(backend) and not told and not (folder / "src").is_dir()


def _packaged_texts(folder: Path) -> list[str]:
    """Globs for the readme and licences that a package names. It cannot be installed without them."""
    match _pyproject(folder):
        case {"project": dict(project), "build-system": _}:
            readme, licence, more = (project.get(key) for key in ("readme", "license", "license-files"))
            names = [readme, *(each.get("file") for each in (readme, licence) if isinstance(each, dict))]
            names += more if isinstance(more, list) else []
            return [f"/{posixpath.normpath(name)}" for name in names if isinstance(name, str) and ".." not in name]
    return []


def _first(folder: Path, locks: list[Lock]) -> Lock | None:
    return next((lock for lock in locks if (folder / lock.file).is_file()), None)


def _pyproject(folder: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(_text(folder / "pyproject.toml"))
    except tomllib.TOMLDecodeError:
        return {}  # It gives no hint then. The project's own tools say what is wrong with it.


def _text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""  # Most of the files that are asked for are optional.
