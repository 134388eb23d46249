"""The `[suite]` that `init` writes: found or given, and tried once in the project's own folder."""

import json
import math
from collections import Counter
from pathlib import Path

from msgspec import Struct

from b2m.host.gates.executor import LocalExecutor
from b2m.host.project.environment import gate_environment
from b2m.host.project.project import Project
from b2m.host.system import progress
from b2m.host.toolchain import runners
from b2m.kernel.gates.checks import Check, GateResult
from b2m.kernel.records import codec
from b2m.kernel.records.paths import SETTINGS

TRIAL_SECONDS = 600
# A fresh checkout builds from nothing, on a machine that agents keep busy.
_LEAST_TIMEOUT, _SLACK = 300, 5
_HEADING = (
    "# The project's own tests. Each that passes must still pass after a change, run from the files it had before."
)


class FirstSuite(Struct, frozen=True):
    """`table` is for the end of the settings. `is_stated` says that a person gave the command."""

    table: bytes
    advice: str
    is_stated: bool


def runner_in(folder: Path) -> runners.Runner | None:
    return runners.find(folder, Project(folder).files) if folder.is_dir() else None


def first_suite(folder: Path, stated: str | None) -> FirstSuite | None:
    """Settings that exist gain a suite only if one is `stated`. One that was found and does not work is a comment."""
    if (folder / SETTINGS).is_file():
        if stated is None:
            return None
        if not _lacks_suite(folder / SETTINGS):
            return FirstSuite(b"", f"The suite was not changed. Edit [suite] in {SETTINGS}.", True)
    runner = runner_in(folder)
    if not (command := stated or (runner and runner.tests and runner.command)):
        remedy = "If the project has some, name their command with `b2m init --suite CMD`."
        return FirstSuite(b"", f"b2m found no tests here, so only gates will hold a change. {remedy}", False)
    check = Check(command, TRIAL_SECONDS, lists_tests=True)
    result = _try(Project(folder), check)
    count = Counter((result.tests or {}).values())
    works = not result.timed_out and (count["passed"] if check.wants_report else result.ok)
    lines = [
        "[suite]",
        f"command = {_quoted(command)}",
        f"files = [{', '.join(map(_quoted, runner.files if runner else ['tests/']))}]",
        f"timeout = {max(_LEAST_TIMEOUT, math.ceil(_SLACK * result.seconds))}",
    ]
    if not works:
        remedy = f"Mend [suite] in {SETTINGS}" if stated else f"Make it work, then uncomment [suite] in {SETTINGS}"
        ending = "\n".join(result.output.strip().split("\n")[-10:])
        advice = f"The suite shows no passing test here, with `{command}`. {remedy}.\n{ending}".rstrip()
        lines = lines if stated else [f"# {line}" for line in lines]
    elif check.wants_report:
        tally = ", ".join(
            f"{count[verdict]:,} {verdict}" for verdict in ("passed", "failed", "skipped") if count[verdict]
        )
        advice = (
            f"The suite ran in {result.seconds:.1f} s: {tally}. What passes must keep passing for a change to land."
        )
    else:
        advice = "The suite passed. It writes no report to $B2M_REPORT, so b2m holds it as one test, by its exit code."
    return FirstSuite("\n".join([_HEADING, *lines, ""]).encode(), advice, stated is not None)


def _lacks_suite(settings: Path) -> bool:
    try:
        return "suite" not in codec.parse_toml(settings.read_bytes())
    except codec.Malformed:
        return False  # Nothing is added to a file that cannot be read. Every other command says what is wrong with it.


def _try(project: Project, check: Check) -> GateResult:
    # A first try is to leave no caches in the project.
    env = gate_environment(project) | {"PYTHONDONTWRITEBYTECODE": "1", "PYTEST_ADDOPTS": "-p no:cacheprovider"}
    progress.tell(["the suite"])
    with LocalExecutor(project.root, env, 1, fresh=False) as executor:
        executor.start("suite", check)
        return executor.wait()["suite"]


def _quoted(text: str) -> str:
    """A TOML string, with no escapes if it can do without."""
    is_literal = '"' in text and "'" not in text and text.isprintable()
    return f"'{text}'" if is_literal else json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
