"""The judge's part in a landing."""

from msgspec import structs

from b2m.host.models import meter, models
from b2m.kernel.judging.judgement import Judgement
from b2m.ops.judge import frames, prepare, put_to_vote
from b2m.ops.shared.edited_checks import CheckedChange

# The judgement of each contract's work, kept so that halving a batch buys nobody a second vote.
Judgements = dict[tuple[object, ...], Judgement]


def judge_closed(change: CheckedChange, closed: list[str], known: Judgements) -> dict[str, Judgement]:
    """A judgement, by submission, for each contract with criteria that a change closes.

    The model and its frames come from the base, so a change cannot brief its own judge.
    """
    scratch, settings = change.scratch, change.diff.before.settings
    if not (names := [name for name in closed if change.diff.after.contracts[name].criteria]):
        return {}
    head = scratch.set_up(change.check_out()) if settings.file_checks else change.check_out()
    prepared = [prepare(head, name, settings.file_checks, gate_passes=True, base=change.base) for name in names]
    cases = {(case.attempt.contract, case.work, case.failed_checks): case for case in prepared}
    if new := {key: case for key, case in cases.items() if key not in known}:
        base = scratch.ready(change.base)
        model = models.choose(settings.model, None, base)
        for key, case in new.items():
            old = base.map.contracts.get(name := case.attempt.contract)
            briefed = (
                structs.replace(case, frames=frames(base, name)) if old and old.criteria == case.criteria else case
            )
            model.on_call = meter.about(name)
            known[key] = put_to_vote(briefed, model)
    return {case.attempt.key: known[key] for key, case in cases.items()}
