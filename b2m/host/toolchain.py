"""What a folder's files tell of its language, and of how to make a fresh checkout ready."""

from pathlib import Path
from typing import Literal, NamedTuple

Language = Literal["python", "node", "other"]


class Lock(NamedTuple):
    file: str
    setup: str
    installer: str = ""  # gets the package manager onto a GitHub runner


class Toolchain(NamedTuple):
    language: Language
    setup: str
    installers: list[str]


# Each puts its environment in `.venv`, where gates look first.
PYTHON_LOCKS = [
    Lock("uv.lock", "uv sync --locked", "pipx install uv"),
    Lock("poetry.lock", "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install", "pipx install poetry"),
    Lock("pdm.lock", "pdm sync", "pipx install pdm"),
    Lock("Pipfile.lock", "PIPENV_VENV_IN_PROJECT=1 pipenv sync --dev", "pipx install pipenv"),
]
NODE_LOCKS = [
    Lock("pnpm-lock.yaml", "pnpm install --frozen-lockfile", "corepack enable"),
    Lock("yarn.lock", "yarn install --frozen-lockfile", "corepack enable"),
    Lock("bun.lock", "bun install --frozen-lockfile", "npm install --global bun"),
    Lock("bun.lockb", "bun install --frozen-lockfile", "npm install --global bun"),
    Lock("package-lock.json", "npm ci"),
    Lock("npm-shrinkwrap.json", "npm ci"),
]
PYTHON_SIGNS = ["pyproject.toml", "setup.py", "setup.cfg", "requirements*.txt", "pytest.ini"]


def detect(folder: Path) -> Toolchain:
    def first(locks: list[Lock]) -> Lock | None:
        return next((lock for lock in locks if (folder / lock.file).is_file()), None)

    def holds(*patterns: str) -> bool:
        return any(any(folder.glob(pattern)) for pattern in patterns)

    python, node = first(PYTHON_LOCKS), first(NODE_LOCKS)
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
