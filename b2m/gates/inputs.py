"""Which files a cached pass depends on. The same listing gives the cache key and the reason for a miss."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from b2m.core import graphs
from b2m.core.map import Attempt, Map
from b2m.core.records import Contract, Law
from b2m.core.tree import LINKED_FOLDER
from b2m.system import globs
from b2m.system.lazy import cached_property
from b2m.system.stamps import digest_of

if TYPE_CHECKING:
    from b2m.core.renames import Moves


class _Part(Struct):
    """Some of a gate's files, with one digest for them all."""

    paths: list[str]
    digest: str
    has_linked_folder: bool


class Inputs:
    """The files in each gate's cache key, and their digest. An answer of None always means the whole tree.

    `files` gives a digest for each file by its path from the project. No glob can name those outside it.
    """

    def __init__(self, map_: Map, files: Mapping[str, str], moves: "Moves") -> None:
        self._map, self._moves = map_, moves
        self._files = {path: digest for path, digest in files.items() if not path.startswith("../")}
        self._selections: dict[globs.Globs, _Part] = {}
        self._former_selections: dict[globs.Globs, _Part] = {}
        # The contracts with a moved file, of their own or further down. `_digests` fills it from the leaves up.
        self._moved: set[str] = set()

    def digest(self, record: Contract | Law) -> str | None:
        if isinstance(record, Law):
            return self._combined(record, [])
        return self._digests.get(record.name)

    def own_files(self, record: Contract | Law) -> list[str] | None:
        """What a record's `inputs` narrow it to, apart from what it imports."""
        if (parts := self._parts(record)) is None:
            return None
        return sorted({path for part in parts for path in part.paths})

    def _parts(self, record: Contract | Law) -> list[_Part] | None:
        """A glob that many records share, such as `*.toml`, is a part of its own, and is worked out once."""
        if (inputs := record.inputs) is None:
            return None
        from b2m.core.gate_files import gate_files

        negated = any(glob.startswith("!") for glob in inputs)
        groups = [inputs] if negated else [(glob,) for glob in inputs]
        submitted: set[str] = set()
        if isinstance(record, Contract):
            if self._moved and not self._moved.isdisjoint(self._map.imports.get(record.name, ())):
                self._moved.add(record.name)
            newest = self._map.in_play.get(record.name, [None])[-1]
            for attempt in self._map.attempts.get(record.name, ()):
                listed = self._listed(attempt)
                if not all(listed):
                    followed = self._moves.follow(attempt, lambda path: globs.within(self._paths, path))
                    if followed.files != attempt.files:
                        self._moved.add(record.name)
                    listed = self._listed(followed)
                if attempt is newest and not all(listed):
                    return None
                submitted.update(*listed)
        parts = [
            *map(self._selected, [*groups, gate_files(record, self._map.layout).globs]),
            self._part(sorted(submitted)),
        ]
        if isinstance(record, Contract) and record.name in self._moved:
            # The globs were written for the old layout, and what they matched there may have moved as well.
            parts += map(self._formerly_selected, groups)
        return None if any(part.has_linked_folder for part in parts) else parts

    def _listed(self, attempt: Attempt) -> list[Sequence[str]]:
        return [globs.within(self._paths, posixpath.normpath(entry)) for entry in attempt.files]

    def _formerly_selected(self, patterns: globs.Globs) -> _Part:
        if patterns not in self._former_selections:
            finder, today = self._former_names
            paths = {path for name in finder.select(patterns) for path in today[name]}
            self._former_selections[patterns] = self._part(sorted(paths))
        return self._former_selections[patterns]

    @cached_property
    def _former_names(self) -> tuple[globs.Finder, dict[str, list[str]]]:
        """A search over the files' earlier names, and the files that each name stands for today."""
        today: dict[str, list[str]] = {}
        for name, path in self._moves.former_names(self._paths):
            today.setdefault(name, []).append(path)
        return globs.Finder(sorted(today)), today

    def _selected(self, patterns: globs.Globs) -> _Part:
        if patterns not in self._selections:
            self._selections[patterns] = self._part(self._finder.select(patterns))
        return self._selections[patterns]

    def _part(self, paths: list[str]) -> _Part:
        digests = [self._files[path] for path in paths]
        return _Part(paths, digest_of((paths, digests)), any(digest.startswith(LINKED_FOLDER) for digest in digests))

    @cached_property
    def _paths(self) -> list[str]:
        return sorted(self._files)

    @cached_property
    def _finder(self) -> globs.Finder:
        return globs.Finder(self._paths)

    @cached_property
    def _digests(self) -> dict[str, str | None]:
        """Each digest covers those of the imports, so one pass from the leaves up covers all that is below."""
        digests: dict[str, str | None] = {}
        edges = {name: self._map.imports.get(name, ()) for name in self._map.contracts}
        for name in reversed(graphs.top_down(edges)):
            digests[name] = self._combined(self._map.contracts[name], [digests.get(child) for child in edges[name]])
        return digests

    def _combined(self, record: Contract | Law, below: list[str | None]) -> str | None:
        if None in below or (parts := self._parts(record)) is None:
            return None
        return digest_of((below, [part.digest for part in parts]))


def named_files(map_: Map) -> Iterator[str]:
    """The paths that records spell out. They count even if git ignores them."""
    for attempts in map_.in_play.values():
        for attempt in attempts:
            yield from attempt.files
    records: list[Contract | Law] = [*map_.contracts.values(), *map_.laws.values()]
    for record in records:
        if record.inputs or record.gate:
            named = (*(record.inputs or ()), *(record.gate or ()))
            yield from (glob.lstrip("/") for glob in named if not re.search(r"[!*?\[\\]", glob))
