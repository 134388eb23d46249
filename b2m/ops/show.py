"""`b2m show`."""

from b2m.host import judgements
from b2m.host.project import Project, Where
from b2m.kernel import describe
from b2m.kernel.frontier import repairs
from b2m.kernel.names import contract_path
from b2m.kernel.reports import Detail
from b2m.ops.standing import survey


def show(dir: Where = None, *, name: str, structural: bool = False) -> Detail:
    """One contract: its statement, its status and why, its attempts, its versions and its dependents."""
    project = Project.open(dir)
    map_ = project.map
    map_.contract(name)
    standing, results = survey(project, structural, lambda map_: map_.below([name]))
    own = (contract_path(name), f"impl/{name}/")
    return Detail(
        name=name,
        status=standing.status[name],
        why=describe.why(map_, standing, name),
        contract=project.shelf.fields(contract_path(name)),
        gate=results.get(name),
        score=judged.score if (judged := judgements.current(project, name)) else None,
        attempts=describe.attempts(map_, standing, name),
        repairs=() if any(map(map_.is_viable, map_.in_play.get(name, ()))) else repairs(map_, name),
        versions=map_.versions(name),
        dependents=list(map_.dependents.get(name, ())),
        errors=[str(error) for error in map_.errors if error.path.startswith(own)],
    )
