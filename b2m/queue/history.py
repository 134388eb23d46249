"""Attempts in git's history: the branch that keeps one, and the one commit that it lands as."""

import os
import re
from collections.abc import Collection
from functools import lru_cache
from textwrap import TextWrapper
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct

from b2m.core.base import BRANCHES
from b2m.core.challenge import ChallengeState
from b2m.core.map import Map
from b2m.core.project import Project
from b2m.core.records import Contract
from b2m.guard.diff import Diff
from b2m.system.blocks import one_line
from b2m.system.git import Repository
from b2m.system.text import clipped, printable

CONTRACT, AGENT, WORK, RUN = "B2M-Contract", "B2M-Agent", "B2M-Work", "B2M-Run"
# It names the branch of held work that a person has turned down.
REJECTED = "B2M-Rejected"
# It has `git diff-tree` show what a landing changed, even if that is a merge.
OF_A_LANDING = "--diff-merges=first-parent"
# The subject of the commit that says why the work below it is held.
NOTICE = "Hold this work for `b2m review`"

_MOST_SUBJECT = 200
_WIDTH = 72
_MOST_BODY = 16_000
# Git gives these a meaning at the start of a line, and none after a space: the end of a message, and rebase's orders.
_FOR_GIT = r"---|diff -|Index: |\S+ -{24} >8|(?:fixup|squash|amend)! |b2m-\w+\s*:"
_COMMENT_OR_TRAILER = r"#|[\w-]+\s*:"


class Origin(Struct, frozen=True):
    """The attempt that a change comes from, which began at the commit `base`. A bare submit has no `agent`.

    A `run` that shares its branch is named, which is how runners learn of each other. The `challenge` of the work
    goes wherever that does, so that the guard hears of it whoever lands it.
    """

    contract: str
    base: Annotated[str, Meta(pattern=r"\A[0-9a-f]{40,64}\Z")]
    agent: str | None
    run: str | None = None
    challenge: ChallengeState | None = None


class Source(Struct, frozen=True, kw_only=True):
    """What a landing needs of a notice. `work` is the commit that it was put on, which release 0.2 did not say."""

    origin: Origin | None
    work: str | None = None


_Notice = TypeVar("_Notice", bound=Source)


def of_work(repository: Repository, origin: Origin, diff: Diff, work: str) -> str:
    """`diff` is what the attempt changes, and `work` the commit that kept it until now."""
    name = origin.contract
    old, new = (each.contracts.get(diff.layout.contract_path(name)) for each in (diff.base_records, diff.records))
    own = [diff.records.submissions[path] for path in sorted(diff.new_submissions)]
    notes = [_wrapped(submission.notes) for submission in sorted(own, key=lambda each: each.contract != name)]
    if diff.layout.log in diff.changes:
        notes += (diff.after.deprecations[each].reason for each in diff.retired)
    title = _title(old or new, name)
    subjects = (one_line(each.subject) for each in reversed(own) if each.contract == name)
    title = next(filter(None, subjects), title)
    dead_ends = (diff.records.dead_ends.get(path) for path in diff.changed("dead-end"))
    if not diff.submitted and (reasons := [dead_end.reason for dead_end in dead_ends if dead_end]):
        title, notes = f"Dead end: {title}", reasons + notes
    elif old and new and old.is_placeholder and not new.is_placeholder and name not in diff.submitted:
        read_back = repository.run("rev-list", "-1", "--no-commit-header", "--format=%b", work, "--")
        title, notes = f"State: {title}", [read_back.decode(errors="replace")]
    return _message(title, "\n\n".join(dict.fromkeys(filter(None, notes))), origin, work)


def of_records(origin: Origin, map_: Map, kind: str, text: str) -> str:
    """For an attempt of which only a record lands, such as a dead end."""
    return _message(f"{kind}: {_title(map_.contracts.get(origin.contract), origin.contract)}", text, origin, None)


@lru_cache(maxsize=4)
def recent_subjects(repository: Repository, tip: str, records: tuple[str, ...]) -> list[str]:
    """A few subjects that people gave their work up to the commit `tip`, newest first, to show the project's manner.

    A commit that changes only the paths of `records` is no work, and b2m may have worded it.
    """
    selection = ("--no-merges", "--max-count=8", "--invert-grep", f"--grep=^{CONTRACT}: ", tip)
    paths = (":/", *(f":(top,exclude,literal){repository.prefix}{path}" for path in records))
    listing = repository.run(
        "rev-list", "--no-commit-header", "--encoding=UTF-8", "--format=%s", *selection, "--", *paths
    )
    return [subject[:_MOST_SUBJECT] for subject in listing.decode(errors="replace").splitlines()]


def trailer(message: str, key: str) -> str | None:
    found = re.findall(rf"^{key}: (.+)$", message, re.MULTILINE)
    return found[-1] if found else None


def body(message: str) -> str:
    """What stands between the subject and the trailers."""
    return message.partition("\n")[2].rpartition(f"\n{CONTRACT}: ")[0].strip("\n")


def _wrapped(notes: str) -> str:
    """Agents write a paragraph as one line. One that is indented may be code, and stays."""
    fill = TextWrapper(_WIDTH, break_long_words=False, break_on_hyphens=False).fill
    return "\n".join(line if len(line) <= _WIDTH or line[0].isspace() else fill(line) for line in notes.split("\n"))


def _title(contract: Contract | None, name: str) -> str:
    return (contract and one_line(contract.title)) or name


def _message(title: str, notes: str, origin: Origin, work: str | None) -> str:
    subject = title if len(title) <= _MOST_SUBJECT else f"{title[: _MOST_SUBJECT - 3]}..."
    text = clipped(printable(notes).strip(), _MOST_BODY)
    values = {CONTRACT: origin.contract, AGENT: origin.agent, WORK: work, RUN: origin.run}
    trailers = "\n".join(f"{key}: {one_line(value)}" for key, value in values.items() if value)
    paragraphs = _indented(_FOR_GIT, subject), _indented(f"{_FOR_GIT}|{_COMMENT_OR_TRAILER}", text), trailers
    return "\n\n".join(filter(None, paragraphs))


def _indented(start: str, text: str) -> str:
    return "\n".join(f" {line}" if re.match(start, line, re.IGNORECASE) else line for line in text.split("\n"))


def kept_branches(
    repository: Repository, remote: str | None = None, *filters: str, here: bool = True
) -> dict[str, str]:
    """The commit of each branch that keeps an attempt's work, `here` and as last fetched from `remote`."""
    places = [*(["refs/heads/"] if here else []), *([f"refs/remotes/{remote}/"] if remote else [])]
    found: dict[str, str] = {}
    # In this order, a branch that is pushed and then deleted here is seen at least once.
    for place in places:
        listing = repository.run("for-each-ref", "--format=%(refname) %(objectname)", *filters, f"{place}{BRANCHES}/")
        found = dict(line.removeprefix(place).split() for line in os.fsdecode(listing).splitlines()) | found
    return found


def notice_in(message: str, type: type[_Notice]) -> _Notice | None:
    subject, _, data = message.partition("\n\n")
    try:
        return msgspec.json.decode(data, type=type) if subject == NOTICE else None
    except msgspec.DecodeError:
        return None  # A person wrote it, and it is a commit like any other.


def work_at(repository: Repository, tip: str) -> tuple[str, Origin | None]:
    """The work that a kept branch holds. If that is held, and just as its attempt left it, also that attempt."""
    [message] = texts(repository, "--max-count=1", tip).values()
    if not (notice := notice_in(message, Source)):
        return tip, None
    work, before, after = repository.run("rev-parse", f"{tip}^", f"{tip}^^{{tree}}", f"{tip}^{{tree}}").decode().split()
    # A person may have amended the notice, or rebased the branch.
    return (work, notice.origin) if before == after and notice.work in (work, None) else (tip, None)


def messages(repository: Repository, key: str, *span: str) -> dict[str, str]:
    """The message of each commit in a span that has the trailer `key`, oldest first."""
    return texts(repository, f"--grep=^{key}: ", *span)


def texts(repository: Repository, *selection: str) -> dict[str, str]:
    """The message of each commit that `git rev-list` selects, oldest first."""
    plain = ("--reverse", "--topo-order", "--no-commit-header", "--encoding=UTF-8", "--format=%H%n%B%x00")
    listing = repository.run("rev-list", *plain, *selection, "--").decode(errors="replace")
    return dict(entry.lstrip().partition("\n")[::2] for entry in listing.split("\0")[:-1])


def has_merged(project: Project, holder: str, commit: str) -> bool:
    """Whether `holder` has a commit's work: its history or, after a squash or a rebase, every record that it adds."""
    repository = project.require_repository()

    def records_added(since: str) -> set[str]:
        paths = repository.changed(since, commit, only="A")
        return {path for path in paths if project.layout.kind_at(repository.from_project(path))}

    if (fork := repository.ask("merge-base", holder, commit)) in (None, commit):
        return fork == commit
    added = records_added(str(fork))
    return bool(added) and added.isdisjoint(records_added(holder))


def unlanded(repository: Repository, commits: Collection[str], *tips: str) -> set[str]:
    """Those of the `commits` whose work none of the `tips` has, either as it is or as an attempt's commit.

    Work that landed and was reverted has landed: a person has turned it down, so it must not come back.
    """
    if not (commits and tips):
        return set(commits)
    revisions = "".join(f"{line}\n" for line in (*commits, *(f"^{tip}" for tip in tips)))
    outside = repository.run("rev-list", "--stdin", "--boundary", stdin=revisions.encode()).decode().split()
    if not (waiting := set(commits).intersection(outside)):
        return waiting
    # None of them can have landed before the oldest left the branch.
    forks = {line[1:] for line in outside if line.startswith("-")}
    oldest = repository.ask("merge-base", "--octopus", *forks) if len(forks) > 1 else next(iter(forks), None)
    if {oldest} == set(tips):
        return waiting
    since = messages(repository, WORK, *tips, *([f"^{oldest}"] if oldest else []))
    return waiting - {trailer(message, WORK) for message in since.values()}
