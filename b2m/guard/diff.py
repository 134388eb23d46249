"""A change to a project, as the guard sees it: the map at the base, the map now, and the files that differ."""

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import cached_property

from b2m.core.base import FileChange, changes_listed_by, changes_since
from b2m.core.gate_files import holders
from b2m.core.link import link
from b2m.core.map import Attempt, Map
from b2m.core.project import Project, read
from b2m.core.record_set import RecordSet
from b2m.core.records import LOG, Contract, contract_path, kind_at, submission_path
from b2m.guard.manifests import is_makefile, is_manifest, may_hold_tests
from b2m.guard.test_side import LOADING_SETTINGS, is_conftest, loaded_by
from b2m.system.git import Repository


class Diff:
    """A change to a project: the maps `before` and `after` it, and the `changes` to its files by path.

    `old` and `new` hold the bytes of the changed files that must be compared as data, or None for no file.
    `loaded` are the scripts that the base's settings have a test runner load.
    """

    def __init__(
        self,
        records: RecordSet,
        map_: Map,
        changes: Mapping[str, FileChange],
        old: Mapping[str, bytes | None],
        new: Mapping[str, bytes | None],
        loaded: Sequence[str] = (),
    ) -> None:
        self.changes, self.old, self.new, self.loaded = changes, old, new, loaded
        # A record that has left git but not the disk is deleted all the same.
        deleted = {path: None for path, data in new.items() if data is None and (records.get(path) or path == LOG)}
        self.records = records.having(deleted) if deleted else records
        self.after = link(self.records) if deleted else map_
        self.base_records = records.having({path: data for path, data in old.items() if kind_at(path)})
        self.before = link(self.base_records)

    def changed(self, *kinds: str) -> Iterator[str]:
        """The paths of the records of these kinds that were added, changed or deleted."""
        return (path for path in self.changes if kind_at(path) in kinds)

    @cached_property
    def inside(self) -> list[str]:
        """The changed paths that lie in the project."""
        return [path for path in self.changes if not path.startswith("../")]

    @cached_property
    def edited(self) -> list[str]:
        """Those of them that the base has, and that are now changed or deleted."""
        return [path for path in self.inside if self.changes[path].blob]

    @cached_property
    def frozen(self) -> dict[str, Contract]:
        """The contracts whose gates the base has frozen, and that are not deprecated after the change."""
        stated = ((name, contract) for name, contract in self.before.contracts.items() if not contract.is_placeholder)
        return {name: contract for name, contract in stated if name not in self.after.deprecations}

    @cached_property
    def new_submissions(self) -> list[str]:
        added = (path for path in self.changed("submission") if self.changes[path].blob is None)
        return [path for path in added if path in self.records.submissions]

    @cached_property
    def submitted(self) -> set[str]:
        """The contracts that the change adds a submission to."""
        return {self.records.submissions[path].contract for path in self.new_submissions}

    def new_attempts(self) -> list[Attempt]:
        """The new submissions that are in play."""
        new = set(self.new_submissions)
        playing = (attempt for name in sorted(self.submitted) for attempt in self.after.in_play.get(name, ()))
        return [attempt for attempt in playing if submission_path(attempt.key) in new]

    @cached_property
    def published(self) -> list[str]:
        """The contracts that the change adds. One that was only broken at the base is not new."""
        new = self.after.contracts.keys() - self.before.contracts.keys()
        return sorted(name for name in new if contract_path(name) not in self.base_records.faults)

    @cached_property
    def retired(self) -> list[str]:
        """The contracts that the change deprecates."""
        return [name for name in self.after.deprecations if name not in self.before.deprecations]


def diff_since(project: Project, base: str, within: str | None = None) -> Diff:
    """The base's map is the working tree's with the changed records put back, so only those are read from git.

    `within` is a commit of the working tree. Changes that it leaves out do not count.
    """
    repository = project.require_repository()
    changes = _committed(repository, base, within) if within else changes_since(repository, base, lambda: project.map)
    gates = _edited_gate_files(project.map, changes) if project.map.settings.additions else ()
    compared = [path for path, change in changes.items() if _is_compared(path, change) or path in gates]
    old = dict.fromkeys(compared) | dict(_old_contents(repository, {path: changes[path] for path in compared}))
    new = {path: _contents(project, path) if changes[path].exists else None for path in compared}
    edits_scripts = any(change.blob and re.search(r"\.[cm]?[jt]sx?$", path) for path, change in changes.items())
    loaded = list(_loaded_by_runners(repository, base)) if edits_scripts else []
    return Diff(project.records, project.map, changes, old, new, loaded)


def staged_records(project: Project, base: str, before: RecordSet) -> Diff:
    """How the index changes the records of `base`, which are `before`. The files must match the index."""
    repository = project.require_repository()
    staged = changes_listed_by(repository, "diff-index", "--cached", base)
    changes = {path: change for path, change in staged.items() if kind_at(path)}
    old = dict.fromkeys(changes) | dict(_old_contents(repository, changes))
    new = {path: _contents(project, path) if change.exists else None for path, change in changes.items()}
    after = before.having(new)
    return Diff(after, link(after), changes, old, new)


def _committed(repository: Repository, base: str, commit: str) -> dict[str, FileChange]:
    """What a commit of the working tree changes, and what has changed inside its submodules, which it cannot hold."""
    changes = changes_listed_by(repository, "diff-tree", "-r", base, commit)
    if (repository.top / ".gitmodules").exists():
        changes |= {path: change for path, change in changes_since(repository, base).items() if change.submodule}
    return dict(sorted(changes.items()))


def _is_compared(path: str, change: FileChange) -> bool:
    """Whether the guard reads a changed file, and does not go by its name alone."""
    if may_hold_tests(path):
        return change.exists and not change.opaque
    return bool(kind_at(path)) or path.endswith(".toml") or is_manifest(path) or is_makefile(path) or is_conftest(path)


def _loaded_by_runners(repository: Repository, commit: str) -> Iterator[str]:
    paths = repository.fields("ls-tree", "-r", "-z", "--name-only", commit)
    wanted = re.compile(rf"{re.escape(repository.prefix)}((?:.*/)?(?:{LOADING_SETTINGS}))")
    settings = [found for path in paths if (found := wanted.fullmatch(path))]
    for found, data in zip(settings, repository.blobs(f"{commit}:{found[0]}" for found in settings), strict=True):
        yield from loaded_by(found[1], data.decode(errors="replace"))


def _edited_gate_files(map_: Map, changes: dict[str, FileChange]) -> Container[str]:
    edited = [path for path, change in changes.items() if change.blob and not (change.opaque or path.startswith("../"))]
    return holders([*map_.contracts.values(), *map_.laws.values()], edited)


def _old_contents(repository: Repository, changes: dict[str, FileChange]) -> Iterator[tuple[str, bytes]]:
    for submodule in {change.submodule for change in changes.values()}:
        blobs = {path: change.blob for path, change in changes.items() if change.blob and change.submodule == submodule}
        holder = Repository.find(repository.top / submodule) if submodule else None
        yield from zip(blobs, (holder or repository).blobs(blobs.values()), strict=True)


def _contents(project: Project, path: str) -> bytes:
    """A file that cannot be read compares as one that cannot be parsed."""
    try:
        return read(f"{project.root}/{path}")
    except OSError:
        return b"\xff"
