"""The commit that a change is measured against, and what its gates say."""

from collections.abc import Collection

from b2m.host.cache.suites import SuiteMemory
from b2m.host.project.project import Project
from b2m.kernel.map.map import Map
from b2m.kernel.status import Standing, derive, structural
from b2m.ops.shared.blame import standing_at


class Baseline:
    """A tip of the branch. Its gates run only when a verdict depends on them, and each at most once.

    `verified` is the standing of a full pass over it, if there has been one. `suites` remembers its suite's runs.
    """

    def __init__(self, commit: str, verified: Standing | None, suites: SuiteMemory) -> None:
        self.commit, self.verified, self.suites = commit, verified, suites
        self._settled: set[str] = set(verified.status) if verified else set()
        self.failed: set[str] = set(verified.failed) if verified else set()

    def done_among(self, names: Collection[str], map_: Map, project: Project) -> set[str]:
        """Those of `names` that are Done here. `map_` is this commit's, and `project` any checkout of the repository.

        Raises `SetupFailed` if the gates cannot be run.
        """
        if unknown := structural(map_).done().intersection(names) - self._settled:
            standing, _ = standing_at(project, self.commit, unknown, "landing")
            self._settled.update(standing.status)
            self.failed |= standing.failed
        return self.not_disproved(map_).intersection(names)

    def not_disproved(self, map_: Map) -> set[str]:
        """What is Done here if every gate that has not been seen to fail passes."""
        return derive(map_, lambda name: name not in self.failed).done()
