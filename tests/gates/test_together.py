"""Gates that share a process in a landing: which may, and that the verdicts are still those of the slow model."""

import json
import random

import pytest

from b2m.core.checks import Check
from b2m.gates.executor import LocalExecutor
from b2m.gates.together import passing_together
from b2m.runners.pytest import RUNNER

import model
from seeds import seeds

PYTEST = 'python -m pytest -q {} --junitxml="$B2M_REPORT"'
PASSES = "def test_it():\n    pass\n"
SKIPS = f"import pytest\n{PASSES}def test_later():\n    pytest.skip()\n"
FAILS_AT_THE_END = (
    "import pytest\n@pytest.fixture(scope='session')\ndef held():\n    yield\n    raise OSError\n"
    "def test_it(held):\n    pass\n"
)


@pytest.mark.parametrize(
    ("command", "files"),
    [
        (PYTEST.format("a/test_a.py a/test_b.py"), ["a/test_a.py", "a/test_b.py"]),
        ("PYTHONPATH=src uv run pytest -x test_a.py", ["test_a.py"]),
        ("/opt/bin/python3.12 -B -m pytest -p no:cacheprovider --junitxml=$B2M_REPORT test_a.py", ["test_a.py"]),
        ("pytest tests", None),
        ("pytest test_a.py::test_it", None),
        ("pytest test_a.py --cov-fail-under=90", None),
        ("pytest --ignore test_a.py", None),
        ("pytest test_a.py && ruff check a.py", None),
        ("rm -r build; pytest test_a.py", None),
        ("pytest $(ls) test_a.py", None),
    ],
)
def test_only_a_plain_run_of_some_files_is_shared(command, files):
    assert (RUNNER.split(command) or [None, None])[1] == files


def test_only_gates_that_are_alike_share_a_process():
    checks = {
        "a": Check(PYTEST.format("x/test_a.py"), 9),
        "b": Check(PYTEST.format("x/test_b.py"), 9, min_tests=3),
        "namesake": Check(PYTEST.format("y/test_a.py"), 9),
        "hasty": Check(PYTEST.format("x/test_c.py"), 1),
        "elsewhere": Check(PYTEST.format("x/test_d.py"), 9, workdir="sub"),
    }
    started = []
    passing_together(checks, lambda shared: started.extend(shared.values()) or {}, 2)
    assert [(each.command, each.timeout) for each in started] == [(PYTEST.format("x/test_a.py x/test_b.py"), 9)]


@pytest.mark.parametrize(
    ("odd", "min_tests", "passing"),
    [
        (PASSES, None, "abc"),
        (PASSES, 2, "ac"),
        (SKIPS, None, "ac"),
        (SKIPS, 1, "abc"),
        ("", None, "ac"),
        ("def test_it():\n    assert False\n", None, "ac"),
        ("import absent\n", None, "ac"),
        ("import os\nos._exit(0)\n", None, ""),
        (f"import pytest\n{PASSES}def test_end():\n    pytest.exit('', returncode=0)\n", None, ""),
        # The report lays this at the door of the last test, which is another gate's.
        (FAILS_AT_THE_END, None, ""),
    ],
)
def test_a_shared_run_passes_no_gate_that_its_own_rules_would_fail(box, odd, min_tests, passing):
    checks = {}
    for name in "abc":
        box.put(f"tests/test_{name}.py", odd if name == "b" else PASSES)
        checks[name] = Check(PYTEST.format(f"tests/test_{name}.py"), 60, min_tests=min_tests if name == "b" else None)
    with LocalExecutor(box.root, box.env, 1, fresh=False) as executor:
        assert "".join(passing_together(checks, lambda shared: executor.run_each(shared, 1), 1)) == passing


# What the work of a contract does. Its gate passes alone unless that is `broken`, `exits`, `skips` or `leans`.
WORK = {
    "sound": "",
    "broken": "WORKS = False",
    "exits": "os._exit(0)",
    "skips": "pytest.skip()",
    "spoils": "sys.spoilt = name",
    "shy": "WORKS = not loaded_before",
    "leans": "WORKS = loaded_before",
}
GREEN = ("sound", "spoils", "shy")
MODULE = """import json, os, sys, pytest
name, loaded_before, sys.loaded = __name__, hasattr(sys, "loaded"), True
WORKS = not hasattr(sys, "spoilt")
exec(json.load(open("kinds.json"))[name])
"""


@pytest.mark.parametrize("seed", seeds(range(30), quick=2))
def test_landings_agree_with_the_model(box, seed):
    """The model knows only how each gate ends alone. No submission lists `kinds.json`, so its edits touch no work.

    A landing may miss one thing: a gate that now passes only beside another. Nothing may close on it, and `verify`
    must find it.
    """
    dice, names = random.Random(seed), [f"c{number}" for number in range(7)]
    world = {"contracts": {name: {"waits_for": []} for name in names}, "attempts": {}, "deprecated": {}}

    def submit(name):
        earlier = names[: names.index(name)]
        imports = dice.sample(earlier, min(len(earlier), dice.randint(0, 1)))
        world["attempts"][f"{name}/first"] = {"meta": {"imports": imports}, "dead_end": None}
        box.put(f"{name}.py", MODULE)
        box.submission(name, imports, [f"{name}.py"])

    def commit(kinds):
        box.put("kinds.json", {name: WORK[kind] for name, kind in kinds.items()})
        box.commit()
        return model.expected(world | {"passing": {name for name in names if kinds[name] in GREEN}})

    box.put(".gitignore", "__pycache__/\n")
    for name in names:
        box.put(f"acceptance/test_{name}.py", f"def test_it():\n    import {name}\n    assert {name}.WORKS\n")
        box.contract(name, PYTEST.format(f"acceptance/test_{name}.py"), serves=None)
    for name in names[:-1]:
        submit(name)
    commit(kinds := {name: dice.choice(GREEN) if dice.random() < 0.2 else "sound" for name in names})

    box.branch("work")
    kinds |= {name: dice.choice([*WORK, "leans"]) for name in dice.sample(names[:-1], dice.randint(1, 2))}
    closes = names[-1:] if dice.random() < 0.5 else []
    for name in closes:
        submit(name)
    want = commit(kinds)
    landing = json.loads(box.finish("land", "--json").stdout)

    blamed = {each["subject"] for each in landing["findings"] if each["level"] == "error"}
    assert all(kinds[name] not in GREEN for name in blamed)
    assert landing["landed"] or want["failed"]
    if landing["landed"]:
        assert {kinds[name] for name in want["failed"]} <= {"leans"}
        assert landing["closed"] == closes
        assert all(want["status"][name] == "done" for name in closes)
        assert json.loads(box.finish("verify", "--json").stdout)["status"] == want["status"]
