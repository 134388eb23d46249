"""A person's checkout of a branch: where it is, and whether the branch may be moved under it.

`git worktree list` cannot tell. It shows no branch during a rebase, and for a submodule it gives the git folder.
"""

import os
from pathlib import Path
from subprocess import PIPE, Popen
from typing import IO

from b2m.system.errors import Refusal, listed
from b2m.system.git import GIT, OWN_VARIABLES, GitFailed, Repository, unlocated_environment

# Files of a git folder that name a branch which an operation will come back to, though HEAD is detached meanwhile.
_CLAIMS = {
    "rebase-merge/head-name": "rebase",
    "rebase-merge/update-refs": "rebase",
    "rebase-apply/head-name": "rebase",
    "BISECT_START": "bisect",
}
# Files that show an operation on whatever branch is checked out.
_MARKS = {
    "rebase-apply/applying": "am",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick` or `git revert",
}


class Busy(Refusal):
    """The branch cannot be moved for now, as a person's checkout of it is in use."""


class Locked(Busy):
    """A git command is at work in the checkout, perhaps only for a moment."""


def idle_checkout(repository: Repository, branch: str, old: str, new: str) -> Repository | None:
    """The checkout that must follow the branch from `old` to `new`, if there is one. Raises `Busy` if it cannot."""
    ref, common, found = f"refs/heads/{branch}", repository.common_folder, None
    for folder in (common, *sorted(common.glob("worktrees/*"))):
        doing = [verb for file, verb in _CLAIMS.items() if {ref, branch} & set(_text(folder / file).split("\n"))]
        if not doing and not _has_checked_out(repository, folder, ref):
            continue
        if not (checkout := _checkout_of(repository, folder, branch)):
            continue
        if doing := doing or [verb for file, verb in _MARKS.items() if (folder / file).exists()]:
            cause = f'A `git {doing[0]}` is in progress on "{branch}" in {checkout.top}.'
            raise Busy(cause, "Its owner must finish it or abort it. Then land again.")
        for lock in (folder / "index.lock", folder / "HEAD.lock"):
            if lock.exists():
                cause = f'A git command holds {lock}, so "{branch}" cannot move. An editor may be open for a commit.'
                raise Locked(cause, "Its owner must let it end, or delete that file if git has crashed.")
        if paths := _in_the_way(checkout, old, new):
            cause = f'Uncommitted work in {checkout.top} is in the way of "{branch}": {listed(paths)}.'
            raise Busy(cause, "Its owner must commit it or move it. Then land again.")
        if found:
            cause = f'"{branch}" is checked out in both {found.top} and {checkout.top}.'
            raise Busy(cause, "Switch one of them to another branch.")
        found = checkout
    return found


def _has_checked_out(repository: Repository, folder: Path, ref: str) -> bool:
    # The file spares a call for each detached scratch checkout. With reftables, it does not hold the true name.
    if not _text(folder / "HEAD").startswith("ref:"):
        return False
    # A failure must not read as "no", or the branch would move and leave its checkout behind.
    current = repository.run(f"--git-dir={folder}", "branch", "--show-current")
    return f"refs/heads/{os.fsdecode(current).strip()}" == ref


def _checkout_of(repository: Repository, folder: Path, branch: str) -> Repository | None:
    """The working tree that a git folder belongs to. A bare repository has none, nor has a deleted worktree."""
    if folder == repository.own_folder:
        return repository
    is_linked, there = folder != repository.common_folder, f"--git-dir={folder}"
    if is_linked:
        top = (folder / _text(folder / "gitdir")).parent
    elif repository.text(there, "rev-parse", "--is-bare-repository") == "true":
        return None
    else:
        top = folder / (repository.ask(there, "config", "core.worktree") or "..")
    if (checkout := Repository.find(top)) and checkout.own_folder == folder.resolve():
        return checkout
    if is_linked and not (folder / "locked").exists() and not (top / ".git").is_file():
        return None
    cause = f'"{branch}" is checked out in a working tree of {folder} that cannot be found from here.'
    raise Busy(cause, "Run b2m in that working tree, or switch it to another branch.")


def _in_the_way(checkout: Repository, old: str, new: str) -> list[str]:
    """The files in conflict, and those that the move would overwrite: edited, staged, untracked or ignored."""
    diff = ("-c", "diff.autoRefreshIndex=true", "diff", "-z", "--name-only", "--no-renames", "--ignore-submodules")

    def differing(*arguments: str) -> set[str]:
        return set(checkout.fields(*diff, *arguments, "--"))

    changed, added = differing(old, new), differing("--diff-filter=A", old, new)
    mine = differing("--diff-filter=MT") | (differing("--cached") & differing("--cached", new))
    # A folder with nothing tracked in it is one entry, which ends in a slash.
    untracked = set(checkout.fields("ls-files", "-z", "--others", "--directory", "--no-empty-directory"))
    holders = {str(folder) for entry in untracked for folder in Path(entry).parents}

    def is_untracked(path: Path) -> bool:
        inside = any(f"{folder}/" in untracked for folder in path.parents)
        return str(path) in untracked or (inside and _is_no_folder(checkout.top / path))

    def displaces(path: str) -> bool:
        """Whether a new file takes the place of an untracked one, or of a folder that holds one."""
        if any(is_untracked(each) for each in (Path(path), *Path(path).parents)):
            return True
        is_folder = path in holders or f"{path}/" in untracked
        is_folder |= any(f"{each}/" in untracked for each in Path(path).parents) and (checkout.top / path).is_dir()
        # A new submodule leaves a folder as it is.
        return is_folder and checkout.object_at(new, path, "blob") is not None

    return sorted(differing("--diff-filter=U") | (changed & mine) | set(filter(displaces, added)))


def _is_no_folder(path: Path) -> bool:
    return path.is_symlink() or path.is_file()


def _text(file: Path) -> str:
    try:
        return os.fsdecode(file.read_bytes()).rstrip("\n")
    except (FileNotFoundError, NotADirectoryError):  # No such operation is under way, or the worktree has just gone.
        return ""


# The arguments are git's command line. `read-tree` takes a file that was only touched for an edited one.
_FOLLOW = """
"$@" update-index -q --ignore-submodules --refresh >/dev/null
"$@" read-tree -m -u --no-recurse-submodules "$OLD" "$NEW" >&2 && echo commit
"""


def swap(checkout: Repository, ref: str, old: str | None, new: str) -> None:
    """Move `ref` from `old` to `new`, with the index and the files. Raises `GitFailed` if it was not at `old`.

    The ref and HEAD are locked first, so nobody can commit or switch while the files change. The process that changes
    them gives the word to commit, so the two stay together even if b2m is killed.
    """
    tree = old or checkout.run("mktree").decode().strip()
    env = unlocated_environment() | OWN_VARIABLES | {"OLD": tree, "NEW": new}

    def start(*command: str, stdout: int | IO[bytes] = PIPE) -> Popen[bytes]:
        return Popen(command, cwd=checkout.top, env=env, stdin=PIPE, stdout=stdout, stderr=PIPE, start_new_session=True)

    said = b""
    with start(*GIT, "update-ref", "-m", "b2m land", "--stdin") as transaction:
        assert transaction.stdin
        assert transaction.stdout
        transaction.stdin.write(os.fsencode(f"start\nupdate {ref} {new} {old or '0' * len(new)}\nprepare\n"))
        transaction.stdin.flush()
        if b"prepare: ok\n" in transaction.stdout:
            if checkout.ask("symbolic-ref", "--quiet", "HEAD") == ref:
                said = start("sh", "-c", _FOLLOW, "sh", *GIT, stdout=transaction.stdin).communicate()[1]
            else:
                said = b"Its checkout has just been switched to another branch."
        # Without that word, the end of its input aborts the transaction.
        answer, complaint = transaction.communicate()
    if b"commit: ok" not in answer:
        raise GitFailed(f"git failed in {checkout.top}: {(said + complaint).decode(errors='replace').strip()}")
