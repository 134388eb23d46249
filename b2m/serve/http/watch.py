"""Noticing that a project's files, or what its gates run with, have changed."""

from pathlib import Path

from b2m.host.cache.env_key import Environment
from b2m.host.git.tree import Listing
from b2m.host.project.project import Project
from b2m.host.system import stamps
from b2m.kernel.gates.inputs import named_files

# Running a gate writes these, and outside git nothing says to ignore them.
_TOOL_CACHES = ("__pycache__/", ".pytest_cache/")


class WatchedProject:
    """A project as it was loaded, with the stamps that its files had then, and the rest of the cache's key."""

    def __init__(self, root: Path) -> None:
        self._first_look = Project(root)
        self._named = [*self._first_look.index.stamps, *named_files(self._first_look.map)]
        self._environment = Environment(self._first_look)
        self._stamps, self._digest = self._take(), self._environment.digest()
        # Read after the stamps were taken, so that no edit can fall between the two unseen.
        self.project = Project(root)
        self.map = self.project.map

    def is_current(self) -> bool:
        return self._take() == self._stamps and self._environment.digest() == self._digest

    def _take(self) -> dict[str, int]:
        """The stamps of the files that a cache key covers: all that git does not ignore, and what the records name."""
        root, repository = self._first_look.root, self._first_look.repository
        top, prefix = (repository.top, repository.prefix) if repository else (root, "")
        listed = Listing(repository).paths if repository else Project(root).files
        paths = [path for path in listed if not any(folder in path for folder in _TOOL_CACHES)]
        paths = list(dict.fromkeys([*paths, *(prefix + path for path in self._named)]))
        return dict(zip(paths, stamps.take(str(top), paths), strict=True))
