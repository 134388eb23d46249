"""`b2m show`."""

from b2m.host.project import judgements
from b2m.host.project.project import Project, Where
from b2m.kernel.frontier import repairs
from b2m.kernel.map.priorities import priorities
from b2m.kernel.reading import describe
from b2m.kernel.records.paths import contract_path
from b2m.kernel.results import Detail
from b2m.ops.shared.statuses import Source, source_for


def show(dir: Where = None, *, name: str, structural: bool = False) -> Detail:
    """One contract: its statement, its status and why, its attempts, its versions and its dependents."""
    return show_from(source_for(Project.open(dir), structural), name)


def show_from(source: Source, name: str) -> Detail:
    project = source.project
    map_ = project.map
    map_.contract(name)
    found = source.statuses(lambda map_: map_.with_imports([name]))
    standing = found.standing
    own = (contract_path(name), f"impl/{name}/")
    return Detail(
        name=name,
        status=standing.status[name],
        structural=source.structural,
        why=describe.why(map_, standing, name),
        contract=project.records.fields(contract_path(name)),
        gate=found.gates.get(name),
        score=judged.score if (judged := judgements.current(project, name)) else None,
        attempts=describe.attempts(map_, standing, name),
        repairs=() if any(map(map_.is_viable, map_.in_play.get(name, ()))) else repairs(map_, name),
        versions=map_.versions(name),
        dependents=list(map_.dependents.get(name, ())),
        errors=[str(error) for error in map_.errors if error.path.startswith(own)],
        messages=describe.messages(map_, name),
        priority=priorities(map_)[name],
        blocked=map_.says_blocked(name),
    )
