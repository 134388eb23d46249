"""Work that waits for a person.

A hold is stored on the work's own branch, as a *notice*: a commit that changes no file, and whose message says why the
work is held and where it would land. So it reads the same here and on a remote, and outlasts its run's logs. No agent
can leave one, as b2m keeps an agent's files and none of its commits.
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from pathlib import Path

from msgspec import Struct, structs

from b2m.checkout.commits import set_branch
from b2m.checkout.git_folder import Lender
from b2m.core.base import BRANCHES
from b2m.core.carried import known_secrets
from b2m.core.findings import Finding, reasons
from b2m.core.project import Project
from b2m.queue.history import NOTICE, Origin, Source, kept_branches, notice_in, texts, unlanded, work_at
from b2m.queue.remote import KeptBranches
from b2m.run import journal
from b2m.run.events import RunStarted
from b2m.run.jobs import NeedsPerson, Trial, builder_of
from b2m.run.ledger import Entry
from b2m.system.git import Repository
from b2m.system.porcelain import Porcelain, is_ancestor


class Hold(Struct, frozen=True, kw_only=True):
    """Its work is `commit`, on a branch that is at `tip`. It would land `onto` a branch, here or of a `remote`.

    It has no `origin` if a person has changed the work since. Its logs are in `folder`, if this clone has them.
    """

    trial: Trial
    findings: tuple[Finding, ...] = ()
    commit: str
    tip: str
    origin: Origin | None
    onto: str
    remote: str | None
    is_pushed: bool = False
    folder: Path | None = None

    @property
    def branch(self) -> str:
        return str(self.trial.branch)


class _Notice(Source, frozen=True, kw_only=True):
    """`project` is the project's folder from the repository's top."""

    trial: Trial
    project: str
    onto: str
    remote: str | None = None
    findings: tuple[Finding, ...] = ()


def hold_of(repository: Repository, run: RunStarted, entry: Entry) -> Hold | None:
    """The hold of an attempt that has just ended, unless it ended otherwise or a person has deleted its branch."""
    if not (entry.ended and entry.ended.trial.outcome == "held" and isinstance(entry.result, NeedsPerson)):
        return None
    if not (tip := kept_branches(repository).get(entry.job.branch)):
        return None
    commit, _ = work_at(repository, tip)
    return Hold(
        trial=entry.ended.trial,
        findings=entry.result.findings,
        commit=commit,
        tip=tip,
        origin=_origin(entry, commit),
        onto=run.branch,
        remote=run.remote,
    )


def store(repository: Repository, hold: Hold) -> None:
    """Put a notice on the branch here. Raises `GitFailed` if the branch has moved since the hold was read."""
    Porcelain(repository.top).update_ref(f"refs/heads/{hold.branch}", _commit_notice(repository, hold), hold.tip)


def push(project: Project, hold: Hold) -> None:
    """Put a notice on the remote's branch. That is then the only copy, so that an answer from any clone is final."""
    assert hold.remote
    repository = project.require_repository()
    kept, notice = KeptBranches(project, hold.remote), _commit_notice(repository, hold)
    kept.push(hold.branch, hold.origin.base if hold.origin else hold.commit, notice)
    here = repository.commit(f"refs/heads/{hold.branch}")
    if here and kept.tip(hold.branch) == notice and work_at(repository, here)[0] == hold.commit:
        set_branch(repository, hold.branch, None)


def hold_again(project: Project, hold: Hold, findings: Iterable[Finding]) -> None:
    """Replace a hold's findings and its reason, wherever it is stored."""
    findings = tuple(findings)
    trial = structs.replace(hold.trial, detail=reasons(findings))
    hold = structs.replace(hold, trial=trial, findings=findings)
    if hold.is_pushed:
        push(project, hold)
    else:
        store(project.require_repository(), hold)


def tests_of(hold: Hold) -> dict[str, str]:
    """How each test of a draft ended. That is a check's output, so only the journal has it, and no notice."""
    entries = journal.ledger_of(hold.folder.parent).entries if hold.folder else {}
    results = (entry.result for entry in entries.values())
    return next((each.tests for each in results if isinstance(each, NeedsPerson) and each.commit == hold.commit), {})


def _commit_notice(repository: Repository, hold: Hold) -> str:
    notice = _Notice(
        work=hold.commit,
        origin=hold.origin,
        trial=hold.trial,
        project=repository.prefix,
        onto=hold.onto,
        remote=hold.remote,
        # What a check printed is for this machine alone.
        findings=tuple(structs.replace(finding, output="") for finding in hold.findings),
    )
    message = f"{NOTICE}\n\n{journal.encode(known_secrets(repository).redact(notice)).decode()}"
    return Lender(repository).commit_tree(repository.top, f"{hold.commit}^{{tree}}", [hold.commit], message)


def waiting(repository: Repository, main: str, remote: str | None = None) -> list[Hold]:
    """The project's holds that nobody has landed or deleted, here or as last fetched from `remote`."""
    holds = sorted(stored(repository, main, remote), key=lambda hold: (hold.onto, hold.trial.contract))
    found = []
    for onto, group in groupby(holds, lambda hold: hold.onto):
        rivals, tip = list(group), repository.commit(_place(remote) + onto) or repository.commit(_place(remote) + main)
        commits = unlanded(repository, [hold.commit for hold in rivals], *filter(None, [tip]))
        found += [hold for hold in rivals if hold.commit in commits]
    return found


def stored(repository: Repository, main: str, remote: str | None = None) -> list[Hold]:
    """The same, with those that have landed and whose branch is still there."""
    if not (branches := kept_branches(repository, remote, here=not remote)):
        return []
    holds = {hold.branch: hold for hold in _noticed(repository, branches, main, remote)}
    for folder, trial in [] if remote else journal.outcomes(repository):
        if trial.outcome != "held" or trial.branch not in branches:
            continue
        if hold := holds.get(trial.branch) or _unnoticed(repository, folder, trial, branches[trial.branch], main):
            holds[hold.branch] = structs.replace(hold, folder=folder)
    return list(holds.values())


def _noticed(repository: Repository, branches: Mapping[str, str], main: str, remote: str | None) -> Iterator[Hold]:
    """Oldest first. A notice may lie below a person's own commits, and speaks only for the branch that it names."""
    place = _place(remote)
    span = ("--first-parent", "--ignore-missing", f"--glob={place}{BRANCHES}/*", f"^{place}{main}")
    for at, message in texts(repository, "--fixed-strings", f"--grep={NOTICE}", *span).items():
        if not (notice := notice_in(message, _Notice)) or notice.project != repository.prefix:
            continue
        if (tip := branches.get(str(notice.trial.branch))) and (tip == at or is_ancestor(repository, at, tip)):
            commit, origin = work_at(repository, tip)
            yield Hold(
                trial=notice.trial,
                findings=notice.findings,
                commit=commit,
                tip=tip,
                origin=origin,
                onto=notice.onto,
                remote=remote or notice.remote,
                is_pushed=remote is not None,
            )


def _unnoticed(repository: Repository, folder: Path, trial: Trial, tip: str, main: str) -> Hold | None:
    """Releases 0.1 and 0.2 left a local hold in its logs alone, with no findings. Only 0.2 wrote a journal."""
    run = journal.ledger_of(folder.parent)
    if run.start and run.start.project != repository.prefix:
        return None
    origins = (_origin(entry, tip) for entry in reversed(run.entries.values()) if entry.job.branch == trial.branch)
    onto, remote = (run.start.branch, run.start.remote) if run.start else (main, None)
    return Hold(trial=trial, commit=tip, tip=tip, origin=next(origins, None), onto=onto, remote=remote)


def _origin(entry: Entry, commit: str) -> Origin | None:
    if not (entry.result and entry.result.commit == commit):
        return None
    job = entry.job
    return Origin(job.contract, job.base, builder_of(job) if entry.paid else None, challenge=entry.result.challenge)


def _place(remote: str | None) -> str:
    return f"refs/remotes/{remote}/" if remote else "refs/heads/"
