"""What a gate file gains may not hide its old tests: the gate's report must still name each of them."""

from collections.abc import Collection, Iterator

from msgspec import structs

from b2m.host.gates.gates import Gates
from b2m.kernel.gates.checks import GateResult
from b2m.kernel.guard.additions import grown
from b2m.kernel.messages.errors import Problem, listed
from b2m.ops.shared.edited_checks import CheckedChange, Edits, put_back


def hidden_tests(change: CheckedChange) -> list[Problem]:
    """An amendment for each gate that has lost a test, or a failure, to an addition. Open contracts count too."""
    if not (gates := grown(change.diff)):
        return []
    old = _results(change, sorted({path for files in gates.values() for path in files}), gates)
    new = _results(change, [], gates)
    return [
        Problem(min(files), f'with this addition to the gate of "{name}", {cause}. Undo it, or ask a person.')
        for name, files in sorted(gates.items())
        for cause in _losses(old[name], new[name], is_unread="appended" in files.values())
    ]


def _losses(old: GateResult, new: GateResult, is_unread: bool) -> Iterator[str]:
    before, after = old.tests or {}, new.tests or {}
    if new.ok and not old.ok:
        yield "it passes, and without it, it fails"
    elif is_unread and not (old.ok and before):
        yield "nothing shows that its old tests still run, as it does not pass yet"
    elif lost := [test for test in before if before[test] == "passed" and after.get(test) != "passed"]:
        yield f"tests that passed no longer do: {listed(lost)}"


def _results(change: CheckedChange, undone: list[str], names: Collection[str]) -> dict[str, GateResult]:
    project = put_back(change, Edits(undone, {}))
    with Gates(project, lists_tests=True) as gates:
        # Held-out tests are in no gate file, so they have nothing to add here.
        return gates.try_early(*(structs.replace(project.map.contracts[name], holdout=None) for name in names))
