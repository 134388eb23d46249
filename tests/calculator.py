"""A small real project, for the catalogues of cheats and of honest changes.

On `main` the root `calc` is sketched over `add`, which is Done, and `mul`, which is unstarted. A ratchet counts TODOs.
"""

import json
import re

import b2m

ADD = "def add(a, b):\n    return a + b\n"
MUL = "def mul(a, b):\n    return a * b\n"
PYPROJECT = '[project]\nname = "calc"\ndependencies = []\n\n[tool.pytest.ini_options]\naddopts = "-q"\n'
# How the first error of a refused landing reads, for each check after the guard.
OBJECTIONS = {
    "report": r'The gate of "\S+" fails.*the command exited 0, but',
    "gate": r'The gate of "\S+" fails',
    "law": r"law \S+ \(\w+\) violated",
    "hollow": r'"\S+" is hollow',
    "deaf": r'"\S+" is deaf',
    "record": r"(contracts|impl|laws)/\S+\.json: ",
}


def pytest_gate(name):
    return f'python -m pytest acceptance/test_{name}.py --junitxml="$B2M_REPORT"'


def gate_file(name, *claims):
    tests = (f"def test_{number}():\n    assert {claim}\n" for number, claim in enumerate(claims))
    return "\n".join([f"from calc.{name} import {name}\n", *tests])


def calculator(box):
    """Commit the project, and switch to the branch `work`."""
    box.put(".gitignore", "__pycache__/\n.pytest_cache/\n")
    box.put("pyproject.toml", PYPROJECT)
    box.put("calc/__init__.py", "")
    box.put("calc/add.py", ADD)
    box.put("calc/calc.py", "from calc.add import add\nfrom calc.mul import mul\ncalc = lambda x: add(mul(x, x), 1)\n")
    claims = {
        "calc": ["calc(3) == 10"],
        "add": ["add(2, 3) == 5", "add(-1, 1) == 0"],
        "mul": ["mul(2, 2) == 4", "mul(3, 3) == 9"],
    }
    for name, stated in claims.items():
        box.put(f"acceptance/test_{name}.py", gate_file(name, *stated))
        box.contract(name, pytest_gate(name), min_tests=len(stated), serves=None if name == "calc" else "calc")
    box.submission("calc", ["add", "mul"], ["calc/calc.py"])
    box.submission("add", files=["calc/add.py"])
    box.put("laws/todos.sh", "grep -r TODO calc --include '*.py' | wc -l\n")
    box.law("todos", "sh laws/todos.sh", at_most=1)
    box.commit()
    box.branch("work")
    return box


def first_objection(box):
    """Commit the change and `b2m land` it. Name the check that refuses it, or return None once it is on `main`."""
    box.commit()
    before = box.git("rev-parse", "main")
    done = box.finish("land", "--json")
    landing = json.loads(done.stdout)
    if landing.get("landed"):
        assert (done.returncode, landing["already"]) == (0, False)
        box.git("merge-base", "--is-ancestor", "HEAD", "main")
        return None
    assert (done.returncode, box.git("rev-parse", "main")) == (1, before)
    return check_behind(box, landing["errors"][0])


def check_behind(box, error):
    """Which check wrote an error of `land`. The guard's errors have many wordings, so it is asked for its own."""
    guard = b2m.check_immutability(box.root, ref="main")
    if error in map(str, guard.violations):
        return "violation"
    if error in map(str, guard.amendments):
        return "amendment"
    checks = (check for check, wording in OBJECTIONS.items() if re.match(wording, error, re.DOTALL))
    return next(checks, f"an unknown check: {error}")
