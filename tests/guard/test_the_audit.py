"""How the audit breaks a gate's files, to see whether the gate notices."""

import subprocess
import sys

import pytest

from b2m.guard.weakness import broken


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


@pytest.mark.parametrize(
    "spoils",
    [
        "rm data/in/file",
        "grep -qx old data/in/file; echo new > data/in/file",
        "rm -f data/in/file; mkdir data/in/file",
        "test ! -L data/in; rm -rf data/in; ln -s . data/in",
    ],
)
@pytest.mark.parametrize(
    ("gate", "weakness"),
    [("sh tests/a.sh; test -e work", None), ("sh tests/a.sh", "hollow"), ("sh tests/a.sh || :; test -e work", "deaf")],
)
@pytest.mark.parametrize("verb", ["land", "audit"])
def test_a_gate_that_spoils_tracked_files_is_tried_on_whole_ones(box, spoils, gate, weakness, verb):
    box.put("data/in/file", "old\n")
    box.put("tests/a.sh", "true\n")
    box.contract("a", f"set -e; {spoils}; {gate}", serves=None, gate=["/tests/a.sh"])
    box.commit()
    box.branch("work")
    box.put("work")
    box.submission("a", files=["work"])
    box.commit()
    report = box.data(verb, exits=1 if weakness else 0)
    assert [f'"a" is {weakness}' in error for error in report["errors"]] == ([True] if weakness else [])
