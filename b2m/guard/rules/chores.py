"""A chore has no test to show that it is done. So it must change something, and someone must rule on its criteria."""

from collections.abc import Iterable, Iterator

from b2m.core.checks import check_of
from b2m.core.findings import Finding
from b2m.core.judgement import Judgement, shortfall
from b2m.core.records import NO_GATE
from b2m.guard.change import Change
from b2m.guard.diff import Diff
from b2m.system.text import inline


def work(change: Change) -> Iterator[Finding]:
    """A chore's own command, if it has one, is run now and never again."""
    diff = change.diff
    for name in submitted(diff):
        contract = diff.after.contracts[name]
        if changes_nothing(diff, name):
            yield Finding("chore", "error", name, f'The work on the chore "{name}" changes nothing but records.')
        elif contract.acceptance != NO_GATE and name not in diff.before.completions:
            result = change.probe({name: check_of(contract, diff.after.settings)})[name]
            if not result.ok:
                # A later chore on the same branch may have undone it, which a person can allow.
                yield Finding("chore", "amendment", name, f'The command of the chore "{name}" fails.', result.output)


def completions(change: Change) -> Iterator[Finding]:
    """With no judge, the ruling takes no model. So the commands that run nothing can ask for it too."""
    diff = change.diff
    if diff.before.settings.judge.min_score is None:
        names = (name for name in submitted(diff) if diff.layout.completion_path(name) in diff.changes)
        yield from _ruled(change, names)


def criteria(change: Change) -> Iterator[Finding]:
    closed = (name for name in change.closed if change.diff.after.contracts[name].chore)
    return _ruled(change, sorted({*submitted(change.diff), *closed}))


def _ruled(change: Change, names: Iterable[str]) -> Iterator[Finding]:
    """Every criterion must pass. Where nobody else has ruled, a person does, by consenting."""
    for name in names:
        if (ruling := _ruling(change, name)) is None:
            # A criterion that a challenger has failed holds the work by the rule of challenges.
            chore, state = change.diff.after.contracts[name], change.challenges.get(name)
            ruled = {each.text for each in state.criteria if each.passed is not None} if state else set()
            if left := [each for each in chore.criteria or [chore.interface] if each not in ruled]:
                asked = " ".join(f'"{inline(each)}"' for each in left)
                yield Finding("unruled", "amendment", name, f'A person must rule on the chore "{name}": {asked}')
        elif ruling.score < 1:
            yield Finding("criteria", "error", name, shortfall(name, ruling, 1))


def _ruling(change: Change, name: str) -> Judgement | None:
    """Only one that was made for this landing counts. A stored one could be the agent's own."""
    return next((each for key, each in change.judgements.items() if key.partition("/")[0] == name), None)


def submitted(diff: Diff) -> list[str]:
    return sorted({each.contract for each in diff.new_attempts() if diff.after.contracts[each.contract].chore})


def changes_nothing(diff: Diff, name: str) -> bool:
    """What builds on other contracts may leave all the work to them."""
    return all(map(diff.layout.is_bookkeeping, diff.changes)) and not diff.after.imports.get(name)
