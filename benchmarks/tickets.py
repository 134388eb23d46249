"""A library with a pytest suite, and tickets that a scripted agent drafts, builds and challenges. Each adds a test."""

import json
import shlex
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from benchmarks.swarms import Repository
from benchmarks.timing import Command, execute, forget_slots, locate

_PYTEST = "python -m pytest -q {} --junitxml=$B2M_REPORT"
_BUSY = """\
from time import process_time


def test_busy():
    end = process_time() + {seconds}
    while process_time() < end:
        sum(range(9999))
"""
_WRITE_TEST = 'printf "def test_$N():\\n    import $N\\n    assert $N.X == 1\\n" > tests/test_$N.py'
_WRITE_WORK = "echo 'X = 1' > $N.py"
_RECORD = json.dumps({"name": "@N@", "interface": "X is 1", "acceptance": _PYTEST.format("tests/test_@N@.py")})
# Every call takes from one to three times the pause, by a checksum of what it is for.
_AGENT = f"""\
N=$B2M_CONTRACT
sleep "$(echo $N $B2M_TURN | cksum | awk -v pause=$1 '{{print pause * (1 + $1 % 201 / 100)}}')"
case $B2M_TURN in
draft) {_WRITE_TEST}; echo {shlex.quote(_RECORD)} | sed "s/@N@/$N/g" > "$B2M_RECORD";;
work) {_WRITE_WORK};;
challenge) echo '{{"findings": []}}' > "$B2M_FINDINGS";;
esac
"""


def night(root: Path, size: int, seconds: float, jobs: int, pause: float) -> Command:
    """One `b2m run` with default settings, which takes all the tickets from their drafts to their landings.

    With one job, each ticket waits for the one before it. Else the agent would outrun the queue, and fill batches.
    """
    names = _names(size)

    def prepare() -> None:
        _start(root, seconds)
        _add(root, names, in_turn=jobs == 1)

    return Command(_run(size, jobs, pause), root, lambda out: set(json.loads(out)["closed"]) == set(names), prepare)


def plain_ci(root: Path, size: int, seconds: float) -> Command:
    """The same tests and work, with one run of the suite after each."""
    step = f"{_WRITE_TEST}; {_WRITE_WORK}; B2M_REPORT=.git/report.xml; {_PYTEST.format('tests')}"
    argv = ["sh", "-ec", f"for N; do {step}; done", "sh", *_names(size)]
    return Command(argv, root, lambda out: f"{size + 1} passed" in out, lambda: _start(root, seconds))


def starts(root: Path, size: int) -> list[int]:
    """How often pytest starts for each ticket, where each has a run of its own. A confined one could keep no tally."""
    tally, counts = root.with_name("pytest-starts"), []
    _start(root, 0)
    (root / "conftest.py").write_text(f"with open({str(tally)!r}, 'a') as file:\n    file.write('.')\n")
    for name in _names(size):
        _add(root, [name])
        tally.write_text("")
        execute([*_run(1, 1, 0), "--no-sandbox"], root)
        counts.append(tally.stat().st_size)
    return counts


def _names(size: int) -> list[str]:
    return [f"feature{number}" for number in range(size)]


def _start(root: Path, seconds: float) -> None:
    forget_slots()
    Repository(root).start()
    (root / "tests").mkdir()
    (root / "tests/test_busy.py").write_text(_BUSY.format(seconds=seconds))
    # Else each start would load the plugins that b2m's own tests need.
    (root / "pytest.ini").write_text("[pytest]\naddopts = --disable-plugin-autoload\n")
    (root / "agent.sh").write_text(_AGENT)
    Repository(root).commit()
    execute([locate("b2m"), "init", "--suite", _PYTEST.format("tests")], root)


def _add(root: Path, names: Sequence[str], in_turn: bool = False) -> None:
    waits = {name: f"  Depends on: {earlier}\n" for earlier, name in pairwise(names) if in_turn}
    (backlog := root.with_name("backlog.md")).write_text(
        "".join(f"- [ ] {name}\n{waits.get(name, '')}" for name in names)
    )
    execute([locate("b2m"), "add", "--from", str(backlog.resolve())], root)
    Repository(root).commit()


def _run(size: int, jobs: int, pause: float) -> list[str]:
    limits = ["-j", str(jobs), "--max-calls", str(6 * size)]
    return [locate("b2m"), "run", "--trust-drafts", "--agent", f"sh agent.sh {pause}", *limits, "--json"]
