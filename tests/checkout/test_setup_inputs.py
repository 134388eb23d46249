"""`init` keeps what `setup` made, unless that is built from sources."""

import tomllib

import pytest

from b2m.verbs.init import init

UV = ["uv.lock", "pyproject.toml", "uv.toml", ".python-version"]
NPM = ["package-lock.json", "package.json", ".npmrc"]
METADATA = ["setup.py", "setup.cfg", "*requirements*", "README*", "VERSION*", "*version*.py", "__*__.py"]
PACKAGE = '[build-system]\n[project]\nreadme = "./README.md"\nlicense = { file = "COPYING" }'


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, None),
        ({"uv.lock": "", "pyproject.toml": 'build-backend = "hatchling.build"'}, UV),
        ({"uv.lock": "", "pyproject.toml": 'build-backend = "maturin"'}, None),
        ({"uv.lock": "", "pyproject.toml": "[tool.hatch.build.hooks.vcs]"}, UV),
        ({"uv.lock": "", "pyproject.toml": "[tool.hatch.build.hooks.vcs]\n[tool.hatch.build.hooks.custom]"}, None),
        ({"uv.lock": "", "pyproject.toml": PACKAGE}, [*UV, "/README.md", "/COPYING"]),
        ({"uv.lock": "", "member/setup.py": "from setuptools import setup\nsetup()"}, UV + METADATA),
        ({"uv.lock": "", "member/setup.py": "setup(ext_modules=modules)"}, None),
        ({"uv.lock": "", "setup.py": "from helper import build"}, None),
        ({"uv.lock": "", "pyproject.toml": 'dynamic = [\n  "version",\n]'}, UV + METADATA),
        ({"uv.lock": "", "pyproject.toml": 'dynamic = ["version", "dependencies"]'}, None),
        ({"uv.lock": "", "package-lock.json": "", "node_modules/x/binding.gyp": ""}, UV + NPM),
        ({"package-lock.json": "", "package.json": '{"scripts": {"prepare": "husky"}}'}, NPM),
        ({"package-lock.json": "", "packages/a/package.json": '{"scripts": {"prepare": "tsc"}}'}, None),
    ],
)
def test_init_writes_setup_inputs(box, files, expected):
    for path, text in files.items():
        box.put(path, text)
    init(box.root)
    assert tomllib.loads(box.get("b2m.toml")).get("setup_inputs") == expected
