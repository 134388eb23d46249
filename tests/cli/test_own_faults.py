"""A fault in b2m itself has an exit code of its own, so that nothing takes it for a refusal."""

import subprocess
import sys

import pytest

BROKEN = """
from b2m.cli.main import main
from b2m.gates.gates import Gates

def derive(self, map_, scope=None, real=Gates.derive):
    return 1 / 0 if map_.in_play else real(self, map_, scope)

Gates.derive = derive
main()
"""


@pytest.mark.parametrize("command", [["submit", "a", "--file", "b"], ["run", "--agent", "touch a", "--attempts", "1"]])
def test_it_exits_70(box, command):
    box.contract("a", "test -e a", serves=None)
    box.put("b", "")
    box.commit()
    ended = subprocess.run(
        [sys.executable, "-c", BROKEN, *command], cwd=box.root, env=box.env, capture_output=True, text=True
    )
    assert "A fault in b2m itself: ZeroDivisionError" in ended.stdout + ended.stderr
    assert ended.returncode == 70
