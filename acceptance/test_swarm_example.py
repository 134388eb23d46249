"""`examples/units` goes from an Open root to Done under `b2m run`, as its README says."""

import json
import subprocess
import sys

from sandbox import REPOSITORY

EXAMPLE = REPOSITORY / "examples/units"


def test_the_demo_finishes_through_decompositions_a_refused_cheat_and_a_retry(box):
    folder = box.home / "my units"
    demo = subprocess.run([EXAMPLE / "demo", folder, "--json"], env=box.env, capture_output=True, text=True)
    assert demo.returncode == 0, demo.stdout + demo.stderr
    report, units = json.loads(demo.stdout), box.elsewhere(folder)
    assert (len(report["closed"]), report["open"], report["attempts"]) == (10, [], 12)
    assert [path.name for path in EXAMPLE.glob("start/contracts/*")] == ["calculator.json"]

    dead_ends = {path.parts[-3]: path.read_text() for path in folder.glob("impl/*/*/abandoned.json")}
    assert dead_ends.keys() == {"rounding", "tokens"}
    assert "acceptance/test_rounding.py" in dead_ends["rounding"]
    assert "test_reads_scientific_notation" in dead_ends["tokens"]
    assert len(units.git("branch", "--list", "attempts/*").splitlines()) == 2
    assert units.get("acceptance/test_rounding.py") == (EXAMPLE / "answers/gates/test_rounding.py").read_text()

    assert set(units.data("verify", "--no-cache")["status"].values()) == {"done"}
    question = [sys.executable, folder / "calculator.py", "26.2 mi / 3 h in km/h"]
    assert subprocess.check_output(question, text=True) == "14.05 km/h\n"
