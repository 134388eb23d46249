"""`b2m stats`."""

from b2m.host.agents import journal
from b2m.host.project import judgements
from b2m.host.project.project import Project, Where
from b2m.kernel.planning import stats as counting
from b2m.kernel.planning.stats import Stats
from b2m.kernel.programs.usage import Usage
from b2m.kernel.runs.ledger import Ledger
from b2m.ops.shared.statuses import source_for


def stats(dir: Where = None, *, structural: bool = False) -> Stats:
    """The project's record at a glance: its contracts, the attempts at them, and how their criteria fared."""
    project = Project.open(dir)
    standing = source_for(project, structural).statuses().standing
    runs = journal.runs_of(project.repository) if project.repository else {}
    calls, usage = 0, Usage()
    for run in runs:
        ledger = Ledger(journal.read(run)[0])
        calls, usage = calls + ledger.calls, usage + ledger.usage
    judged = judgements.newest(project)
    return counting.stats(project.map, standing, *judged, structural=structural, calls=calls, usage=usage)
