"""Telling that a check failed in a clone for want of an ignored file, which only the person's checkout has."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from b2m.host.project.project import Project
from b2m.kernel.gates.checks import Check
from b2m.kernel.records import globs

_MOST_FILES = 5
_MOST_CHARACTERS = 50_000
# To make these is the job of `setup`.
_INSTALLED = frozenset({"node_modules", ".venv", "venv", "site-packages", "__pycache__"})


def note(project: Project, source: Project, check: Check, output: str) -> str:
    """A line on the ignored files of `source` that the check names and `project` lacks. Empty if there are none."""
    folder = project.root / (check.workdir or "")
    scripts = (project.text(path, _MOST_CHARACTERS) or "" for path in _files(check.command, project, folder, project))
    named = _files("\n".join([output, check.command, *scripts]), project, folder, source)
    lacking = [path for path in named if not os.path.lexists(project.root / path)]
    if not (ignored := _ignored(source, lacking)[:_MOST_FILES]):
        return ""
    setting = json.dumps([globs.literal(path) for path in ignored], ensure_ascii=False)
    return (
        f"b2m: git ignores {', '.join(ignored)}, which this clone therefore lacks. If the check needs that,"
        f" and `setup` cannot make it, the project's owner can put `carry = {setting}` in b2m.toml.\n"
    )


def _files(text: str, project: Project, folder: Path, holder: Project) -> Iterator[str]:
    """The files of `holder` that a text names, if it is read in a `folder` of `project`."""
    text = text.replace(f"{project.root}/", f"{os.path.relpath(project.root, folder)}/")
    words = re.findall(r"[\w.@+/-]+", text) + re.findall(r"""(?<=['"])[^'"\n\0]+(?=['"])""", text)
    for path in dict.fromkeys(os.path.relpath(folder / word.rstrip("."), project.root) for word in words):
        if _INSTALLED.isdisjoint(names := path.split("/")) and ".." not in names and os.path.isfile(holder.root / path):
            yield path


def _ignored(source: Project, paths: list[str]) -> list[str]:
    repository = source.require_repository()
    return [
        path.removeprefix(repository.prefix) for path in repository.ignored(repository.prefix + path for path in paths)
    ]
