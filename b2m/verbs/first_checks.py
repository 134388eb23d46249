"""The `setup`, suite and laws that `init` has tried, as they go into the settings."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from b2m.core import codec
from b2m.core.project import Project
from b2m.core.records import SETTINGS, Law
from b2m.discovery.setups import Setup
from b2m.discovery.trial import TRIAL_SECONDS, discover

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
        f"command = {quoted(suite.command)}",
        f"files = [{', '.join(map(quoted, suite.files))}]",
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


def quoted(text: str) -> str:
    """A string as both TOML and YAML read it, with no escapes if it can do without."""
    is_literal = '"' in text and "'" not in text and text.isprintable()
    return f"'{text}'" if is_literal else json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
