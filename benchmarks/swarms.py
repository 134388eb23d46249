"""Repositories whose main branch moves, for `land` and `run`. Each gate needs its file, or the audit would refuse."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks import graphs
from benchmarks.timing import Command, execute, locate

_ANSWER = "ANSWER = 42"
_TEST = 'from runpy import run_path\n\n\ndef test_answer():\n    assert run_path("{source}")["ANSWER"] == 42\n'


@dataclass(frozen=True)
class Repository:
    root: Path
    inputs: bool = False
    pytest: bool = False

    def start(self) -> None:
        shutil.rmtree(self.root, ignore_errors=True)
        self._put(".gitignore", "__pycache__/\n")
        self._put("pytest.ini", "[pytest]\naddopts = -p no:cacheprovider\n")
        self.git("init", "--quiet", "--initial-branch", "main")
        for setting in (("user.name", "bench"), ("user.email", "bench@example.org"), ("gc.auto", "0")):
            self.git("config", *setting)

    def publish(self, name: str, serves: str | None = None) -> None:
        gate = f"test -s src/{name}.py"
        if self.pytest:
            gate = f'python -m pytest -q acceptance/test_{name}.py --junitxml="$B2M_REPORT"'
            self._put(f"acceptance/test_{name}.py", _TEST.format(source=f"src/{name}.py"))
        stated = {"name": name, "title": f"The {name}", "interface": f"src/{name}.py has ANSWER.", "acceptance": gate}
        narrowed = {"inputs": ["pytest.ini"]} if self.inputs else {}
        rest = {"nl_description": "", "serves": serves, "env": ""}
        self._put(f"contracts/{name}.json", json.dumps({**stated, **rest, **narrowed}, indent=2))

    def submit(self, name: str, imports: Sequence[str] = ()) -> None:
        kind = "decomposition" if imports else "implementation"
        submission = {"contract": name, "kind": kind, "imports": imports, "files": [f"src/{name}.py"]}
        self._put(f"impl/{name}/first/meta.json", json.dumps(submission, indent=2))
        self._put(f"src/{name}.py", f"{_ANSWER}\n")

    def commit(self) -> None:
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", "Generate")

    def git(self, *arguments: str) -> None:
        execute(["git", *arguments], self.root)

    def _put(self, path: str, text: str) -> None:
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)


def run(repository: Repository, size: int, jobs: int, sleep: float) -> Command:
    """`b2m run` on independent Open contracts, with a scripted agent that sleeps and then writes the answer."""
    names = {f"part-{number}" for number in range(size)}
    agent = f"sleep {sleep}; mkdir -p src; echo '{_ANSWER}' > src/$B2M_CONTRACT.py"

    def prepare() -> None:
        repository.start()
        for name in names:
            repository.publish(name)
        repository.commit()

    def is_right(output: str) -> bool:
        report = json.loads(output)
        return set(report["closed"]) == names and report["attempts"] == size

    return Command(
        [locate("b2m"), "run", "--agent", agent, "-j", str(jobs), "--json"], repository.root, is_right, prepare
    )


def land(repository: Repository, size: int) -> Command:
    """`b2m land` of one more solved contract each time, on a map that is all Done."""
    graph = graphs.layered(size)
    parents = {child: name for name, imports in graph.items() for child in imports}
    repository.start()
    for name, imports in graph.items():
        repository.publish(name, parents.get(name))
        repository.submit(name, imports)
    repository.commit()
    added: list[str] = []

    def prepare() -> None:
        added.append(f"added-{len(added)}")
        repository.git("switch", "--quiet", "--force-create", "work", "main")
        repository.publish(added[-1])
        repository.submit(added[-1])
        repository.commit()
        repository.git("switch", "--quiet", "main")

    def is_right(output: str) -> bool:
        return bool(json.loads(output)["closed"] == added[-1:])

    return Command([locate("b2m"), "land", "work", "--json"], repository.root, is_right, prepare)
