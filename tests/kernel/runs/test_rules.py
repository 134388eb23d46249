"""The rules for a failing agent, each by an example."""

from kernel.runs.world import Night, Weather, World

from b2m.kernel.runs import events
from b2m.kernel.runs.jobs import Limits


def night_of(script, contracts=1, **limits):
    night = Night(World(contracts=contracts, weather=Weather(call_seconds=(5, 5)), script=script), Limits(**limits))
    return night, night.run()


def pauses(night):
    return [round(event.until - event.time) for event in night.events() if isinstance(event, events.Paused)]


def test_the_pause_after_a_limit_doubles_from_two_seconds_to_ten_minutes():
    night, report = night_of(["limit"] * 11)
    assert pauses(night) == [2, 4, 8, 16, 32, 64, 128, 256, 512, 600, 600]
    assert (report.ok, report.dead_ends, report.attempts) == (True, 0, 1)


def test_patience_bounds_the_pauses():
    night, report = night_of(["limit"] * 11, patience=10)
    assert pauses(night) == [2, 4, 4]
    assert "--patience" in report.errors[0]


def test_the_crashes_of_one_outage_count_once():
    _, report = night_of(["wreck"] * 4, contracts=4, jobs=4)
    assert (report.ok, report.dead_ends) == (True, 0)


def test_three_crashes_in_a_row_stop_the_run():
    _, report = night_of(["wreck"] * 9)
    assert (report.usage.calls, report.dead_ends) == (3, 0)
    assert "3 crashes in a row" in report.errors[0]


def test_a_lone_crash_that_changed_the_gates_answer_is_a_dead_end():
    _, report = night_of(["wreck"], contracts=2)
    assert (report.ok, report.dead_ends) == (True, 1)


def test_a_crash_beside_a_limit_is_an_outage():
    _, report = night_of(["wreck", "limit"], contracts=2, jobs=2)
    assert (report.ok, report.dead_ends) == (True, 0)


def test_an_agent_idle_on_three_contracts_stops_the_run_and_none_counts():
    _, report = night_of(["idle"] * 9, contracts=4)
    assert (report.usage.calls, report.dead_ends) == (3, 0)
    assert "did nothing on 3 contracts" in report.errors[0]


def test_an_agent_idle_on_two_contracts_gets_its_dead_ends_once_it_is_seen_to_work():
    _, report = night_of(["idle"] * 2, contracts=3)
    assert (report.ok, report.dead_ends) == (True, 2)
