"""The root that `init` makes up: its red gate, and whether anybody has touched it since."""

import re
import shlex
from importlib import resources
from pathlib import Path

from b2m.checkout import toolchain
from b2m.core.gate_files import holders
from b2m.core.link import link
from b2m.core.project import Project
from b2m.core.record_set import RecordSet
from b2m.core.records import Contract
from b2m.runners import known
from b2m.runners.base import Starter, Suite
from b2m.runners.detect import find

PLACEHOLDER = "TODO: say what must be true of the finished whole, as its users see it."
ABOUT_THE_ROOT = "The root. Every other contract serves it."


def suite_in(folder: Path) -> Suite | None:
    return find(folder, Project(folder).files) if folder.is_dir() else None


def starter_for(suite: Suite | None, language: toolchain.Language) -> Starter:
    """That of the project's test runner, or else of its language, or else a shell script."""
    if suite and suite.runner.starter:
        return suite.runner.starter
    *starters, script = _starters()
    return next((starter for starter in starters if starter.default_for == language), script)


def gate_text(starter: Starter, name: str) -> str:
    return starter.text.replace("@name@", name)


def _starters() -> list[Starter]:
    script = Starter(
        template("gate.sh.txt", name="@name@").decode(),
        "acceptance/{name}.sh",
        'sh {path} "$B2M_REPORT"',
        "",
        "keep gates in acceptance/, and leave that folder out of it",
    )
    return [*(runner.starter for runner in known() if runner.starter), script]


def untouched_starter(project: Project, records: RecordSet) -> list[str]:
    """The record and gate of the root that `init` made up, if both are as it wrote them and no record needs it."""
    for path, root in records.contracts.items():
        if root.interface != PLACEHOLDER:
            continue
        as_written = Contract(
            name=root.name,
            title=root.name,
            interface=PLACEHOLDER,
            nl_description=ABOUT_THE_ROOT,
            acceptance=root.acceptance,
            env=root.env,
        )
        others = [other for other in records.contracts.values() if other is not root]
        if root == as_written and all(other.serves != root.name for other in others):
            # Any other mention of it would become an error.
            is_needed = link(records.having({path: None})).errors != link(records).errors
            if not is_needed and (gate := _starter_gate(project, root)):
                return [path] if holders(others, [gate]) else [path, gate]
    return []


def _starter_gate(project: Project, root: Contract) -> str | None:
    """The file that a root's gate runs, if the command and the file are still a starter's."""
    module = re.sub(r"\W", "_", root.name)
    for path in project.files:
        if (root.name in path or module in path) and not (project.root / path).is_symlink():
            for starter in _starters():
                command = starter.command.format(path=shlex.quote(path), module=module)
                if root.acceptance.replace("python3 ", "python ") == command.replace("python3 ", "python "):
                    text = gate_text(starter, root.name)
                    if project.text(path, len(text)) == text:
                        return path
    return None


def template(file: str, /, **values: str) -> bytes:
    """One of the files in `b2m/templates`, with each `@name@` filled in."""
    text = (resources.files("b2m") / "templates" / file).read_text(encoding="utf-8")
    return re.sub(r"@(\w+)@", lambda blank: values[blank[1]], text).encode(errors="surrogateescape")
