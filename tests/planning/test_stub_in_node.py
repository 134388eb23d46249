"""A JavaScript parent against the stub of its child."""

import shutil
import subprocess

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")


def run_parent(box, env):
    box.contract("child", interface="```stub\nexport function greet(name: string): Promise<string>;\n```", env=env)
    box.run("stub", "child", "--out", "child.mjs")
    box.put("parent.mjs", "import { greet, __stub } from './child.mjs';\nconsole.log(__stub.contract);\ngreet('x');\n")
    return subprocess.run(["node", "parent.mjs"], cwd=box.root, capture_output=True, text=True)


def test_it_loads_and_a_call_throws(box):
    done = run_parent(box, "node>=8.10")
    assert (done.returncode, done.stdout) == (1, "child\n")
    assert "Error: not implemented: child/greet" in done.stderr


def test_it_does_not_load_in_a_node_older_than_the_pin(box):
    done = run_parent(box, "git, node>=100")
    assert done.stdout == ""
    assert 'Error: stub child: env pin "git, node>=100" is not satisfied by node' in done.stderr
