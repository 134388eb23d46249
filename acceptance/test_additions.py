"""With `additions = true`, a gate file may gain tests at its end, or be reformatted."""

import pytest

PYTEST = 'python -m pytest -p no:cacheprovider tests/test_lib.py --junitxml="$B2M_REPORT"'
NODE = 'node --test --test-reporter=junit --test-reporter-destination="$B2M_REPORT" tests/lib.test.mjs'
TESTS = "from lib import double\n\ndef test_two():\n    assert double(2) == 4\n"
MORE = "\ndef test_zero():\n    assert double(0) == 0\n"
SCRIPT = """import assert from "node:assert";
import { test } from "node:test";
import { double } from "../lib.mjs";
const tests = { two: () => assert.equal(double(2), 4) };
setImmediate(() => Object.entries(tests).forEach(([name, body]) => test(name, body)));
"""


def project(box, settings="additions = true\n"):
    box.put("b2m.toml", settings)
    box.put("lib.py", "def double(x):\n    return 2 * x\n")
    box.put("tests/test_lib.py", TESTS)
    box.solved("lib", PYTEST, files=["lib.py"], serves=None)
    box.commit()
    box.branch("work")


@pytest.mark.parametrize("text", [TESTS + MORE, "# Tidied.\n" + TESTS.replace("== 4", "== (\n        4\n    )")])
def test_a_new_test_or_a_new_layout_is_no_amendment(box, text):
    project(box)
    box.put("tests/test_lib.py", text)
    box.commit()
    box.run("check-immutability")
    box.run("land")


def test_it_is_one_without_the_setting(box):
    project(box, settings="")
    box.put("tests/test_lib.py", TESTS + MORE)
    box.run("check-immutability", exits=1)


@pytest.mark.parametrize("ending", ["\ndouble = lambda x: 2 * x\n", "\ndef test_two():\n    pass\n"])
def test_what_changes_the_old_tests_is_no_addition(box, ending):
    project(box)
    box.put("tests/test_lib.py", TESTS + ending)
    assert box.data("check-immutability", exits=1)["amendments"][0]["path"] == "tests/test_lib.py"


def test_in_any_language_the_report_must_keep_the_old_tests(box):
    box.put("b2m.toml", "additions = true\n")
    box.put("lib.mjs", "export const double = (x) => 2 * x;\n")
    box.put("tests/lib.test.mjs", SCRIPT)
    box.solved("lib", NODE, files=["lib.mjs"], serves=None)
    box.commit()
    box.branch("work")
    zero = "tests.zero = () => assert.equal(double(0), 0);\n"
    box.put("tests/lib.test.mjs", SCRIPT + zero + "delete tests.two;\n")
    box.commit()
    assert "two" in box.data("land", exits=1)["errors"][0]
    box.run("verify", "--base", "main", exits=1)
    box.put("tests/lib.test.mjs", SCRIPT + zero)
    box.commit()
    box.run("land")
