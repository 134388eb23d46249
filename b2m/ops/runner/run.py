"""`b2m run`: one loop owns the state, while other threads make attempts and land them."""

import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from datetime import UTC, datetime

from msgspec import Struct, structs

from b2m.host.agents.run_logs import RunLogs
from b2m.host.checkouts.branch import Branch
from b2m.host.checkouts.commits import attempt_branch, set_branch
from b2m.host.checkouts.scratch import scratch_checkout
from b2m.host.project import judgements
from b2m.host.project.environment import AGENT, refuse_reentry
from b2m.host.project.project import Project, Where
from b2m.host.system import interrupts
from b2m.host.system.ids import new_id
from b2m.kernel.agents.agenda import Agenda, dead_ends
from b2m.kernel.agents.outcomes import Board, Landing, Outcome, Run, Trial
from b2m.kernel.frontier import Task
from b2m.kernel.messages.errors import Refusal, listed
from b2m.kernel.records import codec
from b2m.kernel.records.paths import dead_end_path
from b2m.kernel.revision import timestamp
from b2m.ops.merge_queue.land import Candidate, Queue, Verified
from b2m.ops.runner.attempt import Job, Result, attempt, refused

_MOST_CONFLICTS = 3
_MOST_CRASHES = 3


class Limits(Struct, frozen=True):
    jobs: int = 1
    attempts: int = 3
    max_calls: int = 100
    agent_timeout: float = 3600
    allow_revise: bool = False
    read_turn: bool = False


class _Work(Struct):
    """An attempt under way. It has a `result` once its agent is done and it waits to land."""

    job: Job
    started: float
    result: Result | None = None

    @property
    def stage(self) -> str:
        if not self.result:
            return "working"
        return "recording a dead end" if self.result.dead_end else "checking the work"


def run(
    dir: Where = None,
    *,
    agent: str | None = None,
    limits: Limits = Limits(),  # noqa: B008 (frozen)
    under: str | None = None,
    onto: str | None = None,
    dry_run: bool = False,
    watcher: Callable[[Board], None] = lambda _: None,
) -> Run:
    """Work the frontier of the main branch, or of `onto`, with agents until nothing is left to try."""
    project = Project.open(dir)
    refuse_reentry(project)
    if AGENT in os.environ:
        raise Refusal("An agent cannot start a run of its own.", "Split the contract, and this run builds the parts.")
    if not (agent := agent or project.records.settings.run.agent) and not dry_run:
        raise Refusal("There is no agent to run.", 'Pass --agent CMD, or set agent = "CMD" under [run] in b2m.toml.')
    if project.require_repository().commit("refs/heads/attempts"):
        raise Refusal(
            'Work is kept under attempts/, which git cannot do beside a branch "attempts".', "Rename that one."
        )
    branch = Branch(project, onto)
    with scratch_checkout(project) as scratch:
        watcher(Board(f'verifying "{branch.name}"', {branch.name: "verifying"}))
        loop = _Loop(project, Queue(scratch, branch), agent or "", limits, under, watcher)
        return loop.preview() if dry_run else loop.work()


class _Loop:
    def __init__(
        self,
        project: Project,
        queue: Queue,
        agent: str,
        limits: Limits,
        under: str | None,
        watcher: Callable[[Board], None],
    ) -> None:
        self._project, self._queue, self._agent, self._limits = project, queue, agent, limits
        self._watcher, self._logs = watcher, RunLogs(project.require_repository())
        state = queue.verify_tip()
        self._agenda = Agenda(under, limits.attempts, self._logs.still_held(state.commit))
        self._adopt(state)
        self._done_at_first = state.standing.done()
        self._calls = threading.Semaphore(limits.max_calls)
        self._stopping = threading.Event()
        self._busy: dict[str, _Work] = {}
        self._trials: list[Trial] = []
        self._errors: list[str] = []
        self._crashes, self._not_before = 0, 0.0

    def preview(self) -> Run:
        return self._report([task.name for task in self._eligible()])

    def work(self) -> Run:
        attempts: dict[Future[Result], _Work] = {}
        landing: Future[tuple[list[Landing], Verified]] | None = None
        batch: list[_Work] = []
        with ThreadPoolExecutor(self._limits.jobs + 1) as threads:
            try:
                while True:
                    free = 0 if time.monotonic() < self._not_before else self._limits.jobs - len(attempts)
                    for task in self._eligible()[:free]:
                        work = self._begin(task)
                        attempts[threads.submit(self._attempt, work.job)] = work
                    if not landing and (batch := [work for work in self._busy.values() if work.result]):
                        landing = threads.submit(self._land, [self._candidate(work) for work in batch])
                    if not self._busy and not self._eligible():
                        return self._report(None)
                    self._await([*attempts, *([landing] if landing else [])])
                    for future in [future for future in attempts if future.done()]:
                        self._attempted(attempts.pop(future), future)
                    if landing and landing.done():
                        self._landed(batch, landing)
                        landing = None
            finally:
                self._stopping.set()

    # Starting

    def _adopt(self, state: Verified) -> None:
        self._state = state
        self._agenda.follow(state.commit, state.map, state.standing)

    def _eligible(self) -> list[Task]:
        return [] if self._errors else [task for task in self._agenda.due() if task.name not in self._busy]

    def _begin(self, task: Task) -> _Work:
        name, limits = task.name, self._limits
        branch = attempt_branch(name, new_id())
        clash = next((trial for trial in reversed(self._trials) if trial.contract == name), None)
        note = (
            f"An earlier attempt is on the branch {clash.branch}. {clash.detail}"
            if clash and clash.outcome == "conflict"
            else ""
        )
        job = Job(
            contract=name,
            base=self._state.commit,
            branch=branch,
            logs=self._logs.of(branch),
            script=self._agent,
            timeout=limits.agent_timeout,
            try_bare=self._agenda.is_worth_a_bare_submit(task),
            read_turn=limits.read_turn,
            allow_revise=limits.allow_revise,
            note=note,
            may_call=(lambda: False) if self._agenda.obstacle(name) else self._may_call,
        )
        self._agenda.taken_up(name)
        work = self._busy[name] = _Work(job, time.monotonic())
        self._tell(f"{name}: started ({task.reason})")
        return work

    def _attempt(self, job: Job) -> Result:
        with interrupts.cancelled_by(self._stopping):
            return attempt(self._project, job)

    def _may_call(self) -> bool:
        granted = self._calls.acquire(blocking=False)
        self._agenda.out_of_calls |= not granted
        return granted

    def _await(self, futures: "list[Future[Result] | Future[tuple[list[Landing], Verified]]]") -> None:
        pause = self._not_before - time.monotonic()
        if futures:
            wait(futures, pause if pause > 0 else None, FIRST_COMPLETED)  # type: ignore[misc]
        else:
            time.sleep(max(0, pause))
        interrupts.check()

    # Hearing back

    def _attempted(self, work: _Work, future: Future[Result]) -> None:
        try:
            result = future.result()
        except Refusal as refusal:
            self._errors += refusal.errors
            result = Result("stopped", detail=refusal.message, paid=False)
        if result.outcome == "crashed":
            self._crashes += 1
            self._not_before = time.monotonic() + 2 ** (self._crashes - 1)
            if self._crashes == _MOST_CRASHES:
                self._errors.append(f"Stopped after {_MOST_CRASHES} crashes in a row. Last, {result.detail}")
        elif result.paid:
            self._crashes = 0
        self._proceed(work, result)

    def _proceed(self, work: _Work, result: Result) -> None:
        """Queue a change or a dead end for landing. Anything else ends the attempt."""
        if result.outcome is None or result.dead_end:
            work.result = result
            self._tell(f"{work.job.contract}: {work.stage}")
        else:
            self._finish(work, result, result.outcome, result.detail)

    def _candidate(self, work: _Work) -> Candidate:
        assert work.result
        name, result = work.job.contract, work.result
        if not result.dead_end:
            return Candidate(name, result.commit)
        created = timestamp(self._state.map, name, datetime.now(UTC))
        dead_end = structs.replace(result.dead_end, ref=work.job.branch if result.commit else None, created=created)
        key = f"{name}/{work.job.branch.rpartition('/')[2]}"
        judged = judgements.file_for(key, result.judgement) if result.judgement else {}
        return Candidate(f"Record a dead end of {name}", records={dead_end_path(key): codec.encode(dead_end), **judged})

    def _land(self, candidates: list[Candidate]) -> tuple[list[Landing], Verified]:
        return self._queue.land(candidates, unattended=True), self._queue.verify_tip()

    def _landed(self, batch: list[_Work], future: Future[tuple[list[Landing], Verified]]) -> None:
        before = self._state
        try:
            landings, state = future.result()
        except Refusal as refusal:
            self._errors += [error for error in refusal.errors if error not in self._errors]
            for work in batch:
                self._finish(work, work.result, "stopped", refusal.message)
            return
        self._adopt(state)
        for work, landing in zip(batch, landings, strict=True):
            self._settle(work, landing, before)

    def _settle(self, work: _Work, landing: Landing, before: Verified) -> None:
        name, result, map_ = work.job.contract, work.result, self._state.map
        assert result
        conflicts = sum(trial.contract == name and trial.outcome == "conflict" for trial in self._trials)
        if result.outcome:
            self._errors += landing.errors
            self._finish(work, result, result.outcome, result.detail)
        elif landing.landed:
            gave_up = dead_ends(map_, name) > dead_ends(before.map, name)
            if result.paid and not gave_up:
                self._agenda.paid_work_landed(name)
            set_branch(self._project.require_repository(), work.job.branch, None)
            own = sorted(map_.with_dependents([name]).intersection(landing.closed))
            parts = [] if gave_up else [part for part in map_.imports.get(name, ()) if part in self._agenda.open]
            effect = f"closed {listed(own)}" if own else f"it now waits for {listed(parts)}" if parts else ""
            detail = "; ".join(filter(None, [result.detail, effect]))
            self._finish(work, structs.replace(result, commit=None), "gave-up" if gave_up else "landed", detail)
        elif not result.paid:
            set_branch(self._project.require_repository(), work.job.branch, None)
            self._finish(work, structs.replace(result, commit=None), "refused", "a bare submit was not enough")
        elif landing.low_scores:
            low = refused(landing.errors, result.commit)
            self._proceed(work, structs.replace(low, outcome="low-score", judgement=landing.low_scores.get(name)))
        elif landing.conflicts and conflicts < _MOST_CONFLICTS:
            self._finish(work, result, "conflict", f"It clashed with newer work in {listed(landing.conflicts)}.")
        else:
            self._proceed(work, refused(landing.errors, result.commit))

    # Telling

    def _finish(self, work: _Work, result: Result | None, outcome: Outcome, detail: str) -> None:
        job, paid = work.job, bool(result and result.paid)
        seconds = round(time.monotonic() - work.started, 3)
        trial = Trial(job.contract, outcome, detail, job.branch if result and result.commit else None, seconds, paid)
        del self._busy[job.contract]
        if outcome == "held":
            self._agenda.held[job.contract] = job.branch
        if paid or detail:
            self._trials.append(trial)
        if paid:
            self._logs.record(job.branch, trial)
        self._tell(f"{job.contract}: {outcome}{': ' if detail else ''}{detail}")

    def _tell(self, event: str) -> None:
        working = {name: work.stage for name, work in self._busy.items()}
        self._watcher(Board(event, working, len(self._closed()), len(self._agenda.open)))

    def _closed(self) -> list[str]:
        return sorted(self._state.standing.done() - self._done_at_first)

    def _report(self, would_start: list[str] | None) -> Run:
        return Run(
            ok=would_start is not None or not (self._agenda.open or self._errors),
            closed=self._closed(),
            open=self._agenda.open,
            attempts=sum(trial.paid and trial.outcome not in ("conflict", "crashed") for trial in self._trials),
            for_review=[
                *self._agenda.held.values(),
                *(trial.branch for trial in self._trials if trial.outcome == "low-score" and trial.branch),
            ],
            skipped=self._agenda.left(),
            history=self._trials,
            would_start=would_start,
            logs=str(self._logs.folder) if self._logs.folder.exists() else None,
            errors=self._errors,
        )
