"""`examples/calc` goes as its README says."""

import re
import shutil
import subprocess

import pytest

from sandbox import REPOSITORY


@pytest.fixture
def calc(box):
    """A copy in a subfolder, as it was before anybody walked it, under pytest settings that would break its gates."""
    walked = shutil.ignore_patterns("__pycache__", "mul.py", "mul")
    shutil.copytree(REPOSITORY / "examples/calc", box.root / "examples/calc", ignore=walked)
    box.put("pytest.ini", "[pytest]\naddopts = --no-such-option\n")
    box.put("conftest.py", "raise RuntimeError\n")
    box.commit()
    return box.elsewhere(box.root / "examples/calc")


def test_it_starts_green_with_only_mul_to_do(calc):
    report = calc.data("verify")
    assert report["status"] == {"add": "done", "calc": "open", "mul": "open"}
    assert report["warnings"] == []
    assert {name: row["closability"] for name, row in calc.frontier().items()} == {"mul": 1}


def test_a_wrong_mul_is_refused(calc):
    calc.put("mul.py", "def mul(a, b):\n    return a + b\n")
    assert "test_multiplies" in calc.says("submit", "mul", exits=1)
    assert not (calc.root / "impl/mul").exists()


def test_submitting_mul_closes_calc(calc):
    calc.put("mul.py", "def mul(a, b):\n    return a * b\n")
    submitted = calc.data("submit", "mul")
    assert sorted(submitted["closed"]) == ["calc", "mul"]
    assert calc.record(f"impl/{submitted['key']}/meta.json")["files"] == ["mul.py"]
    calc.run("check-immutability")


def test_the_commands_in_its_readme_close_everything(calc):
    walk = re.search(r"```sh\n(.*?)```", calc.get("README.md"), re.DOTALL)[1].replace("../../tools/", "")
    subprocess.run(["sh", "-ec", walk], cwd=calc.root, env=calc.env, check=True)
    assert set(calc.data("verify")["status"].values()) == {"done"}
