"""Upstream's tests as the judge of a ticket's work."""

import hashlib
import tempfile
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from b2m.core.records import REPORT
from b2m.runners import junit
from b2m.runners.base import Run
from b2m.system import globs
from b2m.system.errors import Refusal
from b2m.system.files import delete
from benchmarks.replay.tickets import Ticket, Upstream, check_out, fetch, git, shell
from benchmarks.replay.ways import Folder


class Tested(Struct, frozen=True):
    passed: frozenset[str]
    output: str


class Score(Struct, frozen=True):
    """`unmet` are the ticket's own tests that the work fails, and `regressions` those that passed at the base."""

    ticket: str
    end: Literal["done", "held", "open"]
    calls: dict[str, int]
    unmet: list[str]
    regressions: list[str]
    output: str | None

    @property
    def passes(self) -> bool:
        return not (self.unmet or self.regressions)


class Judge:
    """Runs the tests of a ticket's commit on other commits. What upstream's own commits give is kept in `cache`."""

    def __init__(self, upstream: Upstream, ticket: Ticket, cache: Path) -> None:
        self._upstream, self._ticket, self._cache = upstream, ticket, cache
        parent = upstream.commit(f"{ticket.commit}^")
        fixed, at_base, at_parent = map(self._of_upstream, (ticket.commit, ticket.base, parent))
        # Tests that the commits in between made pass belong to other tickets.
        self.own = fixed.passed - at_parent.passed - at_base.passed
        self.kept = fixed.passed & at_base.passed
        if not self.own:
            message = f'No test of "{ticket.name}" fails at its base and passes by its commit.'
            raise Refusal(message, f"At that commit, the suite printed:\n{fixed.output[-2000:]}")

    def score(self, folder: Folder, failure: Path) -> Score | None:
        """None if the ticket has no outcome. What a failed suite printed is written to `failure`."""
        if not (outcome := folder.outcome):
            return None
        tested = self._test(folder.repository, outcome.commit)
        unmet, regressions = sorted(self.own - tested.passed), sorted(self.kept - tested.passed)
        delete(failure)
        if unmet or regressions:
            failure.write_text(tested.output)
        output = str(failure) if failure.exists() else None
        return Score(self._ticket.name, outcome.end, outcome.calls, unmet, regressions, output)

    def _of_upstream(self, commit: str) -> Tested:
        upstream = self._upstream
        key = msgspec.json.encode([upstream.setup, upstream.suite, upstream.tests, self._ticket.commit, commit])
        file = self._cache / f"{hashlib.sha256(key).hexdigest()[:16]}.json"
        if file.exists():
            return msgspec.json.decode(file.read_bytes(), type=Tested)
        tested = self._test(upstream.repository, commit)
        if tested.passed:  # Else the machine may lack something, which would be remembered after it was mended.
            self._cache.mkdir(parents=True, exist_ok=True)
            file.write_bytes(msgspec.json.encode(tested))
        return tested

    def _test(self, source: Path | str, commit: str) -> Tested:
        """Upstream's test files stand in for all of the commit's."""
        with tempfile.TemporaryDirectory(prefix="replay-") as temporary:
            top, report = Path(temporary, "repository"), Path(temporary, "report.xml")
            check_out(top, source, commit)
            fetch(top, self._upstream.repository, self._ticket.commit)
            for path in self._tests_at(top, commit):
                delete(top / path)
            if paths := [f":(literal){path}" for path in self._tests_at(top, self._ticket.commit)]:
                git(top, "checkout", self._ticket.commit, "--", *paths)
            if not (setup := shell(self._upstream.setup, top)).ok:
                return Tested(frozenset(), setup.output)
            output = shell(self._upstream.suite, top, **{REPORT: str(report)}).output
            run = Run(top, output)
            tests = junit.read(report, run)
            passed = frozenset(name for name, verdict in junit.verdicts(tests).items() if verdict == "passed")
            return Tested(passed, output + junit.failures(tests, run))

    def _tests_at(self, top: Path, commit: str) -> list[str]:
        paths = git(top, "ls-tree", "-r", "-z", "--name-only", commit).split("\0")
        return [path for path in paths if path and globs.matches(self._upstream.tests, path)]
