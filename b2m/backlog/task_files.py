"""The backlog of Backlog.md: a Markdown file for each task, with its fields in YAML front matter."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import TypeVar

import msgspec
from msgspec import Struct

from b2m.backlog.tickets import Item, folded, is_no_work, stated_priority
from b2m.core.codec import Malformed
from b2m.core.records import Text

_TASK = re.compile(r"\s*---\n(.*?\n)---$(.*)", re.DOTALL | re.MULTILINE)
_SIGNS = (r"""id: *["']?[A-Za-z]+-\d""", "title:", "status:")
# Backlog.md takes `assignee: @name`, which is not YAML.
_PEOPLE = re.compile(r"(?m)^(?:assignee|reporter):.*(?:\n[ -].*)*")
_MARKER = re.compile(r"(?m)^<!-- [A-Z_:]+:(?:BEGIN|END) -->\n?")
_OPEN = ("", "to do", "todo", "open", "backlog", "ready", "in progress", "blocked")

T = TypeVar("T")


class _Task(Struct):
    id: str
    title: Text
    status: str
    priority: str = ""
    dependencies: list[str] | str = []
    parent_task_id: str = ""

    @property
    def needs(self) -> list[str]:
        ids = self.dependencies.split(",") if isinstance(self.dependencies, str) else self.dependencies
        return list(map(_number, ids))


class _Config(Struct):
    """The last of a project's `statuses` is that of finished work."""

    statuses: list[str] = []


def parts_of(text: str) -> tuple[str, str] | None:
    """The front matter and the rest, if the text is a task file."""
    found = _TASK.match("\n".join(line.rstrip() for line in text.replace("\xa0", " ").split("\n")))
    return (found[1], found[2]) if found and all(re.search(f"(?m)^{sign}", found[1]) for sign in _SIGNS) else None


def items(files: Mapping[str, str], config: str = "") -> list[Item]:
    """An item for each text, by its file's name. `config` is the text of `config.yml`. A parent waits for its parts."""
    statuses = [folded(each) for each in _fields(config, _Config, "config.yml").statuses]
    open_ = {*_OPEN, *statuses}.difference(statuses[-1:])
    parts = {name: found for name, text in files.items() if (found := parts_of(text))}
    if not parts:
        raise Malformed("holds no task file of Backlog.md. For another kind of backlog, name its file.")
    tasks = [(_fields(front, _Task, name), body) for name, (front, body) in parts.items()]
    children = defaultdict(list)
    for task, _ in tasks:
        children[_number(task.parent_task_id)].append(task)
    others = [Item(backlog=name, key="", title=name, left_out="it is no task") for name in files if name not in parts]
    return [*(_item(task, body, children[_number(task.id)], open_) for task, body in tasks), *others]


def _item(task: _Task, body: str, children: list[_Task], open_: Collection[str]) -> Item:
    status = folded(task.status)
    is_work = status in open_ and not is_no_work(status)
    # Some projects do a parent first, and say so in its subtasks.
    comes_last = all(_number(task.id) not in child.needs for child in children)
    return Item(
        backlog="backlog-md",
        key=_number(task.id),
        title=" ".join(task.title.split()),
        text=_MARKER.sub("", body).strip(),
        priority=stated_priority(task.priority, task.id) if is_work and task.priority != "null" else None,
        needs=(*task.needs, *(_number(child.id) for child in children if comes_last)),
        left_out=None if is_work else f"its status is {status}",
    )


def _number(id: str) -> str:
    """`task-7.01` and `TILL-7.1` are one task: a project can change its prefix and padding. Drafts count apart."""
    return re.sub(r"(?i)^(?!draft)[a-z]+-0*(?=\d)|(?<=\.)0+(?=\d)", "", id.strip())


def _fields(text: str, kind: type[T], file: str) -> T:
    import yaml

    try:
        # This loader keeps all as text, so the task 7.10 is not 7.1.
        return msgspec.convert(yaml.load(_PEOPLE.sub("", text), yaml.BaseLoader) or {}, kind)
    except (yaml.YAMLError, msgspec.ValidationError, RecursionError) as error:
        raise Malformed(f"has wrong YAML in {file}: {getattr(error, 'problem', error)}. Correct it.") from None
