"""`init` finds how a project is checked, and proves it in a clone."""

import json
import shutil
import tomllib

import pytest

TEST = "def test_it():\n    pass\n"
AGENT = 'echo good > "$B2M_CONTRACT.txt"'


def settings(box):
    return tomllib.loads(box.get("b2m.toml"))


def laws(box):
    found = (json.loads(file.read_text()) for file in box.root.glob("**/laws/*.json"))
    return {law["id"]: law["check"] for law in found}


def program(box, name, script):
    box.elsewhere(box.home / "bin").put(name, f"#!/bin/sh\n{script}\n").chmod(0o755)
    box.env["PATH"] = f"{box.home / 'bin'}:{box.env['PATH']}"


def two_contracts(box):
    for name in "ab":
        box.contract(name, f"grep -qx good {name}.txt", serves=None)
    box.commit()


def test_the_linters_that_pass_become_laws(box):
    box.put("a.py", "x = 1\n")
    box.put("justfile", "tidy:\n    ruff format .\n    ruff check --fix .\n\ntypes:\n    mypy a.py\n")
    program(box, "mypy", "exit 1")
    box.commit()
    assert "mypy" in box.says("init")
    assert laws(box) == {"ruff-format": "ruff format --check .", "ruff-check": "ruff check --no-fix ."}
    box.put("a.py", "import os\n")
    assert "ruff-check" in box.says("verify", exits=1)


def test_the_tests_that_ci_runs_are_tried_away_from_the_persons_files(box):
    box.put(".github/workflows/ci.yml", "on: push\njobs: {a: {steps: [{run: sh run_tests.sh}]}}\n")
    box.put("run_tests.sh", "echo changed > kept; touch litter\n")
    box.put("kept")
    box.commit()
    box.run("init")
    assert settings(box)["suite"]["command"] == "sh run_tests.sh"
    assert (box.get("kept"), "litter" in box.files()) == ("text\n", False)


def test_a_task_that_also_ships_is_never_run(box):
    box.put("Makefile", f"test: upload\n\ttrue\nupload:\n\t{box.tally('shipped')}\n\ttwine upload dist/*\n")
    box.commit()
    assert "twine upload" in box.says("init")
    assert (box.count("shipped"), "suite" in settings(box)) == (0, False)


def test_a_setup_that_fails_is_shown(box):
    box.put("package.json", {})
    box.put("package-lock.json", {})
    program(box, "npm", "echo the lock is stale; exit 1")
    box.commit()
    assert "the lock is stale" in box.says("init")
    assert settings(box)["setup"] == "npm ci"


def test_tests_that_need_an_ignored_file_are_not_taken_to_work(box):
    box.put(".gitignore", "local.py\n")
    box.put("local.py", "")
    box.put("tests/test_it.py", f"import local\n{TEST}")
    box.commit()
    assert "No module named 'local'" in box.says("init")
    assert "suite" not in settings(box)


@pytest.mark.skipif(not shutil.which("bwrap"), reason="It needs bubblewrap.")
def test_the_trial_is_confined(box):
    box.commit()
    box.run("init", "--suite", f"{box.tally('escaped')}; true", env={"B2M_SANDBOX": "1"})
    assert ("suite" in settings(box), box.count("escaped")) == (True, 0)


def test_unittest_is_used_where_the_project_uses_it(box):
    box.put("Makefile", "test:\n\tpython -m unittest discover -s tests\n")
    box.put("tests/test_it.py", "import unittest\nclass T(unittest.TestCase):\n    def test_it(self): pass\n")
    box.commit()
    assert "1 passed" in box.says("init")
    assert "unittest" in settings(box)["suite"]["command"]


def test_each_member_of_a_workspace_is_tested(box):
    box.put("package.json", {"workspaces": ["packages/*"]})
    for name in "ab":
        box.put(f"packages/{name}/package.json", {"scripts": {"test": "node --test"}})
        box.put(f"packages/{name}/it.test.js", f"require('node:test')('{name}', () => {{}})\n")
    program(box, "npm", "true")
    box.commit()
    assert "2 passed" in box.says("init")
    assert settings(box)["suite"]["files"] == ["*.test.*"]


def test_a_changelog_gets_no_conflicts(box):
    box.put("CHANGES.md", "- old\n")
    two_contracts(box)
    box.run("run", "-j", "2", "--agent", f'{box.tally("calls")}; {AGENT}; echo "- $B2M_CONTRACT" >> CHANGES.md')
    assert (box.count("calls"), sorted(box.get("CHANGES.md").splitlines())) == (2, ["- a", "- b", "- old"])


@pytest.mark.parametrize("text", ["", '[suite]\ncommand = "true"\n'])
def test_a_run_and_its_pull_request_say_if_no_suite_is_in_force(box, text):
    box.put("b2m.toml", text)
    two_contracts(box)
    for said in (box.says("run", "--agent", AGENT), box.says("status", "--markdown")):
        assert ("No suite is in force" in said) == (not text)
