"""Merging what the main branch has gained into another branch, whose own work may have reached it by a squash."""

import os
import shlex

from b2m.host.checkouts.scratch import Scratch
from b2m.host.clones.commits import head_of, merge, with_parents
from b2m.host.git.porcelain import is_ancestor
from b2m.host.git.repository import Repository
from b2m.kernel.messages.errors import Refusal, listed


def caught_up(scratch: Scratch, name: str, tip: str, main_name: str, main: str) -> str:
    """A commit that holds both the branch's `tip` and `main`. No ref moves. Refuses if they conflict."""
    source = scratch.source.require_repository()
    if is_ancestor(source, main, tip):
        return tip
    if is_ancestor(source, tip, main):
        return main
    squashed = _squashed(scratch, tip, main)
    scratch.at(tip)
    theirs = _joined(scratch, main, squashed)
    if conflicts := merge(scratch.clone, theirs, f"Merge {main_name} into {name}"):
        commands = f"`git switch {shlex.quote(name)} && git merge {theirs}`"
        raise Refusal(
            f'"{name}" cannot take in what "{main_name}" has gained: they conflict in {listed(conflicts)}.',
            f"Run {commands}, mend those files, `git add` them and `git commit`. Then run again.",
        )
    return head_of(scratch.clone)


def _squashed(scratch: Scratch, tip: str, main: str) -> str | None:
    """The last commit of the branch whose work the main branch has taken in without its history.

    Each landing adds a record with a name of its own, so the records say which commits to compare. They prove nothing
    of other files, though. The proof is that merging the branch's commit into the main branch's changes nothing.
    """
    source, found = scratch.source.require_repository(), None
    ours, held = list(_added_records(source, main, tip).items()), set[str]()
    for squash, records in _added_records(source, tip, main).items():
        held |= records
        end = next((place for place, (_, added) in enumerate(ours) if not added <= held), len(ours))
        matches = [place for place, (_, added) in enumerate(ours[:end]) if added & records]
        # Commits with no record may have gone into the squash too, or have come after it.
        for commit, _ in reversed(ours[matches[-1] : end] if matches else []):
            if _holds(scratch, _joined(scratch, squash, found), commit):
                found = commit
                break
    return found


def _joined(scratch: Scratch, commit: str, squashed: str | None) -> str:
    """`commit`, with the parent that a squash left out. Git then merges only what came after that."""
    return with_parents(scratch.clone, commit, squashed, "Note a squash merge") if squashed else commit


def _holds(scratch: Scratch, whole: str, part: str) -> bool:
    repository = scratch.at(whole).require_repository()
    return not merge(scratch.clone, part, "Compare") and not repository.run("diff-tree", whole, "HEAD")


def _added_records(repository: Repository, since: str, until: str) -> dict[str, set[str]]:
    """The files that each commit adds under `impl/`, along first parents and oldest first."""
    lines = repository.run("rev-list", "--first-parent", "--parents", "--reverse", f"{since}..{until}").splitlines()
    added: dict[str, set[str]] = {line.split()[0].decode(): set() for line in lines}
    pairs = b"".join(b" ".join(line.split()[:2]) + b"\n" for line in lines)
    compare = ("diff-tree", "--stdin", "-r", "-z", "--name-only", "--diff-filter=A")
    listing = repository.run(*compare, "--", f":(literal){repository.prefix}impl", stdin=pairs)
    commit = ""
    for field in os.fsdecode(listing).split("\0")[:-1]:
        if field in added:
            commit = field
        else:
            added[commit].add(field)
    return added
