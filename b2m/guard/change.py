"""A change, as the rules see it. They ask it questions, and it alone touches git, the disk and processes."""

import posixpath
from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from msgspec import Struct, field, structs

from b2m.core import drivers, holdout, waiting_tests
from b2m.core.challenge import ChallengeState
from b2m.core.checks import Check, GateResult, breach, check_of, label_of
from b2m.core.judgement import Judgement
from b2m.core.map import Map
from b2m.core.project import Project
from b2m.core.records import Contract, Law, WaitingTests
from b2m.core.status import Standing, derive, structural
from b2m.guard.diff import Diff, Edits, diff_since, moves_since
from b2m.guard.suite_runs import Runs, SuiteMemory
from b2m.guard.unwanted import unwanted
from b2m.system import globs
from b2m.system.errors import Problem, SetupFailed
from b2m.system.lazy import cached_property

if TYPE_CHECKING:
    from b2m.checkout.scratch import Scratch
    from b2m.gates.verify import Pass
    from b2m.guard.probe import Checks, Prober

_Record = TypeVar("_Record", bound=Contract | Law)


class Known(Struct, kw_only=True):
    """What need not be found out again. A queue keeps it from one change to the next.

    `base` is the standing of a full pass over the base. `head` is a pass that was made in the working tree.
    `judgements` are kept by the work that was judged, so that splitting a batch buys nobody a second vote.
    `may_defer` says that the suite's `deferred` rule will be asked later, as it is in a run.
    """

    suites: SuiteMemory
    may_defer: bool = False
    base: Standing | None = None
    head: "Pass | None" = None
    judgements: dict[tuple[object, ...], Judgement] = field(default_factory=dict)


class Change:
    """The change to `project` from the commit `base` to the commit `head`, or else to the working tree.

    It never changes: each answer is worked out when a rule first asks for it, and then stands. `scratch` gives a clone
    to run things in, and is called only if that is needed. `within` is a commit of the working tree, and what that
    leaves out does not count. `suspected` has the labels of gates, laws and tests that it is thought to break.
    `challenges` are those that its work has been through. With `together`, the gates of `bystanders` may share a
    process. If it `is_a_batch`, any obstacle only splits it, so none needs to be certain.
    """

    def __init__(
        self,
        project: Project,
        base: str,
        head: str | None = None,
        *,
        by_agents: bool = False,
        scratch: "Callable[[], Scratch] | None" = None,
        within: str | None = None,
        known: Known | None = None,
        cluster: str | None = None,
        suspected: Iterable[str] = (),
        challenges: Iterable[ChallengeState] = (),
        together: bool = False,
        is_a_batch: bool = False,
    ) -> None:
        self.base, self.head, self.by_agents, self.suspected = base, head, by_agents, frozenset(suspected)
        self.challenges = {each.contract: each for each in challenges}
        self._project, self._scratch, self._commit, self._cluster = project, scratch, head or within, cluster
        self._together, self.is_a_batch = together, is_a_batch
        self._known = known or Known(suites=SuiteMemory(project, landing=False))
        self._at_base: dict[str, GateResult] = {}
        self._fails_now: dict[Contract | Law, bool] = {}
        self.is_verified_elsewhere = self._known.head is not None
        # The runs of the suite on the change's own files.
        self.suite_runs = Runs()
        # Whether some old tests may be, and have been, left for the suite's `deferred` rule to try in their old form.
        self.may_defer, self.has_deferred = self._known.may_defer, False
        # For each ticket whose waiting tests it lands, those that pass and are new to the suite.
        self.brought: dict[str, set[str]] = {}

    # What can be read.

    @cached_property
    def diff(self) -> Diff:
        return diff_since(self._at_head(), self.base, self._commit)

    @cached_property
    def files(self) -> list[str]:
        return self._prober.at_head().files

    @cached_property
    def files_and_links(self) -> list[str]:
        return self._prober.at_head().files_and_links()

    @cached_property
    def files_at_base(self) -> list[str]:
        repository = self._project.require_repository()
        listed = repository.fields("ls-tree", "-r", "-z", "--name-only", self.base)
        return sorted(path.removeprefix(repository.prefix) for path in listed if path.startswith(repository.prefix))

    @cached_property
    def followed_map(self) -> Map:
        """The map after the change, with each attempt's files where they are today."""
        return self._at_head().followed_map

    @cached_property
    def touched(self) -> set[str]:
        """The contracts that it submits to, and those of whose newest submission at the base it edits a file."""
        project, changed = self._at_head(), list(self.diff.changes)
        newest = {name: attempts[-1] for name, attempts in self.diff.before.in_play.items()}
        return self.diff.submitted.union(
            name
            for name, attempt in newest.items()
            if any(globs.within(changed, path) for path in (*attempt.files, *project.follow(attempt).files))
        )

    @cached_property
    def moves(self) -> list[tuple[str, str]]:
        """The old and the new path of each file that it renames."""
        if all(change.exists for change in self.diff.changes.values()):
            return []
        return moves_since(self._at_head().require_repository(), self.base)

    def exists(self, path: str) -> bool:
        return (self._at_head().root / path).exists()

    def old(self, paths: Iterable[str]) -> dict[str, bytes]:
        """What those of some changed files held that the base has."""
        changes = self.diff.changes
        blobs = {path: blob for path in paths if (blob := changes[path].blob) and not changes[path].submodule}
        blobs = {path: blob for path, blob in blobs.items() if not changes[path].opaque}
        return dict(zip(blobs, self._project.require_repository().blobs(blobs.values()), strict=True))

    def new(self, paths: Iterable[str]) -> dict[str, bytes]:
        """What those of some paths hold that are files after the change."""
        files = {path: self._at_head().root / path for path in paths}
        return {path: file.read_bytes() for path, file in files.items() if file.is_file()}

    def unpacked_at_base(self, tests: WaitingTests) -> dict[str, bytes]:
        """The files of some waiting tests, as they would be with nothing of the change in them."""
        changed = self.diff.changes.keys() & tests.files
        return waiting_tests.unpacked(tests, self.new(tests.files.keys() - changed) | self.old(changed))

    def unwanted_files(self) -> list[Problem]:
        secrets = self._project.secrets() if self.by_agents else None
        return unwanted(self._at_head().require_repository(), self.diff, self.base, secrets)

    def edited_drivers(self) -> list[str]:
        """The scripts that it changes, of those that the person's git runs as filters or drivers."""
        repository = self._project.source.require_repository()
        paths = (posixpath.relpath(f"/{path}", f"/{repository.prefix}") for path in drivers.scripts(repository))
        return sorted(path for path in paths if path in self.diff.changes)

    def undeclared_repositories(self) -> list[str]:
        """The links to other repositories' commits that it adds, and that are no submodules."""
        if not any(change.opaque for change in self.diff.changes.values()):
            return []
        from b2m.checkout.submodules import undeclared

        return list(undeclared(self._at_head().require_repository(), self.base, self._commit or "HEAD"))

    @cached_property
    def with_earlier(self) -> "Change | None":
        """The same, together with what agents have landed since a person last had a say, if they have."""
        from b2m.checkout.landings import before_agents

        if not self.by_agents or (start := before_agents(self._project.require_repository(), self.base)) == self.base:
            return None
        known = structs.replace(self._known, base=None)
        whole = Change(self._project, start, self.head, by_agents=True, scratch=self._scratch, known=known)
        whole.diff, whole.verified, whole.suite_runs = (
            diff_since(self._at_head(), start, self._commit),
            self.verified,
            self.suite_runs,
        )
        whole._prober = self._prober
        return whole

    # What must be run.

    def probe(
        self,
        checks: "Checks",
        edits: Edits = Edits(),  # noqa: B008 (frozen)
        *,
        at_base: bool = False,
        keep_setup: bool = False,
        cached: bool = False,
        together: Container[str] = (),
    ) -> dict[str, GateResult]:
        """Run some gates and commands on a clean copy of the change with `edits` made, or of the base.

        `setup` runs after the edits, and `SetupFailed` is raised if it fails. With `keep_setup`, what it made of the
        whole change stays. With `cached`, a pass that a landing stored for the same files will do. The gates
        in `together` may share a process.
        """
        if not checks:
            return {}
        return self._prober.run(self.base, self.diff, checks, edits, at_base, keep_setup, cached, together)

    @cached_property
    def drafted_gates(self) -> dict[str, GateResult]:
        """How the gate of each ticket that it states ends, with its tests listed."""
        before, after = self.diff.before, self.diff.after
        checks = {
            name: structs.replace(check_of(new, after.settings), lists_tests=True)
            for name, old in before.contracts.items()
            if old.is_placeholder and not (new := after.contracts.get(name, old)).is_placeholder and not new.chore
        }
        return self.probe(checks, keep_setup=True)

    @cached_property
    def setup_errors(self) -> list[str]:
        """Why `setup` fails with the change, though it works at the base."""
        return self._prober.set_up(self.base)

    @property
    def bystanders(self) -> set[str]:
        """What was Done, and is neither touched by the change nor under anything that it may close."""
        after, was_done = self.diff.after, self.standing_at_base().done()
        due = structural(after).done()
        may_close = due - was_done
        if not self._known.base:
            may_close |= self._in_doubt(due & was_done, holdout.unchecked(self._at_head()))
        return due - self.touched - after.with_imports(may_close)

    @cached_property
    def verified(self) -> "Pass":
        """A full pass. If only laws and others' gates turn red, and one of them then passes, there is a second."""
        if self._known.head:
            return self._known.head
        result = self._prober.full_pass(self.diff, afresh=False, together=self.bystanders if self._together else ())
        failed = result.standing.failed
        if self.diff.submitted.isdisjoint(failed):
            after = self.diff.after
            doubted: list[Contract | Law] = [after.contracts[name] for name in sorted(failed - self._failed_at_base)]
            doubted += (after.laws[id] for id in result.breaches)
            if self.failing(doubted, cached=True) != doubted:
                return self._prober.full_pass(self.diff, afresh=True)
        return result

    @property
    def was_verified(self) -> bool:
        return "verified" in vars(self)

    def standing_at_base(self, names: Collection[str] = ()) -> Standing:
        """It is exact for `names` and their imports. Any other gate is taken to pass, unless it was seen to fail.

        Raises `SetupFailed` if the gates cannot be run.
        """
        before = self.diff.before
        if names and not self._known.base:
            due = structural(before).done()
            wanted = before.with_imports(due.intersection(names)) & due - self._at_base.keys()
            self._at_base |= self.probe({name: before.contracts[name] for name in wanted}, at_base=True, cached=True)
        failed = self._failed_at_base
        return derive(before, lambda name: name not in failed)

    def failing(self, records: Sequence[_Record], at_base: bool = False, cached: bool = False) -> list[_Record]:
        """Those of some gates and laws that fail when they are run once more."""
        settings = (self.diff.before if at_base else self.diff.after).settings
        named = {label_of(each): each for each in records}
        checks = {name: check_of(each, settings) if isinstance(each, Law) else each for name, each in named.items()}
        results = self.probe(checks, at_base=at_base, cached=cached)
        return [
            each
            for name, each in named.items()
            if (breach(each, results[name]) if isinstance(each, Law) else not results[name].ok)
        ]

    def failing_at_base_now(self, records: Sequence[_Record]) -> list[_Record]:
        """Those of the base's gates and laws that fail there twice, whatever was known or cached of them.

        One failure by chance must not excuse a change. Raises `SetupFailed` if they cannot be run.
        """
        new = [each for each in records if each not in self._fails_now]
        failing = self.failing(self.failing(new, at_base=True), at_base=True)
        self._fails_now |= {each: each in failing for each in new}
        return [each for each in records if self._fails_now[each]]

    @property
    def turned_red(self) -> list[Contract | Law]:
        """What `failing_at_base_now` has found. Whoever keeps a pass of these must forget it."""
        return [record for record, fails in self._fails_now.items() if fails]

    def has_just_passed_at_base(self, name: str) -> bool:
        return name in self._at_base and self._at_base[name].ok and not self._at_base[name].cached

    def output_at_base(self, name: str) -> str:
        return self._at_base[name].output if name in self._at_base else ""

    @cached_property
    def closed(self) -> list[str]:
        """What it makes Done, by gates that passed alone. Of what is in doubt, only the base's gates can tell."""
        done = self.verified.standing.done()
        doubted = self._in_doubt(self.standing_at_base().done() & done, self.verified.unchecked)
        with suppress(SetupFailed):  # Where the base cannot be set up, none of them was Done in it.
            doubted -= self.standing_at_base(doubted).done()
        done -= self.diff.after.with_dependents(self.verified.joint)
        return sorted(done - (self.standing_at_base().done() - doubted))

    def written_by_setup(self, at_base: bool = False) -> tuple[list[str], list[str]]:
        workdirs = {posixpath.normpath(each.workdir or ".") for each in self.diff.before.contracts.values()}
        return self._prober.written_by_setup(self.base if at_base else None, {"", *workdirs} - {"."})

    def written_by_gates_at_base(self, gates: Mapping[str, Contract], paths: Iterable[str]) -> list[str]:
        return self._prober.written_by_gates(self.base, gates, paths)

    def suite_runs_at_base(self, check: Check) -> Runs:
        """What is known of the base's suite, for the caller to add to."""
        return self._known.suites.runs_at(self.base, check)

    @cached_property
    def judgements(self) -> dict[str, Judgement]:
        """By submission, for each contract with criteria that it closes or reworks, if the base asks for a score."""
        diff = self.diff
        if diff.before.settings.judge.min_score is None:
            return {}
        reworked = {each.contract for each in diff.new_attempts() if each.submission and each.submission.addresses}
        chores = {each.contract for each in diff.new_attempts() if diff.after.contracts[each.contract].chore}
        names = sorted({*self.closed, *chores, *(reworked & self.verified.standing.done())})
        judged = [name for name in names if diff.after.contracts[name].criteria]
        return self._prober.judge(self.base, diff.before.settings, judged, self._known.judgements) if judged else {}

    def _in_doubt(self, names: set[str], unchecked: Iterable[str]) -> set[str]:
        """Those that may only have looked Done at the base, as the change touches their work.

        Any file may mend a gate, so what the judge would have to see, or is unchecked, always counts as touched.
        """
        before, touched = self.diff.before, self.touched | self.diff.after.with_dependents(unchecked)
        judging = before.settings.judge.min_score is not None
        return {name for name in names if name in touched or (judging and before.contracts[name].criteria)}

    @property
    def _failed_at_base(self) -> set[str]:
        known = self._known.base.failed if self._known.base else set()
        seen = {name for name, result in self._at_base.items() if not result.ok}
        return known | seen | {each.name for each in self.turned_red if isinstance(each, Contract)}

    @cached_property
    def _prober(self) -> "Prober":
        from b2m.guard.probe import Prober

        assert self._scratch, "these rules run nothing"
        return Prober(self._scratch(), self.head, self._cluster)

    def _at_head(self) -> Project:
        return self._prober.at_head() if self.head else self._project
