"""Repositories whose main branch moves, for `land` and `run`. Each gate needs its file, or the audit would refuse."""

import fcntl
import json
import os
import shlex
import shutil
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks import graphs
from benchmarks.timing import Command, Failure, execute, forget_slots, locate

SANDBOXES = ("--no-sandbox", "--sandbox")

_ANSWER = "ANSWER = 42"
_SOLVE = f"mkdir -p src; echo '{_ANSWER}' > src/$B2M_CONTRACT.py"
_TEST = 'from runpy import run_path\n\n\ndef test_answer():\n    assert run_path("{source}")["ANSWER"] == 42\n'


@dataclass(frozen=True)
class Repository:
    """`ballast` is how many files it has that no contract is about. With a `tally`, each gate run adds a byte there."""

    root: Path
    inputs: bool = False
    pytest: bool = False
    ballast: int = 0
    tally: Path | None = None

    def start(self) -> None:
        shutil.rmtree(self.root, ignore_errors=True)
        self._put(".gitignore", "__pycache__/\n")
        self._put("pytest.ini", "[pytest]\naddopts = -p no:cacheprovider\n")
        for number in range(self.ballast):
            self._put(f"lib/{number // 100}/module_{number}.py", f"VALUE = {number}\n" * 80)
        self.git("init", "--quiet", "--initial-branch", "main")
        for setting in (("user.name", "bench"), ("user.email", "bench@example.org"), ("gc.auto", "0")):
            self.git("config", *setting)

    def publish(self, name: str, serves: str | None = None) -> None:
        gate = f"test -s src/{name}.py"
        if self.pytest:
            gate = f'python -m pytest -q acceptance/test_{name}.py --junitxml="$B2M_REPORT"'
            self._put(f"acceptance/test_{name}.py", _TEST.format(source=f"src/{name}.py"))
        if self.tally:
            gate = f"echo >> {shlex.quote(str(self.tally))}; {gate}"
        stated = {"name": name, "title": f"The {name}", "interface": f"src/{name}.py has ANSWER.", "acceptance": gate}
        narrowed = {"inputs": ["pytest.ini"]} if self.inputs else {}
        rest = {"nl_description": "", "serves": serves, "env": ""}
        self._put(f"contracts/{name}.json", json.dumps({**stated, **rest, **narrowed}, indent=2))

    def submit(self, name: str, imports: Sequence[str] = ()) -> None:
        kind = "decomposition" if imports else "implementation"
        submission = {"contract": name, "kind": kind, "imports": imports, "files": [f"src/{name}.py"]}
        self._put(f"impl/{name}/first/meta.json", json.dumps(submission, indent=2))
        self._put(f"src/{name}.py", f"{_ANSWER}\n")

    def lay_out(self, graph: graphs.Graph, unstarted: Collection[str] = ()) -> None:
        """Start anew with a whole map, committed."""
        parents = {child: name for name, imports in graph.items() for child in imports}
        self.start()
        for name, imports in graph.items():
            self.publish(name, parents.get(name))
            if name not in unstarted:
                self.submit(name, imports)
        self.commit()

    def commit(self) -> None:
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", "Generate")

    def git(self, *arguments: str) -> None:
        execute(["git", *arguments], self.root)

    def _put(self, path: str, text: str) -> None:
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)


def sleeper(seconds: float) -> str:
    """A scripted agent that sleeps and then writes the answer."""
    return f"sleep {seconds}; {_SOLVE}" if seconds else _SOLVE


def run(repository: Repository, size: int, jobs: int, sleep: float, flag: str = "--no-sandbox") -> Command:
    """`b2m run` on independent Open contracts, whose agent is a `sleeper`."""
    names = {f"part-{number}" for number in range(size)}
    agent = sleeper(sleep)

    def prepare() -> None:
        forget_slots()
        repository.start()
        for name in names:
            repository.publish(name)
        repository.commit()
        if repository.ballast:
            repository.git("repack", "-adq")

    def is_right(output: str) -> bool:
        report = json.loads(output)
        return set(report["closed"]) == names and report["attempts"] == size

    return Command(_run(agent, jobs, size, flag), repository.root, is_right, prepare)


def _run(agent: str, jobs: int, size: int, flag: str = "--no-sandbox") -> list[str]:
    return [locate("b2m"), "run", flag, "--agent", agent, "-j", str(jobs), "--max-calls", str(2 * size), "--json"]


def checkout(repository: Repository) -> Command:
    """Git writes all the files of a repository's main branch into a new folder."""
    copy = repository.root.with_name("fresh-checkout")
    return Command(
        ["git", "clone", "--quiet", "--shared", str(repository.root), str(copy)],
        repository.root,
        lambda _: (copy / "pytest.ini").exists(),
        lambda: shutil.rmtree(copy, ignore_errors=True),
    )


def gate_runs(root: Path, size: int, bad: int) -> int:
    """How often gates run while `size` changes reach the merge queue together.

    Each passes its own gate, but `bad` of them, spread evenly, each break one of four contracts that were Done.
    """
    repository = Repository(root, tally=root.with_name("gate-runs"))
    names = [f"part-{number:02}" for number in range(size)]
    victims = {names[(2 * each + 1) * size // (2 * bad)]: f"old-{each % 4}" for each in range(bad)}
    repository.start()
    for number in range(4):
        repository.publish(f"old-{number}")
        repository.submit(f"old-{number}")
    for name in names:
        repository.publish(name)
    repository.commit()
    assert repository.tally
    repository.tally.write_text("")
    harm = "".join(f"{name}) : > src/{victim}.py;; " for name, victim in victims.items())
    argv = [*_run(f"{_SOLVE}; case $B2M_CONTRACT in {harm}esac", size, size), "--attempts", "1"]
    with _queue_held(root, until_results=size):
        # A run that leaves contracts Open exits 1.
        output, _ = execute(["sh", "-c", '"$@" || [ $? = 1 ]', "sh", *argv], root)
    if set(json.loads(output)["closed"]) != set(names) - victims.keys():
        raise Failure(f"The wrong changes landed in {root}:\n{output[:1000]}")
    return repository.tally.stat().st_size


@contextmanager
def _queue_held(root: Path, until_results: int) -> Iterator[None]:
    """Take a turn at landing, as a person's `land` would, so that batches do not depend on the machine's speed."""
    (folder := root / ".git/b2m-landing").mkdir()
    descriptor, over = os.open(folder, os.O_RDONLY), threading.Event()
    fcntl.flock(descriptor, fcntl.LOCK_EX)

    def results() -> int:
        return sum(file.read_text().count('"concluded"') for file in root.glob(".git/b2m-runs/*/journal.jsonl"))

    def release() -> None:
        while results() < until_results and not over.wait(0.1):
            pass
        os.close(descriptor)

    threading.Thread(target=release).start()
    try:
        yield
    finally:
        over.set()


def land(repository: Repository, size: int) -> Command:
    """`b2m land` of one more solved contract each time, on a map that is all Done."""
    repository.lay_out(graphs.layered(size))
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


def pytest(repository: Repository, size: int) -> Command:
    """One run of the gates of the map that `land` lays out."""
    files = [f"acceptance/test_{name}.py" for name in graphs.layered(size)]
    argv = [locate("python"), "-m", "pytest", "-q", *files]
    return Command(argv, repository.root, lambda output: f"{size} passed" in output)
