"""Fixtures for `acceptance/` and `tests/`."""

import os
import tempfile

import pytest

from sandbox import half_built, new_repository


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """The list is kept apart from the tests, as most of them are frozen with their contracts."""
    slow = set((config.rootpath / "tests/slow.txt").read_text().split())
    for item in items:
        if item.nodeid.partition("[")[0] in slow:
            item.add_marker(pytest.mark.slow)


@pytest.fixture
def box(tmp_path, monkeypatch):
    """An empty repository. This process takes on its environment, so calls into the library are private too."""
    box = new_repository(tmp_path)
    for name in os.environ.keys() - box.env.keys() - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    for name, value in box.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(tempfile, "tempdir", None)
    return box


@pytest.fixture
def sketch(box):
    return half_built(box)
