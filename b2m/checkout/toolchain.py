"""What a folder's files tell of its language and of how to set it up, and the tools that a contract's `env` names."""

import os
import posixpath
import re
import shlex
import shutil
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from copy import copy
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from b2m.system import processes

# Whether installing a project also builds from its sources. What that makes cannot be kept across a change to them. A
# wrong yes only costs time, and a wrong no tests an old build. So this goes by signs in the text, and leans to yes.


# An editable install by one of these only points at the sources.
_PLAIN_BACKENDS = r"setuptools\.|hatchling\.|flit_core\.|poetry\.|pdm\.|uv_build"
_HOOK_INSTALLERS = r"husky( install)?|lefthook install|simple-git-hooks"
_PYTHON_SIGNS = {
    "pyproject.toml": (
        rf"""build-backend\s*=\s*["'](?!{_PLAIN_BACKENDS})|^\s*(build|backend-path)\s*="""
        r"""|^\s*dynamic\s*=(?!\s*\[(\s*["'](version|description)["']\s*,?)*\s*\])"""
        r"|ext-modules|cmdclass|force-include|setuptools[-_]rust|tool\.poetry\.build"
        r"|\.hooks\b(?!\.vcs\])"  # That one of Hatch's only writes down the version.
    ),
    "setup.py": (
        r"^\s*(from|import)\s+(?!(setuptools|__future__|codecs|io|os(\.path)?|pathlib|re|sys)(\s|$))"
        r"|ext_modules|cmdclass|distclass|setup_requires|libraries|data_files|\bscripts\b|cffi|rust|pbr"
        r"|write|system|popen"
    ),
    "setup.cfg": r"^(cmdclass|scripts|setup_requires)\s*=|options\.data_files",
    "pdm_build.py": "",
    # A dependency in a folder or file of the project, of which a copy is installed.
    "uv.lock": r"source = \{ (directory|path) =",
    "poetry.lock": r'^type = "(directory|file)"',
    "pdm.lock": r"^path =",
    "Pipfile.lock": r'"(path|file)":',
}
# Where a package that works out its own version, dependencies or list of modules usually finds them.
_METADATA = ("setup.py", "setup.cfg", "*requirements*", "README*", "VERSION*", "*version*.py", "__*__.py")
_NODE_SIGNS = {
    "package.json": (
        rf'"((pre|post)?(install|prepare)|prepublish)"\s*:\s*"(?!({_HOOK_INSTALLERS})")|"file:|"injected"\s*:'
    ),
    "binding.gyp": "",
}


def python_builds(folder: Path) -> bool:
    return any(_showing(folder, _PYTHON_SIGNS))


def node_builds(folder: Path) -> bool:
    return any(_showing(folder, _NODE_SIGNS))


def _showing(folder: Path, signs: dict[str, str]) -> Iterator[Path]:
    """The files with a sign, in workspaces too, but not among installed packages."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name[0] != "." and name not in ("node_modules", "site-packages")]
        for file in (Path(parent, name) for name in signs.keys() & names):
            try:
                if re.search(signs[file.name], file.read_text("utf-8-sig", "replace"), re.MULTILINE):
                    yield file
            except OSError:
                yield file  # What cannot be read may hold a sign.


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
_PYTHON_FILES = ["pyproject.toml", "setup.py", "setup.cfg", "requirements*.txt", "pytest.ini"]
# For a Python package with no lock file.
OWN_VENV = "python3 -m venv .venv && .venv/bin/pip install -e . pytest"


def detect(folder: Path) -> Toolchain:
    """Guess a folder's toolchain from its lock files and other telltale names."""

    def holds(*patterns: str) -> bool:
        return any(any(folder.glob(pattern)) for pattern in patterns)

    python, node = _first(folder, PYTHON_LOCKS), _first(folder, NODE_LOCKS)
    language: Language
    if python or holds(*_PYTHON_FILES):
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
        *([python.file, "pyproject.toml", *python.reads, *read_by_install(folder)] if python else []),
        *([node.file, "package.json", ".npmrc", *node.reads] if node else []),
    ]


def is_python_package(folder: Path) -> bool:
    return (folder / "setup.py").is_file() or bool({"project", "build-system"} & pyproject(folder).keys())


def guesses_packages(folder: Path) -> bool:
    """Whether setuptools takes each folder here for a package. It refuses to build once it finds several."""
    stated = pyproject(folder)
    try:
        backend = stated.get("build-system", {}).get("build-backend", "setuptools")
        settings = [str(stated.get("tool", {}).get("setuptools")), *map(_text, folder.glob("setup.*"))]
    except AttributeError:
        return False  # A table that is none stops every build, and this only gives advice.
    told = re.search(r"""\b(packages|(py|ext)[-_]modules|package[-_]dir)['"]?\s*[=:.]""", " ".join(settings))
    return is_python_package(folder) and "setuptools" in str(backend) and not told and not (folder / "src").is_dir()


def read_by_install(folder: Path) -> list[str]:
    """Globs for what installing a Python package reads beside its `pyproject.toml`."""
    computes = any(_showing(folder, {"setup.py": "", "pyproject.toml": r"^\s*dynamic\s*="}))
    return [*_packaged_texts(folder), *(_METADATA if computes else ())]


def _packaged_texts(folder: Path) -> list[str]:
    """Globs for the readme and licences that a package names. It cannot be installed without them."""
    match pyproject(folder):
        case {"project": dict(project), "build-system": _}:
            readme, licence, more = (project.get(key) for key in ("readme", "license", "license-files"))
            names = [readme, *(each.get("file") for each in (readme, licence) if isinstance(each, dict))]
            names += more if isinstance(more, list) else []
            return [f"/{posixpath.normpath(name)}" for name in names if isinstance(name, str) and ".." not in name]
    return []


def _first(folder: Path, locks: list[Lock]) -> Lock | None:
    return next((lock for lock in locks if (folder / lock.file).is_file()), None)


def pyproject(folder: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(_text(folder / "pyproject.toml"))
    except tomllib.TOMLDecodeError:
        return {}  # It gives no hint then. The project's own tools say what is wrong with it.


def _text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""  # Most of the files that are asked for are optional.


_BOUND = r"(?:[<>]=?|[=!~]=)\s*\d[\d.*]*"
_PIN = re.compile(rf"([A-Za-z][\w.+-]*)\s*((?:{_BOUND}(?:\s*,\s*(?=[<>=!~]))?\s*)*)")
_PROGRAMS = {"python": ("python", "python3"), "rust": ("rustc",), "nodejs": ("node",)}

# It puts a command in the checkout's sandbox, if there is one: a tool on PATH may be the checkout's own.
Confine = Callable[[processes.Command], processes.Command]


@cache
def pins(env: str) -> dict[str, str]:
    """Each tool with its version bounds, which may be empty. Parts that are prose are passed over."""
    parts = re.split(r"\s*[,;](?!\s*[<>=!~])\s*|(?<=\d)\s+(?=[A-Za-z])", re.sub(r"\(.*?\)", "", env).strip())
    return {pin[1]: pin[2].strip() for part in parts if (pin := _PIN.fullmatch(part))}


def locate(tool: str, path: str) -> str | None:
    """The program of a tool on `path`, which is spelt like PATH."""
    programs = _PROGRAMS.get(tool.lower(), (tool, tool.lower()))
    return next((found for program in programs if (found := shutil.which(program, path=path))), None)


def version_text(program: str, folder: Path, environment: Mapping[str, str], confine: Confine = copy) -> str:
    """What a program prints when it is asked for its version."""
    flag = {"go": "version", "java": "-version"}.get(Path(program).name, "--version")
    return processes.run(
        confine(processes.Command(shlex.join([program, flag]), folder, environment, timeout=10))
    ).output


def unmet(env: str, folder: Path, environment: Mapping[str, str], confine: Confine = copy) -> Iterator[str]:
    """A message for each tool of `env` that is missing, or whose version is out of bounds."""
    for tool, bounds in pins(env).items():
        if not (program := locate(tool, environment["PATH"])):
            yield f"env asks for {tool}{bounds}, but {tool} is missing from PATH. Install it."
        elif bounds:
            found = re.search(r"\d+(\.\d+)+", version_text(program, folder, environment, confine))
            if found and not _fits(found[0], bounds):
                yield f"env asks for {tool}{bounds}, but {program} is version {found[0]}. Install one that fits."


def _fits(version: str, bounds: str) -> bool:
    """Whether a version is within bounds.

    A bound counts as many digits as it gives, so 20.1 is `==20` and `<=20`. One that makes no sense is met.
    """
    from packaging.specifiers import InvalidSpecifier, Specifier

    for bound in re.findall(_BOUND, bounds):
        digits = None if bound.startswith("~") else bound.count(".") + 1
        with suppress(InvalidSpecifier):
            if not Specifier(bound).contains(".".join(version.split(".")[:digits])):
                return False
    return True
