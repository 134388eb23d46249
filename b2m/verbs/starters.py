"""The root that `init` makes up: its red gate, and whether anybody has touched it since."""

import json
import os
import re
import shlex
from collections.abc import Sequence
from importlib import metadata, resources
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from msgspec import Struct

from b2m.checkout import toolchain
from b2m.core import codec
from b2m.core.gate_files import holders
from b2m.core.link import link
from b2m.core.project import Project
from b2m.core.record_set import RecordSet
from b2m.core.records import SETTINGS, Contract, Law
from b2m.discovery.setups import Setup
from b2m.discovery.trial import TRIAL_SECONDS, discover
from b2m.runners import known
from b2m.runners.base import Starter, Suite
from b2m.runners.detect import find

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


_HEADING = (
    "# The project's own tests. Each that passes must still pass after a change, run from the files it had before."
)


class Checks(Struct, frozen=True):
    """`table` is [suite], for the end of the settings. `is_stated` says that a person gave its command.

    `is_proved` says that the suite worked with no more than this `setup`.
    """

    setup: Setup
    table: bytes = b""
    laws: Sequence[Law] = ()
    advice: Sequence[str] = ()
    is_stated: bool = False
    is_proved: bool = False


def suite_in(folder: Path) -> Suite | None:
    return find(folder, Project(folder).files) if folder.is_dir() else None


def first_checks(folder: Path, stated: str | None) -> Checks | None:
    """Settings that exist gain only a suite that is `stated`. One that was found and does not work is a comment."""
    if os.path.lexists(folder / SETTINGS):
        if stated is None:
            return None
        if not _lacks_suite(folder / SETTINGS):
            return Checks(Setup(), advice=[f"The suite was not changed. Edit [suite] in {SETTINGS}."])
    found = discover(Project(folder), stated)
    if not (suite := found.suite):
        return Checks(found.setup, laws=found.laws, advice=found.advice)
    lines = [
        "[suite]",
        f"command = {_quoted(suite.command)}",
        f"files = [{', '.join(map(_quoted, suite.files))}]",
        f"timeout = {suite.timeout or TRIAL_SECONDS}",
    ]
    if not found.suite_works:
        remedy = f"Mend [suite] in {SETTINGS}." if stated else f"Make it work, then uncomment [suite] in {SETTINGS}."
        found.advice.append(remedy if stated else f"No suite is in force. {remedy}")
        lines = lines if stated else [f"# {line}" for line in lines]
    table = "\n".join([_HEADING, *lines, ""]).encode()
    return Checks(found.setup, table, found.laws, found.advice, bool(stated), found.suite_works)


def _lacks_suite(settings: Path) -> bool:
    try:
        return "suite" not in codec.parse_toml(settings.read_bytes())
    except (codec.Malformed, OSError):
        return False  # Nothing is added to a file that cannot be read. Every other command says what is wrong with it.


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
