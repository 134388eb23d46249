"""One look at GitHub, and all that follows from it. A look can be cut short anywhere, and the next one goes on."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import msgspec

from b2m.backlog.add import add, read_backlog
from b2m.backlog.review import review
from b2m.checkout.scratch import Scratch, scratch_checkout
from b2m.core import codec
from b2m.core.codec import Fields
from b2m.core.map import Map
from b2m.core.project import Project
from b2m.core.status import structural
from b2m.forge import steps
from b2m.forge.branches import branch_of
from b2m.forge.github import GitHub, OutOfReach
from b2m.forge.pulls import publish
from b2m.forge.reader import Reader, Untrusted
from b2m.forge.steps import IssueTicket, Note, Tell, Verdict
from b2m.forge.threads import Comment, Issue
from b2m.queue.branch import Branch, caught_up
from b2m.queue.records import land_records
from b2m.run import journal
from b2m.system.errors import Refusal, listed
from b2m.system.git import GitFailed
from b2m.verbs.writing import deprecate, tell

# While the branch stays where it is, there is only a failure to try again.
_REPUBLISH_SECONDS = 600


class Sync:
    """Keeps a remote's `branch` and the issues with a label in step. What fails for one issue goes to `warn`."""

    def __init__(
        self, project: Project, github: GitHub, branch: Branch, label: str, attempts: int, warn: Callable[[str], None]
    ) -> None:
        assert branch.remote
        self._project, self._github, self._branch, self._remote = project, github, branch, branch.remote.name
        self._label, self._attempts, self._warn = label, attempts, warn
        self._tip, self._published_at, self._could_publish = "", -math.inf, True
        self._sandbox = project.policy is not None
        self.has_tickets, self.changed_at = False, time.monotonic()

    def look(self) -> None:
        reader = Reader(self._github, self._label)
        with scratch_checkout(self._project) as scratch:
            with self._warning("Could not take in the main branch."):
                self._catch_up(scratch)
            issues = {issue.number: issue for issue in reader.labelled()}
            self._take_in(scratch, reader, issues)
            tip, map_, tickets = self._read(scratch)
            # One that has lost its label is followed while it has work left.
            unfinished = {number for number, ticket in tickets.items() if ticket.has_work_left}
            closed = {number for number in unfinished - issues.keys() if not reader.is_open(number)}
            followed = sorted((unfinished | issues.keys() & tickets.keys()) - closed)
            self.has_tickets = bool(tickets)
            if tip != self._tip:
                self._tip, self._published_at, self.changed_at = tip, -math.inf, time.monotonic()
            for number in sorted(closed):
                with self._warning(f"Could not stop the work on #{number}."):
                    try:
                        self._post(reader, number, reader.thread(number).own, steps.STOPPED)
                    finally:  # A deleted issue has no comments to read.
                        self._stop(scratch, number, tickets[number])
            self._publish([tickets[number].name for number in followed if tickets[number].is_done])
            for number in followed:
                with self._warning(f"Could not follow #{number}."):
                    self._follow(scratch, reader, number, map_, tickets[number])

    @contextmanager
    def _warning(self, what: str) -> Iterator[None]:
        try:
            yield
        except OutOfReach:
            raise
        except Refusal as refusal:
            self._warn(f"{what} {refusal}")

    def _read(self, scratch: Scratch) -> tuple[str, Map, dict[int, IssueTicket]]:
        work = self._project.secrets().redact(review(self._project, remote=self._remote).held)
        held = [each for each in work if each.onto == self._branch.name]
        map_ = scratch.at(tip := self._branch.tip()).map
        return tip, map_, steps.tickets(map_, held)

    def _catch_up(self, scratch: Scratch) -> None:
        """A run does this only as it starts, and pull requests are merged while it goes on."""
        branch = self._branch
        with branch.turn():
            old, (name, main) = branch.tip(), branch.main_tip()
            if main and (new := caught_up(scratch, branch.name, old, name, main)) != old:
                branch.advance(old, new)

    def _take_in(self, scratch: Scratch, reader: Reader, issues: dict[int, Issue]) -> None:
        """Make tickets of the new issues, and tell those that have to wait why."""
        taken = steps.tickets(scratch.at(self._branch.tip()).map, ())
        entries: dict[int, Fields] = {}
        needs: dict[int, list[int]] = {}
        for number in (number for number in issues if number not in taken):
            with self._warning(f"Could not read #{number}."):
                try:
                    entries[number] = reader.entry(issues[number])
                except Untrusted as refusal:
                    self._post(reader, number, reader.thread(number).own, Note(str(refusal)))
                else:
                    [item] = read_backlog(msgspec.json.encode(entries[number]), "-")
                    needs[number] = [int(each) for each in item.needs if int(each) != number]
        if ready := steps.in_order(needs, taken, reader.is_open):
            backlog, title = msgspec.json.encode([entries[each] for each in ready]), f"Add tickets for {_names(ready)}"
            added, _ = land_records(scratch, self._branch, title, partial(add, backlog=backlog, anew=True))
            for each in added.skipped:
                self._warn(f'The issue "{each.title}" is not followed, as a ticket has that title already.')
        for number in needs.keys() - ready:
            lacking = [each for each in needs[number] if each not in (*taken, *ready) and reader.is_open(each)]
            note = Note(f"This waits until {_names(lacking)} is closed, or is taken too.")
            with self._warning(f"Could not comment on #{number}."):
                self._post(reader, number, reader.thread(number).own, note)

    def _stop(self, scratch: Scratch, number: int, ticket: IssueTicket) -> None:
        """What is Done may have been merged, so it stays. Its feedback is given again if the issue is reopened."""
        reason = steps.closing_reason(number)

        def stop(project: Project) -> None:
            map_, done = project.map, structural(project.map).done()
            for name in ticket.parts:
                if name not in done:
                    deprecate(project, name=name, reason=reason)
                    continue
                for each in steps.pending_rework(map_, name):
                    project.write({map_.layout.message_path(each.kind, each.contract, each.id): None})
            # The main branch will never have a retired ticket, so no pull request could name it.
            retired = set(ticket.parts) - done
            for name, others in map_.waits_for.items():
                if (kept := [each for each in others if map_.live_version(each) not in retired]) != list(others):
                    path = map_.layout.contract_path(name)
                    fields = codec.parse_json((project.root / path).read_bytes())
                    project.write({path: codec.encode(fields | {"waits_for": kept})})

        if ticket.held:
            review(self._project, names=[ticket.held.branch], reject=reason, sandbox=self._sandbox)
        land_records(scratch, self._branch, f"Stop the work on {ticket.name}", stop, allow_amendments=True)

    def _publish(self, names: list[str]) -> None:
        """The text of a pull request comes from a run's journal, so a new clone waits for its first."""
        onto, runs = self._branch.name, journal.runs_of(self._project.require_repository()).values()
        is_due = time.monotonic() > self._published_at + _REPUBLISH_SECONDS
        if names and is_due and any(run.branch == onto for run in runs):
            self._could_publish = False
            with self._warning("Could not bring the pull requests up to date."):
                published = publish(self._project, names=names, onto=onto, remote=self._remote, on_wait=self._warn)
                self._published_at, self._could_publish = time.monotonic(), not published.errors
                for text in (*published.warnings, *published.errors):
                    self._warn(text)

    def _follow(self, scratch: Scratch, reader: Reader, number: int, map_: Map, ticket: IssueTicket) -> None:
        """Comments are read after the map, so that none is taken for an answer to work that came later."""
        pull = self._github.find_pull(branch_of(map_, ticket.name)) if ticket.is_done else None
        thread, failure = reader.thread(number, pull), ""
        for step in (due := list(steps.steps(map_, ticket, thread, self._attempts))):
            if isinstance(step, Tell):
                verb = partial(tell, name=step.name, text=step.text)
                land_records(scratch, self._branch, f"Give feedback on {step.name}", verb)
            elif errors := self._answer(step):
                failure = steps.of_failure(step, errors)
        if due:
            _, map_, tickets = self._read(scratch)
            ticket = tickets[number]
        note = steps.note(map_, ticket, thread, self._attempts, self._could_publish)
        self._post(reader, number, thread.own, Note(note.text + failure, note.needs_person))

    def _answer(self, verdict: Verdict) -> list[str]:
        """Returns why the verdict could not be carried out."""
        held, objection = verdict.held, verdict.objection
        answer = partial(review, self._project, names=[held.branch], shown=[held.commit], sandbox=self._sandbox)
        try:
            errors = answer(accept=objection is None, reject=objection).errors
        except GitFailed:
            raise  # The next look tries again.
        except Refusal as refusal:
            errors = refusal.errors
        return self._project.secrets().redact(errors)

    def _post(self, reader: Reader, number: int, own: Comment | None, note: Note) -> None:
        if own is None and note.needs_person:
            path = f"issues/{number}/comments"
            self._github.create(Comment, path, {"body": note.body}, lambda: reader.thread(number).own)
        elif own and not note.is_shown_by(own):
            self._github.send(Comment, "PATCH", f"issues/comments/{own.id}", {"body": note.body})
        else:
            return
        self.changed_at = time.monotonic()


def _names(issues: list[int]) -> str:
    return listed(f"#{number}" for number in issues)
