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
