"""What is taken from a project's own tasks. Nothing is run."""

import json
import subprocess

import pytest

from b2m.core.project import Project
from b2m.discovery import linters, setups
from b2m.discovery.tasks import Tasks
from b2m.runners.ava import RUNNER as AVA
from b2m.runners.unittest import RUNNER as UNITTEST

WORKFLOW = ".github/workflows/ci.yml"


def project_with(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return Project(folder)


def scripts(**named):
    return {"package.json": json.dumps({"scripts": named, "devDependencies": {"a": "1"}})}


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        ({WORKFLOW: "jobs: {a: {steps: [{run: uv run mypy ., working-directory: a}]}}"}, ["cd a && mypy ."]),
        ({WORKFLOW: "jobs: {a: {steps: [{run: 'mypy ${{ matrix.x }}'}, {run: mypy --version}]}}"}, []),
        (
            scripts(fix='prettier --write "**/*.js" *.md && npm publish'),
            ["npx --no -- prettier --check '**/*.js' *.md"],
        ),
        ({"Makefile": "PY = python3\nSRC := a b\nlint:\n\t@$(PY) -m black \\\n\t$(SRC)\n"}, ["black --check a b"]),
        (
            {"Makefile": "lint:\n\tcd web && npx xo\n\tflake8\n"},
            ["cd web && npx --no -- xo", "flake8 --extend-exclude=.venv"],
        ),
        ({"justfile": 'src := "a"\nlint *args:\n  pylint {{ src }}\n'}, ["pylint a"]),
        ({"tox.ini": "[testenv:x]\ncommands =\n  {envpython} -m mypy {posargs:src}\n"}, ["mypy src"]),
        ({"tox.toml": '[env.x]\ncommands = [["mypy", {replace = "posargs"}]]'}, ["mypy"]),
        ({".pre-commit-config.yaml": "repos: [{hooks: [{id: ruff, args: [--fix]}]}]"}, ["ruff check --no-fix ."]),
        ({"Makefile": "quiet:\n\truff check --add-noqa .\n"}, ["ruff check --no-fix ."]),
        (scripts(quiet="eslint --suppress-all ."), ["npx --no -- eslint ."]),
        ({WORKFLOW: "jobs: [", "package.json": "[]", "tox.ini": "x", ".pre-commit-config.yaml": "1"}, []),
    ],
)
def test_linters_are_taken_as_checks(tmp_path, files, commands):
    project = project_with(tmp_path, files)
    assert [use.command for use in linters.uses(project, Tasks(project))] == commands


@pytest.mark.parametrize(
    ("files", "command", "step"),
    [
        (scripts(test="jest", posttest="npm run x", x="semantic-release"), "npm test", "semantic-release"),
        ({"Makefile": "test:\n\t./a.sh\n", "a.sh": "git push"}, "make test", "git push"),
        ({"Makefile": "test: test\n\tcargo test --release\ndeploy:\n\tscp a b:\n"}, "make test", None),
    ],
)
def test_a_step_that_ships_is_found_through_tasks(tmp_path, files, command, step):
    assert Tasks(project_with(tmp_path, files)).shipping(command) == step


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"go.mod": "", "go.sum": ""}, "go mod download && { go test -count=1 -exec true ./... || true; }"),
        ({"Cargo.toml": "", "Cargo.lock": ""}, "cargo fetch --locked"),
        (scripts(prepare="gh-pages && git push"), "npm install --ignore-scripts --no-package-lock"),
        ({"uv.lock": "", "pyproject.toml": "[dependency-groups]\ntests = []"}, "uv sync --locked --group tests"),
        (
            {"a.py": "", "pyproject.toml": "[project]\noptional-dependencies.test = []\n[tool.mypy]"},
            "python3 -m venv .venv && .venv/bin/pip install -q -e '.[test]' pytest mypy",
        ),
    ],
)
def test_the_first_setup_to_try(tmp_path, files, command):
    project = project_with(tmp_path, files)
    tasks = Tasks(project)
    assert setups.candidates(project, tasks, linters.uses(project, tasks))[0].command == command


def test_unittest_is_read_test_by_test(tmp_path):
    tests = """
import unittest
class T(unittest.TestCase):
    def test_a(self): "Has a docstring."
    def test_b(self): self.fail("ok")
    def test_c(self): self.skipTest("ok")
    def test_d(self):
        with self.subTest(n=1): self.fail()
    def test_e(self): print("FAIL")
"""
    project_with(tmp_path, {"test_it.py": tests})
    subprocess.run(f"B2M_REPORT=out; {UNITTEST.command_for('')}", shell=True, cwd=tmp_path)
    text = (tmp_path / "out").read_text()
    verdicts = {case.name[-1]: case.verdict for case in UNITTEST.read_report(text, tmp_path)}
    assert verdicts == {"a": "passed", "b": "failed", "c": "skipped", "d": "failed", "e": "passed"}
    assert UNITTEST.read_report(text.partition("Ran 5")[0], tmp_path) is None


def test_ava_is_read_only_if_it_ended(tmp_path):
    text = "TAP version 13\nok 1 - file \u203a a\nnot ok 2 - b\n  ---\nok 3 - c # SKIP\n"
    cases = AVA.read_report(f"{text}\n1..3\n# tests 3\n# pass 1\n# skip 1\n# fail 1\n", tmp_path)
    assert [(case.name, case.verdict) for case in cases] == [("a", "passed"), ("b", "failed"), ("c", "skipped")]
    assert AVA.read_report(text, tmp_path) is None
