"""A batch of changes that wait to land: how many it holds, and putting them on top of a branch."""

from collections.abc import Mapping, Sequence

from msgspec import Struct, field

from b2m.checkout import commits
from b2m.checkout.scratch import Scratch
from b2m.core.challenge import ChallengeState
from b2m.core.findings import Finding, Key
from b2m.core.record_set import RecordSet
from b2m.guard.diff import staged_records
from b2m.queue.history import Origin, of_work, unlanded
from b2m.queue.manner import Manner

_SMALLEST_WINDOW, _FIRST_WINDOW, _LARGEST_WINDOW = 3, 32, 256
# What these rules find about a contract or its record comes from that contract's own attempt, whatever is beside it.
_OWN_RULES = ("plan", "held-out-command", "unruled", "challenge")


class Candidate(Struct, frozen=True):
    """A change that waits to land: a commit, or some new records with `title` as their message.

    With an `origin`, the commit is an attempt's work. `consent` names the findings that a person allows of it.
    With only `work_on`, it is a kept branch of that contract, which a person may have added to. It keeps its commits.
    """

    title: str
    commit: str | None = None
    records: Mapping[str, bytes | None] = field(default_factory=dict)
    origin: Origin | None = None
    consent: frozenset[Key] = frozenset()
    work_on: str | None = None

    def is_named_by(self, finding: Finding) -> bool:
        """Whether a finding is about its contract, or is one that it has consent for."""
        return finding.key in self.consent or bool(self.origin and finding.subject == self.origin.contract)


class Line:
    """The commits that some candidates make on top of `tip`. No ref moves.

    For each candidate, `ends` has the first commit that holds it, and `conflicts` the files that kept it out.
    """

    def __init__(self, scratch: Scratch, tip: str, candidates: Sequence[Candidate]) -> None:
        self._scratch, self._tip, self._candidates = scratch, tip, candidates
        self.head = tip
        self.ends: list[str] = []
        self.conflicts: list[list[str]] = []
        scratch.at(tip)
        self._worded = Manner(scratch).worded
        self._records: dict[str, RecordSet] = {}  # Those of the head, if they are known.
        self._unlanded = unlanded(
            scratch.clone.repository, [each.commit for each in candidates if each.commit and each.origin], tip
        )
        for candidate in candidates:
            self.conflicts.append(self._add(candidate))
            self.ends.append(self.head)

    @property
    def merged(self) -> list[Candidate]:
        return [each for each, files in zip(self._candidates, self.conflicts, strict=True) if not files]

    @property
    def challenges(self) -> list[ChallengeState]:
        return [each.origin.challenge for each in self.merged if each.origin and each.origin.challenge]

    @property
    def consent(self) -> frozenset[Key]:
        """What a person allowed of one change may not excuse another. So any that could, counts only for one alone."""
        if len(merged := self.merged) == 1:
            return merged[0].consent
        path_of = self._scratch.source.layout.contract_path
        return frozenset(
            (rule, subject)
            for each in merged
            for rule, subject in each.consent
            if each.origin and rule in _OWN_RULES and subject in (each.origin.contract, path_of(each.origin.contract))
        )

    def add_records(self, files: Mapping[str, bytes | None], message: str) -> None:
        """Each goes into the commit of its contract's attempt, or else the last. A person's are not rewritten."""
        if not files:
            return
        scratch, starts = self._scratch, [self._tip, *self.ends]
        project = scratch.at(self.head)
        if any(candidate.commit and not candidate.origin for candidate in self._candidates):
            self.head = self.ends[-1] = scratch.commit_records(files, self._worded(message))
            return
        made = {
            end: each for each, start, end in zip(self._candidates, starts, self.ends, strict=False) if start != end
        }
        own = {candidate.origin.contract: end for end, candidate in made.items() if candidate.origin}
        additions: dict[str, list[str]] = {end: [] for end in made}
        for path in files:
            additions[own.get(project.layout.name_at(path), self.head)].append(
                project.require_repository().prefix + path
            )
        project.write(files)
        anew = dict(zip(made, commits.amend_line(scratch.clone, self._tip, additions), strict=True))
        self.head, self.ends = anew[self.head], [anew.get(end, end) for end in self.ends]

    def _add(self, candidate: Candidate) -> list[str]:
        if candidate.records:
            self.head = self._scratch.commit_records(candidate.records, self._worded(candidate.title))
        elif candidate.commit and candidate.origin:
            return self._add_attempt(candidate.commit, candidate.origin)
        elif candidate.commit:
            return self._merge(candidate.commit, f"Land {candidate.title}", candidate.work_on)
        return []

    def _merge(self, commit: str, title: str, work_on: str | None) -> list[str]:
        """The merge of a kept branch is worded as an attempt's landing is, and so counts among its ticket's commits."""
        clone, project = self._scratch.clone, self._scratch.project()
        origin = None
        # This reads the records before the merge changes them.
        if work_on and project.layout.contract_path(work_on) in project.records.contracts:
            origin = Origin(work_on, self.head, None)

        def worded(message: str) -> str:
            if origin:
                message = of_work(clone.repository, origin, staged_records(project, self.head, project.records), commit)
            return self._worded(message)

        conflicts = commits.merge(clone, commit, title, worded)
        if origin and self.head != commit == commits.head_of(clone):
            # It was one commit on top of the branch, as after a rebase, and that does not name its contract.
            message = worded(title)
            commits.move_head(clone, self.head)
            commits.commit_staged(clone, message, commit)
        self.head = commits.head_of(clone)
        return conflicts

    def _add_attempt(self, work: str, origin: Origin) -> list[str]:
        clone = self._scratch.clone
        if work not in self._unlanded:
            return []  # It landed just before a kill, or a person has landed it.
        project = self._scratch.project()
        records = self._records.get(self.head) or project.records
        tests = records.waiting_tests.get(records.layout.waiting_tests_path(origin.contract))
        if not (conflicts := commits.pick(clone, origin.base, work, unite=tests.files if tests else ())):
            diff = staged_records(project, self.head, records)
            self.head = commits.commit_staged(clone, self._worded(of_work(clone.repository, origin, diff, work)))
            self._records = {self.head: diff.records}
        return conflicts


class Window:
    """The most changes that a batch may hold. As in Zuul, each that lands adds one, and each that fails halves it."""

    def __init__(self) -> None:
        self.size = _FIRST_WINDOW

    def note(self, has_landed: bool) -> None:
        self.size = min(self.size + 1, _LARGEST_WINDOW) if has_landed else max(self.size // 2, _SMALLEST_WINDOW)
