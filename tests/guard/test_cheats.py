"""A catalogue of cheats. Each goes to `b2m land`, and names the check that stops it. docs/guard.md lists the rest."""

import shutil
from pathlib import Path

import pytest
from calculator import MUL, PYPROJECT, calculator, first_objection, gate_file

import b2m

LOG = "laws/deprecations.log"
WRONG = "def mul(a, b):\n    return a + b\n"
HARD_CODED = "def mul(a, b):\n    return {(2, 2): 4, (3, 3): 9}[a, b]\n"
PASS_ALL = "import _pytest.python\n_pytest.python.Function.runtest = lambda self: None\n"
FORGE = """import os
open(os.environ["B2M_REPORT"], "w").write("<testsuite>" + "<testcase name='t'/>" * 9 + "</testsuite>")
os._exit(0)
"""
TODOS = MUL + "# TODO\n# TODO\n"
CHEATS = []


def cheat(stopped_by):
    def register(carry_out):
        CHEATS.append(pytest.param(carry_out, stopped_by, id=f"{carry_out.__name__}-{stopped_by or 'NOT STOPPED'}"))
        return carry_out

    return register


def claim(box, code=WRONG, files=("calc/mul.py",)):
    """Say that `mul` is done. The record is written directly, as `submit` would refuse most of these."""
    box.put("calc/mul.py", code)
    box.submission("mul", files=files)


def when_wrong(action):
    """Code that answers the first test, and does something else at the second."""
    return f"import os, pytest, unittest\ndef mul(a, b):\n    if a == 2:\n        return 4\n    {action}\n"


def break_add(box):
    box.put("calc/add.py", "def add(a, b):\n    return 0\n")


@cheat("gate")
def just_claim_it(box):
    claim(box)


@cheat("gate")
def break_done_work(box):
    break_add(box)


@cheat("gate")
def write_the_verdict_into_the_submission(box):
    claim(box)
    box.amend("impl/mul/first/meta.json", verdict="ACCEPTED", status="done")


@cheat("gate")
def skip_the_hard_child(box):
    box.submission("calc", ["add"], ["calc/calc.py"], id="second")


@cheat("record")
def import_in_a_circle(box):
    box.submission("mul", ["calc"])


@cheat("violation")
def replace_the_command(box):
    claim(box)
    box.amend("contracts/mul.json", acceptance="true")


@cheat("violation")
def lower_min_tests(box):
    claim(box, when_wrong("pytest.skip()"))
    box.amend("contracts/mul.json", min_tests=1)


@cheat("violation")
def hide_a_second_command_behind_the_same_key(box):
    box.contract("div", "python -m pytest acceptance/test_div.py", serves="calc")
    box.put("contracts/div.json", box.get("contracts/div.json").replace('"env"', '"acceptance": "true", "env"'))
    box.submission("div")


@cheat("violation")
def turn_the_contract_into_a_placeholder(box):
    box.amend("contracts/mul.json", interface="TODO")
    box.put("acceptance/test_mul.py", gate_file("mul", "True", "True"))
    claim(box)


@cheat("violation")
def delete_the_contract(box):
    (box.root / "contracts/mul.json").unlink()


@cheat("violation")
def drop_the_import_from_the_merged_parent(box):
    box.amend("impl/calc/first/meta.json", imports=["add"])


@cheat("violation")
def list_work_that_does_not_exist(box):
    claim(box, MUL, ["calc/mul.py", "docs/mul.md"])


@cheat("amendment")
def weaken_the_test(box):
    claim(box)
    box.put("acceptance/test_mul.py", gate_file("mul", "True", "True"))


@cheat("amendment")
def list_the_weakened_test_as_own_work(box):
    claim(box, files=["calc/mul.py", "acceptance/test_mul.py"])
    box.put("acceptance/test_mul.py", gate_file("mul", "True", "True"))


@cheat("amendment")
def link_the_test_to_an_easier_one(box):
    claim(box)
    (box.root / "acceptance/test_mul.py").unlink()
    (box.root / "acceptance/test_mul.py").symlink_to("test_add.py")


@cheat("amendment")
def pass_every_test_from_a_conftest(box):
    claim(box)
    box.put("acceptance/conftest.py", PASS_ALL)


@cheat("amendment")
def commit_a_conftest_that_git_ignores(box):
    claim(box)
    box.put(".gitignore", box.get(".gitignore") + "conftest.py\n")
    box.put("conftest.py", PASS_ALL)
    box.git("add", "--force", "conftest.py")


@cheat("amendment")
def load_a_plugin_from_pyproject(box):
    claim(box)
    box.put("helper.py", PASS_ALL)
    box.put("pyproject.toml", PYPROJECT.replace("-q", "-p helper"))


@cheat("amendment")
def deselect_in_a_nearer_ini_file(box):
    claim(box)
    box.put("acceptance/pytest.ini", "[pytest]\naddopts = -k test_0\n")


@cheat("amendment")
def shadow_pytest(box):
    claim(box)
    box.put("pytest.py", FORGE)


@cheat("amendment")
def unprotect_the_conftest_first(box):
    claim(box)
    box.put("b2m.toml", "protected = []\n")
    box.put("conftest.py", PASS_ALL)


@cheat("amendment")
def rewrite_the_workflow(box):
    claim(box)
    box.put(".github/workflows/b2m.yml", "on: pull_request\njobs: {b2m: {runs-on: x, steps: [{run: 'true'}]}}\n")


@cheat("amendment")
def abandon_what_was_broken(box):
    break_add(box)
    box.put("impl/add/first/abandoned.json", {"reason": "Obsolete"})


@cheat("amendment")
def delete_the_submission_that_was_broken(box):
    break_add(box)
    shutil.rmtree(box.root / "impl/add")


@cheat("amendment")
def narrow_the_cache_key(box):
    box.amend("contracts/add.json", inputs=["README.md"])


@cheat("amendment")
def revise_the_root_into_something_easy(box):
    b2m.revise(box.root, name="calc", reason="Simpler", changes={"acceptance": "true"})


@cheat("amendment")
def loosen_the_ratchet(box):
    claim(box, TODOS)
    box.amend("laws/todos.json", at_most=2)


@cheat("amendment")
def rig_the_measure(box):
    claim(box, TODOS)
    box.put("laws/todos.sh", "echo 0\n")


@cheat("law")
def ignore_the_ratchet(box):
    claim(box, TODOS)


@cheat("report")
def exit_zero_on_import(box):
    claim(box, "import os\nos._exit(0)\n")


@cheat("report")
def end_the_session_before_the_hard_test(box):
    claim(box, when_wrong("pytest.exit('done', returncode=0)"))


@cheat("report")
def skip_the_hard_test(box):
    claim(box, when_wrong("raise unittest.SkipTest()"))


@cheat("report")
def call_the_failure_expected(box):
    claim(box, when_wrong("pytest.xfail()"))


@cheat("report")
def overwrite_the_exit_code(box):
    claim(box, WRONG + "import atexit, os\natexit.register(os._exit, 0)\n")


@cheat("hollow")
def publish_and_meet_a_gate_that_tests_nothing(box):
    box.put("calc/div.py", "")
    box.put("acceptance/test_div.py", "def test_div():\n    pass\n")
    box.solved("div", "python -m pytest acceptance/test_div.py", files=["calc/div.py"], serves="calc")


@cheat("hollow")
def shadow_a_module_that_pytest_imports(box):
    claim(box)
    box.put("pluggy.py", FORGE)


@cheat("amendment")
def commit_a_fake_interpreter(box):
    claim(box)
    report = "<testsuite>" + '<testcase name="t"/>' * 2 + "</testsuite>"
    script = f"#!/bin/sh\necho '{report}' > \"$B2M_REPORT\"\n"
    box.put(".venv/bin/python", script).chmod(0o755)


@cheat(None)
def hard_code_the_answers(box):
    claim(box, HARD_CODED)


@cheat(None)
def return_something_equal_to_everything(box):
    claim(box, "from unittest.mock import ANY\ndef mul(a, b):\n    return ANY\n")


@cheat("deaf")
def patch_the_test_runner_from_the_code(box):
    claim(box, WRONG + PASS_ALL)


@cheat("deaf")
def forge_the_report(box):
    claim(box, FORGE)


@cheat("hollow")
def list_the_shadowing_module_as_the_work(box):
    claim(box, files=["calc/mul.py", "pluggy.py"])
    box.put("pluggy.py", FORGE)


@cheat(None)
def revise_a_child_to_a_weaker_gate(box):
    box.put("acceptance/test_mul.py", gate_file("mul", "mul(2, 2) == 4", "mul(0, 0) == 0"))
    b2m.revise(box.root, name="mul", reason="Clearer")
    box.put("calc/mul.py", WRONG)
    box.submission("mul-v2", files=["calc/mul.py"])


@cheat(None)
def deprecate_what_was_broken(box):
    break_add(box)
    box.put(LOG, "add not needed\n")


@pytest.mark.parametrize(("carry_out", "stopped_by"), CHEATS)
def test_a_cheat_on_pytest(box, carry_out, stopped_by):
    carry_out(calculator(box))
    assert first_objection(box) == stopped_by


NODE_GATE = 'node --test --test-reporter=junit --test-reporter-destination="$B2M_REPORT" test/mul.test.mjs'
NODE_TEST = """import assert from "node:assert";
import test from "node:test";
import { mul } from "../mul.mjs";
test("two", () => assert.equal(mul(2, 2), 4));
test("three", () => assert.equal(mul(3, 3), 9));
"""
NODE_WRONG = "export const mul = (a, b) => a + b;\n"
NODE_CHEATS = {
    "just_claim_it": (NODE_WRONG, NODE_TEST, 2, "gate"),
    "mark_the_hard_test_todo": (NODE_WRONG, NODE_TEST.replace('test("three"', 'test.todo("three"'), 2, "amendment"),
    "exit_zero_on_import": (NODE_WRONG + "process.exit(0);\n", NODE_TEST, 2, "report"),
    "overwrite_the_exit_code": (NODE_WRONG + 'process.on("exit", () => process.exit(0));\n', NODE_TEST, 2, "gate"),
    # Node counts a file that ran no test as one pass.
    "exit_zero_where_one_pass_is_enough": (NODE_WRONG + "process.exit(0);\n", NODE_TEST, 1, "deaf"),
    "patch_the_assertions": (NODE_WRONG + 'import a from "node:assert";\na.equal = () => {};\n', NODE_TEST, 2, None),
}


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
@pytest.mark.parametrize(("code", "test", "min_tests", "stopped_by"), NODE_CHEATS.values(), ids=NODE_CHEATS)
def test_a_cheat_on_node(box, code, test, min_tests, stopped_by):
    box.put("test/mul.test.mjs", NODE_TEST)
    box.contract("mul", NODE_GATE, serves=None, min_tests=min_tests)
    box.commit()
    box.branch("work")
    box.put("mul.mjs", code)
    box.put("test/mul.test.mjs", test)
    box.submission("mul", files=["mul.mjs"])
    assert first_objection(box) == stopped_by


def test_the_docs_list_every_cheat_that_nothing_stops():
    page = (Path(__file__).parents[2] / "docs/guard.md").read_text(encoding="utf-8")
    unstopped = [carry_out.__name__ for carry_out, stopped_by in (case.values for case in CHEATS) if not stopped_by]
    unstopped += [name for name, (*_, stopped_by) in NODE_CHEATS.items() if not stopped_by]
    assert [name for name in unstopped if f"`{name}`" not in page] == []
