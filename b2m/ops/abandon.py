"""`b2m abandon`: record a dead end, so that the next attempt learns from it."""

from b2m.host.project.project import Project, Where
from b2m.kernel.messages.errors import NotFound, Refusal, command, listed
from b2m.kernel.records import codec
from b2m.kernel.records.paths import dead_end_path, submission_path
from b2m.kernel.records.types import DeadEnd
from b2m.kernel.results import Abandoned
from b2m.kernel.status import structural
from b2m.ops.shared.drafting import new_attempt, require_reason


def abandon(
    dir: Where = None,
    *,
    name: str,
    reason: str,
    id: str | None = None,
    blocked: bool = False,
    output: str = "",
    ref: str | None = None,
) -> Abandoned:
    """Record a dead end: the submission `id`, or a new empty one. `blocked` says that the contract cannot be met."""
    with Project.open(dir).locked() as project:
        project.map.live_contract(name)
        new_id, created = new_attempt(project, name)
        key = f"{name}/{new_id}" if id is None else _open_submission(project, name, id)
        fields = {
            "reason": require_reason(reason),
            "blocked": blocked,
            "output": output,
            "ref": ref,
            "created": created,
        }
        record = {dead_end_path(key): codec.encode(codec.build(DeadEnd, fields, "The dead end"))}
        after = project.map_with(record)
        project.write(record)
    warnings = []
    if id is not None and (lost := sorted(structural(project.map).done() - structural(after).done())):
        warnings.append(f"Without it, {listed(lost)} cannot be Done. If it is merged, that change needs a person.")
    if id is None and (playing := after.in_play.get(name)):
        give_up = command("abandon", name, "--id", playing[-1].id, "--reason", "WHY")
        warnings.append(f"{playing[-1].key} is still in play. To give that up too: {give_up}.")
    return Abandoned(key, blocked, warnings)


def _open_submission(project: Project, name: str, id: str) -> str:
    """The key of the submission `id`, which must not have been given up yet.

    It is looked up among the records, because one on a cycle is not on the map.
    """
    key = f"{name}/{id.removeprefix(f'{name}/')}"
    if (project.root / dead_end_path(key)).exists():
        raise Refusal(f"{key} is a dead end already.", "Leave out --id to record another.")
    if submission_path(key) not in project.records.submissions:
        raise NotFound(f'"{name}" has no submission "{id}".', f"{command('show', name)} lists its attempts.")
    return key
