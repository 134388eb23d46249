"""A batch of changes that wait to land: putting them on top of a branch, and finding those that make it red."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TypeVar

from msgspec import Struct, field

from b2m.checkout import commits
from b2m.checkout.scratch import Scratch
from b2m.core.challenge import ChallengeState
from b2m.core.findings import Key
from b2m.core.record_set import RecordSet
from b2m.core.status import structural
from b2m.gates.gates import Gates
from b2m.guard.diff import staged_records
from b2m.queue.history import Origin, of_work, unlanded
from b2m.queue.manner import Manner

_Item = TypeVar("_Item")


class Candidate(Struct, frozen=True):
    """A change that waits to land: a commit, or some new records with `title` as their message.

    With an `origin`, the commit is an attempt's work. `consent` names the findings that a person allows of it.
    """

    title: str
    commit: str | None = None
    records: Mapping[str, bytes | None] = field(default_factory=dict)
    origin: Origin | None = None
    consent: frozenset[Key] = frozenset()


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
    def challenges(self) -> list[ChallengeState]:
        """Those of the attempts that are in the line."""
        origins = (each.origin for each, files in zip(self._candidates, self.conflicts, strict=True) if not files)
        return [origin.challenge for origin in origins if origin and origin.challenge]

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
            conflicts = commits.merge(self._scratch.clone, candidate.commit, f"Land {candidate.title}", self._worded)
            self.head = commits.head_of(self._scratch.clone)
            return conflicts
        return []

    def _add_attempt(self, work: str, origin: Origin) -> list[str]:
        clone = self._scratch.clone
        if work not in self._unlanded:
            return []  # It landed just before a kill, or a person has landed it.
        project = self._scratch.project()
        records = self._records.get(self.head) or project.records
        tests = records.waiting_tests.get(records.layout.waiting_tests_path(origin.contract))
        if not (conflicts := commits.pick(clone, origin.base, work, unite=tests.files if tests else ())):
            diff = staged_records(project, self.head, records)
            read_back = clone.repository.run("rev-list", "-1", "--no-commit-header", "--format=%b", work, "--")
            text = of_work(origin, diff, work, read_back.decode(errors="replace"))
            self.head = commits.commit_staged(clone, self._worded(text))
            self._records = {self.head: diff.records}
        return conflicts


# Finding the changes that make a batch red, by running only the gates that failed. This only decides the order of the
# next tries. It lets nothing land and turns nothing down, so a wrong guess, as on a flaky gate, costs time alone.


# Which of some gates fail at a commit.
_Failing = Callable[[str, set[str]], set[str]]


def parts(batch: Sequence[_Item], culprits: Mapping[int, set[str]]) -> list[tuple[Sequence[_Item], set[str]]]:
    """How a red batch is tried again: the rest, and then each culprit with the gates that it breaks, or in halves."""
    if not culprits:
        return [(batch[: len(batch) // 2], set()), (batch[len(batch) // 2 :], set())]
    rest = [item for place, item in enumerate(batch) if place not in culprits]
    return [*([(rest, set[str]())] if rest else []), *(([batch[place]], gates) for place, gates in culprits.items())]


def culprits(
    scratch: Scratch, tip: str, candidates: Sequence[Candidate], gates: set[str], cluster: str | None
) -> dict[int, set[str]]:
    """The place of each candidate to leave out, with the gates that it breaks.

    All the `gates` fail with the whole batch on top of `tip`. Several changes may break one gate, so the search goes
    on among the rest until those pass.
    """
    found: dict[int, set[str]] = {}
    failing = partial(_failing, scratch, cluster)
    while gates and (rest := [place for place in range(len(candidates)) if place not in found]):
        line = Line(scratch, tip, [candidates[place] for place in rest])
        if found:
            gates = failing(line.head, gates)
        found |= _first_to_break(failing, list(zip(rest, line.ends, strict=True)), gates)
    return dict(sorted(found.items()))


def _first_to_break(failing: _Failing, line: list[tuple[int, str]], gates: set[str]) -> Iterator[tuple[int, set[str]]]:
    """Bisect a line of places and commits. The `gates` pass before its first commit, and fail at its last."""
    if gates and len(line) == 1:
        yield line[0][0], gates
    elif gates:
        early, late = line[: len(line) // 2], line[len(line) // 2 :]
        failed = failing(early[-1][1], gates)
        yield from _first_to_break(failing, early, failed)
        yield from _first_to_break(failing, late, gates - failed)


def _failing(scratch: Scratch, cluster: str | None, commit: str, gates: set[str]) -> set[str]:
    """A gate whose work is not all there yet does not count as failing."""
    project = scratch.ready(commit)
    due = sorted(gates & structural(project.map).done())
    with Gates(project, cluster=cluster) as runner:
        results = runner.try_early(*(project.map.contracts[name] for name in due))
    return {name for name in due if not results[name].ok}
