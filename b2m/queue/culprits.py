"""Taking a red batch apart, by running only the checks that failed.

This decides the order of the next tries. It lets nothing land and turns nothing down, so a wrong guess, as on a flaky
test, costs time alone. Checks go by their labels, as in `Change.suspected`.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

from msgspec import Struct, structs

from b2m.core.brought_tests import title
from b2m.core.checks import Check, label_of, label_of_test, suite_check
from b2m.core.findings import Finding
from b2m.core.records import Contract, Law
from b2m.core.status import structural
from b2m.guard.change import Change
from b2m.guard.suite_runs import WHOLE, having, tests_of
from b2m.queue.batch import Candidate
from b2m.runners import known

_Item = TypeVar("_Item")
# Which of some checks fail at a commit.
_Failing = Callable[[str, set[str]], set[str]]
_MOST_TESTS = 50


class Red(Struct, frozen=True):
    """What kept a change out: its `obstacles`, and the labels of the `checks` that it broke.

    Some are tests if there is a `suite` to run them with. That `is_whole` if its runner cannot be told to pick them.
    """

    obstacles: Sequence[Finding] = ()
    checks: frozenset[str] = frozenset()
    suite: Check | None = None
    is_whole: bool = False


def red_of(change: Change, obstacles: Sequence[Finding]) -> Red:
    after, keys = change.diff.after, {each.key for each in obstacles if each.cause == "change"}
    checks = {name for rule, name in keys if rule == "gate"}
    checks |= {label_of(law) for id, law in after.laws.items() if ("law", id) in keys}
    if not (any(rule == "suite" for rule, _ in keys) and (suite := suite_check(after.settings))):
        return Red(obstacles, frozenset(checks))
    runs = change.suite_runs
    tests = runs.ever_failed - runs.ever_passed - change.suite_runs_at_base(suite).ever_failed
    titles = sorted({title(each) for each in tests})
    picking = (runner.picking(suite.command, titles) for runner in known() if 0 < len(tests) <= _MOST_TESTS)
    command = None if WHOLE in tests else next(filter(None, picking), None)
    checks.update(map(label_of_test, tests))
    return Red(obstacles, frozenset(checks), structs.replace(suite, command=command or suite.command), not command)


def parts(batch: Sequence[_Item], culprits: Mapping[int, set[str]]) -> list[tuple[Sequence[_Item], set[str]]]:
    """How a red batch is tried again: the rest, and then each culprit with the checks that it breaks, or in halves."""
    if not culprits:
        return [(batch[: len(batch) // 2], set()), (batch[len(batch) // 2 :], set())]
    rest = [item for place, item in enumerate(batch) if place not in culprits]
    return [*([(rest, set[str]())] if rest else []), *(([batch[place]], checks) for place, checks in culprits.items())]


def culprits(
    red: Red,
    tip: str,
    candidates: Sequence[Candidate],
    ends_of: Callable[[Sequence[Candidate]], list[str]],
    change_to: Callable[[str], Change],
    try_tip: bool,
) -> dict[int, set[str]]:
    """The place of each candidate to leave out, with the checks that it breaks.

    `ends_of` puts some in a line on the `tip`. Several may break one check, so the search goes on among the rest.
    With `try_tip`, the first is blamed only if the checks pass without it.
    """
    if not red.checks:
        return {place: set() for place, each in enumerate(candidates) if any(map(each.is_named_by, red.obstacles))}

    def failing(commit: str, checks: set[str]) -> set[str]:
        return _failing(change_to(commit), checks, red.suite)

    found: dict[int, set[str]] = {}
    checks = set(red.checks)
    while checks and (rest := [place for place in range(len(candidates)) if place not in found]):
        ends = ends_of([candidates[place] for place in rest])
        # A test may fail only beside those that were not picked.
        if found or (red.suite and not red.is_whole):
            checks = failing(ends[-1], checks)
        found |= _first_to_break(failing, list(zip(rest, ends, strict=True)), checks)
        if try_tip and rest[0] in found and failing(tip, found[rest[0]]):
            return {}  # The branch has turned red by itself.
        if red.is_whole:
            break  # To land the rest is as quick a way to find a further one.
    return dict(sorted(found.items()))


def _first_to_break(failing: _Failing, line: list[tuple[int, str]], checks: set[str]) -> Iterator[tuple[int, set[str]]]:
    """Bisect a line of places and commits. The `checks` pass before its first commit, and fail at its last."""
    if checks and len(line) == 1:
        yield line[0][0], checks
    elif checks:
        early, late = line[: len(line) // 2], line[len(line) // 2 :]
        failed = failing(early[-1][1], checks)
        yield from _first_to_break(failing, early, failed)
        yield from _first_to_break(failing, late, checks - failed)


def _failing(change: Change, checks: set[str], suite: Check | None) -> set[str]:
    """A gate whose work is not all there yet does not count as failing."""
    after = change.diff.after
    records: list[Contract | Law] = [after.contracts[name] for name in sorted(checks & structural(after).done())]
    records += (law for law in after.laws.values() if label_of(law) in checks)
    failed = set(map(label_of, change.failing(records)))
    if suite:
        tests = tests_of(suite, change.probe({"the suite": suite})["the suite"])
        failed.update(map(label_of_test, having("failed", tests)))
    return failed & checks
