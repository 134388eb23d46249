"""The root that `init` makes up: its red gate for each test runner, and whether anybody has touched it since."""

import os
import re
import shlex
from importlib import resources
from typing import NamedTuple

from b2m.host.project.project import Project
from b2m.host.toolchain import detect as toolchain
from b2m.host.toolchain import runners
from b2m.kernel.gates.gate_files import holders
from b2m.kernel.map.link import link
from b2m.kernel.records.record_set import RecordSet
from b2m.kernel.records.types import Contract

PLACEHOLDER = "TODO: say what must be true of the finished whole, as its users see it."
ABOUT_THE_ROOT = "The root. Every other contract serves it."


class Starter(NamedTuple):
    """A first gate, which fails until somebody writes it.

    `keep_apart` advises how to keep gates out of the project's own test run.
    """

    template: str
    path: str
    command: str
    env: str
    keep_apart: str


# By the project's test runner, or else by its language.
STARTERS: dict[runners.Name | toolchain.Language, Starter] = {
    "python": Starter(
        "gate.py.txt",
        "acceptance/test_{module}.py",
        runners.PYTEST.format("{path}"),
        "python",
        "name your own tests' folder as testpaths in pytest's settings, or pass --ignore=acceptance",
    ),
    "node": Starter(
        "gate.mjs.txt",
        "acceptance/{name}.test.mjs",
        runners.NODE.format("{path}"),
        "node>=20.8",
        "name your own tests in the test script, as in `node --test test/*.js` or `vitest --dir src`",
    ),
    # These two run only the files that their settings include, so the gate lies beside a test and is named like it.
    "vitest": Starter(
        "gate.vitest.txt",
        "{beside}/{name}.gate{ending}",
        runners.VITEST.format("{path}"),
        "node",
        "pass `--exclude '**/*.gate.*'`",
    ),
    "jest": Starter(
        "gate.jest.txt",
        "{beside}/{name}.gate{ending}",
        runners.JEST.format("{path}"),
        "node",
        "pass `--testPathIgnorePatterns='[.]gate[.]'`",
    ),
    "cargo": Starter(
        "gate.rs.txt",
        "{beside}/{module}_gate.rs",
        runners.CARGO.format("--workspace --test {module}_gate"),
        "cargo",
        "name your own targets, as in `cargo test --lib`",
    ),
    "go": Starter(
        "gate.go.txt",
        "acceptance/{module}_test.go",
        runners.GO.format("./{path}"),
        "go",
        "name your own packages in place of `./...`",
    ),
    "other": Starter(
        "gate.sh.txt",
        "acceptance/{name}.sh",
        'sh {path} "$B2M_REPORT"',
        "",
        "keep gates in acceptance/, and leave that folder out of it",
    ),
}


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
            for starter in STARTERS.values():
                if root.acceptance == starter.command.format(path=shlex.quote(path), module=module):
                    text = template(starter.template, name=root.name).decode()
                    if project.text(path, len(text)) == text:
                        return path
    return None


def beside_a_test(runner: runners.Runner | None) -> dict[str, str]:
    """The folder and the ending for a gate that the runner will take for one of its own tests."""
    test = runner.tests[0] if runner and runner.tests else ""
    if runner and runner.name == "cargo":
        sources = (path for path in sorted(runner.tests, key=len) if "src/" in path)
        return {"beside": next(sources, "").partition("src/")[0] + "tests"}
    if ending := re.search(r"(\.test|\.spec)?\.\w+$", f".{os.path.basename(test)}"):
        return {"beside": os.path.dirname(test) or ".", "ending": ending[0]}
    return {"beside": "acceptance", "ending": ".test.js"}


def template(file: str, /, **values: str) -> bytes:
    """One of the files in `b2m/templates`, with each `@name@` filled in."""
    text = (resources.files("b2m") / "templates" / file).read_text(encoding="utf-8")
    return re.sub(r"@(\w+)@", lambda blank: values[blank[1]], text).encode(errors="surrogateescape")
