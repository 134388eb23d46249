"""The rules for a failing agent, each by an example."""

from run.world import Night, Record, Weather, World

from b2m.run import events
from b2m.run.jobs import Limits


def night_of(script, contracts=1, **limits):
    night = Night(World(contracts=contracts, weather=Weather(call_seconds=(5, 5)), script=script), Limits(**limits))
    return night, night.run()


def night_with(agents, script, contracts=1, until=None, **limits):
    """Each limit says that it ends after `until` seconds. Returns the night, its report, and who was called."""
    weather = Weather(call_seconds=(5, 5), stated=bool(until), stated_seconds=(until,))
    night = Night(World(contracts=contracts, weather=weather, script=script), Limits(**limits), agents=agents.split())
    report = night.run()
    return night, report, " ".join(trial.agent for trial in report.history)


def pauses(night):
    return [round(event.until - event.time) for event in night.events() if isinstance(event, events.Paused)]


def test_the_pause_after_a_limit_doubles_from_two_seconds_to_ten_minutes():
    night, report = night_of(["limit"] * 11)
    assert pauses(night) == [2, 4, 8, 16, 32, 64, 128, 256, 512, 600, 600]
    assert (report.ok, report.dead_ends, report.attempts) == (True, 0, 1)


def test_a_contract_that_overflows_every_agent_is_left_to_a_person_and_the_rest_go_on():
    _, report, called = night_with("small large", ["overflow"] * 3, contracts=2)
    assert (called, report.closed, report.dead_ends, report.errors) == ("small large large small", ["c1"], 0, [])
    assert [(need.contract, need.kind) for need in report.needs_you] == [("c0", "fault")]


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


def test_a_limit_is_waited_out_until_its_stated_time():
    night, report, _ = night_with("one", ["limit"], until=7200)
    assert (report.ok, round(night.calls[1] - night.calls[0], -2)) == (True, 7200)


def test_a_stated_time_beyond_the_patience_or_the_hours_is_not_waited_for():
    for limits, named in (({"patience": 3600}, "--patience"), ({"max_hours": 1}, "--max-hours")):
        night, report, _ = night_with("one", ["limit"], until=7200, **limits)
        assert night.world.now - night.calls[0] < 10
        assert named in str([report.skipped, report.errors])


def test_the_last_agent_has_all_later_attempts():
    assert night_with("cheap strong", ["bad", "bad"])[2] == "cheap strong strong"


def test_the_next_agent_stands_in_only_while_a_limit_lasts():
    assert night_with("cheap strong", ["limit"], contracts=2, until=3)[2] == "cheap strong cheap"


def test_no_agent_stands_in_for_a_crash_or_for_a_later_one():
    assert night_with("cheap strong", ["crash"])[2] == "cheap cheap"
    assert night_with("cheap strong", ["bad", "limit"], until=100)[2] == "cheap strong strong"


def test_a_run_goes_on_without_an_agent_that_it_has_given_up_on():
    _, report, called = night_with("cheap strong", ["limit"], contracts=2, until=7200, patience=60)
    assert (report.ok, called) == (True, "cheap strong strong")
    assert "--patience. Its limit ends in 2.0 hours." in report.warnings[0]


def test_a_conversation_goes_on_after_a_limit_but_not_after_a_crash():
    for move, goes_on in (("limit", True), ("wreck", False), ("bad", False)):
        night, _ = night_of([move])
        _, second = (event.job for event in night.events() if isinstance(event, events.Started))
        assert bool(second.conversation) == goes_on


def test_a_bad_key_stops_the_run_and_what_is_under_way_lands():
    _, report = night_of(["key"], contracts=3, jobs=2, max_cost=9, max_calls=5)
    assert (report.usage.calls, len(report.closed), report.dead_ends) == (2, 1, 0)
    assert report.needs_you[0].command == "b2m run --max-cost=9 --jobs=2 --max-calls=5"


def test_a_question_costs_no_attempt_and_rests_what_is_above_it():
    world = World(contracts=2, script=["ask"])
    world.main = world.commit(world.trees[world.main] | {Record("contract", "c0-a")})
    world.main = world.commit(world.trees[world.main] | {Record("question", "c0-a", "q", created=world.stamp())})
    report = Night(world, Limits(attempts=1)).run()
    assert [(trial.contract, trial.outcome) for trial in report.history] == [("c1", "asked")]
    assert (report.attempts, report.dead_ends, "c0-a" in report.skipped["c0"]) == (0, 0, True)
    world.tell("c0-a")
    world.tell("c1")
    assert Night(world, Limits(attempts=1)).run().ok


def test_a_word_given_during_an_attempt_brings_rework():
    world = World(contracts=1)

    def tell_once(night, event):
        if isinstance(event, events.Calling) and len(night.calls) == 1:
            world.tell("c0")

    night = Night(world, Limits(attempts=1), watch=tell_once)
    assert night.run().needs_you == []
    assert [event.job.reason for event in night.events() if isinstance(event, events.Started)] == [
        "unstarted",
        "rework",
    ]
