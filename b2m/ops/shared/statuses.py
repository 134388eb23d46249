"""Where the verbs that read a map get its statuses: by running gates, by assuming that they pass, or from results."""

from collections.abc import Callable, Container, Mapping
from typing import ClassVar

from msgspec import Struct

from b2m.host.gates.gates import Gates
from b2m.host.project.project import Project
from b2m.kernel import status
from b2m.kernel.gates.checks import GateResult
from b2m.kernel.map.map import Map
from b2m.kernel.status import Standing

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
        with Gates(self.project, caching="on") as gates:
            map_ = self.project.map
            standing = gates.derive(map_, scope(map_))
            measured = {id: gates.law(law) for id, law in map_.laws.items()} if laws else {}
        return Statuses(standing, gates.results, measured)


class FromAssuming(Struct, frozen=True):
    """Runs nothing, and assumes that every gate passes."""

    structural: ClassVar[bool] = True
    project: Project

    def statuses(self, scope: Scope = everything, laws: bool = False) -> Statuses:
        map_ = self.project.map
        return Statuses(status.structural(map_, scope(map_)))


class FromResults(Struct, frozen=True):
    """Runs nothing, and goes by the results so far of a pass that runs elsewhere."""

    structural: ClassVar[bool] = False
    project: Project
    gates: Mapping[str, GateResult]
    laws: Mapping[str, GateResult]

    def statuses(self, scope: Scope = everything, laws: bool = False) -> Statuses:
        map_, passed = self.project.map, {name: result.ok for name, result in self.gates.items()}
        return Statuses(status.derive(map_, passed.get, scope(map_)), self.gates, self.laws)


class FromRun(Struct, frozen=True):
    """Runs nothing, and goes by the gates that `failed` for a run. It is `structural` if that was at another commit."""

    project: Project
    failed: Container[str]
    structural: bool

    def statuses(self, scope: Scope = everything, laws: bool = False) -> Statuses:
        map_ = self.project.map
        return Statuses(status.derive(map_, lambda name: name not in self.failed, scope(map_)))


Source = FromRunning | FromAssuming | FromResults | FromRun


def source_for(project: Project, structural: bool) -> Source:
    """The source that a command uses, with or without `--structural`."""
    return FromAssuming(project) if structural else FromRunning(project)
