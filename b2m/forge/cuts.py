"""Cutting one ticket's work out of a run's branch, as one commit on any parent, and checking that by itself."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

from b2m.checkout import commits
from b2m.checkout.landings import before_agents
from b2m.checkout.scratch import Scratch
from b2m.core.map import Map
from b2m.forge.github import closing_nothing
from b2m.forge.work import Ticket, ticket_of
from b2m.guard.change import Change, Known
from b2m.guard.decide import READING, UNJUDGED, Consent, Decision, decide
from b2m.guard.rules import suite
from b2m.guard.suite_runs import SuiteMemory
from b2m.queue.history import CONTRACT, OF_A_LANDING, RUN, WORK, messages
from b2m.queue.manner import Manner
from b2m.system.blocks import one_line
from b2m.system.errors import Refusal, listed
from b2m.system.lazy import cached_property


class Unfit(Refusal):
    """A ticket's work cannot be offered as it is."""


class Cutter:
    """`tip` is the run's branch with all of `main` taken in, and `tickets` are those with work that `main` lacks.

    A file that is one ticket's alone is taken as `tip` has it, with whatever conflicts were mended there. In any other
    file, the ticket's landings are applied one by one. `strays` are the files that commits of no ticket have changed.
    """

    def __init__(self, scratch: Scratch, map_: Map, main: str, tip: str, tickets: Sequence[Ticket]) -> None:
        self._scratch, self._repository = scratch, scratch.source.require_repository()
        self.map, self.main, self._tip = map_, main, tip
        self.tickets = {ticket.root.name: ticket for ticket in tickets}
        self._known = Known(suites=SuiteMemory(scratch.source, landing=False))
        self.commit, self._decided = cache(self._commit), cache(self._decide)
        # For each commit made here of work that no person has had a say in, the newest below it that is not such.
        self._unattended_since: dict[str, str] = {}

        self._owners = {path: self._ticket_at(path) for path in self.changed(main, tip)}
        self.files = {
            name: {path for each in ticket.commits for path in self._code(each.id)}
            for name, ticket in self.tickets.items()
        }
        by_people = ("--no-merges", "--invert-grep", f"--grep=^{WORK}: ", tip, f"^{main}", "--")
        others = set(self._repository.text("rev-list", *by_people).split())
        for merge in messages(self._repository, WORK, "--merges", tip, f"^{main}"):
            others.difference_update(self._repository.text("rev-list", f"{merge}^..{merge}", "--").split())
        self.strays = {path for id in others for path in self._code(id)} & self._owners.keys()
        counts = Counter(path for files in (*self.files.values(), self.strays) for path in files)
        self._shared = {path for path, count in counts.items() if count > 1}

    def changed(self, *ids: str) -> set[str]:
        """The paths from the top that one commit changes, or in which two differ."""
        names = ("-r", "-z", "--name-only", "--no-commit-id", OF_A_LANDING)
        return set(self._repository.fields("diff-tree", *names, *ids, "--"))

    def check(self, name: str, parent: str) -> list[str]:
        """Raises `Unfit` unless the ticket passes on `parent`. Gives the amendments, which its landings had too."""
        errors, amendments = self._decided(name, parent)
        if errors:
            raise Unfit(f'"{name}" does not pass `b2m check` on a branch of its own.', "\n".join(errors))
        return amendments

    def _decide(self, name: str, parent: str) -> tuple[list[str], list[str]]:
        consent, head = self._allowed, self.commit(name, parent)
        decision = decide(change := self._change(parent, head), consent, UNJUDGED)
        if decision.is_refused:
            return decision.errors(), []
        if not (change.was_verified and name in change.verified.standing.done()):
            return ["It is not Done there.", *decision.errors(), *decision.warnings()], []
        if head in self._unattended_since and (hidden := self._hidden(change, decision, self._unattended_since[head])):
            return hidden, []
        amendments = [*map(str, decision.allowed), *(each.message for each in decision.obstacles)]
        return [], self._scratch.source.secrets().redact(amendments)

    @cached_property
    def _allowed(self) -> Consent:
        """What the run's whole branch shows has had a person's consent. Any other amendment comes of the cutting."""
        whole = decide(self._change(self.main, self._tip), rules=READING)
        return Consent(findings=frozenset(each.key for each in whole.findings))

    def _hidden(self, change: Change, decision: Decision, since: str) -> list[str]:
        """The old tests that pass only beside new ones, of this ticket or of those below it as far as `since`.

        A run looks for these only at its end, so they may have landed with nobody's consent.
        """
        found = decision.obstacles
        if since != change.base:
            stack = self._change(since, change.head)
            stack.verified, stack.suite_runs = change.verified, change.suite_runs
            found = [*found, *suite.deferred(stack)]
        return [str(each) for each in found if each.rule == "edited-tests"]

    def _change(self, base: str, head: str | None) -> Change:
        return Change(self._scratch.source, base, head, scratch=lambda: self._scratch, known=self._known)

    def _commit(self, name: str, parent: str) -> str:
        ticket, clone = self.tickets[name], self._scratch.clone
        own = (self.files[name] - self._shared).union(path for path, owner in self._owners.items() if owner == name)
        steps = [(f"{each.id}^", each.id, self._code(each.id) & self._shared) for each in ticket.commits]
        self._scratch.at(parent)
        for since, until, paths in (step for step in [*steps, (self.main, self._tip, own)] if step[2]):
            base = self._repository.text("rev-parse", since)
            if conflicts := commits.pick_alone(clone, base, commits.part_of(clone, base, until, sorted(paths))):
                cause = f'"{name}" does not apply on a branch of its own: it conflicts in {listed(conflicts)}.'
                raise Unfit(cause, "Merge the work that it builds on, or the run's whole branch.")
        made = commits.commit_staged(clone, Manner(self._scratch).worded(_message(ticket)))
        # To accept a draft, which only adds, allows nothing of the work.
        if all(self._is_unattended(each.id) for each in ticket.commits if each.submits or each.removed):
            self._unattended_since[made] = self._unattended_since.get(parent, parent)
        return made

    def _is_unattended(self, landing: str) -> bool:
        """Only this clone's landings have notes. Those of a run in another clone name that run."""
        is_noted = before_agents(self._repository, landing) != landing
        return is_noted or bool(messages(self._repository, RUN, f"{landing}^!"))

    def _code(self, commit: str) -> set[str]:
        return {path for path in self.changed(commit) if not self._ticket_at(path)}

    def _ticket_at(self, path: str) -> str | None:
        """The ticket whose record this is."""
        layout, path = self.map.layout, self._repository.from_project(path)
        is_record = layout.kind_at(path) == "contract" or path.startswith(f"{layout.impl}/")
        return ticket_of(self.map, name) if is_record and (name := layout.name_at(path)) in self.map.contracts else None


def _message(ticket: Ticket) -> str:
    """The subject is that of the ticket's own first landing, which its agent wrote in the project's manner."""
    subject = next((each.subject for each in ticket.root.commits if each.submits), one_line(ticket.root.title))
    notes = dict.fromkeys(each.notes for each in ticket.commits if each.submits and each.notes)
    return closing_nothing("\n\n".join([subject, *notes, f"{CONTRACT}: {ticket.root.name}"]))
