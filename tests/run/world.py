"""A model of all that surrounds a run's loop: git, agents, the merge queue, a person and the clock.

A commit is a set of records. A thread is a generator that yields how many seconds it sleeps. `World` is what outlasts
a run, and `Night` is one run in it, made as `ops/runner/` makes it.
"""

import heapq
import itertools
import random
from collections import deque
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

import msgspec

from b2m.agents.usage import Spent
from b2m.core.challenge import ChallengeState, Claim
from b2m.core.layout import TOP
from b2m.core.link import link
from b2m.core.map import open_question, unaddressed
from b2m.core.record_set import RecordSet
from b2m.core.records import (
    Contract,
    DeadEnd,
    Feedback,
    Question,
    Submission,
)
from b2m.core.status import structural
from b2m.run import events, journal
from b2m.run.jobs import (
    TRY_LATER,
    Asks,
    Build,
    Challenge,
    Conversation,
    Exit,
    Fault,
    Limits,
    NeedsPerson,
    Ready,
    Recheck,
    Rejected,
    Submit,
    rejection,
    step_of,
)
from b2m.run.ledger import Ledger
from b2m.run.loop import Loop, Tip
from b2m.run.recovery import left_by

MOST_TURNS = 20_000
EXIT_CODES = {"limit": TRY_LATER, "crash": 1, "wreck": 1, "key": 0, "overflow": 1}
_decoder = msgspec.json.Decoder(events.Event)


@dataclass(frozen=True)
class Weather:
    """How long things take, in seconds, and the chance of each mishap.

    `moves` weighs what a call does: `good`, `bad`, `split`, `give-up`, `ask`, `revise`, `idle`, `limit`, `key`,
    `overflow`, `crash`, or `wreck`, which is a crash whose files change the gate's answer. `outage` is the chance that
    a failure lasts for a while. With `stated`, a limit says when it ends. A `silent` call tells nothing of its cost,
    and any other costs $1. In a challenge, `bad` shows a fault, and in the mend it leaves that standing.
    """

    moves: dict = field(default_factory=lambda: {"good": 1})
    call_seconds: tuple = (1, 60)
    landing_seconds: tuple = (0.1, 10)
    outage: float = 0
    bare_submit: float = 0
    setup_fails: float = 0
    unsaved: float = 0
    conflict: float = 0
    refusal: float = 0
    git_fails: float = 0
    busy: float = 0
    person_commits: float = 0
    person_tells: float = 0
    lag: float = 0
    stated: float = 0
    stated_seconds: tuple = (3, 100, 5000)
    silent: float = 0


class Record(NamedTuple):
    """A `contract`, `submission`, `dead-end`, `question` or `word`. `work` is the commit that it came from."""

    kind: str
    contract: str
    id: str = ""
    imports: tuple = ()
    work: str | None = None
    created: str | None = None
    addresses: tuple = ()


class Work(NamedTuple):
    """What an attempt's commit holds: the agent's move, or `bare`."""

    contract: str
    move: str
    is_rework: bool


class Killed(BaseException):
    pass


@lru_cache(maxsize=256)
def verify(tree):
    records = RecordSet()
    for kind, name, id, imports, _, created, addresses in tree:
        if kind == "contract":
            serves = name.rpartition("-")[0] or None
            records.contracts[TOP.contract_path(name)] = Contract(
                name=name, interface="i", acceptance="a", serves=serves
            )
        elif kind == "submission":
            how = "decomposition" if imports else "implementation"
            records.submissions[TOP.submission_path(f"{name}/{id}")] = Submission(
                name, how, imports, (), "", created, addresses
            )
        elif kind == "question":
            records.questions[TOP.message_path(kind, name, id)] = Question("text", created)
        elif kind == "word":
            records.feedback[TOP.message_path(kind, name, id)] = Feedback("text", created)
        else:
            records.dead_ends[TOP.dead_end_path(f"{name}/{id}")] = DeadEnd("no", created=created)
    map_ = link(records)
    assert not map_.errors
    return map_, structural(map_)


class World:
    """`script` gives the agent's first moves, before chance takes over. `trees` has the records of each commit."""

    def __init__(self, seed=0, contracts=3, weather=None, script=()):
        self.random, self.weather, self.script = random.Random(seed), weather or Weather(), deque(script)
        self.now, self._seconds = 1000.0, itertools.count()
        self.trees, self.works, self.branches = {}, {}, {}
        self.main = self.commit(Record("contract", f"c{number}") for number in range(contracts))
        self.journals, self.held = [], []
        self._outage, self._busy_until = (0, None), 0

    def chance(self, of):
        return self.random.random() < of

    def commit(self, records):
        self.trees[id := f"t{len(self.trees)}"] = frozenset(records)
        return id

    def stamp(self):
        """A time for a record, later than all before it."""
        return datetime.fromtimestamp(next(self._seconds), UTC).isoformat()

    def tell(self, name):
        word = Record("word", name, f"word{len(self.trees)}", created=self.stamp())
        self.main = self.commit(self.trees[self.main] | {word})

    def map(self, commit=None):
        return verify(self.trees[commit or self.main])[0]

    def questions(self, commit=None):
        """The contracts that have an open one."""
        return [name for name in self.map(commit).messages if open_question(self.map(commit), name)]

    def keep(self, job, move):
        self.works[id := f"w{len(self.works)}"] = Work(job.contract, move, job.reason == "rework")
        self.branches[job.branch] = id
        return id

    def done(self, commit=None):
        return verify(self.trees[commit or self.main])[1].done()

    def dead_ends(self, commit=None):
        return {record for record in self.trees[commit or self.main] if record.kind == "dead-end"}

    def move(self):
        if self.script:
            return self.script.popleft()
        if self.now < self._outage[0]:
            return self._outage[1]
        [move] = self.random.choices(list(self.weather.moves), list(self.weather.moves.values()))
        if move in ("idle", *EXIT_CODES) and self.chance(self.weather.outage):
            self._outage = self.now + self.random.choice([5, 60, 600]), move
        return move

    def is_busy(self):
        if self.chance(self.weather.busy):
            self._busy_until = self.now + self.random.choice([3, 30, 120])
        return self.now < self._busy_until

    def person(self):
        """They may commit, and what they commit may close a contract, answer a question or ask for rework."""
        if self.chance(self.weather.person_tells):
            self.tell(self.random.choice([*self.questions(), "c0"]))
        if self.chance(self.weather.person_commits):
            records = [Record("submission", "c0", "person")] if self.chance(0.2) else []
            self.main = self.commit(self.trees[self.main].union(records))

    def calm_down(self):
        self.weather, self.now = Weather(), self.now + 3600


class Night:
    """One run. It is killed once its journal has `kill_after` lines, or interrupted after `interrupt_after`.

    `watch` is called with the night and each event, as the loop takes or decides it. `finished` maps each commit that
    an agent finished, and that nothing has spoilt since, to its contract.
    """

    def __init__(
        self,
        world,
        limits=None,
        kill_after=None,
        interrupt_after=None,
        watch=None,
        finished=None,
        agents=("agent",),
        challenger=None,
    ):
        self.agents, self.challenger, self.paid = agents, challenger, 0
        self.world, self.weather, self.limits = world, world.weather, limits or Limits()
        self._kill_after, self._interrupt_after = kill_after, interrupt_after
        self._watch, self.finished = watch or (lambda night, event: None), {} if finished is None else finished
        self.lines, self.calls, self.first = [], [], world.main
        self.verified_on_main = world.main
        self._threads, self._order, self._inbox = [], itertools.count(), deque()
        # Where the branch was when the detour left it, and where the detour is.
        self._span, self._told, self._told_of_detour = None, None, False

    def events(self):
        return [_decoder.decode(line) for line in self.lines]

    # The driver

    def run(self):
        """Returns the report, or None after a kill."""
        world = self.world
        world.now += 1
        start = events.RunStarted(
            f"r{len(world.journals)}",
            "main",
            "",
            False,
            self.limits,
            self.agents,
            challenger=self.challenger,
            time=world.now,
        )
        earlier = [Ledger(map(_decoder.decode, lines)) for lines in world.journals]
        self.loop = Loop(start, None, world.held, left_by(earlier, world.branches))
        world.journals.append(self.lines)
        try:
            self._publish([start])
            self._follow()
            self._drive()
        except Killed:
            return None
        return self.loop.ledger.report(None)

    def _drive(self):
        world, loop = self.world, self.loop
        for _ in range(MOST_TURNS):
            if loop.ledger.end:
                assert not self._threads, "the run ended with work under way"
                return
            if self._interrupt_after is not None and len(self.lines) >= self._interrupt_after:
                for news in self._inbox:
                    self._watch(self, news)
                self._publish(loop.abort(world.now, self._inbox, None))
                return
            next_thread = self._threads[0][0] if self._threads else None
            if self._inbox and not (next_thread and next_thread < world.now + 1 and world.chance(self.weather.lag)):
                self._step(self._inbox.popleft())
            elif next_thread and (self._inbox or loop.wake_at is None or next_thread <= loop.wake_at):
                _, _, thread = heapq.heappop(self._threads)
                world.now = max(world.now, next_thread)
                self._resume(thread)
            else:
                assert loop.wake_at is not None, "the run waits for nothing"
                world.now = max(world.now, loop.wake_at)
                self._step(events.Woke(time=world.now))
        raise AssertionError("the run does not end")

    def _step(self, news):
        self._watch(self, news)
        self._publish(decisions := self.loop.step(news))
        entries = self.loop.ledger.entries
        for event in decisions:
            if isinstance(event, events.Started):
                self._sleep(self._attempt(event.job), 0.01)
            elif isinstance(event, events.Checking):
                self._sleep(self._check([(entries[id].job, entries[id].result) for id in event.attempts]), 0.01)

    def _resume(self, thread):
        if (seconds := next(thread, None)) is not None:
            self._sleep(thread, seconds)

    def _sleep(self, thread, seconds):
        heapq.heappush(self._threads, (self.world.now + seconds, next(self._order), thread))

    def _publish(self, decisions):
        for event in decisions:
            self._watch(self, event)
            if isinstance(event, events.Ended):
                entry = self.loop.ledger.entries[event.attempt]
                if entry.result and entry.result.commit and not event.trial.branch:
                    self.world.branches.pop(entry.job.branch, None)
                if event.trial.outcome == "held":
                    self.world.held.append(event.trial)
            self._append(event)

    def _append(self, event):
        self.lines.append(journal.encode(event))
        if len(self.lines) == self._kill_after:
            raise Killed

    def _tell(self, kind, *fields):
        self._append(news := kind(*fields, time=self.world.now))
        self._inbox.append(news)

    # An attempt

    def _attempt(self, job):
        result = yield from (self._take_step(job) if step_of(job) else self._work(job))
        if isinstance(result, Ready) and not step_of(job) and self.world.works[result.commit].move == "good":
            new = ChallengeState(contract=job.contract, builder=job.agent, work=result.commit, due="challenge")
            result = msgspec.structs.replace(
                result, challenge=job.challenge or (new if self.limits.challenge else None)
            )
        self._tell(events.Concluded, job.id, result)

    def _take_step(self, job):
        """A challenge, a mend or a second ruling. To the model, the work stays the same commit throughout."""
        world, commit, state = self.world, job.resume, job.challenge
        assert isinstance(job, Challenge) == (state.due != "mend")
        if world.chance(self.weather.setup_fails):
            return Fault(cause="error", detail="setup failed", commit=commit)
        if isinstance(job, Recheck):
            exit = job.exit
        else:
            yield from self._call(job, "challenge" if isinstance(job, Challenge) else "work")
            self._tell(events.Returned, job.id, exit := self._exit(world.move()))
        yield 0.5
        if exit.is_turned_away:
            return Fault(cause="limit" if exit.is_limit else "key", commit=commit)
        if exit.is_crash and state.due == "mend":
            return Fault(cause="crash", commit=commit)
        if world.chance(self.weather.setup_fails):
            return Fault(cause="error", detail="setup failed", commit=commit)
        failing = (Claim("unmet", "it is wrong"),) if exit.words == "bad" else ()
        due = {"challenge": "mend" if failing else None, "mend": world.random.choice(["ruling", None])}.get(state.due)
        return Ready(commit=commit, challenge=msgspec.structs.replace(state, due=due, failing=failing))

    def _call(self, job, turn):
        world = self.world
        self.calls.append(world.now)
        self._tell(events.Calling, job.id, turn, "log")
        yield world.random.uniform(*self.weather.call_seconds)
        if not world.chance(self.weather.silent):
            self.paid += 1
            conversation = job.conversation or Conversation(job.agent, job.id, "folder", Spent())
            self._tell(events.Used, job.id, Spent(90, 10, 1.0), None if turn == "challenge" else conversation)

    def _exit(self, move):
        world = self.world
        is_stated = move == "limit" and world.chance(self.weather.stated)
        until = world.now + world.random.choice(self.weather.stated_seconds) if is_stated else None
        trouble = move if move in ("key", "overflow") else None
        return Exit(EXIT_CODES.get(move, 0), words=move, trouble=trouble, until=until)

    def _work(self, job):
        world, weather = self.world, self.weather
        if world.chance(weather.setup_fails):
            return Fault(cause="error", detail="setup failed", commit=world.branches.get(job.branch))
        if (isinstance(job, Submit) or (isinstance(job, Build) and job.try_bare)) and world.chance(weather.bare_submit):
            return Ready(commit=world.keep(job, "bare"))
        if isinstance(job, Submit):
            return Fault(cause="no-call")
        exit, commit, unchanged = job.exit if isinstance(job, Recheck) else None, job.resume, False
        if commit:
            world.branches[job.branch] = commit
        if not exit:
            if commit and world.works[commit].move == "ask":
                commit = world.keep(job, "half")  # The question is dropped, and the work is left.
            for turn in ["read", "work"] if job.calls > 1 and self.limits.read_turn else ["work"]:
                yield from self._call(job, turn)
            exit = self._exit(move := world.move())
            if world.chance(weather.unsaved):
                return Fault(cause="unsaved", detail="the disk is full", commit=commit)
            unchanged = move in ("idle", "crash", "key")
            commit = commit if unchanged else world.keep(job, move)
            if exit.code == 0 and not unchanged:
                self.finished[commit] = job.contract
            self._tell(events.Returned, job.id, exit)
        yield 0.5
        if exit.is_turned_away:
            return Fault(cause="limit" if exit.is_limit else "key", commit=commit)
        if commit and world.chance(weather.setup_fails):
            return Fault(cause="error", detail="setup failed", commit=commit)
        return self._appraise(job, exit, commit, unchanged)

    def _appraise(self, job, exit, commit, unchanged):
        move = self.world.works[commit].move if commit else None
        if move in ("good", "split", "give-up"):
            return Ready(commit=commit, gives_up=move == "give-up")
        if move == "ask":
            return Asks(commit=commit, detail="which?", has_work=True)
        if move == "revise":
            return NeedsPerson(commit=commit, detail="it revises a contract")
        if exit.trouble == "overflow":
            return Fault(cause="overflow", commit=commit)
        if exit.is_crash and (unchanged or not commit):
            return Fault(cause="crash", commit=commit)
        may_be_idle = isinstance(job, Recheck) and job.may_be_idle
        doubt = "crash" if exit.is_crash else "idle" if unchanged or may_be_idle or not commit else None
        if doubt:
            self.finished.pop(commit, None)  # If it is excused, the contract gets the call that a dead end would bring.
        return msgspec.structs.replace(rejection([exit.words], commit), doubt=doubt)

    # The merge queue

    def _tip(self):
        return self._span[1] if self._span else self.world.main

    def _check(self, batch):
        world = self.world
        world.person()
        if self._span and not world.is_busy():
            (fork, ahead), self._span, self._told, self._told_of_detour = self._span, None, None, False
            if took := world.main == fork:
                world.main = self.verified_on_main = ahead
            self._tell(events.Rejoined, took)
            yield 0.1
        if world.chance(self.weather.git_fails):
            self._tell(events.CheckEnded, "git failed")
            return
        self._follow()
        dead_ends = [item for item in batch if isinstance(item[1], Rejected | Asks) or item[1].gives_up]
        yield from self._land(dead_ends, set())
        rest = [item for item in batch if item not in dead_ends]
        yield from self._land(rest, {job.id for job, _ in rest if world.chance(self.weather.refusal)}, is_work=True)
        self._tell(events.CheckEnded)

    def _land(self, batch, refused, is_work=False):
        world, weather = self.world, self.weather
        if not batch:
            return
        yield world.random.uniform(*weather.landing_seconds) if is_work else 0.1
        held = [result for _, result in batch if result.challenge and result.challenge.failing]
        if world.chance(weather.setup_fails if is_work else weather.git_fails):
            for job, _ in batch:
                self._tell(events.CheckFailed, job.id, "setup failed")
        elif not held and refused.isdisjoint(job.id for job, _ in batch):
            self._merge(batch, weather.conflict if is_work else 0)
        elif len(batch) > 1:
            yield from self._land(batch[: len(batch) // 2], refused, is_work)
            yield from self._land(batch[len(batch) // 2 :], refused, is_work)
        else:
            [(job, result)] = batch
            verdict = NeedsPerson(commit=result.commit) if held else rejection(["refused"], result.commit)
            self._tell(events.Concluded, job.id, msgspec.structs.replace(verdict, challenge=result.challenge))

    def _merge(self, batch, conflict):
        world, old = self.world, self._tip()
        tree, clashes = world.trees[old], set()
        for job, result in batch:
            # A contract is missing if it was on a detour that has been dropped.
            if Record("contract", job.contract) not in tree or world.chance(conflict):
                clashes.add(job.id)
            else:
                known = {record[:3] for record in tree}
                tree = tree.union(record for record in self._records(job, result) if record[:3] not in known)
        if tree != world.trees[old]:
            new = world.commit(tree)
            if self._span or world.is_busy():
                self._span = self._span[0] if self._span else old, new
            else:
                world.main = new
        self._follow()
        closed = sorted(world.done(self._tip()) - world.done(old))
        for job, result in batch:
            if job.id not in clashes:
                self._tell(events.Landed, job.id, self._tip(), closed)
            elif isinstance(result, Rejected | Asks):
                self._tell(events.CheckFailed, job.id, "there is no such contract")
            else:
                self.finished.pop(result.commit, None)
                self._tell(
                    events.Concluded, job.id, Fault(cause="conflict", commit=result.commit, challenge=result.challenge)
                )

    def _records(self, job, result):
        name, work, created = job.contract, result.commit, self.world.stamp()
        if isinstance(result, Asks):
            return [Record("question", name, job.id, work=work, created=created)]
        if isinstance(result, Rejected) or result.gives_up:
            return [Record("dead-end", name, job.id, work=work, created=created)]
        splits = self.world.works[work].move == "split" and name.count("-") < 2
        parts = (f"{name}-a", f"{name}-b") if splits else ()
        addresses = tuple(word.id for word in unaddressed(self.world.map(job.base), name))
        return [
            Record("submission", name, work, parts, work, created, addresses),
            *(Record("contract", part) for part in parts),
        ]

    def _follow(self):
        if self._span and not self._told_of_detour:
            self._told_of_detour = True
            self._tell(events.Detoured, "detour", "an editor is open")
        if (tip := self._tip()) != self._told:
            self._told = tip
            self.verified_on_main = self.verified_on_main if self._span else tip
            self._inbox.append(Tip(self.world.now, tip, *verify(self.world.trees[tip])))
