"""Which test runner a project uses."""

from collections.abc import Sequence
from pathlib import Path

from b2m.runners import known
from b2m.runners.base import Suite


def suites(folder: Path, paths: Sequence[str]) -> list[Suite]:
    """The suite of each runner that a folder with these sorted `paths` seems to use, by rank."""
    own = [path for path in paths if not path.startswith("acceptance/")]
    return [suite for runner in known() if (suite := runner.detect(folder, own))]


def find(folder: Path, paths: Sequence[str]) -> Suite | None:
    """The first suite with tests, or else the first that the folder names at all."""
    return max(suites(folder, paths), key=lambda suite: bool(suite.tests), default=None)
