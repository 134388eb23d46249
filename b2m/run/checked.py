"""What was checked of a contract that landed, and what was not, in words: for `status`, a pull request and the page."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from b2m.core.challenge import ChallengeState
from b2m.system.blocks import counted

if TYPE_CHECKING:
    from b2m.run.status import Checked

# A label, and the text that follows it.
Fact = tuple[str, str]

NO_SUITE = "No suite is in force, so the project's own tests are not run."
_CRITERIA = {True: "Criterion met", False: "Criterion not met", None: "Criterion not checked"}


def facts(row: "Checked", text: Callable[[str], str], gate: str = "the gate", has_held_out: bool = False) -> list[Fact]:
    """`text` makes safe what a user or an agent wrote."""
    made, left = checks(row, text, gate, has_held_out)
    found = [("Checked", "; ".join(made)), ("Not checked", "; ".join(left))]
    return [fact for fact in found if fact[1]] + remarks(row, text)


def checks(row: "Checked", text: Callable[[str], str], gate: str, has_held_out: bool) -> tuple[list[str], list[str]]:
    """Those that were made, and those that were not."""
    passed, state = row.gate, row.gate.challenge
    # For each check: whether it was made, if it applies, and the words for either case.
    each = [
        (not passed.chore, f"{gate} passed{_tests(passed.tests)} at {row.commit[:10]}", "a chore has no tests"),
        (passed.held_out or (False if has_held_out else None), "its held-out tests passed", "its held-out tests"),
        (row.suite is not None, f"the project's suite held{_tests(row.suite)}", "no suite ran"),
        (None if row.laws is None else row.laws > 0, f"{counted(row.laws or 0, 'law')} held", "there are no laws"),
        (passed.drafted and passed.drafted == "reviewed", "a person accepted the draft", "no person read the draft"),
        (
            bool(state and not state.skipped),
            f"a second agent challenged it, and showed {counted(len(state.confirmed) if state else 0, 'fault')}",
            f"not challenged, as {text(state.skipped)}" if state else "not challenged",
        ),
    ]
    return [words for made, words, _ in each if made], [words for made, _, words in each if made is False]


def remarks(row: "Checked", text: Callable[[str], str]) -> list[Fact]:
    """The rulings on the criteria, and what came of the challenge."""
    found, state = [], row.gate.challenge
    for each in row.gate.criteria:
        found.append((_CRITERIA[each.passed], text(f"{each.text} ({each.reason})" if each.reason else each.text)))
    found += ((label, text(words)) for label, words in (_findings(state) if state else ()))
    return [fact for fact in found if fact[1]]


def _findings(state: ChallengeState) -> Iterator[Fact]:
    for claim in state.confirmed:
        yield "Found, and a person accepted it unmended" if claim in state.failing else "Found and mended", claim.why
    yield from (("Claimed, and not shown", claim.why) for claim in state.unconfirmed)
    yield "The builder's dispute", state.dispute
    yield "The challenger's tests were left out", state.tests_refused
    yield from (("Question", question) for question in state.questions)


def _tests(count: int | None) -> str:
    return f" ({counted(count, 'test')})" if count else ""
