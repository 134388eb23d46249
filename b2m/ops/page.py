"""`b2m graph --format html`, and the map that `b2m serve` keeps current."""

from contextlib import nullcontext

from b2m.host.gates.gates import Gates
from b2m.host.project import judgements
from b2m.host.project.project import Project, Where
from b2m.kernel import status
from b2m.kernel.frontier import frontier
from b2m.kernel.judging.judgement import Judgement
from b2m.kernel.reading.page_data import PageData, level, places

__all__ = ["PageData", "page_data"]


def page_data(dir: Where = None, *, structural: bool = False, under: str | None = None) -> PageData:
    """All that the map's page shows. Unless `structural`, the gates and the laws run, through the cache."""
    project = Project.open(dir)
    gates = None if structural else Gates(project, caching="on")
    with gates or nullcontext():
        map_ = project.map
        scope = None if under is None else map_.scope_of(under)
        standing = gates.derive(map_, scope) if gates else status.structural(map_, scope)
        laws = [level(law, gates.law(law) if gates else None) for law in map_.laws.values()]
    tasks, waiting = frontier(map_, standing)
    return PageData(
        project=project.root.name,
        structural=structural,
        under=under,
        contracts=places(map_, standing, tasks, gates.results if gates else {}, _judged(project)),
        frontier=tasks,
        waiting=waiting,
        laws=laws,
        errors=project.errors(),
    )


def _judged(project: Project) -> dict[str, Judgement]:
    """For each contract, the newest judgement of its submissions in play."""
    owners = {attempt.key: name for name, attempts in project.map.in_play.items() for attempt in attempts}
    return {owners[key]: judgement for key, judgement in judgements.stored(project)[0] if key in owners}
