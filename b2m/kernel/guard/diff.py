"""A change to a project, as the guard sees it: the map at the base, the map now, and the files that differ."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from msgspec import Struct

from b2m.kernel.map.link import link
from b2m.kernel.map.map import Attempt, Map
from b2m.kernel.records.paths import LOG, contract_path, kind_at, submission_path
from b2m.kernel.records.record_set import RecordSet
from b2m.kernel.records.types import Contract


class Change(Struct, frozen=True):
    """One file that differs from the base.

    `blob` names the file at the base, and is None if it had none. `exists` says whether there is one now.

    `submodule` is the one that holds the blob, from the repository's top. `opaque` marks a whole submodule whose files
    could not be compared.
    """

    blob: str | None
    exists: bool
    submodule: str = ""
    opaque: bool = False


class Diff:
    """A change to a project: the maps `before` and `after` it, and the `changes` to its files by path.

    `old` and `new` hold the bytes of the changed files that must be compared as data, or None for no file.
    `loaded` are the scripts that the base's settings have a test runner load.
    """

    def __init__(
        self,
        records: RecordSet,
        map_: Map,
        changes: Mapping[str, Change],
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
