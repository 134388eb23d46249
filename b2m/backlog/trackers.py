"""The JSON of three trackers: `gh issue list --json`, beads' `issues.jsonl` and Task Master's `tasks.json`."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, structs

from b2m.backlog.tickets import LEVEL, Item, is_no_work, priority_of, stated_priority
from b2m.core.codec import Malformed
from b2m.core.records import Priority, Text
from b2m.system.errors import listed

_GH = "gh issue list --json number,title,body,labels,state,url"
_PRIORITY_LABEL = re.compile(rf"(?i)\W*(?:prio(?:rity)?\W*({LEVEL})|({LEVEL})\W*prio|(p[0-4]\b|critical$|urgent$))")
_NEEDS_ISSUES = re.compile(r"(?i)\b(?:depends on|blocked by)\b[:* ]*((?:#\d+(?:[, ]|and\b)*)+)")
# The types that `bd ready` leaves out, and its records of what has happened.
_NO_WORK_TYPES = ("gate", "molecule", "message", "merge-request", "agent", "role", "rig", "convoy", "event")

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
    issue_type: str = ""
    is_template: bool = False
    pinned: bool = False
    ephemeral: bool = False

    def linked(self, *types: str) -> list[str]:
        return [edge.depends_on_id for edge in self.dependencies if edge.type in types]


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


def items(values: list[Any], tag: str | None = None) -> list[Item]:
    """The items in the JSON values of one file. `tag` chooses among Task Master's lists."""
    if len(values) == 1 and isinstance(values[0], dict) and (tags := _tags(values[0])):
        return list(_task_master(tags, tag))
    rows = [row for value in values for row in (value if isinstance(value, list) else [value])]
    if not rows:
        raise Malformed("is an empty list, so it holds no ticket.")
    if all(isinstance(row, dict) for row in rows):
        if any("number" in row for row in rows):
            return list(_github(_rows(rows, _Issue, f"Export it with `{_GH}`.")))
        # An export of beads can also hold its memories, which are no issues.
        beads = [row for row in rows if row.get("_type", "issue") == "issue"]
        if any(isinstance(row.get("id"), str) for row in beads):
            return _beads(_rows(beads, _Bead, "Export it with `bd export`."))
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


def _beads(beads: list[_Bead]) -> list[Item]:
    """A parent waits for its children, and they for what blocks it. Of two lines with one id, the last counts."""
    latest = {bead.id: bead for bead in beads}
    above = {id: _open_ancestors(bead, latest) for id, bead in latest.items()}
    children = defaultdict(list)
    for bead in latest.values():
        for parent in bead.linked("parent-child"):
            children[parent].append(bead.id)

    def item(bead: _Bead) -> Item:
        parts = {"Design": bead.design, "Acceptance criteria": bead.acceptance_criteria, "Notes": bead.notes}
        inherited = (
            blocker
            for parent in above[bead.id]
            for blocker in latest[parent].linked("blocks", "waits-for")
            if parent not in above.get(blocker, ())  # An epic is often said to be blocked by its own children.
        )
        shelved = (
            id for id in above[bead.id] if latest[id].status == "deferred" or latest[id].issue_type == "molecule"
        )
        return Item(
            backlog="beads",
            key=bead.id,
            title=bead.title.strip(),
            text=_joined(bead.description, *_headed(parts)),
            priority=bead.priority,
            needs=(*bead.linked("blocks", "waits-for"), *inherited, *children[bead.id]),
            is_lasting=True,
            left_out=_why_no_work(bead) or next((f"it is part of {id}, which is left out" for id in shelved), None),
        )

    items = list(map(item, latest.values()))
    unfinished = {id for id, bead in latest.items() if bead.status == "deferred" or not is_no_work(bead.status)}
    return _held_back(items, (each.key for each in items if each.left_out and each.key in unfinished))


def _open_ancestors(bead: _Bead, beads: dict[str, _Bead]) -> list[str]:
    line = [bead.id]
    for id in line:
        parents = (each for each in beads[id].linked("parent-child") if each in beads and each not in line)
        line.extend(each for each in parents if beads[each].status not in ("closed", "tombstone"))
    return line[1:]


def _why_no_work(bead: _Bead) -> str | None:
    signs = {
        f"its type is {bead.issue_type}": bead.issue_type in _NO_WORK_TYPES,
        "it is a template": bead.is_template,
        "it is pinned": bead.pinned,
        "it is ephemeral": bead.ephemeral,
        "it is to be done only if another fails": bead.linked("conditional-blocks"),
    }
    return _left_out(bead.status) or next((why for why, holds in signs.items() if holds), None)


def _tags(file: dict[str, Any]) -> dict[str, list[Any]]:
    """Task Master's lists of tasks by their tags. Its older files hold one list, which it calls `master`."""
    tagged = {"master": file} if isinstance(file.get("tasks"), list) else file
    lists = {tag: value.get("tasks") for tag, value in tagged.items() if isinstance(value, dict)}
    return {tag: tasks for tag, tasks in lists.items() if isinstance(tasks, list)}


def _task_master(tags: dict[str, list[Any]], chosen: str | None) -> Iterator[Item]:
    """Tags often begin as copies of each other, so only one is read."""
    if not (filled := [tag for tag, tasks in tags.items() if tasks]):
        raise Malformed("has an empty list of tasks, so it holds no ticket.")
    if chosen is None and len(filled) > 1 and "master" not in filled:
        raise Malformed(f"has tasks under several tags: {listed(filled, 50)}. Choose one with --tag.")
    if chosen is None:
        chosen = "master" if "master" in filled else filled[0]
    if chosen not in filled:
        raise Malformed(f'has no tasks under the tag "{chosen}". Choose one of these: {listed(filled, 50)}.')
    for tag in filled:
        tasks = _rows(tags[tag], _Task, "Correct it.")
        aside = None if tag == chosen else f"it has another tag: pass --tag {shlex.quote(tag)}"
        items = (_task_item(task, tag, aside or _left_out(task.status)) for task in tasks)
        yield from _held_back(items, (str(task.id) for task in tasks if task.status == "deferred"))


def _task_item(task: _Task, tag: str, left_out: str | None) -> Item:
    return Item(
        backlog=f"task-master/{tag}",
        key=str(task.id),
        title=task.title.strip(),
        text=_task_text(task),
        priority=None if left_out else stated_priority(str(task.priority), task.id),
        # "3.2" is a subtask of task 3.
        needs=tuple(str(other).partition(".")[0] for other in task.dependencies),
        left_out=left_out,
    )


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
    return f"its status is {status.lower()}" if is_no_work(status) else None


def _held_back(items: Iterable[Item], postponed: Iterable[str]) -> list[Item]:
    """Leave out all that waits for the `postponed` keys. As those get no ticket, it would start at once."""
    items, held = list(items), set(postponed)
    why = "it waits for something that is unfinished, and is no ticket"
    while more := {item.key for item in items if not item.left_out and not held.isdisjoint(item.needs)} - held:
        held |= more
    return [structs.replace(item, left_out=item.left_out or why) if item.key in held else item for item in items]


def _headed(parts: dict[str, str]) -> list[str]:
    return [f"{heading}:\n{text}" for heading, text in parts.items() if text.strip()]


def _joined(*parts: str) -> str:
    return "\n\n".join(part.replace("\r\n", "\n").strip() for part in parts if part.strip())
