"""What an agent committed and then left out of its files: its stash, and the branches that it went away from.

Git would obey a config in the agent's `.git`, so it is never run there. Only the logs of refs and the objects are read.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from b2m.checkout import commits
from b2m.checkout.clone import Clone
from b2m.system.git import Call, Repository

# Joins the name of an attempt's branch to that of some side work. No attempt's own name holds it.
SEPARATOR = "+"


class SideWork(Struct, frozen=True):
    """A stash entry, or the tip of a branch."""

    kind: str
    commit: str


def fetch(lender: Repository, git_folder: Path) -> list[SideWork]:
    """The side work in an agent's git folder. Its objects are copied to the lender."""
    logs = git_folder / "logs"
    stashed = [SideWork("stash", commit) for commit in _logged(logs / "refs/stash")]
    tips = {commit for log in (logs / "refs/heads").rglob("*") for commit in _logged(log)[-1:]}
    head = _logged(logs / "HEAD")[-1:]

    def ask(*arguments: str, stdin: str = "") -> bytes:
        # Quoted, as a path may hold the colon that parts the entries of this list.
        store = str(git_folder / "objects").replace("\\", "\\\\").replace('"', '\\"')
        return Call(lender.top, arguments, {"GIT_ALTERNATE_OBJECT_DIRECTORIES": f'"{store}"'}).output(stdin.encode())

    new = ask("rev-list", *tips, "--not", *head, "--all", "--").decode().split() if tips.difference(head) else []
    found = [*(SideWork("branch", commit) for commit in new if commit in tips), *stashed]
    if found:
        objects = ask("rev-list", "--objects", "--no-object-names", *(each.commit for each in found), "--not", "--all")
        lender.run("unpack-objects", "-q", stdin=ask("pack-objects", "-q", "--stdout", stdin=objects.decode()))
    return found


def keep(
    clone: Clone, found: Iterable[SideWork], base: str, branch: str, message: str, left_out: list[str]
) -> Iterator[str]:
    """Put each on a branch beside the attempt's, as one commit without the paths that are `left_out`."""
    lender = clone.lender.repository
    for each in found:
        # A stash has the untracked files in its third parent.
        untracked = lender.commit(f"{each.commit}^3") if each.kind == "stash" else None
        start = lender.ask("merge-base", each.commit, base) or base
        commit = commits.commit_trees(clone, start, message, [each.commit, *filter(None, [untracked])], left_out)
        if commit != start:
            name = f"{branch}{SEPARATOR}{each.kind}-{each.commit[:7]}"
            commits.set_branch(lender, name, commit)
            yield name


def _logged(log: Path) -> list[str]:
    """The commits that a ref has been at, oldest first. A link would lead to some other file."""
    is_plain = log.is_file() and log.resolve() == log
    return re.findall(r"(?m)^\w+ (?!0+ )([0-9a-f]{40,64}) ", log.read_text(errors="replace")) if is_plain else []
