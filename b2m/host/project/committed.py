"""A project's records as a commit has them, read from git with no checkout."""

from b2m.host.project.loading import Index
from b2m.host.project.project import Project
from b2m.kernel.records.paths import RECORD_TOPS, kind_at
from b2m.kernel.records.record_set import RecordSet


class Committed:
    """Follows a project from commit to commit, and decodes only the records that differ from the last."""

    def __init__(self, project: Project) -> None:
        self._root, self._repository = project.root, project.require_repository()
        self._records = RecordSet()
        self._blobs: dict[str, str] = {}

    def at(self, commit: str) -> Project:
        """Its records and its map are the commit's. Its files are still the working tree's, so run no gate in it."""
        prefix = self._repository.prefix
        listing = self._repository.fields("ls-tree", "-r", "-z", commit, "--", *(prefix + top for top in RECORD_TOPS))
        entries = (line.split("\t", 1) for line in listing)
        blobs = {path: head.split()[2] for head, whole in entries if kind_at(path := whole.removeprefix(prefix))}
        changed = {path: id for path, id in blobs.items() if self._blobs.get(path) != id}
        files = dict(zip(changed, self._repository.blobs(changed.values()), strict=True))
        self._records = self._records.having({**dict.fromkeys(self._blobs.keys() - blobs.keys()), **files})
        self._blobs = blobs
        project = Project(self._root)
        project.index = Index(self._records, {})
        return project
