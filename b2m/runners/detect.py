"""Which test runner a project uses."""

from collections.abc import Sequence
from pathlib import Path

from b2m.runners import known
from b2m.runners.base import Suite


def find(folder: Path, paths: Sequence[str]) -> Suite | None:
    """The first suite with tests among a folder's sorted `paths`, or else the first that the folder names at all."""
    own = [path for path in paths if not path.startswith("acceptance/")]
    found = (suite for runner in known() if (suite := runner.detect(folder, own)))
    return max(found, key=lambda suite: bool(suite.tests), default=None)
