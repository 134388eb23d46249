"""What the audit costs a landing, and the honest work that it must let through."""

import subprocess
import sys

import pytest

from b2m.guard.weakness import broken


def state(box, name, script):
    box.put(f"acceptance/{name}.sh", script)
    box.contract(name, f"{box.tally(name)}; sh acceptance/{name}.sh", serves=None)


def test_an_ordinary_landing_runs_each_new_gate_three_times_and_any_other_once(box):
    """Without `deaf` the counts would be two and one."""
    for name in ("old", "a", "b"):
        state(box, name, f"test -s src/{name}\n")
    box.put("src/old", "good\n")
    box.submission("old", files=["src/old"])
    box.commit()
    box.branch("work")
    for name in ("a", "b"):
        box.put(f"src/{name}", "good\n")
        box.submission(name, files=[f"src/{name}"])
    box.commit()
    assert box.data("land")["closed"] == ["a", "b"]
    assert [box.count(name) for name in ("old", "a", "b")] == [1, 3, 3]


@pytest.mark.parametrize("script", ["test -s src/kept\n", "test ! -e src/gone\n"], ids=["done already", "a deletion"])
def test_honest_work_may_list_no_file(box, script):
    state(box, "a", script)
    box.put("src/kept", "good\n")
    gone = box.put("src/gone", "bad\n")
    box.commit()
    box.branch("work")
    gone.unlink()
    box.submission("a")
    box.commit()
    assert box.data("land")["closed"] == ["a"]


@pytest.mark.parametrize(
    "source",
    [
        b"def test_a():\n    pass\n\ntest_a()\n",
        b"\xef\xbb\xbfdef test_a():\r\n    pass\r\n\r\ntest_a()\r\n",
        b"# coding: latin-1\ndef test_a():\n    '\xe9'\n\ntest_a()\n",
        b"def test_data():\n    return 1\n\nassert True\n",
        b"print('a script with no test function')\n",
    ],
)
def test_a_broken_python_file_fails(tmp_path, source):
    def exit_code(content):
        (tmp_path / "test_a.py").write_bytes(content)
        return subprocess.run([sys.executable, "-IS", tmp_path / "test_a.py"], capture_output=True).returncode

    assert (exit_code(source), exit_code(broken("test_a.py", source))) == (0, 1)
