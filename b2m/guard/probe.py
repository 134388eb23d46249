"""Running checks on versions of a change, in one scratch checkout. Only this module knows what that holds."""

import filecmp
import posixpath
from collections.abc import Container, Iterable, Mapping
from pathlib import Path

from msgspec import structs

from b2m.agents.usage import about
from b2m.checkout.scratch import Scratch, replaced
from b2m.checkout.snapshot import Snapshot
from b2m.checkout.tidying import tidy
from b2m.core.base import changes_since
from b2m.core.checks import Check, GateResult
from b2m.core.judgement import Judgement
from b2m.core.project import Project
from b2m.core.records import Contract
from b2m.core.settings import Settings
from b2m.gates.gates import Caching, Gates
from b2m.gates.verify import Pass, full_pass
from b2m.guard.diff import Diff, Edits
from b2m.judge import models
from b2m.judge.judge import frames, prepare, put_to_vote
from b2m.system import globs

Checks = Mapping[str, Contract | Check]

# What installing and building leave as a matter of course.
_INSTALLED = ("node_modules/", "*.egg-info/", ".bundle/")
# Package managers put their folder of programs first on a script's PATH, where one of these would play the runner.
_STAND_INS = [f"node_modules/.bin/{name}" for name in ("node", "npm", "npx", "sh", "bash", "env")]


class Prober:
    """The change ends at the commit `head`, or in the person's working tree if that is None."""

    def __init__(self, scratch: Scratch, head: str | None, cluster: str | None) -> None:
        self._scratch, self._head, self._cluster = scratch, head, cluster
        # The change as it is, while the checkout holds that.
        self._held: Project | None = None
        # Its files when they were set up, and whether a check may have touched them since the last look.
        self._snapshot: Snapshot | None = None
        self._is_used = False

    def at_head(self) -> Project:
        """The change's files, to be read. Nothing may be set up yet."""
        if self._held is None:
            self._held, self._snapshot = self._scratch.at(self._head), None
        return self._held

    def set_up(self, base: str) -> list[str]:
        """Make the change ready for its first run, or say why it keeps `setup` from working."""
        project = self.at_head()
        if self._snapshot:
            return []
        if not (errors := self._scratch.set_up_change(project, base, self._head)):
            self._snapshot, self._is_used = Snapshot(project.require_repository()), False
        return errors

    def run(
        self,
        base: str,
        diff: Diff,
        checks: Checks,
        edits: Edits,
        at_base: bool,
        keep_setup: bool,
        cached: bool,
        together: Container[str],
    ) -> dict[str, GateResult]:
        """See `Change.probe`."""
        if not keep_setup:
            return _run(self._edited(base, diff, edits, base if at_base else self._head), checks, cached, together)
        project, snapshot = self._ready()
        self._is_used = True
        with tidy(project), replaced(project, edits.write):
            results = _run(project, checks, cached, together)
        snapshot.overlook(edits.write)
        return results

    def full_pass(self, diff: Diff, afresh: bool, together: Container[str] = ()) -> Pass:
        """Every gate that is due, and the laws."""
        if afresh:
            self._held = None
        project, snapshot = self._ready()
        self._is_used = True
        with tidy(project):
            gates = Gates(project, caching=_caching(project), cluster=self._cluster, together=together)
            result = full_pass(project, gates)
            touched = snapshot.touched()
        self._is_used = bool(touched)
        return structs.replace(result, written=_written(project, touched, diff.changes), has_built=bool(touched))

    def written_by_gates(self, base: str, checks: Checks, paths: Iterable[str]) -> list[str]:
        project = self._at(base)
        snapshot = Snapshot(project.require_repository())
        _run(project, checks, cached=False)
        return _written(project, snapshot.touched(), paths)

    def written_by_setup(self, base: str | None, workdirs: Iterable[str]) -> tuple[list[str], list[str]]:
        """The files that `setup` changes or makes, at a `base` or with the change, and any stand-ins for a runner.

        Ignored files count, though not those inside a folder that is new as a whole.
        """
        project = self._at(base) if base else self._ready()[0]
        repository, changed = project.require_repository(), _edited_files(project)
        if not (base or self._head):
            changed = [path for path in changed if _differ(self._scratch.source.root / path, project.root / path)]
        made = set(repository.fields("ls-files", "-z", "--others", "--directory")).difference(self._scratch.carried)
        added = (repository.from_project(path) + ("/" if path[-1] == "/" else "") for path in made)
        programs = (posixpath.join(folder, program) for folder in workdirs for program in _STAND_INS)
        files = sorted([*changed, *(path for path in added if not globs.matches(_INSTALLED, path))])
        return files, [path for path in programs if (project.root / path).exists()]

    def judge(
        self, base: str, settings: Settings, names: list[str], known: dict[tuple[object, ...], Judgement]
    ) -> dict[str, Judgement]:
        """The model and its frames come from the base, so a change cannot brief its own judge."""
        self._held = None
        head = self._ready()[0] if settings.file_checks else self.at_head()
        prepared = [prepare(head, name, settings.file_checks, gate_passes=True, base=base) for name in names]
        cases = {(case.attempt.contract, case.work, case.failed_checks): case for case in prepared}
        self._is_used = True
        if new := {key: case for key, case in cases.items() if key not in known}:
            project = self._at(base)
            model = models.choose(settings.model, None, project)
            for key, case in new.items():
                old = project.map.contracts.get(name := case.attempt.contract)
                is_framed = old and old.criteria == case.criteria
                model.on_call = about(name)
                known[key] = put_to_vote(
                    structs.replace(case, frames=frames(project, name)) if is_framed else case, model
                )
        return {case.attempt.key: known[key] for key, case in cases.items()}

    def _ready(self) -> tuple[Project, Snapshot]:
        """The change as `setup` left it. A gate that failed on what another run did would seem to need its work."""
        if not (self._held and self._snapshot) or (self._is_used and not self._snapshot.restore()):
            self._held = None
            self._held = self._scratch.ready(self._head)
            self._snapshot = Snapshot(self._held.require_repository())
        self._is_used = False
        return self._held, self._snapshot

    def _at(self, commit: str) -> Project:
        self._held = None
        return self._scratch.ready(commit)

    def _edited(self, base: str, diff: Diff, edits: Edits, commit: str | None) -> Project:
        """Even with no edits, the checkout then holds the change no longer: what a check builds is no part of it."""
        self._held = None
        if not edits.paths:
            return self._scratch.ready(commit)
        self._scratch.at(commit)
        restored = {path: diff.changes[path].blob is not None for path in edits.restore if path not in edits.write}
        return self._scratch.set_up(self._scratch.put_back(base, restored, edits.write))


def _run(project: Project, checks: Checks, cached: bool, together: Container[str] = ()) -> dict[str, GateResult]:
    with Gates(project, caching=_caching(project) if cached else "untouched", together=together) as gates:
        contracts = [each for each in checks.values() if isinstance(each, Contract)]
        results = gates.try_early(*contracts, by_inputs=cached)
        results |= {name: gates.alone(name, each) for name, each in checks.items() if isinstance(each, Check)}
    return results


def _caching(project: Project) -> Caching:
    return "landing" if project.isolation and project.isolation.source.remembers else "untouched"


def _written(project: Project, touched: set[str], paths: Iterable[str]) -> list[str]:
    """Those `touched` that now differ from HEAD's, or are among some `paths`, which count whatever they hold."""
    return sorted(touched.intersection([*paths, *_edited_files(project)])) if touched else []


def _edited_files(project: Project) -> list[str]:
    return [path for path, change in changes_since(project.require_repository(), "HEAD").items() if change.blob]


def _differ(one: Path, other: Path) -> bool:
    if one.is_file() and other.is_file():
        return not filecmp.cmp(one, other, shallow=False)
    return one.is_file() != other.is_file()
