"""Findings as GitHub Actions shows them: annotations on files, and a step summary."""

import posixpath
from collections.abc import Iterator

from b2m.kernel.gates.holdout import not_run
from b2m.kernel.gates.ratchet import markdown_text
from b2m.kernel.messages.errors import Problem
from b2m.kernel.records.paths import LOG, contract_path
from b2m.kernel.results import Audit, Comparison, Verification
from b2m.views.blocks import ASSUMED, printable
from b2m.views.terminal.checking import gate_summary, totals

# GitHub drops a step summary over 1 MiB.
_MOST_ROWS = 200
_MOST_CHARACTERS = 1000
# Of each level, it shows this many annotations for a step, and drops the rest without a word.
_MOST_ANNOTATIONS = 10

Note = tuple[str, str, Problem]


def of(report: Audit | Comparison | Verification) -> tuple[str, list[Note]]:
    """A heading, and each note's level, title and problem."""
    if isinstance(report, Audit):
        return _of_audit(report)
    return _of_comparison(report) if isinstance(report, Comparison) else _of_verification(report)


def _of_audit(report: Audit) -> tuple[str, list[Note]]:
    notes: list[Note] = [
        (found.severity, found.kind, Problem(contract_path(found.contract), found.message)) for found in report.findings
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
    notes += (
        ("notice", "new contract", Problem(contract_path(name), f'Read "{name}" and its gate.')) for name in report.new
    )
    notes += (
        ("notice", "retired contract", Problem(LOG, f'Read why "{name}" was retired.')) for name in report.retired
    )
    return f"b2m check-immutability: {'red' if refusing else 'green'}", notes


def _of_verification(report: Verification) -> tuple[str, list[Note]]:
    notes: list[Note] = []
    for name in report.failed:
        message = f'The gate of "{name}" {gate_summary(report.gates[name])}.\n{report.gates[name].output[-800:]}'
        notes.append(("error", "failed gate", Problem(contract_path(name), message)))
    for level, texts in (("error", report.errors), ("warning", report.warnings)):
        for text in texts:
            path, _, message = text.partition(": ")
            about_a_file = path.endswith((".json", ".log", ".toml")) and "\n" not in path
            notes.append((level, level, Problem(path, message) if about_a_file else Problem("", text)))
    notes += (("warning", "unchecked", Problem(contract_path(name), not_run([name]))) for name in report.unchecked)
    heading = f"b2m verify: {'green' if report.ok else 'red'}, {totals(report.status.values())}"
    return f"{heading}. {ASSUMED}" if report.structural else heading, notes


def annotations(notes: list[Note], folder: str) -> Iterator[str]:
    """Workflow commands. `folder` leads from the repository's top to the project."""
    for level, title, problem in _shown(notes):
        file = f",file={_property(posixpath.normpath(posixpath.join(folder, problem.path)))}" if problem.path else ""
        yield f"::{level} title=b2m {title}{file}::{_data(problem.message)}"


def _shown(notes: list[Note]) -> Iterator[Note]:
    """Where a level has too many, the last one that GitHub shows says so."""
    for level in dict.fromkeys(level for level, _, _ in notes):
        alike = [note for note in notes if note[0] == level]
        if len(alike) > _MOST_ANNOTATIONS:
            more = f"There are {len(alike) - _MOST_ANNOTATIONS + 1:,} more {level}s. See the step's summary or its log."
            alike[_MOST_ANNOTATIONS - 1 :] = [(level, f"more {level}s", Problem("", more))]
        yield from alike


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


def _data(text: str) -> str:
    return printable(text).replace("%", "%25").replace("\n", "%0A")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
