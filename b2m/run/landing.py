"""The merge queue as a run uses it: in batches, with every verdict and every fault told as news."""

import threading
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from msgspec import structs

from b2m.checkout.commits import check_signing
from b2m.checkout.scratch import Scratch
from b2m.core import codec, holdout
from b2m.core.checks import for_an_agent
from b2m.core.findings import Key, reasons
from b2m.core.judgement import file_for
from b2m.core.project import layout_of
from b2m.core.records import Question
from b2m.core.revision import timestamp
from b2m.guard.decide import Consent
from b2m.guard.evidence import Evidence
from b2m.guard.rules.authors import of_a_draft
from b2m.queue.batch import Candidate, Window
from b2m.queue.branch import NotPushed, RunBranch, caught_up
from b2m.queue.culprits import parts
from b2m.queue.history import RUN, Origin, messages, of_records, trailer
from b2m.queue.land import Landing, Overtaken, Queue, Verified
from b2m.queue.remote import Unreachable
from b2m.queue.watch import Unguarded, Watch
from b2m.run import events
from b2m.run.agenda import is_needless
from b2m.run.jobs import Asks, Fault, Job, NeedsPerson, Ready, Rejected, Result, builder_of, needless, rejection
from b2m.run.loop import Tip
from b2m.system.errors import Refusal, SetupFailed, failure_of, listed
from b2m.system.text import clipped

Item = tuple[Job, Result]

_MOST_QUESTION_BYTES = 16_000


class Lander:
    def __init__(
        self,
        scratch: Scratch,
        branch: RunBranch,
        watch: Watch,
        tell: Callable[[events.Event | Tip], None],
        run: str,
        cluster: str | None,
        consent: Consent,
    ) -> None:
        self._scratch, self._branch, self._tell, self._run = scratch, branch, tell, run
        self._queue = Queue(scratch, branch, consent, True, cluster, vet=self._vet, unattended=True)
        self._window = Window()
        self._rivals: set[str] = set()
        self._has_pushed = False
        self._watch, self._halting = watch, threading.Lock()
        self._is_halted = False
        self._told: Verified | None = None
        self._told_of_detour = False

    def begin(self, dry_run: bool = False) -> Tip:
        """Verify the branch, with what the main branch has gained. Refuses if no work can start from it."""
        if lag := self._branch.lag():
            self._tell(events.Warned(lag, time=time.time()))
        with self._branch.supposing(self._catch_up(dry_run)):
            self._told = tip = self._queue.verify_tip()
        if not dry_run:
            check_signing(self._scratch.clone)
            self._queue.require_working_suite(tip)
        if self._branch.remote and not dry_run:
            self._branch.bring_here(tip.commit, create=True)
        self._follow(tip)
        return self._as_news(tip)

    def make_up(self, but: str | None = None) -> None:
        """Try what landings have left for later, and tell of what it shows. They have landed, so it is for a person."""
        try:
            for each in self._queue.deferred_findings(but):
                self._tell(events.Stopping(f"Found after the landings: {each.message}", time=time.time()))
        except (Refusal, OSError) as fault:
            text = f"The suite could not be tried without the tickets' tests. {' '.join(failure_of(fault).errors)}"
            self._tell(events.Warned(text, time=time.time()))

    def conclude(self, job: Job, result: Result) -> None:
        """Tell an attempt's result, on its own thread. Nobody can say who moved the branch, so that blames no agent."""
        # Any other fault meets the next check too, which reports it.
        with suppress(Refusal, OSError):
            self._vet()
        if self._is_halted and isinstance(result, Rejected):
            detail = f'"{self._branch.name}" was changed meanwhile, so this attempt does not count'
            result = Fault(cause="conflict", detail=detail, commit=result.commit)
        self._tell(events.Concluded(job.id, result, time=time.time()))

    def _vet(self) -> None:
        """Stop the run if its branch has gained what the guard refuses."""
        try:
            self._watch.check()
        except Unguarded as finding:
            with self._halting:
                if not self._is_halted:
                    self._is_halted = True
                    self._tell(events.Stopping("\n".join(finding.errors), time=time.time()))
            raise

    def _catch_up(self, dry_run: bool) -> str:
        """The commit to start from. The branch is moved there only once that is verified."""
        branch = self._branch
        while True:
            old, (main_name, main) = branch.tip(), branch.main_tip()
            if branch.is_main or not main:
                return old
            new = caught_up(self._scratch, branch.name, old, main_name, main)
            if new == old or dry_run:
                return new
            with branch.supposing(new):
                self._queue.verify_tip()
            with branch.turn():
                if branch.advance(old, new):
                    return new

    def check(self, batch: Sequence[Item]) -> None:
        """Dead ends and questions go first, as they need no check. Drafts go apart, as trust in them covers no work."""
        error, offline = None, False
        try:
            self._bring_level()
            self._follow(tip := self._queue.verify_tip(each_alone=not batch))
            self.make_up(but=tip.commit)
            self._land([item for item in batch if _brings_no_work(item[1])])
            self._land([item for item in batch if _is_draft(item[1])])
            work = [item for item in batch if not (_brings_no_work(item[1]) or _is_draft(item[1]))]
            while work:
                first, work = work[: self._window.size], work[self._window.size :]
                self._land(first)
        except Overtaken:
            pass  # What has had no answer goes first in the next batch.
        except Exception as fault:
            error, offline = "\n".join(failure_of(fault).errors), isinstance(fault, Unreachable)
        self._tell(events.CheckEnded(error, offline, time=time.time()))

    def _land(self, batch: Sequence[Item], suspected: Collection[str] = ()) -> None:
        """Land it whole or, if that fails, in parts."""
        if not (batch := self._still_needed(batch)):
            return
        try:
            candidates = [self._candidate(*item) for item in batch]
            if (
                suspected
                and candidates[0].commit
                and (own := self._queue.refusal_on_own_base(candidates[0], suspected))
            ):
                landings, is_rivalled = [own], False
            else:
                landings = self._queue.land(candidates, suspected)
                is_rivalled = len(batch) == 1 and self._is_rivalled(batch[0][1], candidates[0], landings[0])
        except (Unguarded, Overtaken, Unreachable):
            raise
        except Exception as fault:
            if isinstance(fault, NotPushed) and not self._has_pushed:
                raise  # The branch may take no push at all, and then no more work is worth paying for.
            # A `setup` that fails at the base would fail for each half too.
            if len(batch) == 1 or isinstance(fault, SetupFailed):
                for job, _ in batch:
                    self._tell(events.CheckFailed(job.id, "\n".join(failure_of(fault).errors), time=time.time()))
                return
            again = parts(batch, {})
        else:
            self._has_pushed |= any(landing.landed and not landing.already for landing in landings)
            self._follow(self._queue.verified or self._queue.verify_tip())
            if len(batch) == 1 or not any(landing.errors and not landing.conflicts for landing in landings):
                for (job, result), landing in zip(batch, landings, strict=True):
                    if not (_brings_no_work(result) or landing.conflicts):
                        self._window.note(landing.landed)
                    self._tell(_news(job, result, landing, self._queue.evidence, is_rivalled))
                return
            again = self._queue.split(batch, candidates)
        for part, checks in again:
            self._land(part, () if self._queue.is_tip_in_doubt else checks)

    def _is_rivalled(self, result: Result, candidate: Candidate, landing: Landing) -> bool:
        is_paid_work = isinstance(result, Ready) and not result.bare
        return (
            is_paid_work and not landing.is_blameless and self._queue.fails_only_beside_newer_work(candidate, landing)
        )

    def _still_needed(self, batch: Sequence[Item]) -> Sequence[Item]:
        """Drop the attempts at what another runner has done."""
        if not (self._branch.remote and (tip := self._told)):
            return batch
        dropped = [item for item in batch if is_needless(item[0], tip.map, tip.standing)]
        for job, result in dropped:
            self._tell(events.Concluded(job.id, needless(result.commit), time=time.time()))
        return [item for item in batch if item not in dropped]

    def _candidate(self, job: Job, result: Result) -> Candidate:
        is_bare = isinstance(result, Ready) and result.bare
        run = self._run if self._branch.remote else None
        origin = Origin(job.contract, job.base, None if is_bare else builder_of(job), run, result.challenge)
        if isinstance(result, Asks):
            return self._question(job, result, origin)
        if not isinstance(result, Rejected):
            consent: frozenset[Key] = frozenset()
            if _is_draft(result):
                consent = of_a_draft(layout_of(self._scratch.source.require_repository(), job.base), job.contract)
            return Candidate(job.contract, result.commit, origin=origin, consent=consent)
        assert self._told
        key, map_ = f"{job.contract}/{job.id}", self._told.map
        title = of_records(origin, map_, "Dead end", result.dead_end.reason)
        if any(attempt.key == key for attempt in map_.attempts.get(job.contract, ())):
            return Candidate(title)  # It landed just before a kill.
        created = timestamp(map_, job.contract, datetime.fromtimestamp(job.created, UTC))
        dead_end = structs.replace(result.dead_end, ref=job.branch if result.commit else None, created=created)
        judged = file_for(map_.layout, key, result.judgement) if result.judgement else {}
        return Candidate(title, records={map_.layout.dead_end_path(key): codec.encode(dead_end), **judged})

    def _question(self, job: Job, result: Asks, origin: Origin) -> Candidate:
        assert self._told
        name, map_ = job.contract, self._told.map
        title = of_records(origin, map_, "Question", result.detail)
        if any(each.id == job.id for each in map_.messages.get(name, ())):
            return Candidate(title)  # It landed just before a kill.
        created = timestamp(map_, name, datetime.fromtimestamp(job.created, UTC))
        question = Question(
            clipped(result.detail, _MOST_QUESTION_BYTES), created, job.branch if result.has_work else None
        )
        return Candidate(title, records={map_.layout.message_path("question", name, job.id): codec.encode(question)})

    def _bring_level(self) -> None:
        if not self._branch.is_behind:
            return
        with self._branch.turn():
            how = self._branch.follow()
        if how != "behind":
            self._told, self._told_of_detour = None, False
            self._tell(events.Rejoined(how == "level", time=time.time()))

    def _follow(self, tip: Verified | None) -> None:
        if self._branch.is_behind and not self._told_of_detour:
            self._told_of_detour = True
            self._tell(events.Detoured(self._branch.own, self._branch.obstacle, time=time.time()))
        if tip and tip is not self._told:
            if self._branch.remote and self._told:
                self._note_rivals(self._told.commit, tip.commit)
                self._branch.bring_here(tip.commit, create=True)
            self._told = tip
            self._tell(self._as_news(tip))

    def _note_rivals(self, old: str, new: str) -> None:
        named = messages(self._scratch.source.require_repository(), RUN, f"{old}..{new}")
        self._rivals |= {str(trailer(text, RUN)) for text in named.values()} - {self._run}

    def _as_news(self, tip: Verified) -> Tip:
        uncheckable = {name: f"its gate cannot run here, as {lack}" for name, lack in tip.lacks.items()}
        uncheckable |= holdout.uncheckable(self._scratch.source, tip.map)
        return Tip(
            time.time(),
            tip.commit,
            tip.map,
            tip.standing,
            uncheckable,
            frozenset(self._rivals),
            tip.failures,
            tip.has_joint_passes,
        )


def _brings_no_work(result: Result) -> bool:
    return isinstance(result, Rejected | Asks) or (isinstance(result, Ready) and result.gives_up)


def _is_draft(result: Result) -> bool:
    return isinstance(result, Ready) and result.states


def _news(job: Job, result: Result, landing: Landing, evidence: Evidence, is_rivalled: bool) -> events.Event:
    if landing.landed:
        return events.Landed(job.id, str(landing.commit), landing.closed, evidence, time=time.time())
    if isinstance(result, Rejected | Asks) or landing.is_blameless:
        return events.CheckFailed(job.id, "\n".join(landing.errors), time=time.time())
    verdict: Result = rejection(landing.errors, result.commit)
    if landing.needs_person:
        findings = tuple(each for each in landing.findings if each.level == "amendment")
        verdict = NeedsPerson(detail=reasons(findings), commit=result.commit, findings=findings)
    elif landing.conflicts:
        detail = f"It clashed with newer work in {listed(landing.conflicts)}."
        verdict = Fault(cause="conflict", detail=detail, commit=result.commit, clashes=tuple(landing.conflicts))
    elif is_rivalled:
        errors = [each for each in landing.findings if each.level == "error"]
        checks = tuple(f"{each.rule} {each.subject}" if each.rule in ("gate", "law") else each.rule for each in errors)
        detail = f"It passes these checks on its own base, and fails them beside newer work. {verdict.detail}"
        note = "\n".join([detail, *(for_an_agent(each.output) for each in errors)])
        verdict = Fault(cause="conflict", detail=detail, commit=result.commit, clashes=checks, note=note.rstrip())
    elif landing.low_scores:
        verdict = structs.replace(verdict, outcome="low-score", judgement=landing.low_scores.get(job.contract))
    return events.Concluded(job.id, structs.replace(verdict, challenge=result.challenge), time=time.time())
