"""Changing the map: the fields to set, a new attempt's place in time, where it starts from, and what reopens."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from msgspec import structs

from b2m.core.codec import Fields
from b2m.core.map import Attempt, Map, Message, history
from b2m.core.records import Contract
from b2m.core.status import structural
from b2m.system.errors import Refusal, suggestion

_EXAMPLES = {"min_tests": "3", "timeout": "300", "exclusive": "true", "chore": "true", "priority": "1"}
_LATEST = datetime(9000, 1, 1, tzinfo=UTC)


def parse_assignments(assignments: Iterable[str]) -> Fields:
    """`FIELD=VALUE` pairs: text for text fields, and JSON for the others."""
    from msgspec.inspect import NoneType, StrType, UnionType, type_info

    fields: Fields = {}
    types = {field.name: field.type for field in structs.fields(Contract)}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise Refusal(f'--set "{assignment}" has no value.', "Write --set FIELD=VALUE.")
        if name not in types:
            hint = suggestion(name, types).strip() or "`b2m schema contract` lists the fields."
            raise Refusal(f'--set: a contract has no field "{name}".', hint)
        stated = type_info(types[name])
        allowed = set(map(type, stated.types if isinstance(stated, UnionType) else [stated]))
        if StrType in allowed:
            fields[name] = None if value == "null" and NoneType in allowed else value
            continue
        try:
            fields[name] = json.loads(value)
        except (ValueError, RecursionError):
            example = _EXAMPLES.get(name, '["one", "two"]')
            raise Refusal(f"--set {name} takes JSON.", f"For example: --set '{name}={example}'") from None
    return fields


def timestamp(map_: Map, name: str, now: datetime) -> str:
    """The `created` time for a new record of a contract: after all its others, even if a clock ran ahead."""
    attempts = map_.attempts_ever(name)
    others = [*map(Attempt.last_touched, attempts), *map(Message.seniority, history(map_, name))]
    return iso(max([now, *(min(other, _LATEST) + timedelta(microseconds=1) for other, _ in others)]))


def iso(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def starting_point(map_: Map, name: str) -> Attempt | None:
    """The submission whose imports and files a bare `submit` takes over, from this version or an earlier one."""
    versions = map_.versions(name)
    for version in reversed(versions[: versions.index(name) + 1]):
        if attempts := map_.attempts.get(version):
            return next((attempt for attempt in reversed(attempts) if not attempt.dead_end), None)
    return None


def reopened(before: Map, after: Map, name: str) -> tuple[list[str], list[str]]:
    """What retiring `name` reopened, and those of them that are left with no viable submission."""
    lost = structural(before).done() - structural(after).done() - {name}
    stranded = {
        parent for parent in after.dependents.get(name, ()) if not any(map(after.is_viable, after.in_play[parent]))
    }
    return sorted(lost | stranded), sorted(stranded)
