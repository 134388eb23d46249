"""What the checks of a landing showed, and what nobody checked. Nothing that a test printed is here."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

from msgspec import Struct, structs

from b2m.core.challenge import ChallengeState, Criterion
from b2m.core.records import Contract
from b2m.guard.suite_runs import WHOLE

if TYPE_CHECKING:
    from b2m.guard.change import Change


class Passed(Struct, frozen=True, omit_defaults=True):
    """A gate that passed. `tests` counts those of its report, and `held_out` says that held-out tests passed too.

    The rest is of its contract: `drafted` and `chore` as in its record, and its `criteria`, whoever ruled on them.
    """

    tests: int | None = None
    held_out: bool = False
    drafted: Literal["reviewed", "trusted"] | None = None
    chore: bool = False
    criteria: tuple[Criterion, ...] = ()
    challenge: ChallengeState | None = None


class Evidence(Struct, frozen=True, omit_defaults=True):
    """`suite` counts the project's own tests that passed: 0 if it passed and lists none, None if it showed nothing.

    `laws` counts those that held. Release 0.2 did not say.
    """

    gates: dict[str, Passed] = {}
    suite: int | None = None
    laws: int | None = None


def evidence_of(change: "Change") -> Evidence:
    """For a change that has been verified."""
    verified, gates = change.verified, {}
    for name in sorted(verified.standing.done() & {*change.closed, *change.diff.submitted}):
        result, contract, state = verified.gates[name], change.diff.after.contracts[name], change.challenges.get(name)
        criteria = tuple(_criteria(change, contract))
        state = state and structs.replace(state, tests={}, criteria=())
        gates[name] = Passed(
            result.passed, result.holdout == "passed", contract.drafted, contract.chore, criteria, state
        )
    suite = change.suite_runs.ever_passed
    return Evidence(gates, sum(test != WHOLE for test in suite) if suite else None, len(verified.laws))


def _criteria(change: "Change", contract: Contract) -> Iterator[Criterion]:
    state = change.challenges.get(contract.name)
    rulings = {each.text: each for each in state.criteria} if state else {}
    for key, judgement in change.judgements.items():
        for each in judgement.criteria if key.partition("/")[0] == contract.name else ():
            if each.outcome != "undecided":
                passed = each.outcome == "passed"
                reason = next((vote.reason for vote in each.votes if vote.passed == passed), "")
                rulings[each.text] = Criterion(each.text, passed, reason)
    return (rulings.get(text, Criterion(text)) for text in contract.criteria)
