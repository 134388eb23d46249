"""Which edits to a gate file count as additions."""

import pytest

import b2m

from sandbox import REPOSITORY

PYTHON = '''"""Tests."""
import os
from lib import double

class TestLib(Base):
    def test_two(self, numbers):
        assert double(2) == 4

if __name__ == "__main__":
    main()
'''
SCRIPT = 'describe("lib", () => {\n  it("two", () => expect(double(2)).toBe(4));\n});\n'
CASES = '[{"in": 2, "out": 4}]'


def more(text):
    return PYTHON.replace("if __name__", f"{text}\n\nif __name__")


ADDITIONS = {
    "line ends": ("t.py", PYTHON, PYTHON.replace("\n", "\r\n")),
    "byte order mark": ("t.py", PYTHON, "\ufeff" + PYTHON),
    "docstring": ("t.py", PYTHON, PYTHON.replace('"""Tests."""', "'''\nTests.  \n'''")),
    "sorted imports": ("t.py", PYTHON, PYTHON.replace("import os\n", "").replace("class", "import os\nclass")),
    "new import": ("t.py", PYTHON, PYTHON.replace("import double", "import double, triple")),
    "method": ("t.py", PYTHON, more("    def test_zero(self): assert not double(0)")),
    "table": ("t.py", PYTHON, more("import pytest\nALL = [1]\n@pytest.mark.parametrize('n', ALL)\ndef test_n(n): ...")),
    "json layout": ("t.json", CASES, '[\n  {"out": 4, "in": 2}\n]\n'),
    "json case": ("t.json", CASES, '[{"in": 2, "out": 4}, {"in": 0, "out": 0}]'),
    "at the end": ("t.js", SCRIPT, SCRIPT + 'it("zero", () => {});\n'),
    "in the last block": ("t.js", SCRIPT, SCRIPT.replace("\n});", '\n  it("zero", () => {\n  });\n});')),
}
AMENDMENTS = {
    "assertion": ("t.py", PYTHON, PYTHON.replace("== 4", "== 4 or True")),
    "other import": ("t.py", PYTHON, PYTHON.replace("from lib", "from fake")),
    "second import": ("t.py", PYTHON, more("from fake import double")),
    "star": ("t.py", PYTHON, more("from fake import *")),
    "same class": ("t.py", PYTHON, more("class TestLib: ...")),
    "same method": ("t.py", PYTHON, more("    def test_two(self): ...")),
    "override": ("t.py", PYTHON, more("    def assertEqual(self, a, b): ...")),
    "fixture in use": ("t.py", PYTHON, more("@fixture\ndef numbers(): return []")),
    "autouse": ("t.py", PYTHON, more("@fixture(autouse=True)\ndef patch(): ...")),
    "mark": ("t.py", PYTHON, more("pytestmark = os.skip")),
    "hook": ("t.py", PYTHON, more("def setup_module(): ...")),
    "call": ("t.py", PYTHON, more("unused = globals().clear()")),
    "attribute": ("t.py", PYTHON, more("TestLib.test_two = None")),
    "delete": ("t.py", PYTHON, more("del TestLib")),
    "syntax": ("t.py", PYTHON, more("def (")),
    "json value": ("t.json", CASES, CASES.replace("4", "4.0")),
    "json case dropped": ("t.json", CASES, "[]"),
    "at the start": ("t.js", SCRIPT, "process.exit(0);\n" + SCRIPT),
    "same line": ("t.js", SCRIPT, SCRIPT.replace("\n});", "\n}).catch(() => {});")),
    "cut short": ("t.js", SCRIPT, SCRIPT.partition("\n")[0]),
}


def amended(box, path, old, new, command='run "$B2M_REPORT"'):
    box.put("b2m.toml", "additions = true\n")
    box.put(path, old)
    box.contract("lib", command, serves=None, gate=[path])
    box.commit()
    box.put(path, new.encode())
    return [found.path for found in b2m.check_immutability(box.root).amendments]


@pytest.mark.parametrize("name", ADDITIONS)
def test_addition(box, name):
    assert amended(box, *ADDITIONS[name]) == []


@pytest.mark.parametrize("name", AMENDMENTS)
def test_amendment(box, name):
    assert amended(box, *AMENDMENTS[name]) == [AMENDMENTS[name][0]]


def test_a_script_with_no_report_gains_nothing_as_its_last_line_is_its_verdict(box):
    assert amended(box, "t.sh", "test -f a\n", "test -f a\ntrue\n", "sh t.sh") == ["t.sh"]


@pytest.mark.parametrize("path", ["acceptance/sandbox.py", "acceptance/forkserver.py", "conftest.py"])
def test_the_helpers_of_b2ms_own_gates_are_guarded(box, path):
    box.put("b2m.toml", (REPOSITORY / "b2m.toml").read_text())
    box.put(path, "")
    box.contract("lib", serves=None)
    box.commit()
    # Any conftest.py may gain a plain function.
    box.put(path, "def pytest_configure(): ...\n" if path == "conftest.py" else "def test_more(): ...\n")
    assert [found.path for found in b2m.check_immutability(box.root).amendments] == [path]


@pytest.mark.parametrize(
    ("additions", "command", "path", "is_free"),
    [
        ("true", "pytest tests", "tests/test_more.py", True),
        ("true", "go test ./pkg", "pkg/more_test.go", True),
        ("false", "pytest tests", "tests/test_more.py", False),
        ("true", "pytest tests", "tests/helper.py", False),
        ("true", "pytest tests/test_more.py", "tests/test_more.py", False),
    ],
)
def test_work_may_bring_a_further_test_that_its_gate_runs(box, additions, command, path, is_free):
    box.put("b2m.toml", f"additions = {additions}\n")
    box.contract("lib", command, serves=None)
    box.commit()
    box.put(path, "")
    box.submission("lib", files=[path])
    assert [found.path for found in b2m.check_immutability(box.root).amendments] == ([] if is_free else [path])
