"""Which contracts an unattended run takes up next, and for which of them an agent may still be paid."""

import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Container, Iterator, Mapping

from b2m.agents.presets import UNNAMED
from b2m.core import graphs
from b2m.core.frontier import Task, frontier_of
from b2m.core.map import Attempt, Map, history, open_question, parents, unaddressed
from b2m.core.records import DeadEnd, Question
from b2m.core.status import Standing
from b2m.run import events
from b2m.run.events import RunStarted
from b2m.run.jobs import Job, Limits, Need, is_drafting
from b2m.run.ledger import Decisions

# A contract's first version, and how often it has had feedback, which renews its attempts.
_Round = tuple[str, int]


class Agenda:
    """The frontier as a run sees it, from commit to commit of its branch.

    `open` is all that keeps the run from success, and `tasks` are those of them that an agent could work on. `resting`
    says why some must be left alone all the same, and `used_up` which budget keeps agents from all of them.
    A Done contract is among the `tasks` while feedback asks for rework. `questions` are those that are open.
    `skipped` says why the map keeps the rest of the frontier from being `tasks`.
    """

    commit: str
    map: Map
    failed: list[str]

    def __init__(self, under: str | None, attempts: int, drafts: bool = False) -> None:
        self._under, self._attempts, self._drafts = under, attempts, drafts
        self.open: dict[str, None] = {}
        self.tasks: list[Task] = []
        self.blocked: list[str] = []
        self.questions: dict[str, Question] = {}
        self._rework: list[str] = []
        self.resting: dict[str, str] = {}
        self.used_up: str | None = None
        self.skipped: dict[str, str] = {}
        # The commit on which each contract was last taken up. Until the branch moves, a bare submit would end the same.
        self._tried_at: dict[str, str] = {}
        # The attempts that landed and yet left their contract on the frontier, by round.
        self._futile: defaultdict[_Round, set[str]] = defaultdict(set)
        self._dead_ends: dict[str, int] = {}
        self._done: set[str] = set()
        self._first: tuple[set[str], int] | None = None
        self._on_branch: tuple[set[str], int] = set(), 0
        self._open_on_branch: list[str] = []

    def follow(
        self, commit: str, map_: Map, standing: Standing, on_branch: bool = True, uncheckable: Mapping[str, str] = {}
    ) -> None:
        """Go on from a verified commit. One that is not `on_branch` yet counts for no report.

        `uncheckable` says why no work on some contracts could land.
        """
        self.commit, self.map, self.failed = commit, map_, sorted(standing.failed)
        scope: Container[str] = map_.contracts if self._under is None else map_.scope_of(self._under)
        needless = _unwanted(map_)
        self.open = dict.fromkeys(name for name in standing.having("open") if name in scope and name not in needless)
        tasks, waiting = frontier_of(map_, standing, drafting=self._drafts)
        spoken_of = {live: None for name in map_.messages if (live := map_.live_version(name)) and live in scope}
        self._rework = [name for name in spoken_of if standing.status[name] == "done" and unaddressed(map_, name)]
        tasks = [
            *(
                Task(
                    name=name,
                    closability=0,
                    title=map_.contracts[name].title,
                    reason="rework",
                    dead_ends=0,
                    blocked=False,
                )
                for name in self._rework
            ),
            *tasks,
        ]
        self.questions = {name: question for name in spoken_of if (question := open_question(map_, name))}
        wanted = {*self.open, *self._rework}
        skipped = {each.name: f"it waits for {each.waits_for[0]}" for each in waiting}
        for task in tasks:
            if task.blocked:
                skipped[task.name] = "it is blocked"
            elif map_.contracts[task.name].is_placeholder:
                if not self._drafts:
                    skipped[task.name] = "it is a placeholder, which a person or --draft must state"
            elif task.name in uncheckable:
                skipped[task.name] = uncheckable[task.name]
        skipped |= self._held_up_by_questions({task.name for task in tasks})
        self.skipped = {name: why for name, why in skipped.items() if name in wanted}
        self.blocked = [task.name for task in tasks if task.blocked and task.name in self.open]
        self.tasks = [task for task in tasks if task.name in wanted and task.name not in skipped]
        self._done, self._dead_ends = standing.done(), {}
        if on_branch:
            self.reached_branch()

    def _held_up_by_questions(self, names: set[str]) -> dict[str, str]:
        """Why some of `names` rest. An agent at work above an Open contract would have to guess the answer."""
        found = {
            above: f"it waits for the answer about {name}"
            for name in self.questions
            if name in self.open
            for above in graphs.reach([name], lambda each: parents(self.map, each))
            if above in self.open
        }
        found |= dict.fromkeys(self.questions, "its question waits for a person")
        return {name: why for name, why in found.items() if name in names}

    def has_use_for(self, earlier: Job) -> bool:
        """Whether an earlier attempt's work is still wanted. Rework goes on only from earlier rework."""
        return earlier.contract in self.open or (earlier.reason == "rework" and earlier.contract in self._rework)

    def reached_branch(self) -> None:
        """The branch has the commit that was last followed."""
        every_dead_end = sum(bool(attempt.dead_end) for group in self.map.attempts.values() for attempt in group)
        self._on_branch, self._open_on_branch = (self._done, every_dead_end), list(self.open)
        self._first = self._first or self._on_branch

    def closed(self) -> list[str]:
        """What has become Done on the branch since the run began."""
        return sorted(self._on_branch[0] - self._first[0]) if self._first else []

    def new_dead_ends(self) -> int:
        return self._on_branch[1] - self._first[1] if self._first else 0

    def open_on_branch(self) -> list[str]:
        return self._open_on_branch

    def due(self) -> list[Task]:
        """What is worth an attempt, best first."""
        tasks = [
            task
            for task in self.tasks
            if not self.obstacle(task.name) or (self.carries(task) and self.is_worth_a_bare_submit(task))
        ]
        # While a gate with no imports fails, the ground under all else is unsure.
        return [task for task in tasks if self._is_broken_leaf(task)] or tasks

    def left(self) -> dict[str, str]:
        """Why no agent takes the rest of the frontier."""
        return self.skipped | {task.name: why for task in self.tasks if (why := self.obstacle(task.name))}

    def closed_with(self, names: Collection[str]) -> set[str]:
        """Some contracts, and all that would only lack its own gate once they are Done."""
        closed, ahead = set(names), list(names)

        def is_met(attempt: Attempt) -> bool:
            return all(part in closed or part in self._done for part in attempt.imports)

        for name in ahead:
            for above in self.map.dependents.get(name, ()):
                if above in self.open and above not in closed and any(map(is_met, self.map.in_play[above])):
                    closed.add(above)
                    ahead.append(above)
        return closed

    def is_worth_a_bare_submit(self, task: Task) -> bool:
        """Never while feedback waits, as that would pass for acted on."""
        is_new = self._tried_at.get(task.name) != self.commit and not unaddressed(self.map, task.name)
        is_free = task.name not in self.resting and not self.is_ticket(task.name)
        return is_new and is_free and task.reason in ("unstarted", "reopened")

    def is_ticket(self, name: str) -> bool:
        return self.map.contracts[name].is_placeholder

    def carries(self, task: Task) -> bool:
        """Whether there is earlier work to carry over. Then a bare submit is worth a checkout of its own."""
        return task.reason == "reopened" or task.name in self.map.predecessors

    def obstacle(self, name: str) -> str | None:
        """Why no agent may be paid for a contract."""
        if name in self.resting:
            return self.resting[name]
        if self._is_out_of_attempts(name):
            return "it has used all its attempts (--attempts)"
        return self.used_up

    def out_of_attempts(self) -> list[str]:
        return [task.name for task in self.tasks if self._is_out_of_attempts(task.name)]

    def newest_dead_end(self, name: str) -> DeadEnd | None:
        attempts = self.map.attempts_ever(name)
        newest = max((attempt for attempt in attempts if attempt.dead_end), key=Attempt.last_touched, default=None)
        return newest.dead_end if newest else None

    def taken_up(self, name: str) -> None:
        self._tried_at[name] = self.commit

    def not_tried(self, name: str) -> None:
        """A fault may have cut its bare submit short, so that is worth another try."""
        self._tried_at.pop(name, None)

    def paid_work_landed(self, name: str, attempt: str) -> None:
        """It costs an attempt if the contract, or its successor, is still on the frontier.

        Rework that is still wanted does not count: that is for feedback which came too late for the attempt.
        """
        if any(task.name == self.map.live_version(name) and task.reason != "rework" for task in self.tasks):
            self._futile[self._round(name)].add(attempt)

    def attempts_used(self, name: str) -> int:
        """It is asked of every task whenever an attempt could start."""
        if name not in self._dead_ends:
            self._dead_ends[name] = dead_ends(self.map, name)
        return self._dead_ends[name] + (len(self._futile.get(self._round(name), ())) if self._futile else 0)

    def _round(self, name: str) -> _Round:
        return self.map.versions(name)[0], sum(message.kind == "word" for message in history(self.map, name))

    def _is_out_of_attempts(self, name: str) -> bool:
        return self.attempts_used(name) >= self._attempts

    def _is_broken_leaf(self, task: Task) -> bool:
        return task.reason == "gate-failed" and any(not attempt.imports for attempt in self.map.in_play[task.name])


def is_needless(job: Job, map_: Map, standing: Standing) -> bool:
    """Whether what a job set out to do has been done, or is no longer wanted."""
    if map_.live_version(job.contract) is None:
        return True
    if is_drafting(job) and job.contract in map_.contracts and not map_.contracts[job.contract].is_placeholder:
        return True
    is_done = standing.status.get(job.contract) == "done"
    return is_done and not (job.reason == "rework" and unaddressed(map_, job.contract))


def dead_ends(map_: Map, name: str) -> int:
    """A contract's dead ends since its last feedback, along all its versions: revising it buys no attempts."""
    attempts = map_.attempts_ever(name)
    return sum(map_.is_since_last_feedback(attempt) for attempt in attempts if attempt.dead_end)


def _unwanted(map_: Map) -> set[str]:
    """The contracts that only submissions out of play import."""
    imported = {name for attempts in map_.attempts.values() for attempt in attempts for name in attempt.imports}
    return {name for name in imported.difference(map_.dependents) if not map_.contracts[name].is_root}


# What b2m adds to the output of a gate that lacked a carried file, or that the sandbox denied. No agent can mend that.
_SETTING_TO_ADD = re.compile(r"^b2m: (?:git ignores|the sandbox) .{,600}$", re.MULTILINE)


class Needs:
    """The needs of one run. Those that the map shows come and go with it, and those that are added stay."""

    def __init__(self, decisions: Decisions, agenda: Agenda) -> None:
        self._decisions, self._agenda = decisions, agenda
        self._added: dict[tuple[str | None, str], Need] = {}

    def add(self, need: Need) -> None:
        self._added[need.contract, need.kind] = need

    def drop_reviews(self, branches: list[str]) -> list[str]:
        """Some branches no longer wait for review. Returns their contracts."""
        keys = [key for key, need in self._added.items() if need.kind == "review" and need.branch in branches]
        names = [str(self._added.pop(key).contract) for key in keys]
        self.tell()
        return names

    def tell(self) -> None:
        """Bring the journal's list up to date."""
        decisions, told = self._decisions, self._decisions.ledger.needs
        current = {(need.contract, need.kind): need for need in on_the_map(decisions.run, self._agenda)} | self._added
        for key, need in list(told.items()):
            if key not in current:
                decisions.add(events.Cleared(need, time=decisions.now))
        for key, need in current.items():
            if told.get(key) != need:
                decisions.add(events.Needed(need, time=decisions.now))


def review(contract: str, why: str, branch: str) -> Need:
    return Need(contract, "review", why, branch, shlex.join(["b2m", "review", contract]))


def low_score(run: RunStarted, contract: str, why: str, branch: str) -> Need:
    """`land` would ask the judge again, so a person who disagrees with it merges the work by hand."""
    return Need(contract, "review", why, branch, shlex.join(["git", "diff", f"{run.branch}...{branch}"]))


def fault(run: RunStarted, contract: str | None, why: str, branch: str | None) -> Need:
    """Once its cause is gone, a new run takes up the work where this one left it."""
    return Need(contract, "fault", why, branch, run_again(run))


def on_the_map(run: RunStarted, agenda: Agenda) -> Iterator[Need]:
    """The contracts that have an open question, are blocked, or have used all their attempts."""
    for name, question in agenda.questions.items():
        yield Need(name, "question", question.text, question.ref, shlex.join(["b2m", "tell", name, "ANSWER"]))
    for name in agenda.blocked:
        why = agenda.newest_dead_end(name)
        revise = shlex.join(["b2m", "revise", name, "--set", "interface=...", "--reason", "WHY"])
        yield Need(name, "blocked", why.reason if why else "", why.ref if why else None, revise)
    for name in agenda.out_of_attempts():
        why = agenda.newest_dead_end(name)
        more = str(max(run.limits.attempts, dead_ends(agenda.map, name)) + 1)
        again = run_again(run, "--under", name, "--attempts", more)
        text = (
            " ".join([why.reason, *_SETTING_TO_ADD.findall(why.output)])
            if why
            else "Its work landed, and left it Open."
        )
        text = text if name in agenda.open else f"It is still Done, but its rework failed. {text}"
        yield Need(name, "out-of-attempts", text, why.ref if why else None, again)


def run_again(run: RunStarted, *words: str, draft: bool = False) -> str:
    """With the same branch, agents, pace, budgets and sandbox, so that a pasted command is no less bounded.

    The command of `--agent` is left out, as it may hold a key and this is shown on pages and in notices.
    """
    limits, names = run.limits, None if run.agents == (UNNAMED,) else ",".join(run.agents)
    same = {"with": names, "max-cost": limits.max_cost, "max-tokens": limits.max_tokens, "max-hours": limits.max_hours}
    if limits.trust_drafts or limits.draft or draft:
        words += ("--trust-drafts" if limits.trust_drafts else "--draft",)
    if run.sandbox is not None:
        words += ("--sandbox" if run.sandbox else "--no-sandbox",)
    if limits.jobs != Limits().jobs:
        same["jobs"] = limits.jobs
    if limits.max_calls != Limits().max_calls:
        same["max-calls"] = limits.max_calls
    if limits.challenge is not None:
        words += ("--challenge" if limits.challenge else "--no-challenge",)
    return _command(run, "run", *words, *(f"--{name}={value}" for name, value in same.items() if value is not None))


def _command(run: RunStarted, *words: str) -> str:
    remote = ("--remote", run.remote) if run.remote else ()
    return shlex.join(["b2m", *words, *(("--onto", run.branch) if run.onto else ()), *remote])
