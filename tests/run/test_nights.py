"""Random nights in the model world, each of a few runs that may be cut short, and then a calm one."""

import math
import random
from collections import defaultdict
from operator import attrgetter

import pytest
from run.world import Night, Weather, World, verify

from b2m.agents.usage import Usage
from b2m.core.map import unaddressed
from b2m.run import events
from b2m.run.jobs import AgentJob, Challenge, Fault, Limits, Ready, Rejected, step_of
from b2m.run.ledger import Ledger

from seeds import seeds

NIGHTS_A_SEED = 100
MOVES = ("bad", "split", "give-up", "revise", "idle", "limit", "crash", "wreck", "key", "ask", "overflow")
MISHAPS = ("bare_submit", "setup_fails", "conflict", "refusal", "git_fails", "busy", "person_commits", "outage", "lag")
MISHAPS += ("stated", "silent", "person_tells")


class Referee:
    """It follows the events of all of a world's runs, and knows nothing of how the loop keeps its state."""

    def __init__(self, world):
        self.world, self.finished, self.has_refusals = world, {}, world.weather.refusal > 0
        self.jobs, self.deserved = {}, set()
        # Each commit with each step of its challenge that it has been through. Its build is the step None.
        self.taken = set()

    def watch(self, night, event):
        match event:
            case events.RunStarted():
                self.working, self.called, self.doubts = set(), set(), {}
                # For each agent: its newest failures in a row, whether a call has worked since, and a limit's end.
                self.streaks, self.has_worked, self.limited_until = defaultdict(list), set(), {}
                self.began, self.paid, self.exits, self.is_locked_out = event.time, 0, {}, False
                self.agents, self.overflowed = night.agents, defaultdict(int)
            case events.Started(job=job):
                self.jobs[job.id] = job
                self.working.add(job.id)
                assert len(self.working) <= night.limits.jobs
                if isinstance(job, AgentJob) and step_of(job):
                    self._is_within_budgets(night.limits, event.time)
                    self._is_the_step_that_is_due(night, job, event.time)
                elif isinstance(job, AgentJob):
                    self._nothing_is_owed(job)
                    self._follows_the_talk(job)
                    self._is_within_budgets(night.limits, event.time)
                    self._is_the_right_agent(night.agents, job, event.time)
            case events.Used():
                self.paid += 1
            case events.Returned(attempt=id, exit=exit):
                self.exits[id] = exit
            case events.Calling(attempt=id):
                self.called.add(id)
            case events.Concluded(attempt=id, result=result):
                self._concluded(id, result)
            case events.Checking():
                results = [night.loop.ledger.entries[id].result for id in event.attempts]
                assert not any(map(step_of, results)), "a challenge is skipped"
                unchallenged = (each.commit for each in results if isinstance(each, Ready) and not each.challenge)
                assert self.taken.isdisjoint((commit, None) for commit in unchallenged), "a challenge is lost"

    def _is_the_step_that_is_due(self, night, job, now):
        assert (job.resume, step_of(job)) not in self.taken, "a step of a challenge is paid for twice"
        assert job.agent in ([night.challenger] if night.challenger and isinstance(job, Challenge) else night.agents)
        assert now >= self.limited_until.get(job.agent, 0), "an agent is called before the time that it stated"

    def _nothing_is_owed(self, job):
        has = {record.work for record in self.world.trees[job.base]}
        owed = [work for work, name in self.finished.items() if name == job.contract and work not in has]
        owed = [work for work in owed if job.reason != "rework" or self.world.works[work].is_rework]
        assert not owed, "finished work is paid for twice"

    def _follows_the_talk(self, job):
        said = sorted((record for record in self.world.trees[job.base] if record.created), key=attrgetter("created"))
        own = [record for record in said if record.contract == job.contract]
        if job.contract in self.world.done(job.base):
            addressed = {id for record in own for id in record.addresses}
            assert {record.id for record in own if record.kind == "word"} - addressed, "rework that nobody wants"
        assert not own or own[-1].kind != "question", "a call starts before the answer"
        last = next((record for record in reversed(own) if record.kind != "word"), None)
        if last and last.kind == "question" and (job.reason == "rework") == self.world.works[last.work].is_rework:
            assert job.resume, "the work before a question is lost"

    def _is_within_budgets(self, limits, now):
        assert not self.is_locked_out, "a call starts after a bad key"
        assert self.paid < (limits.max_cost or math.inf)
        assert self.paid * 100 < (limits.max_tokens or math.inf)
        assert now < self.began + (limits.max_hours or math.inf) * 3600

    def _is_the_right_agent(self, agents, job, now):
        own = [record for record in self.world.trees[job.base] if record.contract == job.contract]
        renewed = max((record.created for record in own if record.kind == "word"), default="")
        failed = sum(record.kind == "dead-end" and record.created > renewed for record in own)
        first, place = min(max(failed, self.overflowed[job.contract]), len(agents) - 1), agents.index(job.agent)
        assert place >= first, "an agent gets a later attempt than its own"
        assert all(agent in self.limited_until for agent in agents[first:place]), "one stands in with no limit"
        assert now >= self.limited_until.get(job.agent, 0), "an agent is called before the time that it stated"
        assert not job.conversation or job.conversation.agent == job.agent

    def _concluded(self, id, result):
        if isinstance(result, Ready) and result.challenge:
            self.taken.add((result.commit, step_of(self.jobs[id])))
        agent = self.jobs[id].agent
        streak = self.streaks[agent]
        if id in self.doubts:
            doubt = self.doubts.pop(id)
            if doubt == "crash":
                assert [each for each, how in streak if how != "idle"] == [id], "an outage makes a dead end"
            else:
                idle = {self.jobs[each].contract for each, how in streak if how == "idle"}
                assert len(idle) < 3, "an agent that is idle everywhere makes a dead end"
            self.deserved.add(id)
            return
        failure = result.doubt if isinstance(result, Rejected) else result.cause if isinstance(result, Fault) else None
        if isinstance(result, Rejected) and result.doubt:
            self.doubts[id] = result.doubt
        if id in self.working and id in self.called:
            streak = [] if agent in self.has_worked else streak
            if failure in ("idle", "crash", "limit"):
                self.streaks[agent] = [*streak, (id, failure)]
                self.has_worked.discard(agent)
            elif not failure:
                self.streaks[agent] = streak
                self.has_worked.add(agent)
                self.limited_until.pop(agent, None)
            if failure == "limit":
                self.limited_until[agent] = max(self.limited_until.get(agent, 0), self.exits[id].until or 0)
            if failure == "overflow":
                self.overflowed[self.jobs[id].contract] = self.agents.index(agent) + 1
            self.is_locked_out |= failure == "key"
        self.working.discard(id)

    def check_dead_ends(self):
        """Each is of an agent's finished work that was not good enough, or of a doubt that was rightly confirmed."""
        for record in self.world.dead_ends():
            move = self.world.works[record.work].move if record.work else None
            is_finished = move in ("bad", "give-up") or (move in ("good", "split") and self.has_refusals)
            assert is_finished or record.id in self.deserved, "a fault makes a dead end"


def check_report(night, report):
    world, first, last = night.world, night.first, night.verified_on_main
    assert report == Ledger(night.events()).report(None), "the journal tells another story"
    assert report.closed == sorted(world.done(last) - world.done(first))
    assert report.dead_ends == len(world.dead_ends(last) - world.dead_ends(first))
    assert report.open == verify(world.trees[last])[1].having("open")
    assert report.usage.calls == len(night.calls)
    assert report.usage.cost_usd == (night.paid or (None if night.calls else 0))
    assert report.usage.calls_without_cost == len(night.calls) - night.paid
    assert sum(report.usage_by_contract.values(), Usage()) == report.usage
    assert not (report.ok and report.open)
    assert not night.loop.ledger.under_way
    for ended in night.loop.ledger.ended:
        assert not ended.commit or world.trees[ended.commit] <= world.trees[world.main]


def live_through(seed):
    dice = random.Random(seed)
    moves = {"good": 4} | {move: dice.choice([0.5, 1, 3]) for move in dice.sample(MOVES, dice.randint(1, 4))}
    mishaps = {mishap: dice.choice([0.1, 0.3, 0.6]) for mishap in dice.sample(MISHAPS, dice.randint(1, 5))}
    weather = Weather(moves, dice.choice([(1, 3), (1, 30)]), unsaved=dice.choice([0, 0, 0.05]), **mishaps)
    world = World(seed, dice.randint(1, 4), weather)
    referee = Referee(world)

    def run(limits, **end):
        agents = ("cheap", "fair", "strong")[: dice.choice([1, 1, 2, 3])]
        challenger = dice.choice([None, "critic"])
        night = Night(
            world, limits, watch=referee.watch, finished=referee.finished, agents=agents, challenger=challenger, **end
        )
        report = night.run()
        assert len(night.calls) <= limits.max_calls
        assert (Ledger(night.events()).usage.cost_usd or 0) == night.paid, "a kill loses what was spent"
        referee.check_dead_ends()
        if report:
            check_report(night, report)
        return report

    for _ in range(dice.randint(1, 3)):
        limits = Limits(
            jobs=dice.randint(1, 4),
            max_calls=dice.choice([1, 3, 8, 20]),
            patience=dice.choice([5, 3600]),
            challenge=dice.choice([None, True]),
            read_turn=dice.random() < 0.2,
            **dice.choice([{}, {}, {"max_cost": 2.5}, {"max_tokens": 300}, {"max_hours": 0.01}]),
        )
        run(limits, **dice.choice([{}, {"kill_after": dice.randint(1, 40)}, {"interrupt_after": dice.randint(1, 40)}]))
    world.calm_down()
    report = run(Limits(jobs=4, attempts=1000))
    while asked := world.questions():
        assert {need.contract for need in report.needs_you if need.kind == "question"} == set(asked)
        for name in asked:
            world.tell(name)
        report = run(Limits(jobs=4, attempts=1000))
    assert report.for_review or not any(unaddressed(world.map(), name) for name in world.done()), "a word is lost"
    assert report.ok or report.for_review, "a calm run does not finish the work"


@pytest.mark.parametrize("seed", seeds(range(200), quick=20))
def test_no_night_breaks_a_rule(seed):
    for night in range(seed * NIGHTS_A_SEED, (seed + 1) * NIGHTS_A_SEED):
        try:
            live_through(night)
        except AssertionError as error:
            error.add_note(f"live_through({night}) shows it again.")
            raise
