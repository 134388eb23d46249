"""b2m's own commits and merges in a clone. They are stored in the lender, so they outlast the clone."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from b2m.checkout.clone import Clone
from b2m.system.errors import Refusal
from b2m.system.files import delete
from b2m.system.git import GitFailed, Repository, detached_head
from b2m.system.merging import united, with_only
from b2m.system.porcelain import Porcelain

_OTHER_INDEX = ".git/other-index"


def merge(clone: Clone, commit: str, message: str, worded: Callable[[str], str] = str) -> list[str]:
    """Merge a commit into HEAD, or leave HEAD as it is and return the files in conflict.

    Anything but a single commit on top of HEAD gets a merge commit, so each first parent is a tree that was checked.
    Only then is its message `worded`.
    """
    git, head = clone.git(), head_of(clone)
    if clone.repository.commit(f"{commit}^") == head:
        git.reset("--quiet", "--hard", commit)
    elif conflicts := _merge_files(clone, commit):
        git.reset("--quiet", "--hard")
        return conflicts
    elif clone.repository.commit("MERGE_HEAD"):
        git.reset("--quiet", _commit_tree(clone, git.write_tree(), [head, commit], worded(message)))
    return []


def pick(clone: Clone, base: str, commit: str, unite: Iterable[str] = ()) -> list[str]:
    """Stage what `commit` has changed since `base`, or leave all as it is and return the files in conflict.

    Nothing of `base` itself comes along, as the branch may have dropped that since. Where it clashes in one of
    the project's files to `unite`, both sides are kept.
    """
    git = clone.git()
    whole = git.commit_tree("--no-gpg-sign", "-p", base, "-m", "All of the work", f"{commit}^{{tree}}")
    conflicts = _conflicts(clone, lambda: git.cherry_pick("--no-commit", "--strategy=ort", whole))
    repository = clone.repository
    for path in (path for path in unite if repository.prefix + path in conflicts):
        delete(file := clone.top / repository.prefix / path)
        file.write_bytes(united(*(repository.file_at(each, path) for each in (base, "HEAD", commit))))
        git.add("--", *_literal([repository.prefix + path]))
        conflicts.remove(repository.prefix + path)
    if conflicts:
        git.reset("--quiet", "--hard")
    return conflicts


def pick_alone(clone: Clone, base: str, commit: str) -> list[str]:
    """`pick`, out of order. Where git keeps both sides, as in a changelog, it would bring the lines next to the new."""
    git, repository = clone.git(), clone.repository
    before = git.write_tree()
    if conflicts := pick(clone, base, commit):
        return conflicts
    for path in repository.fields(
        "diff-index", "--cached", "-z", "--name-only", before, "--", ":(top,attr:merge=union)"
    ):
        versions = (base, commit, before, git.write_tree())
        old, new, ours, merged = (repository.file_at(each, repository.from_project(path)) for each in versions)
        if (own := with_only((old, new), ours, merged)) != merged:
            delete(file := clone.top / path)
            file.write_bytes(own)
            git.add("--", *_literal([path]))
    return []


def commit_staged(clone: Clone, message: str, *merged: str) -> str:
    """Move HEAD to a commit of what is staged, even if that is nothing. `merged` are further parents."""
    commit = _commit_tree(clone, clone.git().write_tree(), ["HEAD", *merged], message)
    move_head(clone, commit)
    return commit


def move_head(clone: Clone, commit: str) -> None:
    """Only HEAD moves, so the index and the files must hold the commit already."""
    delete(head := clone.repository.own_folder / "HEAD")
    head.write_text(f"{commit}\n")


def amend_line(clone: Clone, base: str, additions: Mapping[str, Iterable[str]]) -> list[str]:
    """Make a line of commits on top of `base` anew, with files from the disk added. No ref moves.

    `additions` has each commit, oldest first, with the paths from the top that it gains.
    """
    git, line, paths = clone.git(), [base], list[str]()
    for commit, added in additions.items():
        if paths := [*paths, *added]:
            git.read_tree(commit)
            git.add("--force", "--", *_literal(paths))
            message = clone.repository.run("cat-file", "commit", commit).decode().partition("\n\n")[2]
            commit = _commit_tree(clone, git.write_tree(), line[-1:], message)
        line.append(commit)
    return line[1:]


class LeftOut(Struct, frozen=True):
    """The part of some work that clashed, in `files` by their paths from the top.

    `diff` would add each clash to the files, between conflict markers. `whole` names all of the work for `git diff`.
    """

    files: list[str]
    diff: str
    whole: str


def lay_over(clone: Clone, commit: str) -> LeftOut | None:
    """Merge a commit into the files, uncommitted. Only the lines that clash stay as they are, or a file with none.

    Its ignored files are staged, or they would be no part of the next commit.
    """
    git, head, left_out = clone.git(), head_of(clone), None
    if files := _merge_files(clone, commit):
        git.add("--", *_literal(files))
        marked = git.write_tree()
        git.reset("--quiet", "--hard")
        if whole_files := _literal(_merge_files(clone, commit, "--strategy-option=ours")):
            git.add("--", *whole_files)
            git.restore("--staged", "--worktree", f"--source={head}", "--", *whole_files)
        plain = ("--no-ext-diff", "--no-color", "--unified=3", "--submodule=short")
        diff = clone.repository.run("diff", *plain, git.write_tree(), marked).decode(errors="replace")
        left_out = LeftOut(files, diff, f"{head[:12]}...{commit[:12]}")
    forced = added_by_force(clone, head)
    git.reset("--quiet")
    _stage_ignored(clone, git, forced)
    return left_out


def replay(clone: Clone, commit: str, base: str, message: str) -> str:
    """What a commit changed, as a commit on top of `base`, which the files then hold. Where the two clash, it wins."""
    git = clone.git()
    git.reset("--quiet", "--hard", base)
    if conflicts := _literal(_merge_files(clone, commit, "--strategy-option=theirs")):
        git.add("--", *conflicts)
    replayed = _commit_index(clone, base, message)
    git.reset("--quiet", replayed)
    return replayed


def commit_all(clone: Clone, parent: str, message: str, forced: Iterable[str], left_out: Sequence[str]) -> str:
    """A commit of all the files on top of `parent`, or `parent` itself if they are alike. No ref moves.

    It has the ignored files that are `forced`, and not what is `left_out`. Submodules stay as `parent` has them.
    """
    _stage_all(clone, git := clone.git(), forced)
    if left_out or any(b"__pycache__" in path for path in clone.differing(parent)):
        git.reset("--quiet", "--no-refresh", parent, "--", ":(glob)**/__pycache__/**", *_literal(left_out))
    return _commit_index(clone, parent, message)


def tree_of_files(clone: Clone, base: str) -> str:
    """A tree of all the files in a checkout of `base`. The index, which says what ignored ones count, is kept."""
    delete(index := clone.top / _OTHER_INDEX)
    shutil.copy2(clone.index, index)
    _stage_all(clone, git := _with_other_index(clone), added_by_force(clone, base))
    return str(git.write_tree())


def added_by_force(clone: Clone, start: str) -> list[str]:
    """The ignored files that the index has, and the commit `start` lacks."""
    repository, new = clone.repository, ("--cached", "--name-only", "--no-renames", "--diff-filter=AU", "-z")
    added = set(repository.fields("diff-index", *new, start, "--"))
    ignored = repository.fields("ls-files", "-z", "--cached", "--ignored", "--exclude-standard") if added else []
    return [path for path in ignored if path in added]


def commit_files(clone: Clone, parent: str, message: str, paths: Iterable[str]) -> str:
    """A commit of some files, by their paths from the top, on top of `parent`. No ref moves."""
    git = clone.git()
    # To ask is cheaper than to write a large index.
    if clone.differing(parent):
        git.reset("--quiet", "--no-refresh", parent, "--", ":/")
    git.add("--force", "--", *_literal(paths))
    return _commit_index(clone, parent, message)


def commit_trees(clone: Clone, parent: str, message: str, trees: Iterable[str], left_out: Iterable[str]) -> str:
    """A commit of the files of some trees together, on top of `parent`. No ref moves, and the index stays as it is."""
    git = _with_other_index(clone)
    git.read_tree(*trees)
    git.reset("--quiet", "--no-refresh", parent, "--", ":(glob)**/__pycache__/**", *_literal(left_out))
    return _commit_index(clone, parent, message, git)


def part_of(clone: Clone, parent: str, commit: str, paths: Iterable[str]) -> str:
    """A commit on top of `parent` with some paths from the top as `commit` has them. No ref moves, nor the index."""
    git = _with_other_index(clone)
    git.read_tree(parent)
    if chosen := _literal(paths):
        git.reset("--quiet", "--no-refresh", commit, "--", *chosen)
    return _commit_index(clone, parent, "Part of the work", git)


def with_parents(clone: Clone, commit: str, other: str, message: str) -> str:
    """A merge of two commits that has the files of the first. No ref moves."""
    return _commit_tree(clone, f"{commit}^{{tree}}", [commit, other], message)


def check_signing(clone: Clone) -> None:
    """Refuse if commits are to be signed, and cannot be."""
    if clone.lender.signs:
        try:
            _commit_tree(clone, "HEAD^{tree}", [], "Try the signing key")
        except GitFailed as failure:
            remedy = f"Unlock the key for as long as the run will take, or turn that setting off.\n{failure}"
            raise Refusal("commit.gpgSign is set, but git cannot sign, so no work could be kept.", remedy) from None


def head_of(clone: Clone) -> str:
    return detached_head(clone.repository.own_folder) or clone.repository.text("rev-parse", "HEAD")


def tree_of(clone: Clone, commit: str) -> str:
    """Of a commit that the lender has, given by its id."""
    return clone.lender.repository.about([commit], "rev-parse", f"{commit}^{{tree}}").decode().strip()


def set_branch(repository: Repository, branch: str, commit: str | None) -> None:
    """Point one of b2m's own branches at a commit, or delete it."""
    git, ref = Porcelain(repository.top), f"refs/heads/{branch}"
    if commit:
        git.update_ref(ref, commit)
    else:
        with suppress(GitFailed):  # A branch that stays is only clutter, which `b2m prune` removes.
            git.update_ref("-d", ref)


def _merge_files(clone: Clone, commit: str, *options: str) -> list[str]:
    """Merge into the index and the files. Returns those in conflict."""
    settled = ("--no-commit", "--no-ff", "--no-autostash", "--no-verify-signatures", "--no-squash", "--strategy=ort")
    return _conflicts(clone, lambda: clone.git().merge("--quiet", *settled, *options, commit))


def _conflicts(clone: Clone, merging: Callable[[], object]) -> list[str]:
    try:
        merging()
    except GitFailed:
        if not (stages := clone.repository.fields("ls-files", "-z", "--unmerged")):
            raise
        return list(dict.fromkeys(stage.partition("\t")[2] for stage in stages))
    return []


def _with_other_index(clone: Clone) -> Porcelain:
    git = clone.git()
    git.update_environment(GIT_INDEX_FILE=str(clone.top / _OTHER_INDEX))
    return git


def _stage_all(clone: Clone, git: Porcelain, forced: Iterable[str]) -> None:
    # Git would add a folder that has a `.git` as a link to a commit that nobody else has, and not as its files.
    while nested := [
        path for path in clone.repository.fields("ls-files", "-z", "--others", "--exclude-standard") if path[-1] == "/"
    ]:
        for path in nested:
            delete(clone.top / path / ".git")
    git.add("--all")
    _stage_ignored(clone, git, forced)


def _stage_ignored(clone: Clone, git: Porcelain, paths: Iterable[str]) -> None:
    """What `setup` made is nobody's work, even if it was added by force."""
    there = (path for path in paths if _is_there(clone.top / path))
    if present := [path for path in there if not clone.manifest.is_as_made(clone.top, os.fsencode(path))]:
        with tempfile.TemporaryFile() as listing:  # They can be too many for arguments.
            listing.write(os.fsencode("".join(f"{path}\0" for path in present)))
            listing.seek(0)
            git.update_index("--add", "-z", "--stdin", istream=listing)


def _commit_index(clone: Clone, parent: str, message: str, git: Porcelain | None = None) -> str:
    tree = (git or clone.git()).write_tree()
    is_same = tree == tree_of(clone, parent)
    return parent if is_same else _commit_tree(clone, tree, [parent], message)


def _commit_tree(clone: Clone, tree: str, parents: Sequence[str], message: str) -> str:
    return clone.lender.commit_tree(clone.top, tree, parents, message)


def _is_there(file: Path) -> bool:
    """Whether it is a file or a link that git could take, so one that lies behind no link."""
    return (os.path.isfile(file) or os.path.islink(file)) and os.path.realpath(file.parent) == str(file.parent)


def _literal(paths: Iterable[str]) -> list[str]:
    return [f":(literal){path}" for path in paths]
