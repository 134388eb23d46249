"""A person's checkout of a branch: where it is, and whether the branch may be moved under it.

`git worktree list` cannot tell. It shows no branch during a rebase, and for a submodule it gives the git folder.
"""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from subprocess import PIPE, Popen
from typing import IO

from b2m.system.errors import Refusal, listed
from b2m.system.files import delete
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
# What `git read-tree` says of a person's work that got in the way at the last moment.
IN_THE_WAY = ("would be overwritten", "would be removed", "not uptodate", "would lose", "index.lock': File exists")
_NO_ROOM = re.compile(r"no space left|quota exceeded|unable to write|couldn't write", re.IGNORECASE)


class Busy(Refusal):
    """The branch cannot be moved for now, as a person's checkout of it is in use or has no room."""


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
    diff = ("-c", "diff.autoRefreshIndex=true", "diff", "-z", "--name-status", "--no-renames", "--ignore-submodules")

    def differing(*arguments: str) -> dict[str, str]:
        fields = checkout.fields(*diff, *arguments, "--")
        return dict(zip(fields[1::2], fields[::2], strict=True))

    changed, staged = _changed(checkout, old, new), differing("--cached")
    mine = {path for path in differing("--diff-filter=MT") if path in changed}
    if both := staged.keys() & changed:
        mine |= both & differing("--cached", new).keys()
    unmerged = {path for path, status in staged.items() if status == "U"}
    added = [path for path, status in changed.items() if status == "A" and _is_taken(checkout.top, path)]
    return sorted(unmerged | mine | (_displacing(checkout, new, added) if added else set()))


def _changed(checkout: Repository, old: str, new: str) -> dict[str, str]:
    """Git's letter for each path in which two commits differ."""
    plain = ("-r", "-z", "--name-status", "--no-renames", "--ignore-submodules")
    fields = os.fsdecode(checkout.about([old, new], "diff-tree", *plain, old, new, "--")).split("\0")[:-1]
    return dict(zip(fields[1::2], fields[::2], strict=True))


def _is_taken(top: Path, path: str) -> bool:
    """Whether anything is at a path, or in the place of a folder on the way to it."""
    return os.path.lexists(top / path) or any(_is_no_folder(top / folder) for folder in Path(path).parents[:-1])


def _displacing(checkout: Repository, new: str, added: list[str]) -> set[str]:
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

    return set(filter(displaces, added))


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
    them gives the word to commit, so the two stay together even if b2m is killed. If git fails partway, as on a
    full disk, the files are put back.
    """
    tree = old or checkout.run("mktree").decode().strip()
    env = unlocated_environment() | OWN_VARIABLES | {"OLD": tree, "NEW": new}

    def start(*command: str, stdout: int | IO[bytes] = PIPE) -> Popen[bytes]:
        return Popen(command, cwd=checkout.top, env=env, stdin=PIPE, stdout=stdout, stderr=PIPE, start_new_session=True)

    said = b""
    with ExitStack() as stack:
        transaction = stack.enter_context(start(*GIT, "update-ref", "-m", "b2m land", "--stdin"))
        assert transaction.stdin
        assert transaction.stdout
        transaction.stdin.write(os.fsencode(f"start\nupdate {ref} {new} {old or '0' * len(new)}\nprepare\n"))
        transaction.stdin.flush()
        undo = None
        if b"prepare: ok\n" in transaction.stdout:
            if checkout.ask("symbolic-ref", "--quiet", "HEAD") == ref:
                undo = stack.enter_context(_undoable(checkout, tree, new))
                said = start("sh", "-c", _FOLLOW, "sh", *GIT, stdout=transaction.stdin).communicate()[1]
            else:
                said = b"Its checkout has just been switched to another branch."
        # Without that word, the end of its input aborts the transaction.
        answer, complaint = transaction.communicate()
        if b"commit: ok" in answer:
            return
        words = (said + complaint).decode(errors="replace").strip()
        # Git looks for work in its way before it writes any file, and that work must stay.
        if undo and not any(sign in words for sign in IN_THE_WAY):
            undo()
    if _NO_ROOM.search(words):
        raise _unwritten(checkout, words)
    raise GitFailed(f"git failed in {checkout.top}: {words}")


def _unwritten(checkout: Repository, why: str) -> Busy:
    return Busy(f"Could not write in {checkout.top}, so it is as it was.", f"Make room on its disk.\n{why}")


@contextmanager
def _undoable(checkout: Repository, old: str, new: str) -> Iterator[Callable[[], None]]:
    """Gives a way to put back the index, and the files that a move from `old` to `new` changes.

    Git replaces a file and never writes into it, so a hard link keeps the old one. To put that back takes no room.
    """
    top, folder = checkout.top, checkout.own_folder / "b2m-undo"
    files = [checkout.own_folder / "index", *(top / path for path in _changed(checkout, old, new))]
    kept = {file: folder / str(number) for number, file in enumerate(files) if _is_own_file(file)}
    new_folders = {each for file in files for each in (file, *file.parents) if not _is_own_folder(each)}

    def undo() -> None:
        for file in files:
            if file not in kept and _is_own_file(file):
                file.unlink()
        for each in sorted(new_folders, reverse=True):
            if _is_own_folder(each) and not any(each.iterdir()):
                each.rmdir()
        for file, link in kept.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(link, file)

    try:
        delete(folder)
        folder.mkdir()
        for file, link in kept.items():
            try:
                os.link(file, link, follow_symlinks=False)
            except OSError:  # The git folder is on another disk, or this one has no links.
                shutil.copy2(file, link, follow_symlinks=False)
    except OSError as error:
        delete(folder)
        raise _unwritten(checkout, str(error)) from None
    yield undo
    delete(folder)  # If `undo` has failed, the old files stay here.


def _is_own_file(path: Path) -> bool:
    return _is_own_folder(path.parent) and _is_no_folder(path)


def _is_own_folder(path: Path) -> bool:
    """One that no link leads to."""
    return path.is_dir() and path.resolve() == path
