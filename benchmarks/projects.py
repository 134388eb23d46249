"""Generated projects. Each holds the same graph three times: for b2m, for ninja and for doit."""

import json
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from benchmarks import graphs
from benchmarks.timing import execute

STAMPS = {"ninja": ".ninja", "doit": ".doit"}

_DODO = """\
import json

DOIT_CONFIG = {"backend": "json", "dep_file": ".doit/state.json"}


def task_gate():
    with open("tasks.json") as tasks:
        yield from json.load(tasks)
"""


@dataclass(frozen=True)
class Shape:
    """With `half_open`, every other leaf has no submission. With `inputs`, every contract has them."""

    size: int
    gate: str = "true"
    half_open: bool = False
    inputs: bool = False


class Project:
    """`unstarted` have no submission, and `done` are those whose gates run."""

    def __init__(self, store: Path, shape: Shape) -> None:
        """Generate it in `store`, unless the same generator has done so before."""
        self.shape, self.graph = shape, graphs.layered(shape.size)
        leaves = [name for name, imports in self.graph.items() if not imports]
        self.unstarted = set(leaves[::2] if shape.half_open else ())
        self.done = self.graph.keys() - graphs.reached_from(self.graph, self.unstarted)
        recipe = repr(shape).encode() + Path(__file__).read_bytes() + Path(graphs.__file__).read_bytes()
        self.root = store / f"{shape.size}-{sha256(recipe).hexdigest()[:8]}"
        finished = self.root / ".git" / "generated"
        if finished.exists():
            self._restore()
        else:
            self._generate()
            finished.touch()

    def source(self, name: str) -> str:
        return f"src/{int(name.rpartition('-')[2]) // 500}/{name}.txt"

    def put(self, path: str, text: str) -> None:
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def publish(self, name: str, serves: str | None) -> None:
        contract = {
            "name": name,
            "title": f"The {name}",
            "interface": f"{name} takes a value and gives another one back.",
            "acceptance": self.shape.gate,
            "nl_description": f"A generated contract, {name}.",
            "serves": serves,
            "env": "",
        }
        narrowed: dict[str, list[str]] = {"inputs": []} if self.shape.inputs else {}
        self.put(f"contracts/{name}.json", json.dumps(contract | narrowed, indent=2))

    def submit(self, name: str, imports: list[str]) -> None:
        kind = "decomposition" if imports else "implementation"
        submission = {"contract": name, "kind": kind, "imports": imports, "files": [self.source(name)]}
        self.put(f"impl/{name}/first/meta.json", json.dumps(submission, indent=2))
        self.put(self.source(name), f"{name}\n")

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Undo every edit afterwards."""
        try:
            yield
        finally:
            self._restore()

    def _generate(self) -> None:
        print(f"Generating {self.shape.size:,} contracts in {self.root} ...", file=sys.stderr)
        shutil.rmtree(self.root, ignore_errors=True)
        parents = {child: name for name, imports in self.graph.items() for child in imports}
        for name, imports in self.graph.items():
            self.publish(name, parents.get(name))
            if name not in self.unstarted:
                self.submit(name, imports)
        self.put("build.ninja", "\n".join(self._ninja_lines()) + "\n")
        self.put("dodo.py", _DODO)
        self.put("tasks.json", json.dumps(list(self._doit_tasks())))
        self.put(".gitignore", "".join(f"{folder}/\n" for folder in [*STAMPS.values(), "__pycache__"]))
        self._git("init", "--quiet", "--initial-branch", "main")
        self._git("add", "--all")
        self._git("commit", "--quiet", "--message", "Generate")

    def _steps(self, tool: str) -> Iterator[tuple[str, str, list[str]]]:
        """For a build tool: each name, the stamp that its gate leaves, and the files that the stamp depends on."""
        for name, imports in self.graph.items():
            own = [] if name in self.unstarted else [f"impl/{name}/first/meta.json", self.source(name)]
            below = [f"{STAMPS[tool]}/{child}" for child in imports]
            yield name, f"{STAMPS[tool]}/{name}", [f"contracts/{name}.json", *own, *below]

    def _ninja_lines(self) -> Iterator[str]:
        yield f"builddir = {STAMPS['ninja']}"
        yield f"rule gate\n  command = {self.shape.gate.replace('$', '$$')} && : > $out"
        for name, stamp, needs in self._steps("ninja"):
            yield f"build {stamp}: {'phony' if name in self.unstarted else 'gate'} {' '.join(needs)}"

    def _doit_tasks(self) -> Iterator[dict[str, object]]:
        for name, stamp, needs in self._steps("doit"):
            yield {
                "name": name,
                "actions": [f"{self.shape.gate} && : > {stamp}"],
                "file_dep": needs,
                "targets": [stamp],
            }

    def _restore(self) -> None:
        self._git("reset", "--quiet", "--hard")
        self._git("clean", "--quiet", "--force", "-d")

    def _git(self, *arguments: str) -> None:
        settings = ["-c", "user.name=bench", "-c", "user.email=bench@example.org", "-c", "gc.auto=0"]
        execute(["git", *settings, *arguments], self.root)
