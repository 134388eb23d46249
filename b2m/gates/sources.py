"""Where the statuses that a command shows come from: running the gates, assuming that they pass, or earlier results."""

from collections.abc import Callable, Container, Mapping
from typing import ClassVar

from msgspec import Struct

from b2m.core import status
from b2m.core.checks import GateResult
from b2m.core.map import Map
from b2m.core.project import Project
from b2m.core.status import Standing

# Picks the contracts to cover, or None for all. It is a function so that git can list files while the map loads.
Scope = Callable[[Map], Container[str] | None]


class Statuses(Struct, frozen=True):
    """A standing, with the results of the gates and laws behind it."""

    standing: Standing
    gates: Mapping[str, GateResult] = {}
    laws: Mapping[str, GateResult] = {}


def everything(_: Map) -> None:
    """The scope that leaves nothing out."""


def scope_under(name: str | None) -> Scope:
    """The scope of `--under NAME`."""
    return everything if name is None else lambda map_: map_.scope_of(name)


class FromRunning(Struct, frozen=True):
    """Runs the gates that are due, through the cache, and the laws if they are asked for."""

    structural: ClassVar[bool] = False
    project: Project

    def statuses(self, scope: Scope = everything, laws: bool = False) -> Statuses:
        from b2m.gates.gates import Gates

        with Gates(self.project, caching="on") as gates:
            map_ = self.project.map
            standing = gates.derive(map_, scope(map_))
            measured = {id: gates.law(law) for id, law in map_.laws.items()} if laws else {}
        return Statuses(standing, gates.results, measured)


class FromFailures(Struct, frozen=True):
    """Runs nothing, and takes every gate to pass but those known to fail. That is `structural` unless a run saw it."""

    project: Project
    failures: Mapping[str, GateResult]
    structural: bool

    def statuses(self, scope: Scope = everything, laws: bool = False) -> Statuses:
        map_ = self.project.map
        standing = status.derive(map_, lambda name: name not in self.failures, scope(map_))
        return Statuses(standing, {name: self.failures[name] for name in standing.failed})


class FromResults(Struct, frozen=True):
    """Runs nothing, and goes by the results so far of a pass that runs elsewhere."""

    structural: ClassVar[bool] = False
    project: Project
    gates: Mapping[str, GateResult]
    laws: Mapping[str, GateResult]

    def statuses(self, scope: Scope = everything, laws: bool = False) -> Statuses:
        map_, passed = self.project.map, {name: result.ok for name, result in self.gates.items()}
        return Statuses(status.derive(map_, passed.get, scope(map_)), self.gates, self.laws)


Source = FromRunning | FromFailures | FromResults


def source_for(project: Project, structural: bool) -> Source:
    """The source that a command uses. Held-out tests that are known to fail count even with `--structural`."""
    if not structural:
        return FromRunning(project)
    if not project.map.with_holdout:
        return FromFailures(project, {}, structural)
    from b2m.gates import known_failures

    return FromFailures(project, known_failures.known(project), structural)
