"""The verbs that report on a map: `verify`, `frontier`, `show` and `graph`."""

from collections import Counter
from collections.abc import Sequence
from typing import get_args

from b2m.core.environment import refuse_agents
from b2m.core.frontier import frontier_of, priorities, repairs
from b2m.core.project import Project, Where
from b2m.core.results import Detail, Edge, Frontier, Graph, Node, Verification, attempts, messages, why
from b2m.core.status import Status
from b2m.gates.sources import Source, scope_under, source_for


def verify(
    dir: Where = None,
    *,
    names: Sequence[str] = (),
    jobs: int | None = None,
    base: str | None = None,
    structural: bool = False,
    cache: bool = True,
    explain: bool = False,
    cluster: str | None = None,
    allow_amendments: bool = False,
) -> Verification:
    """Run the gates that are due and then the laws, and derive every status.

    With `names`, cover only those contracts and what they import, try their gates even if they are not due, and skip
    the laws. With `structural`, run nothing and assume that gates pass. With `base`, a failed gate that the change
    since that ref is not to blame for is only a warning. `explain` fills `why` with the reason that each gate ran.
    `cluster` is the address of a Dask scheduler to send the gates to. `allow_amendments` is a person's consent to a
    change that needs its edits to the checks.
    """
    # The other verbs here can do without the cache, and start sooner.
    from b2m.gates.gates import Gates
    from b2m.gates.verify import full_pass, verification

    if allow_amendments:
        refuse_agents()
    project = Project.open(dir)
    project.remembers = cache
    commit = None if base is None else _base(project, base)
    gates = None if structural else Gates(project, jobs, "on" if cache else "off", cluster)
    done = full_pass(project, gates, names, explain)
    report = verification(project, done, structural, names)
    if commit and not structural:
        # This brings the whole guard with it, which a plain pass has no use for.
        from b2m.guard.check import verified_since

        return verified_since(project, commit, done, report, names, allow_amendments)
    return report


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
    tasks, waiting = frontier_of(project.map, standing, agent)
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


def show(dir: Where = None, *, name: str, structural: bool = False) -> Detail:
    """One contract: its statement, its status and why, its attempts, its versions and its dependents."""
    return show_from(source_for(Project.open(dir), structural), name)


def show_from(source: Source, name: str) -> Detail:
    from b2m.core.judgement import current_judgement

    project = source.project
    map_ = project.map
    map_.contract(name)
    found = source.statuses(lambda map_: map_.with_imports([name]))
    standing = found.standing
    own = (project.layout.contract_path(name), f"{project.layout.impl}/{name}/")
    return Detail(
        name=name,
        file=own[0],
        status=standing.status[name],
        structural=source.structural,
        why=why(map_, standing, name),
        contract=project.records.fields(project.layout.contract_path(name)),
        gate=found.gates.get(name),
        score=judged.score if (judged := current_judgement(project, name)) else None,
        attempts=attempts(map_, standing, name),
        repairs=() if any(map(map_.is_viable, map_.in_play.get(name, ()))) else repairs(map_, name),
        versions=map_.versions(name),
        dependents=list(map_.dependents.get(name, ())),
        errors=[str(error) for error in map_.errors if error.path.startswith(own)],
        messages=messages(map_, name),
        priority=priorities(map_)[name],
        blocked=map_.says_blocked(name),
    )


def graph(dir: Where = None, *, structural: bool = False, under: str | None = None) -> Graph:
    """The map as nodes in name order, and edges from each submission's contract to its imports."""
    return graph_from(source_for(Project.open(dir), structural), under)


def graph_from(source: Source, under: str | None) -> Graph:
    project, standing = source.project, source.statuses(scope_under(under)).standing
    map_ = project.map
    nodes = [
        Node(
            name=name,
            title=map_.contracts[name].title,
            status=status,
            serves=map_.contracts[name].serves,
            attempts=attempts(map_, standing, name),
            successor=map_.successors.get(name),
        )
        for name, status in standing.status.items()
    ]
    edges = [
        Edge(node.name, child, attempt.verdict, attempt.key)
        for node in nodes
        for attempt in node.attempts
        for child in attempt.imports
        if child in standing.status
    ]
    laws = [project.records.fields(project.layout.law_path(id)) for id in map_.laws]
    return Graph(str(project.root), nodes, edges, laws, project.errors(), source.structural)


def _base(project: Project, ref: str) -> str | None:
    from b2m.core.base import find_base, is_null

    return None if is_null(ref) else find_base(project.require_repository(), ref, None)
