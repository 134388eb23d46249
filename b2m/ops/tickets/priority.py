"""Setting a contract's priority, which is never frozen."""

from b2m.host.project.project import Project, Where
from b2m.kernel.map.priorities import priorities
from b2m.kernel.records import codec
from b2m.kernel.records.paths import contract_path
from b2m.kernel.results import Prioritised


def set_priority(dir: Where = None, *, name: str, priority: int | None) -> Prioritised:
    """Edit a live contract's priority in place. With None it inherits one again."""
    with Project.open(dir).locked() as project:
        project.map.live_contract(name)
        path = contract_path(name)
        fields = codec.parse_json((project.root / path).read_bytes()) | {"priority": priority}
        if priority is None:
            del fields["priority"]
        files = {path: codec.encode(fields)}
        after = project.map_with(files)
        project.write(files)
    return Prioritised(name, path, priorities(after)[name])
