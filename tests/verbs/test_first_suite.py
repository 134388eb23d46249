"""The suite that `init` finds, tries and writes."""

import json
import tomllib

import pytest

from b2m.runners.detect import find
from b2m.system.errors import Refusal
from b2m.verbs.init import init


def package(script="", *needs):
    return json.dumps({"scripts": {"test": script}, "devDependencies": dict.fromkeys(needs, "1")})


@pytest.mark.parametrize(
    ("files", "name", "globs"),
    [
        ({"tests/test_a.py": ""}, "pytest", ["tests/"]),
        ({"a/a_test.py": "", "package.json": package("", "jest")}, "pytest", ["*_test.py"]),
        ({"src/a.spec.ts": "", "package.json": package("vitest run", "jest")}, "vitest", ["*.spec.*"]),
        ({"__tests__/a.js": "", "package.json": "\ufeff" + package("", "jest")}, "jest", ["__tests__/"]),
        ({"test.ts": "", "package.json": package("jest")}, "jest", ["test.*"]),
        ({"test/a.js": "", "package.json": package("node --test")}, "node", ["test/"]),
        ({"Cargo.toml": "", "src/lib.rs": ""}, "cargo", ["tests/"]),
        ({"go.mod": "", "a_test.go": "", "testdata/a": ""}, "go", ["testdata/", "*_test.go"]),
        ({"test/a.js": "", "package.json": package("ava")}, "ava", ["test/"]),
        ({"test/a.js": "", "package.json": package("tape test")}, None, None),
        ({"test.py": ""}, "pytest", ["test.py"]),
        ({"manage.py": "", "shop/tests.py": ""}, "django", ["test*.py"]),
        ({"CMakeLists.txt": "", "tests/a.c": ""}, "ctest", ["tests/"]),
        ({"acceptance/test_a.py": "", "package.json": "[]"}, None, None),
    ],
)
def test_the_runner_is_found(tmp_path, files, name, globs):
    (tmp_path / "package.json").write_text(files.get("package.json", ""), "utf-8")
    found = find(tmp_path, sorted(files))
    assert (found and found.runner.name, found and found.files) == (name, globs)


@pytest.mark.parametrize(
    ("scripts", "start"),
    [
        ({"test": "npm run build && tsc test.ts && jest test.js"}, "npm test -- --ci"),
        ({"pretest": "tsc", "test": "vitest"}, "npm test -- --run"),
        ({"test": "eslint . && tsc --noEmit && jest"}, "npx"),
        ({"test": "tsc && jest && size-limit"}, "npx"),
        ({"test": "tsc && jest --watch"}, "npx"),
    ],
)
def test_a_script_that_builds_first_is_used(tmp_path, scripts, start):
    (tmp_path / "package.json").write_text(json.dumps({"scripts": scripts}))
    assert find(tmp_path, ["a.test.ts", "package.json"]).command.startswith(start)


def test_a_gate_beside_a_file_named_test_is_named_as_jest_wants(box):
    box.put("package.json", package("jest"))
    box.put("test.ts", "")
    assert "shop.gate.test.ts" in init(box.root, root="shop", no_suite=True).created


def test_finding_no_tests_is_said(box):
    assert any("--suite CMD" in line for line in init(box.root).advice)


def suite(box):
    return tomllib.loads(box.get("b2m.toml")).get("suite")


@pytest.mark.parametrize("command", ["true", """echo "it's" \\\n'é\x7f'"""])
def test_a_stated_command_is_added_once_and_as_given(box, command):
    box.put("b2m.toml", "timeout = 5")
    init(box.root, suite=command)
    init(box.root, suite="false")
    assert (suite(box)["command"], tomllib.loads(box.get("b2m.toml"))["timeout"]) == (command, 5)


def test_a_suite_that_does_not_work_is_left_as_a_comment(box):
    box.put("tests/test_a.py", "import not_installed\n")
    assert "shows no passing test" in box.says("init")
    assert suite(box) is None
    assert "# [suite]" in box.get("b2m.toml")


@pytest.mark.parametrize("arguments", [{"suite": " "}, {"suite": "true", "no_suite": True}])
def test_bad_options_write_nothing(box, arguments):
    with pytest.raises(Refusal):
        init(box.root, **arguments)
    assert not box.files()
