"""GitHub shows ten annotations of a level in a step."""

from b2m.cli.ci import annotations, notes_of
from b2m.core.results import Audit, WeakContract


def annotated_lines(errors, warnings):
    findings = [WeakContract(f"c{number}", "deaf", "error", "Deaf.") for number in range(errors)]
    findings += [WeakContract(f"c{number}", "orphan", "warning", "Alone.") for number in range(warnings)]
    _, notes = notes_of(Audit(".", len(findings), findings, ["Deaf."] * errors))
    return list(annotations(notes, "."))


def test_the_tenth_of_a_level_says_how_many_more_there_are():
    shown = annotated_lines(errors=12, warnings=10)
    assert [line.split()[0] for line in shown] == ["::error"] * 10 + ["::warning"] * 10
    assert shown[0] == "::error title=b2m deaf,file=contracts/c0.json::Deaf."
    assert [line for line in shown if "more" in line] == [shown[9]]
    assert "3 more errors" in shown[9]
