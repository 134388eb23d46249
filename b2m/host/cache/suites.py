"""What a project's own suite gave at a commit, so that the next change need not run it there again."""

from collections.abc import Sequence
from contextlib import closing

from b2m.host.cache.env_key import env_parts
from b2m.host.cache.store import Pass, PastInputs, Store
from b2m.host.git.repository import Repository
from b2m.host.project.environment import gate_environment
from b2m.host.project.project import Project
from b2m.kernel.gates.checks import Check, GateResult
from b2m.kernel.gates.inputs import digest_of
from b2m.kernel.gates.suite import Runs, Tests, check_of
from b2m.kernel.records.paths import MESSAGES, kind_at
from b2m.kernel.records.settings import Settings

_KEPT = 4


class SuiteMemory:
    """The runs at the last few commits. Only `store` makes one outlive this process.

    With `landing`, it trusts only what other landings stored.
    """

    def __init__(self, source: Project, landing: bool) -> None:
        self._source, self._landing = source, landing
        self._runs: dict[str, Runs] = {}

    def runs_at(self, repository: Repository, commit: str, check: Check) -> Runs:
        """What is known of a commit, for the caller to add to."""
        key = self._key(repository, commit, check)
        self._keep(key, self._runs.pop(key) if key in self._runs else Runs(self._stored(key)))
        return self._runs[key]

    def note(self, repository: Repository, commit: str, check: Check, runs: Runs) -> None:
        """Take the runs at a commit for all that is known of it."""
        self._keep(self._key(repository, commit, check), Runs([runs.summary()]))

    def store(self, repository: Repository, commit: str, settings: Settings) -> None:
        """Store what is known of a commit, in place of the one that was stored before."""
        if not (check := check_of(settings)) or not self._source.remembers:
            return
        key = self._key(repository, commit, check)
        if (runs := self._runs.get(key)) and runs.all:
            name = f"suite/{'landed' if self._landing else 'verified'}/{repository.prefix}"
            result = GateResult(True, True, False, 0, 0.0, "", tests=runs.summary())
            with closing(Store(self._source.require_repository().common_folder)) as store:
                store.evict([name])
                store.add([Pass(key, name, "", result)], self._landing, "suite", PastInputs({}, {}))

    def _keep(self, key: str, runs: Runs) -> None:
        self._runs = dict([*self._runs.items(), (key, runs)][-_KEPT:])

    def _stored(self, key: str) -> Sequence[Tests]:
        if not self._source.remembers:
            return []
        with closing(Store(self._source.require_repository().common_folder)) as store:
            return [result.tests for result in store.passes(key, self._landing).values() if result.tests][:1]

    def _key(self, repository: Repository, commit: str, check: Check) -> str:
        """A commit that only changes records has the same key as its parent."""
        source, entries = self._source, repository.fields("ls-tree", "-z", "-r", "--full-tree", commit)
        files = [
            entry for entry in entries if not is_bookkeeping(entry.partition("\t")[2].removeprefix(repository.prefix))
        ]
        policy = source.policy.key if source.policy else None
        return digest_of([files, check, policy, env_parts(source, gate_environment(source))])


def is_bookkeeping(path: str) -> bool:
    """Whether a path holds a record that is only b2m's business, and no test's."""
    return kind_at(path) in ("contract", "submission", "dead-end", "judgement", *MESSAGES)
