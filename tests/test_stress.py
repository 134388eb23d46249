"""The short form of `tools/stress`."""

import subprocess
import sys

from sandbox import REPOSITORY


def test_nothing_is_lost_or_half_written(box):
    counts = ["--seed", "1", "--kills", "20", "--writers", "6", "--disk", "1", "--faults", "3", "--maps", "100"]
    done = subprocess.run(
        [sys.executable, REPOSITORY / "tests/stress.py", *counts],
        env=box.env | {"PYTHONPATH": str(REPOSITORY / "acceptance")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert [line.split(":")[0] for line in done.stdout.splitlines()] == [
        "Kills",
        "Writers",
        "Full disk",
        "Faults",
        "Maps",
    ]
