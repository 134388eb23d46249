"""Submodules: which ones a commit pins, checking them out in a clone, and what has changed inside them."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from b2m.checkout.git_folder import Lender
from b2m.system.files import delete
from b2m.system.git import GITLINK, GitFailed, Repository
from b2m.system.porcelain import Porcelain


def declared(repository: Repository, commit: str) -> dict[str, str]:
    """The name of each submodule that a commit's `.gitmodules` lists, by its path."""
    if not (blob := repository.object_at(commit, ".gitmodules", "blob")):
        return {}
    try:
        listing = repository.ask("config", "--null", "--blob", blob, "--get-regexp", r"^submodule\..*\.path$")
    except GitFailed as failure:
        if "bad config line" not in failure.message:
            raise
        return {}  # A malformed file declares nothing, and must not keep the work beside it from being saved.
    entries = (entry.partition("\n") for entry in (listing or "").split("\0") if entry)
    return {path: key.removeprefix("submodule.").removesuffix(".path") for key, _, path in entries}


def pinned(repository: Repository, commit: str) -> Iterator[tuple[str, str, str]]:
    """The path, name and commit of each submodule. A stale entry of `.gitmodules` has no commit, and is passed over."""
    if names := declared(repository, commit):
        for entry in repository.fields("--literal-pathspecs", "ls-tree", "-z", commit, "--", *names):
            header, _, path = entry.partition("\t")
            if header.startswith(GITLINK) and path in names:
                yield path, names[path], header.split()[2]


def undeclared(repository: Repository, old: str, new: str) -> list[str]:
    """The links to commits that a change adds or moves, and that `.gitmodules` does not list."""
    fields = repository.fields("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", old, new, "--")
    links = [path for header, path in zip(fields[::2], fields[1::2], strict=True) if header.split()[1] == GITLINK]
    return [path for path in links if path not in declared(repository, new)]


def unpushed(repository: Repository, old: str | None, new: str) -> list[str]:
    """The submodules, nested ones too, that a change pins to a commit which only this machine is known to have.

    One whose commit is not here passes, as a clone can only have been checked out by fetching it.
    """
    before = {path: id for path, _, id in pinned(repository, old)} if old else {}
    found = []
    for path, _, id in pinned(repository, new):
        if id != before.get(path) and (inner := _holder(repository, path, id)):
            found += [] if _is_pushed(inner, id) else [path]
            found += [f"{path}/{nested}" for nested in unpushed(inner, before.get(path), id)]
    return found


def check_out_submodules(lender: Lender, top: Path, commit: str) -> None:
    """From the lender's copy where there is one: that needs no network, and has the commits that were never pushed."""
    for path, _, id in pinned(Repository.of_clone(top), commit):
        delete(top / path)
        (top / path).mkdir()
        if inner := _lender_of(lender, path, id):
            with suppress(GitFailed):  # This only lets `git submodule` list it. An entry with no URL cannot be.
                Porcelain(top).submodule("init", "--quiet", "--", path)
            inner.write_git_folder(top / path, id)
            Porcelain(top / path).reset("--quiet", "--hard")
            check_out_submodules(inner, top / path, id)
        else:
            Porcelain(top).submodule("update", "--quiet", "--init", "--recursive", "--checkout", "--", path)


def submodule_patch(lender: Lender, top: Path, base: str, prefix: str = "") -> bytes:
    """All that changed inside the submodules since `base`, which no commit of the clone itself can hold.

    Each gets a new `.git` first. One that the lender lacks cannot, so it loses its `.git`, and its changes go unseen.
    """
    found = b""
    for path, _, id in pinned(lender.repository, base):
        folder = top / path
        if not folder.is_dir() or folder.resolve() != folder:
            continue
        if not (inner := _lender_of(lender, path, id)):
            delete(folder / ".git")
            continue
        inner.write_git_folder(folder, id)
        git, inside = Porcelain(folder), f"{prefix}{path}/"
        git.reset("--quiet")
        found += submodule_patch(inner, folder, id, inside)
        git.add("--all")
        plain = ("--cached", "--binary", f"--src-prefix=a/{inside}", f"--dst-prefix=b/{inside}")
        found += git.diff_index(*plain, id, stdout_as_string=False, strip_newline_in_stdout=False)
    return found


def _lender_of(lender: Lender, path: str, commit: str) -> Lender | None:
    inner = _holder(lender.repository, path, commit)
    return Lender(inner) if inner else None


def _is_pushed(repository: Repository, commit: str) -> bool:
    """A release's tag may be on no branch, and only the remote can say if it has a tag."""
    if repository.text("for-each-ref", "--count=1", "--contains", commit, "refs/remotes"):
        return True
    return any(commit in repository.text("ls-remote", remote).split() for remote in repository.text("remote").split())


def _holder(repository: Repository, path: str, commit: str) -> Repository | None:
    """The submodule at a path, if it is checked out and has the commit."""
    folder = repository.top / path
    inner = Repository.find(folder) if (folder / ".git").exists() else None
    return inner if inner and inner.commit(commit) else None
