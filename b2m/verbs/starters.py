"""The root that `init` makes up: its red gate, and whether anybody has touched it since."""

import json
import math
import re
import shlex
from collections import Counter
from importlib import metadata, resources
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from msgspec import Struct

from b2m.checkout import toolchain
from b2m.core import codec
from b2m.core.checks import Check, GateResult
from b2m.core.environment import gate_environment
from b2m.core.gate_files import holders
from b2m.core.link import link
from b2m.core.project import Project
from b2m.core.record_set import RecordSet
from b2m.core.records import SETTINGS, Contract
from b2m.gates.executor import LocalExecutor
from b2m.runners import known
from b2m.runners.base import Starter, Suite
from b2m.runners.detect import find
from b2m.system import progress

PLACEHOLDER = "TODO: say what must be true of the finished whole, as its users see it."
ABOUT_THE_ROOT = "The root. Every other contract serves it."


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
                if root.acceptance == starter.command.format(path=shlex.quote(path), module=module):
                    text = gate_text(starter, root.name)
                    if project.text(path, len(text)) == text:
                        return path
    return None


def template(file: str, /, **values: str) -> bytes:
    """One of the files in `b2m/templates`, with each `@name@` filled in."""
    text = (resources.files("b2m") / "templates" / file).read_text(encoding="utf-8")
    return re.sub(r"@(\w+)@", lambda blank: values[blank[1]], text).encode(errors="surrogateescape")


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


def suite_in(folder: Path) -> Suite | None:
    return find(folder, Project(folder).files) if folder.is_dir() else None


def first_suite(folder: Path, stated: str | None) -> FirstSuite | None:
    """Settings that exist gain a suite only if one is `stated`. One that was found and does not work is a comment."""
    if (folder / SETTINGS).is_file():
        if stated is None:
            return None
        if not _lacks_suite(folder / SETTINGS):
            return FirstSuite(b"", f"The suite was not changed. Edit [suite] in {SETTINGS}.", True)
    found = suite_in(folder)
    if not (command := stated or (found and found.tests and found.command)):
        remedy = "If the project has some, name their command with `b2m init --suite CMD`."
        return FirstSuite(b"", f"b2m found no tests here, so only gates will hold a change. {remedy}", False)
    check = Check(command, TRIAL_SECONDS, lists_tests=True)
    result = _try(Project(folder), check)
    count = Counter((result.tests or {}).values())
    works = not result.timed_out and (count["passed"] if check.wants_report else result.ok)
    lines = [
        "[suite]",
        f"command = {_quoted(command)}",
        f"files = [{', '.join(map(_quoted, found.files if found else ['tests/']))}]",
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


def installed_from() -> str | None:
    """An address from which pip can install this very b2m, or None if it has no public one."""
    try:
        record = metadata.distribution("b2m").read_text("direct_url.json")
    except metadata.PackageNotFoundError:
        return None
    return public_source(record) if record else None


def public_source(record: str) -> str | None:
    """What pip can install on another machine, given a `direct_url.json`. It holds no credentials."""
    try:
        stated = json.loads(record)
        url = urlsplit(stated["url"])
        # A query may be a signature, and the URL is of no use without it.
        if url.scheme not in ("https", "ssh") or url.query or url.hostname in (None, "localhost", "127.0.0.1"):
            return None
        # A runner has no SSH key, so it gets the same repository over HTTPS.
        port = f":{url.port}" if url.port and url.scheme == "https" else ""
        source = f"https://{url.hostname}{port}{url.path}"
        if "vcs_info" in stated:
            source = f"{stated['vcs_info']['vcs']}+{source}@{stated['vcs_info']['commit_id']}"
        details = {
            "sha256": stated.get("archive_info", {}).get("hashes", {}).get("sha256"),
            "subdirectory": stated.get("subdirectory"),
        }
    except (ValueError, KeyError, TypeError, AttributeError):
        return None
    if fragment := urlencode({key: value for key, value in details.items() if value}, safe="/"):
        source += f"#{fragment}"
    return source if re.fullmatch(r"(git\+)?https://[\w.~:/@%+#=&-]+", source, re.ASCII) else None
