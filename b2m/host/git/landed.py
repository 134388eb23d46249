"""Finding attempts in a history. An attempt lands as a new commit, whose trailer names the one that kept it."""

import os
from collections.abc import Collection

from b2m.host.git.repository import Repository
from b2m.kernel.history.message import WORK, trailer
from b2m.kernel.runs.jobs import BRANCHES


def kept_branches(repository: Repository, remote: str | None = None, *filters: str) -> dict[str, str]:
    """The commit of each branch that keeps an attempt's work, here or as last fetched from `remote`."""
    places = ["refs/heads/", *([f"refs/remotes/{remote}/"] if remote else [])]
    found: dict[str, str] = {}
    # In this order, a branch that is pushed and then deleted here is seen at least once.
    for place in places:
        listing = repository.run("for-each-ref", "--format=%(refname) %(objectname)", *filters, f"{place}{BRANCHES}/")
        found = dict(line.removeprefix(place).split() for line in os.fsdecode(listing).splitlines()) | found
    return found


def messages(repository: Repository, key: str, *span: str) -> dict[str, str]:
    """The message of each commit in a span that has the trailer `key`, oldest first."""
    plain = ("--reverse", "--topo-order", "--no-commit-header", "--encoding=UTF-8", "--format=%H%n%B%x00")
    listing = repository.run("rev-list", *plain, f"--grep=^{key}: ", *span, "--").decode(errors="replace")
    return dict(entry.lstrip().partition("\n")[::2] for entry in listing.split("\0")[:-1])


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
    oldest = repository.ask("merge-base", "--octopus", *forks) if forks else None
    since = messages(repository, WORK, *tips, *([f"^{oldest}"] if oldest else []))
    return waiting - {trailer(message, WORK) for message in since.values()}
