"""`b2m graph`."""

from b2m.host.project.project import Project, Where
from b2m.kernel.reading import describe
from b2m.kernel.records.paths import law_path
from b2m.kernel.results import Edge, Graph, Node
from b2m.ops.shared.statuses import Source, scope_under, source_for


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
            attempts=describe.attempts(map_, standing, name),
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
    laws = [project.records.fields(law_path(id)) for id in map_.laws]
    return Graph(str(project.root), nodes, edges, laws, project.errors(), source.structural)
