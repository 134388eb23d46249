"""What an agent's work amounts to. It is judged by the files that the agent left, never by what it said."""

import os
import re
from collections.abc import Mapping

from b2m.checkout.tidying import tidy
from b2m.checkout.workspace import Workspace
from b2m.core import codec
from b2m.core.base import FileChange, changes_since
from b2m.core.map import history, unaddressed
from b2m.core.project import Project
from b2m.core.records import DeadEnd
from b2m.core.revision import starting_point
from b2m.gates.gates import Gates
from b2m.guard.change import Change
from b2m.guard.decide import READING, Consent, decide
from b2m.guard.diff import Diff
from b2m.guard.rules.chores import changes_nothing
from b2m.guard.rules.gates import own_gate
from b2m.run import unpacking
from b2m.run.jobs import Fault, Job, Ready, Rejected, Result, rejection, resumed_by
from b2m.system.errors import DiskFull, NotFound, Refusal
from b2m.system.files import WriteFailed
from b2m.system.git import GitFailed
from b2m.verbs.submit import GateFailed, carried_files, submit

MARKED = "Record that an agent stated these contracts"


def bare_submit(space: Workspace, job: Job) -> Ready | None:
    """Submit the contract as the base stands, if its gate passes there."""
    project = space.untouched
    if job.contract in project.map.contracts and project.map.contracts[job.contract].chore:
        return None  # A chore must change something.
    try:
        with tidy(project):
            unpacking.write_tests(space, job.contract, tests := unpacking.tests_for(project, job.contract))
            parent = space.scratch.commit_files(job.base, f"Tests of {job.contract}", tests) if tests else job.base
            commit = _submit(space, project, job, parent, {}, None)
            return Ready(commit=commit, detail="a bare submit was enough", bare=True)
    except (GitFailed, DiskFull):
        raise
    except Refusal:
        return None  # This is the usual case: the contract needs work.
    finally:
        space.reset()


def standing_consent(allow_revise: bool) -> Consent:
    """What a person has allowed for a whole run."""
    return Consent(rules=frozenset(["revision"] if allow_revise else []))


def appraise(space: Workspace, job: Job, commit: str, allow_revise: bool) -> Result:
    """`commit` holds the workspace's files."""
    commit = _marked(space, job, commit)
    if resumed_by(job):
        commit = _relisted(space, job, commit)
    try:
        return _appraise(space, job, commit, allow_revise)
    except GateFailed as failure:
        change = Change(space.scratch.source, job.base, commit, by_agents=True, scratch=lambda: space.scratch)
        if (finding := own_gate(change, failure.contract, failure.result)).cause != "change":
            return Fault(cause="error", detail=str(finding), commit=commit)
        return rejection([f'The gate of "{job.contract}" failed.\n{finding.output}'], commit)


def _marked(space: Workspace, job: Job, commit: str) -> str:
    """The commit, or one on top of it in which the contracts that the agent wrote by hand say who stated them."""
    project = space.project()
    files = {
        path: codec.encode(project.records.fields(path) | {"stated_by": "agent"})
        for path in project.require_repository().added(job.base, commit, project.layout.contracts)
        if (contract := project.records.contracts.get(path)) and contract.stated_by != "agent"
    }
    return _with_records(space, commit, files, MARKED)


def _relisted(space: Workspace, job: Job, commit: str) -> str:
    """The commit, or one on top of it in which an earlier attempt's submission lists the work where it is now."""
    project = space.project()
    changes = changes_since(project.require_repository(), job.base)
    files = {}
    for path, submission in project.records.submissions.items():
        if path in changes and changes[path].blob is None:
            present = [file for file in submission.files if os.path.lexists(project.root / file)]
            if len(present) < len(submission.files):
                listed = dict.fromkeys([*present, *_spellable(carried_files(project, None, changes))])
                files[path] = codec.encode(project.records.fields(path) | {"files": list(listed)})
    return _with_records(space, commit, files, f"Submit {job.contract}")


def _with_records(space: Workspace, commit: str, files: Mapping[str, bytes], message: str) -> str:
    if files:
        space.project().write(files)
        commit = space.scratch.commit_files(commit, message, files)
        space.publish(commit)
    return commit


def _spellable(paths: list[str]) -> list[str]:
    """A record cannot spell a name that is not UTF-8. Such a file lands without being listed."""
    return [path for path in paths if not re.search(r"[\ud800-\udfff]", path)]


def _appraise(space: Workspace, job: Job, commit: str, allow_revise: bool) -> Result:
    scratch, name = space.scratch, job.contract
    # A warm clone is cheap to clean, and then has what the agent's changes to `setup_inputs` call for.
    is_warm = scratch.clone.manifest.key is not None
    project = scratch.at(commit) if is_warm else space.project()
    change = Change(project, job.base, by_agents=True, within=commit)
    # What only needs a person goes on to the queue, which holds it once it is otherwise sound.
    if (decision := decide(change, standing_consent(allow_revise), READING)).is_refused:
        return rejection(decision.errors(for_an_agent=True), commit)
    diff = change.diff
    is_rework, dead_end = job.reason == "rework", _new_dead_end(diff, name)
    if is_rework and not diff.retired and (dead_end or all(map(diff.layout.kind_at, diff.changes))):
        return _failed_rework(dead_end, commit)
    # A submission that was written by hand may not say which feedback it addresses. Then one that does is added below.
    is_submitted = any(attempt.contract == name for attempt in diff.new_attempts())
    is_chore = name in diff.frozen and diff.frozen[name].chore
    if is_chore and changes_nothing(diff, name) and (is_submitted or not (dead_end or diff.retired)):
        return rejection(["A chore must change something, and the agent changed nothing but records."], commit)
    if name in diff.retired or (is_submitted and not unaddressed(diff.after, name)):
        return Ready(commit=commit)
    if dead_end and not is_submitted:
        # One that is dated before feedback would cost no attempt, so the run records it anew.
        is_alone = all(path.startswith(f"{diff.layout.impl}/{name}/") for path in diff.changes)
        if is_alone and not history(diff.before, name):
            return Ready(commit=commit, detail=dead_end.reason, gives_up=True)
        return Rejected(commit=commit, detail=dead_end.reason, dead_end=dead_end, outcome="gave-up")
    if diff.retired and all(map(diff.layout.kind_at, diff.changes)):
        return Ready(commit=commit)
    # It only edited files. If it also published parts, they are what it meant to build on.
    live = (part for part in diff.published if part not in diff.retired)
    parts = [part for part in live if diff.after.contracts[part].serves == name]
    if is_warm and (errors := scratch.set_up_change(project, job.base, commit)):
        return rejection(errors, commit)
    try:
        return Ready(commit=_submit(space, project, job, commit, diff.changes, parts or None))
    except (GateFailed, GitFailed, WriteFailed, DiskFull):
        raise
    except Refusal as refusal:
        return rejection(refusal.errors, commit)


def _failed_rework(dead_end: DeadEnd | None, commit: str) -> Rejected:
    """The contract is Done, so a dead end of its rework cannot say that it is blocked."""
    if dead_end is None:
        return rejection(["A person asked for rework, and the agent changed nothing but records."], commit)
    return Rejected(commit=commit, detail=dead_end.reason, dead_end=DeadEnd(dead_end.reason), outcome="gave-up")


def is_stray(space: Workspace, job: Job, commit: str) -> bool:
    """Whether a commit's files make no difference to the contract's gate, as a crash's log makes none."""

    def answer(at: str) -> tuple[int | None, str]:
        project = space.scratch.ready(at)
        with Gates(project) as gates:
            result = gates.try_early(project.map.contract(job.contract))[job.contract]
        # Times and temporary names differ from run to run.
        return result.exit_code, re.sub(r"\w*\d\w*|b2m-reports-\w+", "", result.output)

    try:
        return answer(commit) == answer(job.base)
    except NotFound:
        return False


def _submit(
    space: Workspace,
    project: Project,
    job: Job,
    parent: str,
    changes: Mapping[str, FileChange],
    imports: list[str] | None,
) -> str:
    """A commit that adds a submission to `parent`, and nothing that its gate left lying about."""
    files = _spellable(carried_files(project, starting_point(project.map, job.contract), changes))
    key = submit(project, name=job.contract, imports=imports, files=files).key
    commit = space.scratch.commit_files(parent, f"Submit {job.contract}", [project.layout.submission_path(key)])
    space.publish(commit)
    return commit


def _new_dead_end(diff: Diff, name: str) -> DeadEnd | None:
    paths = (path for path in diff.changed("dead-end") if path.startswith(f"{diff.layout.impl}/{name}/"))
    new = [diff.records.dead_ends[path] for path in paths if diff.changes[path].blob is None]
    return max(new, key=lambda dead_end: dead_end.blocked, default=None)
