"""`b2m graph --format html`, and the map that `b2m serve` keeps current."""

from b2m.host.project import judgements
from b2m.host.project.project import Project, Where
from b2m.kernel.frontier import frontier
from b2m.kernel.judging.judgement import Judgement
from b2m.kernel.reading.page_data import PageData, level, places
from b2m.ops.shared.statuses import Source, scope_under, source_for


def page_data(dir: Where = None, *, structural: bool = False, under: str | None = None) -> PageData:
    """All that the map's page shows. Unless `structural`, the gates and the laws run, through the cache."""
    return page_data_from(source_for(Project.open(dir), structural), under)


def page_data_from(source: Source, under: str | None = None) -> PageData:
    """A law with no result is shown as unmeasured, and not as violated."""
    project, found = source.project, source.statuses(scope_under(under), laws=True)
    map_, standing = project.map, found.standing
    tasks, waiting = frontier(map_, standing)
    return PageData(
        project=project.root.name,
        structural=source.structural,
        under=under,
        contracts=places(map_, standing, tasks, found.gates, _judged(project)),
        frontier=tasks,
        waiting=waiting,
        laws=[level(law, found.laws.get(id)) for id, law in map_.laws.items()],
        errors=project.errors(),
    )


def _judged(project: Project) -> dict[str, Judgement]:
    """For each contract, the newest judgement of its submissions in play."""
    owners = {attempt.key: name for name, attempts in project.map.in_play.items() for attempt in attempts}
    return {owners[key]: judgement for key, judgement in judgements.stored(project)[0] if key in owners}
