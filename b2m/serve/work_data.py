"""What the page shows of the work on a run's branch: the facts of its pull request, its diffs, and how it merges."""

import os
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Literal

from msgspec import Struct, structs

from b2m.agents.usage import Usage
from b2m.core.base import main_branch
from b2m.core.project import Committed, Project, Where
from b2m.forge.offers import offered
from b2m.forge.work import Commit, Part, tickets_on
from b2m.queue.history import OF_A_LANDING
from b2m.run import journal
from b2m.run.checked import Fact, checks, remarks
from b2m.system.errors import NotFound
from b2m.system.git import Repository
from b2m.system.porcelain import Porcelain
from b2m.system.text import size

# How much of one commit's diff is shown, and how much of all of them a saved page holds.
_MOST_BYTES, _MOST_SAVED_BYTES = 2_000_000, 20_000_000


class Challenge(Struct, frozen=True):
    """How many of a challenger's findings were mended, accepted unmended, and not shown; and how much it asked."""

    mended: int
    unmended: int
    unshown: int
    questions: int


class Landing(Struct, frozen=True, gc=False):
    """A commit of an attempt's work, with the lines that it adds and removes."""

    id: str
    subject: str
    added: int
    removed: int


class Pull(Struct, frozen=True):
    """A ticket's pull request, as `b2m pr` last saw it. It has no `number` while its branch is only local."""

    branch: str
    state: str
    number: int | None
    url: str | None


class Work(Struct, frozen=True, omit_defaults=True):
    """What runs have done for a contract. The `commits` and `usage` of a ticket include those of its parts."""

    commits: list[Landing]
    usage: Usage
    pull: Pull | None = None
    checked: list[str] = []
    unchecked: list[str] = []
    remarks: list[Fact] = []
    challenge: Challenge | None = None


class Merge(Struct, frozen=True):
    """What merging `branch` `into` the main one would do. `behind` counts the commits that only the main one has."""

    branch: str
    into: str
    state: Literal["clean", "conflicts", "merged", "unknown"]
    behind: int
    conflicts: list[str] = []
    why: str = ""


class FileDiff(Struct, frozen=True):
    """`patch` is None if it is too large to show. `was` is the path before a rename."""

    path: str
    was: str | None
    added: int
    removed: int
    patch: str | None


class WorkData(Struct, frozen=True):
    """A run on the main branch has no `merge`. Only a saved page has `diffs`, which are by commit."""

    contracts: dict[str, Work] = {}
    merge: Merge | None = None
    diffs: dict[str, list[FileDiff]] = {}


def work_data(dir: Where = None, run: str | None = None) -> WorkData:
    """For the branch of the newest run, or of that with the id `run`. It is empty while there is no such branch."""
    project = Project.open(dir)
    starts = journal.runs_of(project.repository).values() if project.repository else ()
    if not (start := next((each for each in reversed([*starts]) if run in (None, each.run)), None)):
        return WorkData()
    repository = project.require_repository()
    if not (tip := repository.commit(f"refs/heads/{start.branch}")):
        return WorkData()
    map_ = Committed(project).at(tip).map
    main = main_branch(repository, project.records.settings.main)
    base = repository.commit(f"refs/heads/{main}")
    pulls = {
        map_.live_version(name): Pull(offer.branch, offer.state, offer.number, offer.url)
        for name, offer in offered(repository).items()
    }
    contracts = {}
    for ticket in tickets_on(project, start, map_, tip, base or tip, with_merged=True):
        contracts[ticket.root.name] = _work(ticket.root, ticket.commits, ticket.usage, pulls.get(ticket.root.name))
        contracts |= {part.name: _work(part, part.commits, part.usage, None) for part in ticket.parts}
    return WorkData(contracts, _merge(repository, start.branch, main) if base and start.branch != main else None)


def with_diffs(dir: Where, run: str | None) -> WorkData:
    """The same for a saved page. Where that would grow too large, the newest tickets come first."""
    project = Project.open(dir)
    work, diffs, room = work_data(project, run), {}, _MOST_SAVED_BYTES
    for id in reversed(_commits(work)):
        diffs[id] = _diff(project, id, min(room, _MOST_BYTES))
        room -= sum(size(file.patch or "") for file in diffs[id])
    return project.secrets().redact(structs.replace(work, diffs=diffs))


def landed_diff(dir: Where, run: str | None, commit: str) -> list[FileDiff]:
    """No other commit is shown: a reader may not see held work, nor the rest of the repository."""
    project = Project.open(dir)
    if commit not in _commits(work_data(project, run)):
        raise NotFound(f'No work has landed as "{commit[:200]}".', "/api/work lists the commits.")
    return _diff(project, commit, _MOST_BYTES)


def _commits(work: WorkData) -> list[str]:
    return list(dict.fromkeys(commit.id for each in work.contracts.values() for commit in each.commits))


def _work(part: Part, commits: list[Commit], usage: Usage, pull: Pull | None) -> Work:
    landings = [Landing(each.id, each.subject, each.added, each.removed) for each in commits]
    if not (row := part.checked):
        return Work(landings, usage, pull)
    challenge = None
    if (state := row.gate.challenge) and not state.skipped:
        unmended = len(state.failing)
        challenge = Challenge(len(state.confirmed) - unmended, unmended, len(state.unconfirmed), len(state.questions))
    made, left = checks(row, str, "the gate", part.has_held_out)
    return Work(landings, usage, pull, made, left, remarks(row, str), challenge)


def _merge(repository: Repository, branch: str, main: str) -> Merge:
    """Git merges in memory, so no file and no ref changes."""
    ours, theirs = f"refs/heads/{main}", f"refs/heads/{branch}"
    behind = int(repository.text("rev-list", "--count", f"{theirs}..{ours}", "--"))
    flags = ("--write-tree", "--name-only", "--no-messages", "-z")
    code, said, complaint = Porcelain(repository.top).merge_tree(
        *flags, ours, theirs, with_extended_output=True, with_exceptions=False
    )
    if not said:
        why = "It takes git 2.38 to tell." if complaint.startswith("usage:") else complaint
        return Merge(branch, main, "unknown", behind, why=why)
    tree, *conflicts = said.split("\0")[:-1]
    if code:
        return Merge(branch, main, "conflicts", behind, conflicts)
    is_merged = tree == repository.text("rev-parse", f"{ours}^{{tree}}")
    return Merge(branch, main, "merged" if is_merged else "clean", behind)


def _diff(project: Project, commit: str, room: int) -> list[FileDiff]:
    """A file's patch is whole or left out, so that no cut can leave a piece of a secret."""
    files = []
    for file in _file_diffs(project.require_repository(), commit):
        if not project.layout.is_bookkeeping(file.path):
            fits = (needed := size(file.patch or "")) <= room
            files.append(file if fits else structs.replace(file, patch=None))
            room -= needed if fits else 0
    return files


def _file_diffs(repository: Repository, commit: str) -> Iterator[FileDiff]:
    flags = ("-r", "-z", "--no-commit-id", "--find-renames", "--numstat", "--patch")
    counts, _, text = repository.run("diff-tree", *flags, OF_A_LANDING, commit, "--").partition(b"\0\0")
    pieces = re.split(r"(?m)^(?=diff --git )", text.decode(errors="replace"))[1:]
    # A file that becomes a link has two patches, under equal headers.
    patches = ("".join(same) for _, same in groupby(pieces, lambda piece: piece.partition("\n")[0]))
    fields = iter(os.fsdecode(counts).split("\0"))
    for patch in patches:
        added, removed, path = next(fields).split("\t", 2)
        was, path = (None, path) if path else (repository.from_project(next(fields)), next(fields))
        lines = (0, 0) if added == "-" else (int(added), int(removed))
        yield FileDiff(repository.from_project(path), was, *lines, patch)
