"""`b2m add`: write tickets, one from its title or many from a backlog, and change their priority."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from b2m.backlog import markdown, task_files, tickets, trackers
from b2m.backlog.tickets import Item
from b2m.core import codec, graphs
from b2m.core.codec import Malformed, syntax_fault
from b2m.core.frontier import priorities
from b2m.core.project import Project, Where
from b2m.core.results import Added, Prioritised
from b2m.system.errors import Refusal
from b2m.verbs.drafting import contract_names, draft_contract
from b2m.verbs.starters import untouched_starter

MAX_BYTES = 50_000_000

_SPACE = re.compile(r"\s*")
_JSON_START = re.compile(r'^[^\S\n]*(\{\s*["}]|\[\s*[{\]])', re.MULTILINE)


def add(
    dir: Where = None,
    *,
    title: str | None = None,
    name: str | None = None,
    description: str | None = None,
    serves: str | None = None,
    priority: int | None = None,
    backlog: bytes | Path | None = None,
    file: str = "-",
    tag: str | None = None,
    anew: bool = False,
) -> Added:
    """Write a ticket with a `title`, or one for each new item of a `backlog`: all of them, or none.

    A backlog is a file's content, or the path of a folder. `file` is its path from the project's root, which is
    recorded and never opened. `tag` is one of Task Master's. For a backlog, `priority` is that of the items that have
    none. With `anew`, an item whose ticket was retired gets another. The first tickets take the place of the root that
    `init` made up.
    """
    if (title is None) == (backlog is None):
        raise Refusal("A ticket comes from a title or from a backlog.", "Give either TITLE or --from FILE.")
    if backlog is not None and (name, description) != (None, None):
        raise Refusal("--name and --description are for one ticket, and do not go with --from.", "Drop them.")
    items = None if backlog is None else read_backlog(backlog, file, tag)
    if tag is not None and not (items and items[0].backlog.startswith("task-master/")):
        raise Refusal("--tag is for Task Master's tasks.json.", "Drop it.")
    with Project.open(dir).locked() as project:
        if serves is not None:
            project.map.live_contract(serves)
        # A ticket whose file is broken would not be recognised.
        broken = {path for path in project.records.faults if path.startswith(f"{project.layout.contracts}/")}
        if items and (faults := [str(error) for error in project.map.errors if error.path in broken]):
            raise Refusal(faults[0], "Then add the backlog again.", details=faults[1:])
        taken = {other.casefold() for other in contract_names(project)}
        if items is None:
            intake = tickets.by_hand(project.map, title or "", description or "", name, taken)
        else:
            intake = tickets.from_backlog(project.map, items, taken, anew)

        files: dict[str, bytes] = {}
        for fields in intake.tickets:
            level = priority if fields.get("priority") is None else fields["priority"]
            files |= draft_contract(project, fields | {"serves": serves, "priority": level})[1]
        project.map_with(files)
        removed = untouched_starter(project, project.records.having(files)) if files else []
        waits = {fields["name"]: fields.get("waits_for", ()) for fields in intake.tickets}
        awaited_first = map(project.layout.contract_path, reversed(graphs.top_down(waits)))
        project.write({**{path: files[path] for path in awaited_first}, **dict.fromkeys(removed)})
    return Added(list(waits), intake.skipped, removed, intake.warnings)


def set_priority(dir: Where = None, *, name: str, priority: int | None) -> Prioritised:
    """Edit a live contract's priority in place. With None it inherits one again."""
    with Project.open(dir).locked() as project:
        project.map.live_contract(name)
        path = project.layout.contract_path(name)
        fields = codec.parse_json((project.root / path).read_bytes()) | {"priority": priority}
        if priority is None:
            del fields["priority"]
        files = {path: codec.encode(fields)}
        after = project.map_with(files)
        project.write(files)
    return Prioritised(name, path, priorities(after)[name])


def read_backlog(data: bytes | Path, file: str, tag: str | None = None) -> list[Item]:
    """The items of a backlog, finished ones too. One that has none is refused, with the cause."""
    try:
        if isinstance(data, Path):
            return _folder_items(data / "tasks" if (data / "tasks").is_dir() else data)
        if task_files.parts_of(text := _text(data)):
            return task_files.items({"its front matter": text})
        if file.lower().endswith((".json", ".jsonl")) or _JSON_START.match(text.lstrip()):
            return trackers.items(list(_json_values(text)), tag)
        return _markdown_items(text, file)
    except Malformed as error:
        raise Malformed(*error.faults, source="The input" if file == "-" else file) from None


def _folder_items(folder: Path) -> list[Item]:
    def text_of(file: Path) -> str:
        try:
            return _text(file.read_bytes()) if file.is_file() and file.stat().st_size else ""
        except Malformed as error:
            raise Malformed(f"has the file {file.name}, which {error.faults[0]}") from None

    files = {file.name: text_of(file) for file in sorted(folder.glob("*.md"))}
    return task_files.items(files, text_of(folder.resolve().parent / "config.yml"))


def _markdown_items(text: str, file: str) -> list[Item]:
    try:
        return markdown.items(text, file)
    except Malformed:
        if not (found := _JSON_START.search(text)):
            raise
        line = text.count("\n", 0, found.start()) + 1
        raise Malformed(f"has other text before its JSON, which starts at line {line}. Keep only the JSON.") from None


def _text(data: bytes) -> str:
    if len(data) > MAX_BYTES:
        raise Malformed(f"is over {MAX_BYTES // 1_000_000} MB, the limit for a backlog. Split it.")
    try:
        # PowerShell's `>` writes UTF-16.
        text = re.sub(r"\r\n?", "\n", data.decode(json.detect_encoding(data)))
    except UnicodeDecodeError:
        raise Malformed("is not UTF-8 text (a Windows code page, perhaps). Save it as UTF-8.") from None
    if not text.strip():
        raise Malformed("is empty, so it holds no ticket.")
    if conflict := re.search(r"(?m)^<{7} ", text):
        line = text.count("\n", 0, conflict.start()) + 1
        raise Malformed(f"holds git conflict markers at line {line}. Finish the merge.")
    return text


def _json_values(text: str) -> Iterator[Any]:
    """The one value of a JSON file, or each of a JSON Lines file."""
    decoder, end = json.JSONDecoder(), 0
    try:
        while (space := _SPACE.match(text, end)) and space.end() < len(text):
            value, end = decoder.raw_decode(text, space.end())
            yield value
    except json.JSONDecodeError as error:
        raise Malformed(syntax_fault(error)) from None
    except (ValueError, RecursionError):
        raise Malformed("is nested too deeply, or holds a number that is too large. Export it again.") from None
