"""`b2m frontier`."""

from collections import Counter
from typing import get_args

from b2m.host.project.project import Project, Where
from b2m.kernel.frontier import frontier as rank
from b2m.kernel.results import Frontier
from b2m.kernel.status import Status
from b2m.ops.shared.statuses import Source, source_for


def frontier(
    dir: Where = None,
    *,
    structural: bool = False,
    under: str | None = None,
    agent: str | None = None,
    limit: int | None = None,
) -> Frontier:
    """The Open contracts that can be worked on now, most useful first.

    `under` keeps to one contract and what it imports. `agent` gives each ID a stable order of its own.
    """
    return frontier_from(source_for(Project.open(dir), structural), under, agent, limit)


def frontier_from(source: Source, under: str | None, agent: str | None, limit: int | None) -> Frontier:
    project = source.project
    wanted = None if under is None else project.map.scope_of(under)
    standing = source.statuses().standing
    scope = standing.status if wanted is None else wanted
    tasks, waiting = rank(project.map, standing, agent)
    totals = Counter(standing.status.values() if under is None else (standing.status[name] for name in scope))
    shown = [task for task in tasks if task.name in scope][:limit]
    return Frontier(
        dir=str(project.root),
        structural=source.structural,
        open=shown,
        waiting=[parent for parent in waiting if parent.name in scope],
        placeholders=[task.name for task in shown if project.map.contracts[task.name].is_placeholder],
        totals={status: totals[status] for status in get_args(Status)},
        errors=project.errors(),
    )
