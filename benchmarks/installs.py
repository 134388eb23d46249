"""Runs in projects whose `setup` installs real packages, from the registry that uv or npm is set up to use."""

import json
from dataclasses import dataclass, replace

from benchmarks import swarms
from benchmarks.timing import Command, execute, locate


@dataclass(frozen=True)
class Manager:
    """`locking` writes the lock file from the manifest. `use` fails unless the package is installed."""

    manifest: str
    text: str
    lock: str
    locking: tuple[str, ...]
    setup: str
    use: str


MANAGERS = {
    "uv": Manager(
        "pyproject.toml",
        '[project]\nname = "bench"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = ["pytest==8.3.4"]\n',
        "uv.lock",
        ("lock",),
        "uv sync --locked",
        ".venv/bin/python -c 'import iniconfig'",
    ),
    "npm": Manager(
        "package.json",
        '{"name": "bench", "devDependencies": {"typescript": "5.6.3"}}\n',
        "package-lock.json",
        ("install", "--package-lock-only", "--no-audit"),
        "npm ci --no-audit",
        "test -x node_modules/.bin/tsc",
    ),
}


def run(repository: swarms.Repository, tool: str, size: int, warm: bool, *flags: str) -> Command:
    """`b2m run -j 2` from empty slots."""
    manager, root = MANAGERS[tool], repository.root
    plain = swarms.run(repository, size, jobs=2, sleep=0)
    tally = root.with_suffix(".tally")

    def prepare() -> None:
        plain.prepare()
        execute([locate("b2m"), "cache", "clear"], root)
        tally.mkdir(exist_ok=True)
        (tally / "setups").write_text("")
        settings = {"setup": f"{manager.setup} && {manager.use} && echo >> '{tally}/setups'"}
        inputs = {"setup_inputs": [manager.lock, manager.manifest]} if warm else {}
        lines = [f"{key} = {json.dumps(value)}\n" for key, value in (settings | inputs).items()]
        (root / "b2m.toml").write_text("".join(lines) + f"[run]\nwritable = [{json.dumps(str(tally))}]\n")
        (root / ".gitignore").write_text("__pycache__/\n.venv/\nnode_modules/\n")
        (root / manager.manifest).write_text(manager.text)
        execute([locate(tool), *manager.locking], root)
        repository.commit()

    return replace(plain, argv=[*plain.argv, *flags], prepare=prepare)


def setups(repository: swarms.Repository) -> int:
    """How often `setup` ran in the last run."""
    return (repository.root.with_suffix(".tally") / "setups").stat().st_size
