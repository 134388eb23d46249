import os
import shutil

import pytest


@pytest.mark.parametrize("in_git", [True, False])
def test_an_edit_of_the_same_size_within_the_same_second_is_what_the_gate_tests(box, in_git):
    if not in_git:
        shutil.rmtree(box.root / ".git")
    box.put(".gitignore", "__pycache__/\n")
    source = box.put("pkg/mul.py", "def mul(a, b): return a * b\n")
    box.put("pkg/other.py", "")
    box.solved("mul", "python -c 'import pkg.other; from pkg.mul import mul; assert mul(2, 3) == 6'")
    box.run("verify")
    written = source.stat().st_mtime_ns
    box.put("pkg/mul.py", "def mul(a, b): return a + b\n")
    os.utime(source, ns=(written, written))
    [sound] = box.root.glob("pkg/__pycache__/other.*.pyc")
    before = sound.stat().st_mtime_ns
    assert box.data("verify", exits=1)["status"] == {"mul": "open"}
    assert sound.stat().st_mtime_ns == before
