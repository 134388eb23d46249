"""`b2m verify --explain`: why a gate had to run, from what has changed since its newest stored pass."""

import os
from collections.abc import Iterable

from b2m.core.checks import gate_of
from b2m.core.map import Map
from b2m.core.records import Contract
from b2m.gates.cache import Cache
from b2m.gates.inputs import Inputs
from b2m.system.errors import listed


class Explainer:
    """Compares each gate with its newest stored pass. Make it before this run's own passes are stored."""

    def __init__(self, cache: Cache, map_: Map) -> None:
        self._cache, self._map = cache, map_
        self._latest = cache.store.latest()
        self._pasts: dict[str, _Past | None] = {}

    def why(self, contract: Contract) -> str:
        if not self._cache.sees_project:
            return "git ignores this project, so nothing is cached"
        if not (latest := self._latest.get(contract.name)):
            return "no pass of it is stored"
        then, now = str(latest[0]).split(), self._cache.check_key(gate_of(self._map, contract)).split()
        if then[:1] != now[:1]:
            return "its command, workdir, env, timeout or min_tests changed"
        if then[1:2] != now[1:2]:
            return f"a tool in its env ({contract.env}) changed"
        if then[2:] != now[2:]:
            return "its held-out tests changed, or only one of the two passes had them"
        if latest[1] not in self._pasts:
            snapshot = self._cache.store.snapshot(latest[1])
            files = {os.fsdecode(path): digest for path, digest in snapshot.files.items()} if snapshot else {}
            self._pasts[latest[1]] = _Past(self._cache, self._map, snapshot.env_parts, files) if snapshot else None
        past = self._pasts[latest[1]]
        return (past and past.difference(contract)) or "its inputs changed, and its last pass is too old to compare"


class _Past:
    """The files and environment that a stored pass ran on, set against today's."""

    def __init__(self, cache: Cache, map_: Map, env_parts: dict[str, str], files: dict[str, str]) -> None:
        self._map, self._now, self._then = map_, cache.tree_inputs(map_), Inputs(map_, files, cache.project.moves)
        self._env_parts = _differing(env_parts, cache.env_parts)
        self._files = _differing(files, self._now.files)
        self._changed = set(self._files)

    def difference(self, contract: Contract) -> str | None:
        if self._env_parts:
            return _changed(self._env_parts)
        if (digest := self._now.narrowed(contract)) is None or self._then.digest(contract) is None:
            note = " (the whole tree counts: an import has no inputs, or a file is gone)"
            return _changed(self._files) + ("" if contract.inputs is None else note) if self._files else None
        own = {*(self._now.inputs.own_files(contract) or ()), *(self._then.own_files(contract) or ())}
        if files := sorted(own & self._changed):
            return _changed(files)
        imports = (self._map.contracts[name] for name in self._map.imports.get(contract.name, ()))
        if below := [each.name for each in imports if self._now.narrowed(each) != self._then.digest(each)]:
            return f"the inputs of its import {_changed(below)}"
        return "its inputs or its imports changed" if digest else None


def _differing(then: dict[str, str], now: dict[str, str]) -> list[str]:
    return sorted({name for name, _ in then.items() ^ now.items()})


def _changed(names: Iterable[str]) -> str:
    return f"{listed(names, 5)} changed"
