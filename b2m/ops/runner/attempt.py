"""One attempt at one contract, from a new worktree to a change that can be landed."""

import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from b2m.host.agents.agent import Agent
from b2m.host.checkouts.commits import commit_all, commit_files, set_branch, submodule_patch
from b2m.host.checkouts.scratch import scratch_checkout, set_up, tidy
from b2m.host.git.porcelain import Porcelain, is_ancestor
from b2m.host.git.repository import GitFailed
from b2m.host.project import setup_files
from b2m.host.project.base import diff_since
from b2m.host.project.project import Project
from b2m.host.system import interrupts
from b2m.kernel.agents.frame import BUDGET
from b2m.kernel.agents.outcomes import Outcome
from b2m.kernel.guard.diff import Change, Diff
from b2m.kernel.judging.judgement import Judgement
from b2m.kernel.messages.errors import Refusal, listed
from b2m.kernel.messages.quoting import clipped, fenced, quoted
from b2m.kernel.records.paths import kind_at, submission_path
from b2m.kernel.records.types import DeadEnd
from b2m.kernel.revision import starting_point
from b2m.ops.check_immutability import compare
from b2m.ops.frame import frame
from b2m.ops.submit import GateFailed, carried_files, submit

_MOST_READINGS = 20
_SUBMODULE_WORK = "submodules.patch"
_READING_TURN = (
    "This turn is for reading only: change nothing. Print the paths of the files and the names of the contracts that"
    " you need for the work, one to a line. Your next prompt will hold them."
)
_WORK_TURN = (
    "Nobody is here to answer questions. You have this worktree to yourself: leave your work in it, and exit. It is"
    " then checked and merged for you, so do not push, merge or switch branches."
)
# What the watchdog runs if b2m is killed while an agent is at work.
_SALVAGE = """[ -e {begun} ] && [ -e .git ] || exit 0
sleep 0.2; rm -f "$(git rev-parse --git-path index.lock)"; git add --all --ignore-errors
git diff --cached --quiet {base} || git update-ref {ref} \\
  "$(git -c user.name=b2m -c user.email=b2m@localhost commit-tree "$(git write-tree)" -p {base} -m 'Unfinished work')"
"""


class Job(Struct, frozen=True):
    """`try_bare` asks for a bare submit first. `may_call` says whether one more call of the agent may be paid for."""

    contract: str
    base: str
    branch: str
    logs: Path
    script: str
    timeout: float
    try_bare: bool
    read_turn: bool
    allow_revise: bool
    note: str
    may_call: Callable[[], bool]


class Result(Struct, frozen=True):
    """Without an `outcome`, `commit` is ready to land. With one, it is work to keep. `dead_end` is to be recorded."""

    outcome: Outcome | None
    commit: str | None = None
    detail: str = ""
    dead_end: DeadEnd | None = None
    paid: bool = True
    judgement: Judgement | None = None


def refused(errors: list[str], commit: str | None) -> Result:
    """The first line of each error is the reason. What follows it is a gate's output."""
    parts = [error.partition("\n") for error in errors]
    reason = clipped(" ".join(first for first, _, _ in parts), 4000)
    return Result(
        "refused", commit, reason, DeadEnd(reason, output="\n".join(rest for _, _, rest in parts).strip()[-4000:])
    )


def attempt(source: Project, job: Job) -> Result:
    words = {"begun": job.logs / "prompt.md", "base": job.base, "ref": f"refs/heads/{job.branch}"}
    salvage = _SALVAGE.format_map({name: shlex.quote(str(word)) for name, word in words.items()})
    with scratch_checkout(source, salvage) as scratch:
        return _Worker(source, set_up(scratch.at(job.base)), job).run()


class _Worker:
    def __init__(self, source: Project, project: Project, job: Job) -> None:
        self._source, self._root, self._repository, self._job = source, project.root, project.require_repository(), job
        self._name = job.contract
        self._setup_files: list[str] = []
        if project.records.settings.setup:
            self._setup_files = setup_files.note(self._repository)
            Porcelain(self._repository.top).reset("--quiet", "--hard")

    def run(self) -> Result:
        job = self._job
        if job.try_bare:
            with suppress(Refusal):
                return Result(None, self._submit_bare(), "a bare submit was enough", paid=False)
        if not job.may_call():
            return Result("stopped", paid=False)
        job.logs.mkdir(parents=True, exist_ok=True)
        project = self._project()
        agent = Agent(job.script, job.timeout, project, self._name, job.base, job.logs)
        try:
            framed = frame(project, name=self._name)
            readings: list[str] = []
            if (job.read_turn or "ask" in framed.moves) and job.may_call():
                readings = list(self._readings(agent.turn("read", f"{framed.text}\n{_READING_TURN}\n").stdout))
            outcome = agent.turn(
                "work", "\n\n".join(filter(None, [framed.text.rstrip(), *readings, job.note, _WORK_TURN])) + "\n"
            )
        finally:
            commit = self._keep()
        if commit:
            return self._appraise(commit)
        if (job.logs / _SUBMODULE_WORK).exists():
            return refused([f"Work inside a submodule cannot land. The run's logs keep it as {_SUBMODULE_WORK}."], None)
        if outcome.timed_out:
            return refused([f"The agent changed nothing in {job.timeout:g} s, and was stopped."], None)
        if not outcome.ok:
            said = outcome.output.strip().rpartition("\n")[2][-200:]
            return Result("crashed", detail=f"the agent exited {outcome.exit_code} and changed nothing: {said}")
        return refused(["The agent changed nothing, or nothing that git can see."], None)

    def _project(self) -> Project:
        """As the worktree is now."""
        return Project(self._root, isolated=True)

    def _submit_bare(self) -> str:
        project = self._project()
        try:
            with tidy(project):
                return self._submit(project, self._job.base, {}, None)
        finally:
            Porcelain(self._repository.top).reset("--quiet", "--hard")

    def _submit(self, project: Project, parent: str, changes: Mapping[str, Change], imports: list[str] | None) -> str:
        """A commit that adds a submission to `parent`, and nothing that its gate left lying about."""
        files = carried_files(project, starting_point(project.map, self._name), changes)
        key = submit(project, name=self._name, imports=imports, files=files).key
        commit = commit_files(project, parent, f"Submit {self._name}", [submission_path(key)])
        set_branch(self._source.require_repository(), self._job.branch, commit)
        return commit

    def _keep(self) -> str | None:
        """Commit the worktree to the attempt's branch, if anything changed. The agent's own commits stay under it."""
        repository, job = self._repository, self._job
        with interrupts.deferred(), suppress(GitFailed):
            (repository.own_folder / "index.lock").unlink(missing_ok=True)
            if patch := submodule_patch(repository, job.base):
                (job.logs / _SUBMODULE_WORK).write_bytes(patch)
            head = repository.commit("HEAD")
            parent = head if head and is_ancestor(repository, job.base, head) else job.base
            commit = commit_all(repository, parent, f"Work on {self._name}", self._setup_files)
            if repository.ask("diff", "--quiet", job.base, commit) is None:
                set_branch(self._source.require_repository(), job.branch, commit)
                return commit
        return None

    def _appraise(self, commit: str) -> Result:
        """Judge by what the agent left, never by what it said."""
        project, name = self._project(), self._name
        diff = diff_since(project, self._job.base, within=commit)
        if not self._job.allow_revise and (merged := [old for old in diff.retired if old in diff.before.contracts]):
            return Result("held", commit, f"it revises or deprecates {listed(merged)}, which is a person's call")
        if errors := compare(project, diff, self._job.base, allow_amendments=False).errors or project.errors():
            return refused(errors, commit)
        if name in diff.retired or any(attempt.contract == name for attempt in diff.new_attempts()):
            return Result(None, commit)
        if dead_end := _new_dead_end(diff, name):
            if all(path.startswith(f"impl/{name}/") for path in diff.changes):
                return Result(None, commit, dead_end.reason)
            return Result("gave-up", commit, dead_end.reason, dead_end)
        if diff.retired and all(map(kind_at, diff.changes)):
            return Result(None, commit)
        # It only edited files. If it also published parts, they are what it meant to build on.
        live = (part for part in diff.published if part not in diff.retired)
        parts = [part for part in live if diff.after.contracts[part].serves == name]
        try:
            return Result(None, self._submit(project, commit, diff.changes, parts or None))
        except GateFailed as failure:
            return refused([f'The gate of "{name}" failed.\n{failure.output}'], commit)
        except Refusal as refusal:
            return refused(refusal.errors, commit)

    def _readings(self, answer: str) -> Iterator[str]:
        """What a reading turn asked for, of the project's own files and contracts."""
        project = self._project()
        files = set(project.files)
        lines = [line.strip(" \t-*`\"'") for line in answer.splitlines()]
        words = dict.fromkeys(
            word.removeprefix("./") for line in lines for word in (line, *re.split(r"[\s,`\"']+", line))
        )
        for word in [word for word in words if word in files or word in project.map.contracts][:_MOST_READINGS]:
            if contract := project.map.contracts.get(word):
                yield f"You asked for the contract `{word}`:\n\n{quoted(clipped(contract.interface, BUDGET))}"
            if word in files and (text := project.text(word, BUDGET)) is not None:
                yield f"You asked for {word}:\n\n{fenced(clipped(text, BUDGET))}"


def _new_dead_end(diff: Diff, name: str) -> DeadEnd | None:
    paths = (path for path in diff.changed("dead-end") if path.startswith(f"impl/{name}/"))
    new = [diff.records.dead_ends[path] for path in paths if diff.changes[path].blob is None]
    return max(new, key=lambda dead_end: dead_end.blocked, default=None)
