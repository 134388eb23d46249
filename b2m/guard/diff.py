"""A change to a project, as the guard sees it: the map at the base, the map now, and the files that differ."""

import posixpath
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache, partial

from msgspec import Struct

from b2m.core import renames
from b2m.core.base import FileChange, changes_listed_by, changes_since
from b2m.core.gate_files import holders, script_holders
from b2m.core.index import read_file
from b2m.core.layout import Layout
from b2m.core.link import link
from b2m.core.map import Attempt, Map
from b2m.core.project import Project, layout_of, record_blobs
from b2m.core.record_set import RecordSet
from b2m.core.records import SETTINGS, Contract
from b2m.guard.manifests import is_manifest, may_hold_tests
from b2m.guard.test_side import Loaded, TestSide, is_conftest, loaded_at
from b2m.runners.make import is_makefile
from b2m.system.git import Repository
from b2m.system.lazy import cached_property


class Diff:
    """A change to a project: the maps `before` and `after` it, and the `changes` to its files by path.

    `old` and `new` hold the bytes of the changed files that must be compared as data, or None for no file.
    `load` reads the base's checks, given its map. `moves` are old and new paths, if a gate file may have followed them.
    """

    def __init__(
        self,
        records: RecordSet,
        map_: Map | None,
        changes: Mapping[str, FileChange],
        old: Mapping[str, bytes | None],
        new: Mapping[str, bytes | None],
        load: Callable[[Map], Loaded] = lambda _: Loaded(),
        moves: Collection[tuple[str, str]] = (),
    ) -> None:
        self.changes, self.old, self.new, self._load, self.moves = changes, old, new, load, moves
        self.layout = records.layout
        # A record that has left git but not the disk is deleted all the same.
        deleted = {
            path: None for path, data in new.items() if data is None and (records.get(path) or path == self.layout.log)
        }
        self.records = records.having(deleted) if deleted else records
        self._known_after = None if deleted else map_
        self.base_records = records.having({path: data for path, data in old.items() if self.layout.kind_at(path)})

    @cached_property
    def before(self) -> Map:
        return link(self.base_records)

    @cached_property
    def after(self) -> Map:
        return self._known_after or link(self.records)

    def changed(self, *kinds: str) -> Iterator[str]:
        """The paths of the records of these kinds that were added, changed or deleted."""
        return (path for path in self.changes if self.layout.kind_at(path) in kinds)

    @cached_property
    def loaded(self) -> Loaded:
        """Only a file that the base has can be one of these, so a change that edits none is spared the reading."""
        return self._load(self.before) if any(not self.layout.kind_at(path) for path in self.edited) else Loaded()

    @cached_property
    def test_side(self) -> TestSide:
        return TestSide(self.before, self.loaded)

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
        return [attempt for attempt in playing if self.layout.submission_path(attempt.key) in new]

    @cached_property
    def published(self) -> list[str]:
        """The contracts that the change adds. One that was only broken at the base is not new."""
        new = self.after.contracts.keys() - self.before.contracts.keys()
        return sorted(name for name in new if self.layout.contract_path(name) not in self.base_records.faults)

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
    if SETTINGS in changes and (former := layout_of(repository, base)) != project.layout:
        changes = _after_a_move(project, base, former, changes)
    may_move = any(not change.exists and not project.layout.kind_at(path) for path, change in changes.items())
    gates = _edited_gate_files(project.map, changes) if project.map.settings.additions or may_move else set()
    compared = [path for path, change in changes.items() if _is_compared(project.layout, path, change) or path in gates]
    old = dict.fromkeys(compared) | dict(_old_contents(repository, {path: changes[path] for path in compared}))
    new = {path: _contents(project, path) if changes[path].exists else None for path in compared}
    moves = moves_since(repository, base) if may_move and gates else []
    return Diff(project.records, project.map, changes, old, new, partial(_loaded, repository, base), moves)


def moves_since(repository: Repository, base: str) -> list[tuple[str, str]]:
    """The old and the new path of each file that the working tree has renamed.

    Git sees no rename where most of a file is rewritten. So the only file of a kind to leave a folder is taken to have
    become the only one to enter it.
    """
    changes = [each for each in renames.uncommitted_step(repository, base) if not each.is_folder]
    unmatched: dict[tuple[str, str], list[renames.PathChange]] = {}
    for each in changes:
        if not (each.old and each.new):
            path = each.old or each.new
            unmatched.setdefault((posixpath.dirname(path), posixpath.splitext(path)[1]), []).append(each)
    moves = [(each.old, each.new) for each in changes]
    moves += [(two[0].old or two[1].old, two[0].new or two[1].new) for two in unmatched.values() if len(two) == 2]
    return [(old, new) for old, new in moves if old and new]


def staged_records(project: Project, base: str, before: RecordSet) -> Diff:
    """How the index changes the records of `base`, which are `before`. The files must match the index."""
    repository = project.require_repository()
    staged = changes_listed_by(repository, "diff-index", "--cached", base)
    changes = {path: change for path, change in staged.items() if before.layout.kind_at(path)}
    old = dict.fromkeys(changes) | dict(_old_contents(repository, changes))
    new = {path: _contents(project, path) if change.exists else None for path, change in changes.items()}
    return Diff(before.having(new), None, changes, old, new)


def _after_a_move(project: Project, base: str, former: Layout, changes: dict[str, FileChange]) -> dict[str, FileChange]:
    """The changes, had the base's records lain where `records` now points. Then every rule holds across the move.

    A record that stayed behind is deleted, and one that was in the new folder all along is added.
    """
    repository, layout = project.require_repository(), project.layout
    was = record_blobs(repository, base, former)
    old = {layout.prefix + path.removeprefix(former.prefix): blob for path, blob in was.items() if path != SETTINGS}
    present = {*record_blobs(repository, base, layout), *filter(layout.kind_at, changes)} - {SETTINGS}
    present -= {path for path, change in changes.items() if not change.exists}
    contents = dict(zip(old, repository.blobs(old.values()), strict=True))
    same = {path for path in present if contents.get(path) == _contents(project, path)}
    others = {
        path: change
        for path, change in changes.items()
        if path == SETTINGS or not (layout.kind_at(path) or (path in was and not change.exists))
    }
    records = {path: FileChange(old.get(path), path in present) for path in {*old, *present} - same}
    return dict(sorted((others | records).items()))


def _committed(repository: Repository, base: str, commit: str) -> dict[str, FileChange]:
    """What a commit of the working tree changes. For a submodule, that is the files that have changed inside it."""
    changes = changes_listed_by(repository, "diff-tree", "-r", base, commit)
    if (repository.top / ".gitmodules").exists():
        links = {path for path, change in changes.items() if change.opaque}
        on_disk = changes_since(repository, base)
        changes = {path: change for path, change in changes.items() if path not in links}
        changes |= {path: change for path, change in on_disk.items() if change.submodule or path in links}
    return dict(sorted(changes.items()))


def _is_compared(layout: Layout, path: str, change: FileChange) -> bool:
    """Whether the guard reads a changed file, and does not go by its name alone."""
    if may_hold_tests(path):
        return change.exists and not change.opaque
    return (
        bool(layout.kind_at(path))
        or path.endswith(".toml")
        or is_manifest(path)
        or is_makefile(path)
        or is_conftest(path)
    )


def _loaded(repository: Repository, commit: str, map_: Map) -> Loaded:
    blobs = {}
    for entry in repository.fields("ls-tree", "-r", "-z", commit):
        details, _, path = entry.partition("\t")
        if " blob " in details and path.startswith(repository.prefix):
            blobs[path.removeprefix(repository.prefix)] = details.split()[2]

    @cache
    def shell_scripts() -> dict[str, bytes]:
        """Each of thousands of gates may have one, so they are read in one call."""
        paths = [path for path in blobs if path.endswith(".sh")]
        return dict(zip(paths, repository.blobs(blobs[path] for path in paths), strict=True))

    @cache
    def text(path: str) -> str:
        data = shell_scripts()[path] if path.endswith(".sh") else repository.blobs([blobs[path]])[0]
        return data.decode(errors="replace")

    return loaded_at(map_, blobs, text)


def _edited_gate_files(map_: Map, changes: dict[str, FileChange]) -> set[str]:
    edited = [path for path, change in changes.items() if change.blob and not (change.opaque or path.startswith("../"))]
    contracts = map_.contracts.values()
    return {*holders([*contracts, *map_.laws.values()], edited, map_.layout), *script_holders(map_, contracts, edited)}


def _old_contents(repository: Repository, changes: dict[str, FileChange]) -> Iterator[tuple[str, bytes]]:
    for submodule in {change.submodule for change in changes.values()}:
        blobs = {path: change.blob for path, change in changes.items() if change.blob and change.submodule == submodule}
        holder = Repository.find(repository.top / submodule) if submodule else None
        yield from zip(blobs, (holder or repository).blobs(blobs.values()), strict=True)


def _contents(project: Project, path: str) -> bytes:
    """A file that cannot be read compares as one that cannot be parsed."""
    try:
        return read_file(f"{project.root}/{path}")
    except OSError:
        return b"\xff"


class Edits(Struct, frozen=True):
    """A version of a change: the paths to `restore` from the base, and files to `write`, or to delete for None."""

    restore: tuple[str, ...] = ()
    write: Mapping[str, bytes | None] = {}

    @property
    def paths(self) -> list[str]:
        return sorted({*self.restore, *self.write})
