"""When the merge queue takes its next batch."""

from types import SimpleNamespace

import pytest

from b2m.run.dispatch import GATHER_SECONDS, Batches
from b2m.run.recovery import Backoff


def queue_beside(stage, has_suite):
    """Attempt `a` waits to be checked, and `b` is at some stage."""
    entries = {
        id: SimpleNamespace(job=SimpleNamespace(contract=id), stage=at) for id, at in (("a", "queued"), ("b", stage))
    }
    ledger = SimpleNamespace(tip=SimpleNamespace(has_suite=has_suite), entries=entries, under_way=entries, detour=None)
    decisions = SimpleNamespace(now=0, ledger=ledger, add=lambda event: None)
    checks = Batches(decisions, Backoff())
    checks.queue("a")
    return checks, decisions


def test_a_batch_waits_only_a_moment_for_an_attempt_whose_agent_has_finished():
    checks, decisions = queue_beside("testing", has_suite=True)
    assert (checks.start(is_last=False), checks.is_running) == ([GATHER_SECONDS], False)
    decisions.now = GATHER_SECONDS
    assert (checks.start(is_last=False), checks.is_running) == ([], True)


@pytest.mark.parametrize(("stage", "has_suite"), [("working", True), ("testing", False)])
def test_it_waits_for_no_agent_and_not_without_a_suite(stage, has_suite):
    checks, _ = queue_beside(stage, has_suite)
    assert (checks.start(is_last=False), checks.is_running) == ([], True)
