"""`b2m add`: write tickets, one from its title or many from a backlog."""

from b2m.host.project.project import Project, Where
from b2m.kernel.map import graphs
from b2m.kernel.messages.errors import Refusal
from b2m.kernel.records.paths import contract_path
from b2m.kernel.results import Added
from b2m.kernel.tickets import tickets
from b2m.kernel.tickets.reading import read_backlog
from b2m.ops.shared.drafting import contract_names, draft_contract
from b2m.ops.shared.starters import untouched_starter


def add(
    dir: Where = None,
    *,
    title: str | None = None,
    name: str | None = None,
    description: str | None = None,
    serves: str | None = None,
    priority: int | None = None,
    backlog: bytes | None = None,
    file: str = "-",
) -> Added:
    """Write a ticket with a `title`, or one for each new item in the content of a `backlog`: all of them, or none.

    `file` is the backlog's path from the project's root, which is recorded and never opened. For a backlog, `priority`
    is that of the items that have none. The first tickets take the place of the root that `init` made up.
    """
    if (title is None) == (backlog is None):
        raise Refusal("A ticket comes from a title or from a backlog.", "Give either TITLE or --from FILE.")
    if backlog is not None and (name, description) != (None, None):
        raise Refusal("--name and --description are for one ticket, and do not go with --from.", "Drop them.")
    items = None if backlog is None else read_backlog(backlog, file)
    with Project.open(dir).locked() as project:
        if serves is not None:
            project.map.live_contract(serves)
        # A ticket whose file is broken would not be recognised.
        broken = {path for path in project.records.faults if path.startswith("contracts/")}
        if items and (faults := [str(error) for error in project.map.errors if error.path in broken]):
            raise Refusal(faults[0], "Then add the backlog again.", details=faults[1:])
        taken = {other.casefold() for other in contract_names(project)}
        if items is None:
            intake = tickets.by_hand(project.map, title or "", description or "", name, taken)
        else:
            intake = tickets.from_backlog(project.map, items, taken)

        files: dict[str, bytes] = {}
        for fields in intake.tickets:
            level = priority if fields.get("priority") is None else fields["priority"]
            files |= draft_contract(project, fields | {"serves": serves, "priority": level})[1]
        project.map_with(files)
        removed = untouched_starter(project, project.records.having(files)) if files else []
        waits = {fields["name"]: fields.get("waits_for", ()) for fields in intake.tickets}
        awaited_first = map(contract_path, reversed(graphs.top_down(waits)))
        project.write({**{path: files[path] for path in awaited_first}, **dict.fromkeys(removed)})
    return Added(list(waits), intake.skipped, removed, intake.warnings)
