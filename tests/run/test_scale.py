"""The plans in docs/scale.md hold when the loop of a run is driven through them."""

import re
from statistics import mean

import pytest
from run.world import Night, Weather, World

from b2m.run import events
from b2m.run.jobs import Limits

from sandbox import REPOSITORY

SHRINK, ROUNDS = 10, 4
CALL_SECONDS = (600, 1800)
PLANS = [
    [cell.strip().replace(",", "").removesuffix(" s") for cell in row.split("|")[1:-1]]
    for row in re.findall(
        r"^\|.*\| [\d.]+ s \| [\d.]+ s \|.*$", (REPOSITORY / "docs/scale.md").read_text(), re.MULTILINE
    )
]


class Swarm(Night):
    """A night whose batches take a `fixed` time, and some more for `each` change."""

    def __init__(self, agents, fixed, each):
        world = World(contracts=agents * ROUNDS, weather=Weather(call_seconds=CALL_SECONDS))
        super().__init__(world, Limits(jobs=agents, max_calls=agents * ROUNDS))
        self._fixed, self._each = fixed, each

    def _land(self, batch, refused, is_work=False):
        if batch:
            yield self._fixed + self._each * len(batch)
            self._merge(batch, conflict=0)

    def times(self, kind):
        return {event.attempt: event.time for event in self.events() if isinstance(event, kind)}


def test_the_page_has_plans_on_both_sides_of_saturation():
    assert {plan[-1] == "grows" for plan in PLANS} == {True, False}


@pytest.mark.parametrize("plan", PLANS, ids=lambda plan: plan[0])
def test_a_plan_holds(plan):
    agents, fixed, each, load, hourly = map(float, plan[1:-1])
    assert load == pytest.approx(agents * each / mean(CALL_SECONDS), abs=0.01)
    swarm = Swarm(int(agents) // SHRINK, fixed, each * SHRINK)
    assert not swarm.run().open
    ready, landed = swarm.times(events.Concluded), swarm.times(events.Landed)
    # The swarm is at its full pace from the end of the longest first call to the start of the last call.
    start, end = swarm.calls[0] + CALL_SECONDS[1], swarm.calls[-1]
    waits = [landed[id] - time for id, time in ready.items() if start < time < end]
    if plan[-1] == "grows":
        sizes = [len(each.attempts) for each in swarm.events() if isinstance(each, events.Checking) and each.time < end]
        assert sizes[-4:] == sorted(set(sizes[-4:]))
        assert mean(waits) > 10 * fixed
        rate = len(landed) / (max(landed.values()) - min(ready.values()))
    else:
        assert mean(waits) == pytest.approx(float(plan[-1]), rel=0.2)
        rate = sum(start < time < end for time in landed.values()) / (end - start)
    assert rate * 3600 * SHRINK == pytest.approx(hourly, rel=0.2)
