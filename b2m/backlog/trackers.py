"""The JSON of three trackers: `gh issue list --json`, beads' `issues.jsonl` and Task Master's `tasks.json`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from b2m.backlog.tickets import LEVEL, Item, priority_of
from b2m.core.codec import Malformed
from b2m.core.records import Priority, Text
from b2m.system.errors import listed

_GH = "gh issue list --json number,title,body,labels,state,url"
_PRIORITY_LABEL = re.compile(rf"(?i)\W*(?:prio(?:rity)?\W*({LEVEL})|({LEVEL})\W*prio|(p[0-4]\b|critical$|urgent$))")
_NEEDS_ISSUES = re.compile(r"(?i)\b(?:depends on|blocked by)\b[:* ]*((?:#\d+(?:[, ]|and\b)*)+)")

T = TypeVar("T")


class _Label(Struct):
    name: str


class _Link(Struct):
    number: int
    url: str = ""


class _Links(Struct):
    nodes: list[_Link] = []


class _Issue(Struct, rename="camel"):
    number: int
    title: Text
    body: str = ""
    url: str = ""
    state: str = ""
    closed: bool = False
    labels: list[_Label] = []
    blocked_by: _Links | list[_Link] = []
    sub_issues: _Links | list[_Link] = []


class _Edge(Struct):
    depends_on_id: str
    type: str = "blocks"


class _Bead(Struct):
    id: Text
    title: Text
    description: str = ""
    design: str = ""
    acceptance_criteria: str = ""
    notes: str = ""
    status: str = ""
    priority: Priority | None = None
    dependencies: list[_Edge] = []
    is_template: bool = False


class _Task(Struct, rename="camel"):
    id: int | str
    title: Text
    description: str = ""
    details: str = ""
    test_strategy: str = ""
    acceptance_criteria: str | list[str] = ""
    status: str = ""
    priority: str | int = ""
    dependencies: list[int | float | str] = []
    subtasks: "list[_Task]" = []


def items(values: list[Any]) -> list[Item]:
    """The items in the JSON values of one file."""
    if len(values) == 1 and isinstance(values[0], dict) and (tags := _tags(values[0])):
        return list(_task_master(tags))
    rows = [row for value in values for row in (value if isinstance(value, list) else [value])]
    if not rows:
        raise Malformed("is an empty list, so it holds no ticket.")
    if all(isinstance(row, dict) for row in rows):
        if any("number" in row for row in rows):
            return list(_github(_rows(rows, _Issue, f"Export it with `{_GH}`.")))
        # An export of beads can also hold its memories, which are no issues.
        beads = [row for row in rows if row.get("_type", "issue") == "issue"]
        if any(isinstance(row.get("id"), str) for row in beads):
            return list(_beads(_rows(beads, _Bead, "Export it with `bd export`.")))
    raise Malformed(
        f"is JSON, but has no `number`, `id` or `tasks`. b2m reads the output of `{_GH}`, beads' issues.jsonl and"
        " Task Master's tasks.json."
    )


def _github(issues: list[_Issue]) -> Iterator[Item]:
    for issue in {issue.number: issue for issue in issues}.values():
        links = (each.nodes if isinstance(each, _Links) else each for each in (issue.blocked_by, issue.sub_issues))
        repository = issue.url.rpartition("/")[0] + "/" if issue.url else ""
        needs = [str(link.number) for each in links for link in each if (link.url or repository).startswith(repository)]
        needs += re.findall(r"\d+", " ".join(_NEEDS_ISSUES.findall(issue.body)))
        marks = (mark for label in issue.labels if (mark := _PRIORITY_LABEL.match(label.name)))
        levels = (priority_of("".join(mark.groups(""))) for mark in marks)
        yield Item(
            backlog="github",
            key=str(issue.number),
            title=issue.title.strip(),
            text=_joined(issue.body, issue.url),
            priority=min((level for level in levels if level is not None), default=None),
            needs=tuple(needs),
            is_lasting=True,
            left_out=_left_out("closed" if issue.closed else issue.state),
        )


def _beads(beads: list[_Bead]) -> Iterator[Item]:
    """A parent waits for its children. After a merge an id can stand on two lines, and the last one counts."""
    latest = {bead.id: bead for bead in beads}.values()
    needs = defaultdict(list)
    for bead in latest:
        for edge in bead.dependencies:
            if edge.type in ("blocks", "waits-for"):
                needs[bead.id].append(edge.depends_on_id)
            elif edge.type == "parent-child":
                needs[edge.depends_on_id].append(bead.id)
    for bead in latest:
        parts = {"Design": bead.design, "Acceptance criteria": bead.acceptance_criteria, "Notes": bead.notes}
        yield Item(
            backlog="beads",
            key=bead.id,
            title=bead.title.strip(),
            text=_joined(bead.description, *_headed(parts)),
            priority=bead.priority,
            needs=tuple(needs[bead.id]),
            is_lasting=True,
            left_out="it is a template" if bead.is_template else _left_out(bead.status),
        )


def _tags(file: dict[str, Any]) -> dict[str, list[Any]]:
    """Task Master's lists of tasks by their tags. Its older files hold one list, which it calls `master`."""
    tagged = {"master": file} if isinstance(file.get("tasks"), list) else file
    lists = {tag: value.get("tasks") for tag, value in tagged.items() if isinstance(value, dict)}
    return {tag: tasks for tag, tasks in lists.items() if isinstance(tasks, list)}


def _task_master(tags: dict[str, list[Any]]) -> Iterator[Item]:
    """Tags often begin as copies of each other, so only one is read."""
    filled = [tag for tag, tasks in tags.items() if tasks]
    how = "`jq '{TAG}' tasks.json | b2m add --from -` adds one tag"
    if not filled:
        raise Malformed("has an empty list of tasks, so it holds no ticket.")
    if len(filled) > 1 and "master" not in filled:
        raise Malformed(f"has tasks under several tags: {listed(filled)}. {how}.")
    chosen = "master" if "master" in filled else filled[0]
    for tag in filled:
        for task in _rows(tags[tag], _Task, "Correct it."):
            yield Item(
                backlog=f"task-master/{tag}",
                key=str(task.id),
                title=task.title.strip(),
                text=_task_text(task),
                priority=_task_priority(task),
                # "3.2" is a subtask of task 3.
                needs=tuple(str(other).partition(".")[0] for other in task.dependencies),
                left_out=_left_out(task.status) if tag == chosen else f'it has the tag "{tag}", and {how}',
            )


def _task_priority(task: _Task) -> int | None:
    priority = priority_of(str(task.priority))
    if priority is None and task.priority and not _left_out(task.status):
        raise Malformed(f'task {task.id} has the priority "{task.priority}". Write critical, high, medium or low.')
    return priority


def _task_text(task: _Task) -> str:
    criteria = task.acceptance_criteria
    parts = {
        "Details": task.details,
        "Acceptance criteria": criteria if isinstance(criteria, str) else "\n".join(criteria),
        "Test strategy": task.test_strategy,
    }
    subtasks = (
        _joined(f"Subtask {sub.id} ({sub.status or 'pending'}): {sub.title}", _task_text(sub)) for sub in task.subtasks
    )
    return _joined(task.description, *_headed(parts), *subtasks)


def _rows(rows: list[Any], kind: type[T], remedy: str) -> list[T]:
    found = []
    for number, row in enumerate(rows, 1):
        try:
            found.append(msgspec.convert(_without_nulls(row), kind, strict=False))
        except msgspec.ValidationError as error:
            fault = str(error).replace(r"`str` matching regex '\\S'", "text that is not blank")
            raise Malformed(f"entry {number} is wrong: {fault}. {remedy}") from None
    return found


def _without_nulls(value: Any, depth: int = 6) -> Any:
    """Null counts as absent, as far down as anything is read."""
    if isinstance(value, dict) and depth:
        return {key: _without_nulls(inner, depth - 1) for key, inner in value.items() if inner is not None}
    return [_without_nulls(inner, depth - 1) for inner in value] if isinstance(value, list) and depth else value


def _left_out(status: str) -> str | None:
    is_no_work = status.lower() in ("closed", "tombstone", "pinned", "done", "completed", "cancelled", "deferred")
    return f"its status is {status.lower()}" if is_no_work else None


def _headed(parts: dict[str, str]) -> list[str]:
    return [f"{heading}:\n{text}" for heading, text in parts.items() if text.strip()]


def _joined(*parts: str) -> str:
    return "\n\n".join(part.replace("\r\n", "\n").strip() for part in parts if part.strip())
