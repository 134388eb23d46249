"""What the runs of a project's own suite say about a change. It knows tests only by their names and verdicts."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing

from b2m.core.checks import Check, GateResult, suite_check
from b2m.core.environment import gate_environment
from b2m.core.project import Project
from b2m.core.settings import Settings
from b2m.gates.cache import env_parts
from b2m.gates.store import CachedPass, PastInputs, Store
from b2m.runners.base import Verdict
from b2m.system.stamps import digest_of

Tests = Mapping[str, Verdict]

# The command counts as one more test, which fails if the command does and no test in its report explains that.
WHOLE = "the command as a whole"


def tests_of(check: Check, result: GateResult) -> dict[str, Verdict]:
    """The tests of one run."""
    tests = result.tests or {}
    explained = result.exit_code == 0 or "failed" in tests.values()
    ended = not result.timed_out and (tests or not check.wants_report)
    return tests | {WHOLE: "passed" if ended and explained else "failed"}


def having(verdict: Verdict, tests: Tests) -> set[str]:
    return {name for name in tests if tests[name] == verdict}


class Runs:
    """Some runs of the suite on one version of the code. A run may have left out some of the tests' files."""

    def __init__(self, runs: Iterable[Tests] = ()) -> None:
        self.all = list(runs)
        self.output = ""

    @property
    def listed(self) -> set[str]:
        return {name for run in self.all for name in run}

    @property
    def ever_passed(self) -> set[str]:
        return {name for run in self.all for name in having("passed", run)}

    @property
    def ever_failed(self) -> set[str]:
        return {name for run in self.all for name in having("failed", run)}

    @property
    def always_failed(self) -> set[str]:
        return set.intersection(*(having("failed", run) for run in self.all))

    def is_silent(self, check: Check) -> bool:
        """Whether the command owes a report, and has never left one."""
        return check.wants_report and self.listed == {WHOLE}

    def summary(self) -> dict[str, Verdict]:
        """One verdict for each test. A flaky one has failed."""
        merged: dict[str, Verdict] = dict.fromkeys(self.listed, "skipped")
        merged.update(dict.fromkeys(self.ever_passed, "passed"))
        merged.update(dict.fromkeys(self.ever_failed, "failed"))
        return merged


_KEPT = 4


class SuiteMemory:
    """The runs at the last few commits. Only `store` makes one outlive this process.

    With `landing`, it trusts only what other landings stored.
    """

    def __init__(self, source: Project, landing: bool) -> None:
        self._source, self._landing = source, landing
        self._runs: dict[str, Runs] = {}

    def runs_at(self, commit: str, check: Check) -> Runs:
        """What is known of a commit, for the caller to add to."""
        key = self._key(commit, check)
        self._keep(key, self._runs.pop(key) if key in self._runs else Runs(self._stored(key)))
        return self._runs[key]

    def note(self, commit: str, check: Check, runs: Runs) -> None:
        """Take the runs at a commit for all that is known of it."""
        self._keep(self._key(commit, check), Runs([runs.summary()]))

    def carry(self, base: str, commit: str, check: Check) -> None:
        """What passed at the base is to pass at a commit that needed no run."""
        if (runs := self.runs_at(base, check)).all:
            self.note(commit, check, runs)

    def store(self, commit: str, settings: Settings) -> None:
        """Store what is known of a commit, in place of the one that was stored before."""
        if not (check := suite_check(settings)) or not self._source.remembers:
            return
        key = self._key(commit, check)
        if (runs := self._runs.get(key)) and runs.all:
            name = f"suite/{'landed' if self._landing else 'verified'}/{self._source.require_repository().prefix}"
            result = GateResult(True, True, False, 0, 0.0, "", tests=runs.summary())
            with closing(Store(self._source.require_repository().common_folder)) as store:
                store.evict([name])
                store.add([CachedPass(key, name, "", result)], self._landing, "suite", PastInputs({}, {}))

    def _keep(self, key: str, runs: Runs) -> None:
        self._runs = dict([*self._runs.items(), (key, runs)][-_KEPT:])

    def _stored(self, key: str) -> Sequence[Tests]:
        if not self._source.remembers:
            return []
        with closing(Store(self._source.require_repository().common_folder)) as store:
            return [result.tests for result in store.passes(key, self._landing).values() if result.tests][:1]

    def _key(self, commit: str, check: Check) -> str:
        """A commit that only changes records has the same key as its parent."""
        source, repository = self._source, self._source.require_repository()
        entries = repository.fields("ls-tree", "-z", "-r", "--full-tree", commit)
        files = [
            entry
            for entry in entries
            if not source.layout.is_bookkeeping(entry.partition("\t")[2].removeprefix(repository.prefix))
        ]
        policy = source.policy.key if source.policy else None
        return digest_of([files, check, policy, env_parts(source, gate_environment(source))])
