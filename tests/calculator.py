"""A small real project, for the catalogues of cheats and of honest changes.

On `main` the root `calc` is sketched over `add`, which is Done, and `mul`, which is unstarted. A ratchet counts TODOs.
"""

import b2m
from b2m.ops.audit import audit

ADD = "def add(a, b):\n    return a + b\n"
MUL = "def mul(a, b):\n    return a * b\n"
PYPROJECT = '[project]\nname = "calc"\ndependencies = []\n\n[tool.pytest.ini_options]\naddopts = "-q"\n'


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
    """Commit the change, and name the first check that refuses it on its way to `main`, if any does."""
    box.commit()
    comparison = b2m.check_immutability(box.root, ref="main")
    if comparison.errors:
        return "violation" if comparison.violations else "amendment"
    verification = b2m.verify(box.root, base="main", cache=False)
    if verification.failed:
        return "report" if verification.gates[verification.failed[0]].exit_code == 0 else "gate"
    if verification.errors:
        return "record" if all(law.ok for law in verification.laws.values()) else "law"
    return next((found.kind for found in audit(box.root, base="main").findings if found.severity == "error"), None)
