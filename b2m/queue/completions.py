"""The records by which a landing says that a ticket needs its gate no longer."""

from msgspec import structs

from b2m.core import codec
from b2m.core.checks import Check, check_of
from b2m.core.records import Completion
from b2m.guard.change import Change
from b2m.guard.diff import Diff
from b2m.guard.rules import chores


def of_chores(diff: Diff) -> dict[str, bytes | None]:
    """These are added before the change is checked, as what builds on a chore is due only once that is Done."""
    unruled = diff.after.unruled.intersection(chores.submitted(diff))
    return {diff.layout.completion_path(name): codec.encode(Completion()) for name in sorted(unruled)}


def of_tickets(change: Change) -> dict[str, bytes | None]:
    """For a change that may land. Tests that the suite did not run stay a frozen gate."""
    diff, files = change.diff, dict[str, bytes | None]()
    for name in diff.before.waiting_tests:
        if name in diff.after.in_play and (path := diff.layout.waiting_tests_path(name)) in diff.records.waiting_tests:
            files[path] = None
            if brought := change.brought.get(name):
                files[diff.layout.completion_path(name)] = codec.encode(Completion(tuple(sorted(brought))))
    return files


def passed_checks(change: Change) -> dict[str, Check]:
    """What answers from now on for the tickets that it finishes. None counts as passed if the suite was run again."""
    after = change.diff.after
    return {
        name: structs.replace(check_of(after.contracts[name], after.settings), brought=tuple(sorted(brought)))
        for name, brought in change.brought.items()
        if brought and len(change.suite_runs.all) == 1
    }
