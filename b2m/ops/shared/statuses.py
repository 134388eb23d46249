"""What the reading verbs share: finding out where a map stands."""

from collections.abc import Callable, Container

from b2m.host.gates.gates import Gates
from b2m.host.project.project import Project
from b2m.kernel import status
from b2m.kernel.gates.checks import GateResult
from b2m.kernel.map.map import Map
from b2m.kernel.status import Standing


def statuses(
    project: Project, structural: bool, scope: Callable[[Map], Container[str] | None] = lambda _: None
) -> tuple[Standing, dict[str, GateResult]]:
    """The standing, and the results of the gates that it took. `scope` picks the contracts to cover."""
    if structural:
        return status.structural(project.map, scope(project.map)), {}
    with Gates(project, caching="on") as gates:
        return gates.derive(project.map, scope(project.map)), gates.results
