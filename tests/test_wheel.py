"""The wheel works with no checkout and no extra."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from b2m.version import VERSION

from sandbox import REPOSITORY

# Isolated mode keeps the working folder off the path. None in `sys.modules` makes a package look uninstalled.
LAUNCH = """
import sys
from importlib.metadata import Distribution
from pathlib import Path

site = Path(sys.argv.pop(1))
sys.path[:] = [str(site), *(entry for entry in sys.path if not Path(entry, "b2m").is_dir())]
sys.modules.update(dict.fromkeys(["distributed", "fastapi", "mcp", "openai", "uvicorn"]))
(script,) = Distribution.at(next(site.glob("*.dist-info"))).entry_points
main = script.load()
assert Path(sys.modules["b2m"].__file__).is_relative_to(site)
main()
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The wheel, unpacked."""
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(build, cwd=REPOSITORY, check=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


@pytest.fixture
def installed(site, box):
    def run(*arguments, exits=0):
        command = [sys.executable, "-I", "-c", LAUNCH, site, *arguments]
        done = subprocess.run(
            command, cwd=box.root, env=box.env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == exits, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def files_in(folder):
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path for path in found if "__pycache__" not in path.parts}


def test_it_holds_its_types_licences_and_templates_and_nothing_else(site):
    info = f"b2m-{VERSION}.dist-info"
    assert sorted(os.listdir(site)) == ["b2m", info]
    assert (site / info / "licenses/LICENSE").read_bytes() == (REPOSITORY / "LICENSE").read_bytes()
    assert files_in(site / "b2m") == files_in(REPOSITORY / "b2m")
    for pattern in ("py.typed", "serve/static/vendor/*.LICENSE"):
        assert list((site / "b2m").glob(pattern))


def test_it_tells_its_version(installed):
    assert installed("--version") == f"b2m {VERSION}\n"


def test_it_runs_the_example_and_draws_its_map(installed, box):
    shutil.copytree(REPOSITORY / "examples/calc", box.root, dirs_exist_ok=True)
    box.put("mul.py", "def mul(a, b):\n    return a * b\n")
    assert "Now Done: mul, calc." in installed("submit", "mul")
    page = installed("graph", "--format", "html")
    assert "Multiply two integers" in page
    assert "cytoscape" in page


def test_it_starts_a_project(installed):
    installed("init")
    assert "1 open" in installed("verify")


@pytest.mark.parametrize(
    ("arguments", "extra", "package"),
    [
        ("mcp", "mcp", "mcp"),
        ("serve", "serve", "fastapi"),
        ("verify --cluster local", "cluster", "distributed"),
        ("plan right", "model", "openai"),
    ],
)
def test_a_missing_extra_says_how_to_install_it(installed, sketch, arguments, extra, package):
    sketch.put("b2m.toml", '[model]\nurl = "http://model.invalid/v1"\nname = "any"\n')
    said = installed(*arguments.split(), exits=1)
    assert f"b2m[{extra}]" in said
    assert f"pip install '{package}>=" in said
