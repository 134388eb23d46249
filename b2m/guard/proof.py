"""What the checks of a landing showed, in figures alone. Nothing that a test printed is here."""

from collections.abc import Collection, Iterable, Mapping

from msgspec import Struct

from b2m.core.checks import GateResult
from b2m.guard.suite_runs import WHOLE


class Passed(Struct, frozen=True, omit_defaults=True):
    """A gate that passed. `tests` counts those of its report, and `held_out` says that held-out tests passed too."""

    tests: int | None = None
    held_out: bool = False


class Proof(Struct, frozen=True, omit_defaults=True):
    """`suite` counts the project's own tests that passed: 0 if it passed and lists none, None if it showed nothing."""

    gates: dict[str, Passed] = {}
    suite: int | None = None


def proof_of(results: Mapping[str, GateResult], done: Iterable[str], suite: Collection[str] | None) -> Proof:
    gates = {name: Passed(results[name].passed, results[name].holdout == "passed") for name in sorted(done)}
    return Proof(gates, sum(test != WHOLE for test in suite) if suite else None)
