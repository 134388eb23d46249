"""The rules by which runners on one branch keep out of each other's way."""

from msgspec import structs

from b2m.core.frontier import Task, in_own_order
from b2m.run.recovery import BRANCH, LONGEST_OFFLINE_WAIT, Backoff

RUNNERS = {"one", "two", "three"}
TASKS = [Task(f"c{number}", number % 3, "", "unstarted", 0, False) for number in range(300)]


def order(runner, tasks=TASKS):
    return [task.name for task in in_own_order(tasks, runner, RUNNERS - {runner})]


def test_runners_that_know_of_each_other_start_on_different_contracts():
    first = [name for runner in RUNNERS for name in order(runner)[:80]]
    assert len(set(first)) == len(first)


def test_each_comes_to_all_of_them_in_the_end():
    assert all(sorted(order(runner)) == sorted(task.name for task in TASKS) for runner in RUNNERS)


def test_what_is_urgent_goes_first_whoever_owns_it():
    tasks = [*TASKS[1:], structs.replace(TASKS[0], priority=0)]
    assert {order(runner, tasks)[0] for runner in RUNNERS} == {"c0"}


def test_a_remote_is_tried_at_least_once_a_minute_until_the_patience_ends():
    backoff, now = Backoff(), 1000.0
    while backoff.offline(now, patience=3600):
        assert 1 <= backoff.until(BRANCH) - now <= LONGEST_OFFLINE_WAIT
        now = backoff.until(BRANCH)
    assert 3600 <= now - 1000 <= 3600 + LONGEST_OFFLINE_WAIT
    assert backoff.is_given_up(BRANCH)


def test_each_outage_has_all_the_patience():
    backoff = Backoff()
    assert backoff.offline(1000, patience=60)
    backoff.worked(BRANCH)
    assert backoff.offline(5000, patience=60)
