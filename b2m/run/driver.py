"""`b2m run`: the driver. It does what the loop decides, and brings it the news."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from pathlib import Path
from queue import Empty, SimpleQueue

from b2m.agents.presets import PRESETS, UNNAMED, Profile, challenger, chosen
from b2m.agents.usage import Spent, listening
from b2m.checkout.commits import set_branch
from b2m.checkout.keeping import rescue
from b2m.checkout.sandbox import sandboxing
from b2m.checkout.scratch import scratch_checkout
from b2m.core.base import BRANCHES
from b2m.core.environment import refuse_reentry
from b2m.core.layout import Layout
from b2m.core.project import Project, Where
from b2m.core.records import AGENT
from b2m.queue.branch import Branch, RunBranch
from b2m.queue.history import kept_branches, unlanded
from b2m.queue.land import beyond_the_sandbox
from b2m.queue.watch import Watch
from b2m.run import events, holds, journal
from b2m.run.appraisal import standing_consent
from b2m.run.attempt import Crew, attempt
from b2m.run.dispatch import unmeasured
from b2m.run.events import Event
from b2m.run.jobs import Fault, Job, Limits, Run, Trial, needless
from b2m.run.journal import note_outcome
from b2m.run.landing import Lander
from b2m.run.ledger import Entry, Ledger
from b2m.run.loop import Loop, Tip
from b2m.run.notices import Notifier
from b2m.run.recovery import left_by
from b2m.run.remote_sync import RemoteSync
from b2m.system import interrupts, processes
from b2m.system.errors import Refusal, failure_of, listed
from b2m.system.files import new_id
from b2m.system.git import GitFailed, Repository
from b2m.system.porcelain import is_ancestor


def poll_branch(repository: Repository, ledger: Ledger, fetched: str | None) -> events.Moved | None:
    """News, if the branch has left the run's tip, or work that waited for review has been landed or deleted.

    A remote's branch was last `fetched` at that commit.
    """
    assert ledger.start
    remote = ledger.start.remote
    if not (ledger.tip and (tip := fetched if remote else repository.commit(f"refs/heads/{ledger.start.branch}"))):
        return None
    if remote and tip != ledger.tip.commit and is_ancestor(repository, tip, ledger.tip.commit):
        tip = ledger.tip.commit  # The run has fetched or pushed since.
    held = {need.branch for need in ledger.needs.values() if need.kind == "review" and need.branch}
    answered = sorted(held.difference(kept_branches(repository, remote, f"--no-merged={tip}"))) if held else []
    return events.Moved(answered, time=time.time()) if answered or tip != ledger.tip.commit else None


# It is shown each event, with the ledger that already holds it.
Watcher = Callable[[Event, Ledger], None]


def run(
    dir: Where = None,
    *,
    agent: str | None = None,
    agents: str | None = None,
    limits: Limits = Limits(),  # noqa: B008 (frozen)
    under: str | None = None,
    onto: str | None = None,
    remote: str | None = None,
    cluster: str | None = None,
    dry_run: bool = False,
    sandbox: bool | None = None,
    watcher: Watcher | None = None,
) -> Run:
    """Work the frontier of the main branch, or of `onto`, with agents until nothing is left to try.

    `agent` is a shell command. `agents` names presets and profiles, with commas between them. With a `remote`, the
    branch is that remote's. The gates of landings go to the Dask scheduler at `cluster`.
    """
    project = Project.open(dir)
    refuse_reentry(project)
    repository = project.require_repository()
    if AGENT in os.environ:
        raise Refusal("An agent cannot start a run of its own.", "Split the contract, and this run builds the parts.")
    if not (profiles := chosen(project, agent, agents)) and not dry_run:
        remedy = f"Pass --with NAME ({listed(PRESETS)}) or --agent CMD, or set one under [run] in b2m.toml."
        raise Refusal("There is no agent to run.", remedy)
    names = tuple(each.name for each in profiles) or (UNNAMED,)
    critics = [] if limits.challenge is False or dry_run else challenger(project)
    critic, profiles = critics[0].name if critics else None, [*profiles, *critics]
    processes.raise_file_limit(limits.jobs)
    warnings = list(_agent_warnings(profiles, limits))
    project = sandboxing(project, sandbox, runs_agents=not dry_run)
    if repository.commit(f"refs/heads/{BRANCHES}"):
        cause = f'Work is kept under {BRANCHES}/, which git cannot do beside a branch "{BRANCHES}".'
        raise Refusal(cause, "Rename that one.")
    notifier = Notifier(project, script) if (script := project.records.settings.run.notify) else None
    id = new_id()
    branch = RunBranch(project, onto, id, remote)
    presets = tuple(each.name for each in profiles if each.preset)
    options = limits, names, remote, sandbox, critic, presets
    start = events.RunStarted(id, branch.name, repository.prefix, not branch.is_main, *options, time=time.time())
    warnings += [*beyond_the_sandbox(project, cluster), *_uncommitted(repository, project.layout), *rescue(repository)]
    sync = None if remote is None else RemoteSync(project, remote, branch.name, branch.main)
    consent = standing_consent(limits.allow_revise)
    watch = Watch(project, Branch(project, onto))
    with (
        nullcontext() if dry_run else journal.only_run(repository, branch.name),
        watch.during_run(agents_can_reach=not (dry_run or project.policy or remote)),
        scratch_checkout(project) as scratch,
    ):
        held = [*_held_here(repository, branch), *(sync.new_holds() if sync else ())]
        earlier = journal.earlier(repository, start)
        loop = Loop(start, under, held, left_by(earlier, kept_branches(repository)))
        if notifier and earlier:
            notifier.told.extend(earlier[-1].needs.values())
        if dry_run:
            news: list[Event | Tip] = [events.Warned(text, time=time.time()) for text in warnings]
            tip = Lander(scratch, branch, watch, news.append, id, cluster, consent).begin(dry_run=True)
            for warning in news:
                loop.step(warning)
            would_start = loop.preview(tip)
            return loop.ledger.report(None, would_start)
        logs = journal.runs_folder(repository) / id
        with journal.writing(logs) as record, processes.awake():
            driver = _Driver(project, loop, record, logs, watcher, sync, notifier)
            driver.publish([start])
            for text in warnings:
                driver.warn(text)
            crew = Crew(project, {each.name: each for each in profiles}, limits, logs, driver.tell)
            driver.drive(crew, Lander(scratch, branch, watch, driver.tell, id, cluster, consent))
    if record.failure:
        loop.ledger.warnings.append(f"The run's journal is not whole: {record.failure.strerror}.")
    return loop.ledger.report(str(logs))


def _held_here(repository: Repository, branch: Branch) -> list[Trial]:
    """The attempts that wait for a person, whichever branch they were meant for, unless this one has their work."""
    held = holds.waiting(repository, branch.main)
    commits = unlanded(repository, [hold.commit for hold in held], branch.tip())
    return [hold.trial for hold in held if hold.commit in commits]


def _agent_warnings(profiles: Iterable[Profile], limits: Limits) -> Iterator[str]:
    """What is better said before any call has been paid for."""
    for each in profiles:
        if not each.preset and each.command in PRESETS:
            bare = f"The command `{each.command}` starts that program with no options, so it may ask and do nothing."
            yield f"{bare} `--with {each.command}` starts it for unattended work."
        if each.preset and not (each.preset.tells_cost or each.prices):
            yield from unmeasured(limits, each.name, Spent(input_tokens=0, output_tokens=0))


def _uncommitted(repository: Repository, layout: Layout) -> Iterator[str]:
    """A person who has forgotten to commit a ticket, an answer or a setting would otherwise lose the night."""
    places = (f":(literal){repository.prefix}{place}" for place in layout.tops)
    rows = repository.fields("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--", *places)
    paths = (row[3:].removeprefix(repository.prefix) for row in rows)
    if records := [path for path in paths if layout.kind_at(path)]:
        yield f"A run reads only what is committed, so it does not see the changes to {listed(records)}."


class _Driver:
    """This thread owns the loop. Attempts and the merge queue run on others, and only `tell` it what happened."""

    def __init__(
        self,
        project: Project,
        loop: Loop,
        record: journal.Journal,
        logs: Path,
        watcher: Watcher | None,
        sync: RemoteSync | None,
        notifier: Notifier | None,
    ) -> None:
        self._repository, self._loop, self._record = project.require_repository(), loop, record
        self._logs, self._watcher, self._sync, self._notifier = logs, watcher, sync, notifier
        self._inbox: SimpleQueue[Event | Tip] = SimpleQueue()
        self._stopping = threading.Event()
        # What cuts short each attempt that is under way.
        self._stops: dict[str, threading.Event] = {}
        self._looked_at = time.monotonic()
        # What ended another thread before it had told its news, for which the loop would wait for ever.
        self._failure: BaseException | None = None

    def tell(self, news: Event | Tip) -> None:
        """News is in the journal before its thread goes on, so that a kill cannot lose what was paid for."""
        if isinstance(news, events.Warned) and news.text in self._loop.ledger.warnings:
            return
        if not isinstance(news, Tip):
            self._record.append(news)
        self._inbox.put(news)

    def drive(self, crew: Crew, lander: Lander) -> None:
        try:
            self.tell(lander.begin())
            errands = self._sync.at_work(self.tell) if self._sync else nullcontext()
            with errands, ThreadPoolExecutor(crew.limits.jobs + 1) as threads:
                try:
                    while not self._loop.ledger.end:
                        self._turn(threads, crew, lander)
                finally:
                    for stop in (self._stopping, *self._stops.values()):
                        stop.set()
            lander.make_up()
            self._take_last_words()
        except BaseException as error:
            why = None if isinstance(error, KeyboardInterrupt) else "\n".join(failure_of(error).errors)
            with interrupts.deferred():
                self.publish(self._loop.abort(time.time(), self._late(), why))
            raise
        finally:
            if self._notifier:
                self._notifier.ended(self._loop.ledger, self._logs, self.warn)
                self._take_last_words()

    def warn(self, text: str) -> None:
        self.tell(events.Warned(text, time=time.time()))

    def _take_last_words(self) -> None:
        for news in self._late():
            if isinstance(news, events.Warned | events.Stopping):
                self._loop.ledger.add(news)
                self._show(news)

    def _late(self) -> list[Event | Tip]:
        return [self._inbox.get() for _ in range(self._inbox.qsize())]

    def publish(self, decisions: Iterable[Event]) -> None:
        for event in decisions:
            if isinstance(event, events.Ended) and event.trial.paid:
                # First, as no later run takes up an attempt that the journal says is held.
                entry = self._loop.ledger.entries[event.attempt]
                note_outcome(journal.attempt_folder(self._logs, entry.job), event.trial)
                self._hold(entry)
            self._record.append(event)
            self._show(event)
            if isinstance(event, events.Ended):
                self._put_away(event)
            elif isinstance(event, events.Needed) and self._notifier:
                self._notifier.needed(self._loop.ledger, event.need, self.warn)

    def _hold(self, entry: Entry) -> None:
        assert self._loop.ledger.start
        try:
            if hold := holds.hold_of(self._repository, self._loop.ledger.start, entry):
                holds.store(self._repository, hold)
                if self._sync:
                    self._sync.take_hold(hold)
        except GitFailed as failure:
            self.warn(f'Only the logs of this run say that "{entry.job.branch}" is held. {failure}')

    def _turn(self, threads: ThreadPoolExecutor, crew: Crew, lander: Lander) -> None:
        news = self._next_news()
        with interrupts.deferred():
            decisions = self._loop.step(news)
            if not isinstance(news, Tip | events.Woke):
                self._show(news)
            self.publish(decisions)
        entries = self._loop.ledger.entries
        for event in decisions:
            if isinstance(event, events.Started):
                stop = self._stops[event.job.id] = threading.Event()
                threads.submit(self._apart, stop, self._attempt, crew, lander, event.job)
            elif isinstance(event, events.Dropped):
                self._stops[event.attempt].set()
            elif isinstance(event, events.Checking):
                batch = [(entries[id].job, entries[id].result) for id in event.attempts]
                threads.submit(self._apart, self._stopping, lander.check, batch)

    def _next_news(self) -> Event | Tip:
        while True:
            if self._failure:
                raise self._failure
            if self._inbox.empty() and self._loop.is_settled and time.monotonic() >= self._looked_at + 1:
                self._look_at_branch()
            wait = 1.0 if self._loop.wake_at is None else self._loop.wake_at - time.time()
            with suppress(Empty):  # No news is no fault: a pause may be all that there is to wait for.
                return self._inbox.get(timeout=min(max(wait, 0), 1))
            if self._loop.wake_at is not None and self._loop.wake_at <= time.time():
                return events.Woke(time=time.time())

    def _look_at_branch(self) -> None:
        try:
            if moved := poll_branch(self._repository, self._loop.ledger, self._sync.tip if self._sync else None):
                self.tell(moved)
        except GitFailed as failure:  # The next look is a second away.
            self.warn(f"Could not look for new commits and reviews. {failure}")
        self._looked_at = time.monotonic()

    def _apart(self, stop: threading.Event, work: Callable[..., None], *arguments: object) -> None:
        try:
            with interrupts.cancelled_by(stop), listening(self._voted):
                work(*arguments)
        except BaseException as error:
            self._failure = error

    def _voted(self, contract: str, spent: Spent) -> None:
        self.tell(events.Voted(contract, spent, time=time.time()))

    def _attempt(self, crew: Crew, lander: Lander, job: Job) -> None:
        stop, result = self._stops[job.id], None
        try:
            lander.conclude(job, result := attempt(crew, job))
        except Exception as error:
            detail = "\n".join(failure_of(error).errors)
            fault = Fault(cause="error", detail=detail, commit=result.commit if result else None)
            self.tell(events.Concluded(job.id, fault, time=time.time()))
        except KeyboardInterrupt:
            if self._stopping.is_set() or not stop.is_set():
                raise
            with interrupts.deferred():
                lander.conclude(job, needless(self._repository.commit(f"refs/heads/{job.branch}")))

    def _show(self, event: Event) -> None:
        if self._watcher:
            self._watcher(event, self._loop.ledger)

    def _put_away(self, ended: events.Ended) -> None:
        entry = self._loop.ledger.entries[ended.attempt]
        self._stops.pop(ended.attempt, None)
        if self._sync:
            self._sync.take(entry.job, ended.trial)
        if entry.result and entry.result.commit and not ended.trial.branch:
            set_branch(self._repository, entry.job.branch, None)
