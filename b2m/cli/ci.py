"""Results as CI shows them: GitHub Actions' annotations and step summary, and JUnit XML."""

import os
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from b2m.cli.check_views import gate_summary, totals
from b2m.core.holdout import not_run
from b2m.core.project import layout_at
from b2m.core.results import Audit, Checked, Comparison, Verification
from b2m.system.blocks import ASSUMED
from b2m.system.errors import Problem
from b2m.system.git import Repository
from b2m.system.text import markdown_text, printable

# GitHub drops a step summary over 1 MiB.
_MOST_ROWS = 200
_MOST_CHARACTERS = 1000
# Of each level, it shows this many annotations for a step, and drops the rest without a word.
_MOST_ANNOTATIONS = 10

Note = tuple[str, str, Problem]


@contextmanager
def annotated(report: Audit | Checked | Comparison | Verification, json: bool) -> Iterator[None]:
    """Add GitHub's annotations to a report, and keep its runner from obeying commands in what the block prints."""
    if os.environ.get("GITHUB_ACTIONS") != "true":
        yield
        return

    from b2m.core.carried import known_secrets

    heading, notes = notes_of(known_secrets(Repository.find(Path(report.dir))).redact(report))
    workspace = os.path.realpath(os.environ.get("GITHUB_WORKSPACE") or report.dir)
    for annotation in annotations(notes, os.path.relpath(report.dir, workspace)):
        click.echo(annotation.encode(), err=json)
    if page := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(page, "a", encoding="utf-8") as file:
            file.write(summary(heading, notes))
    token = os.urandom(16).hex()
    click.echo(f"::stop-commands::{token}", err=json)
    try:
        yield
    finally:
        click.echo(f"::{token}::", err=json)


def junit_xml(report: Verification) -> str:
    from xml.etree.ElementTree import Element, SubElement, indent, tostring

    suites = Element("testsuites")
    suite = SubElement(suites, "testsuite", name="b2m")

    def case(group: str, name: str, outcome: str = "", message: str = "", text: str = "", seconds: float = 0) -> None:
        element = SubElement(suite, "testcase", classname=group, name=printable(name), time=f"{seconds:.3f}")
        if outcome:
            SubElement(element, outcome, message=printable(message)).text = printable(text)

    failed, errors = set(report.failed), list(report.errors)
    for name, status in report.status.items():
        result = report.gates.get(name)
        if result and name in failed:
            case("contracts", name, "failure", f"The gate {gate_summary(result)}", result.output, result.seconds)
        elif status == "done" and report.structural:
            case("contracts", name, "skipped", ASSUMED)
        elif name in report.unchecked and result and result.ok:
            case("contracts", name, "skipped", not_run([name]))
        elif status == "done" or (result and result.ok):
            case("contracts", name, seconds=result.seconds if result else 0)
        elif status == "open":
            case("contracts", name, "skipped", "Open")
    for id, law in report.laws.items():
        breach = "" if law.ok else errors.pop(next(n for n, e in enumerate(errors) if e.startswith(f"law {id} (")))
        case("laws", id, "" if law.ok else "failure", breach.partition("\n")[0], breach)
    for error in errors:
        case("records", error.partition(": ")[0], "error", error)

    suite.set("tests", str(len(suite)))
    for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
    indent(suites)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(suites, encoding="unicode")}\n'


def notes_of(report: Audit | Checked | Comparison | Verification) -> tuple[str, list[Note]]:
    """A heading, and each note's level, title and problem."""
    if isinstance(report, Checked):
        return _of_check(report)
    if isinstance(report, Audit):
        return _of_audit(report)
    return _of_comparison(report) if isinstance(report, Comparison) else _of_verification(report)


def annotations(notes: list[Note], folder: str) -> Iterator[str]:
    """Workflow commands. `folder` leads from the repository's top to the project."""
    for level, title, problem in _shown(notes):
        file = f",file={_property(posixpath.normpath(posixpath.join(folder, problem.path)))}" if problem.path else ""
        yield f"::{level} title=b2m {title}{file}::{_data(problem.message)}"


def summary(heading: str, notes: list[Note]) -> str:
    """The notes as a Markdown table, for the step's summary page."""
    lines = [f"### {heading}", ""]
    if notes:
        lines += ["| finding | file | detail |", "|---|---|---|"]
    for _, title, problem in notes[:_MOST_ROWS]:
        cells = (title, problem.path, problem.message[:_MOST_CHARACTERS])
        lines.append("| " + " | ".join(markdown_text(printable(cell)) for cell in cells) + " |")
    if len(notes) > _MOST_ROWS:
        lines.append(f"\nThe log has {len(notes) - _MOST_ROWS:,} more.")
    return "\n".join(lines) + "\n\n"


def _of_check(report: Checked) -> tuple[str, list[Note]]:
    if report.base is None and report.verified:
        return _of_verification(report.verified)
    notes: list[Note] = []
    for each in report.findings:
        level = "warning" if each.level == "warning" or report.ok else "error"
        notes.append((level, each.rule, Problem(each.path, f"{each.message}\n{each.output[-800:]}".rstrip())))
    return f"b2m check: {'green' if report.ok else 'red'}", [*notes, *_to_read(report)]


def _to_read(report: Checked | Comparison) -> Iterator[Note]:
    layout = layout_at(report.dir)
    for name in report.new:
        yield "notice", "new contract", Problem(layout.contract_path(name), f'Read "{name}" and its gate.')
    for name in report.retired:
        yield "notice", "retired contract", Problem(layout.log, f'Read why "{name}" was retired.')


def _of_audit(report: Audit) -> tuple[str, list[Note]]:
    layout = layout_at(report.dir)
    notes: list[Note] = [
        (found.severity, found.kind, Problem(layout.contract_path(found.contract), found.message))
        for found in report.findings
    ]
    of_the_map = report.errors[: len(report.errors) - sum(found.severity == "error" for found in report.findings)]
    notes += (("error", "error", Problem("", text)) for text in of_the_map)
    return f"b2m audit: {'red' if report.errors else 'green'}", notes


def _of_comparison(report: Comparison) -> tuple[str, list[Note]]:
    refusing = set(report.errors)
    notes: list[Note] = [("error", "violation", problem) for problem in report.violations]
    for problem in report.amendments:
        notes.append(
            ("error", "amendment", problem) if str(problem) in refusing else ("warning", "allowed amendment", problem)
        )
    notes += _to_read(report)
    return f"b2m check-immutability: {'red' if refusing else 'green'}", notes


def _of_verification(report: Verification) -> tuple[str, list[Note]]:
    layout = layout_at(report.dir)
    notes: list[Note] = []
    for name in report.failed:
        message = f'The gate of "{name}" {gate_summary(report.gates[name])}.\n{report.gates[name].output[-800:]}'
        notes.append(("error", "failed gate", Problem(layout.contract_path(name), message)))
    for level, texts in (("error", report.errors), ("warning", report.warnings)):
        for text in texts:
            path, _, message = text.partition(": ")
            about_a_file = path.endswith((".json", ".log", ".toml")) and "\n" not in path
            notes.append((level, level, Problem(path, message) if about_a_file else Problem("", text)))
    notes += (
        ("warning", "unchecked", Problem(layout.contract_path(name), not_run([name]))) for name in report.unchecked
    )
    heading = f"b2m verify: {'green' if report.ok else 'red'}, {totals(report.status.values())}"
    return f"{heading}. {ASSUMED}" if report.structural else heading, notes


def _shown(notes: list[Note]) -> Iterator[Note]:
    """Where a level has too many, the last one that GitHub shows says so."""
    for level in dict.fromkeys(level for level, _, _ in notes):
        alike = [note for note in notes if note[0] == level]
        if len(alike) > _MOST_ANNOTATIONS:
            more = f"There are {len(alike) - _MOST_ANNOTATIONS + 1:,} more {level}s. See the step's summary or its log."
            alike[_MOST_ANNOTATIONS - 1 :] = [(level, f"more {level}s", Problem("", more))]
        yield from alike


def _data(text: str) -> str:
    return printable(text).replace("%", "%25").replace("\n", "%0A")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
