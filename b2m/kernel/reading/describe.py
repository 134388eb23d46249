"""A contract and its attempts, put into words and plain data for a reader."""

from b2m.kernel.map.map import Attempt, Map
from b2m.kernel.map.messages import history, open_question, unheeded
from b2m.kernel.messages.errors import listed
from b2m.kernel.records import codec
from b2m.kernel.results import AttemptDetail, MessageDetail
from b2m.kernel.status import Standing


def attempts(map_: Map, standing: Standing, name: str) -> list[AttemptDetail]:
    """The attempts at a contract with their verdicts, oldest first."""
    return [_detail(attempt, standing) for attempt in map_.attempts.get(name, ())]


def messages(map_: Map, name: str) -> list[MessageDetail]:
    """What was asked and told of a contract, in any of its versions, oldest first."""
    waiting = [open_question(map_, name), *(word.record for word in unheeded(map_, name))]
    return [
        MessageDetail(each.kind, each.key, each.record.text, each.record.created, each.record in waiting)
        for each in history(map_, name)
    ]


def why(map_: Map, standing: Standing, name: str) -> str:
    """The reason for a contract's status, in a sentence."""
    playing = map_.in_play.get(name, [])
    if line := map_.deprecations.get(name):
        return (f'Superseded by "{line.successor}": ' if line.successor else "Deprecated: ") + line.reason
    if standing.status[name] == "done":
        accepted = next(attempt.key for attempt in playing if standing.verdicts[attempt.key] == "ACCEPTED")
        return f"{accepted} is accepted."
    blocked = " Its newest dead end says that it cannot be met as written." if map_.says_blocked(name) else ""
    if not playing:
        return f"No submission is in play.{blocked}"
    if name in standing.failed:
        return f"Its gate failed.{blocked}"
    if any(standing.verdicts[attempt.key] == "PENDING" for attempt in playing):
        return f"Its gate has no result yet.{blocked}"
    if viable := [attempt for attempt in playing if map_.is_viable(attempt)]:
        return f"{viable[-1].key} waits for {listed(awaited(map_, standing, name))}.{blocked}"
    retired = [other for other in map_.imports[name] if other in map_.deprecations]
    return f"Reopened: every submission in play imports something deprecated ({listed(retired)}).{blocked}"


def awaited(map_: Map, standing: Standing, name: str) -> list[str]:
    """The imports that are not Done of a contract's newest viable submission, unless its gate is due all the same."""
    viable = list(filter(map_.is_viable, map_.in_play.get(name, ())))
    if not viable or standing.status[name] == "done" or name in standing.failed:
        return []
    return [other for other in viable[-1].imports if standing.status[other] != "done"]


def _detail(attempt: Attempt, standing: Standing) -> AttemptDetail:
    submission, dead_end = attempt.submission, attempt.dead_end
    return AttemptDetail(
        key=attempt.key,
        verdict=standing.verdicts[attempt.key],
        kind=submission.kind if submission else None,
        imports=attempt.imports,
        files=attempt.files,
        notes=submission.notes if submission else "",
        created=submission.created if submission else dead_end.created if dead_end else None,
        dead_end=codec.fields_of(dead_end) if dead_end else None,
    )
