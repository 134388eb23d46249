"""`b2m stats`."""

from b2m.host import judgements
from b2m.host.project import Project, Where
from b2m.kernel import stats as counting
from b2m.kernel.stats import Stats
from b2m.ops.standing import survey


def stats(dir: Where = None, *, structural: bool = False) -> Stats:
    """The project's record at a glance: its contracts, the attempts at them, and how their criteria fared."""
    project = Project.open(dir)
    standing, _ = survey(project, structural)
    return counting.stats(project.map, standing, *judgements.newest(project))
