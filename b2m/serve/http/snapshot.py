"""A project at one moment, and whether its files are still the same."""

from pathlib import Path

from b2m.host.git.tree import Listing
from b2m.host.project.project import Project
from b2m.host.system import stamps
from b2m.kernel.gates.inputs import named_files

# Running a gate writes these, and outside git nothing says to ignore them.
_TOOL_CACHES = ("__pycache__/", ".pytest_cache/")


class Snapshot:
    def __init__(self, root: Path) -> None:
        self._scout = Project(root)
        self._named = [*self._scout.index.stamps, *named_files(self._scout.map)]
        self._stamps = self._take()
        # Read after the stamps were taken, so that no edit can fall between the two unseen.
        self.project = Project(root)
        self.map = self.project.map

    def is_current(self) -> bool:
        return self._take() == self._stamps

    def _take(self) -> dict[str, int]:
        """What the cache key covers: all that git does not ignore, and what the records name."""
        root, repository = self._scout.root, self._scout.repository
        top, prefix = (repository.top, repository.prefix) if repository else (root, "")
        listed = Listing(repository).paths if repository else Project(root).files
        paths = [path for path in listed if not any(litter in path for litter in _TOOL_CACHES)]
        paths = list(dict.fromkeys([*paths, *(prefix + path for path in self._named)]))
        return dict(zip(paths, stamps.take(str(top), paths), strict=True))
