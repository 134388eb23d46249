"""Making commits in a temporary worktree."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from b2m.host.git.porcelain import Porcelain
from b2m.host.git.repository import GitFailed, Repository
from b2m.host.project.project import Project
from b2m.kernel.records.paths import LOG


def merge(repository: Repository, commit: str, message: str) -> list[str]:
    """Merge a commit into HEAD, or leave HEAD as it is and return the files in conflict.

    Anything but a single commit on top of HEAD gets a merge commit, so each first parent is a tree that was checked.
    """
    git = _merging(repository)
    direct = repository.commit(f"{commit}^") == repository.commit("HEAD")
    try:
        git.merge("--quiet", "--no-edit", "--ff-only" if direct else "--no-ff", "--message", message, commit)
    except GitFailed:
        if not (conflicts := _conflicts(repository)):
            raise
        git.reset("--quiet", "--hard")
        return conflicts
    return []


def lay_over(repository: Repository, commit: str) -> str:
    """Merge a commit into the files, uncommitted. Those in conflict stay as they are, and their diff is returned."""
    git, head = _merging(repository), repository.run("rev-parse", "HEAD").decode().strip()
    conflicts = []
    try:
        git.merge("--quiet", "--no-commit", "--no-ff", commit)
    except GitFailed:
        if not (conflicts := [f":(literal){path}" for path in _conflicts(repository)]):
            raise
        git.add("--", *conflicts)
        git.restore("--staged", "--worktree", f"--source={head}", "--", *conflicts)
    git.reset("--quiet")
    if not conflicts:
        return ""
    return repository.run("diff", "--no-ext-diff", "--no-color", f"{head}...{commit}", "--", *conflicts).decode(
        errors="replace"
    )


def commit_all(repository: Repository, parent: str, message: str, leaving_out: Iterable[str] = ()) -> str:
    """A commit of the whole working tree on top of `parent`, or `parent` itself if they are alike. No ref moves."""
    git = Porcelain(repository.top)
    try:
        git.add("--all", "--ignore-errors")
    except GitFailed:
        # Git refuses a repository that has no commit. If it has no files either, nothing is lost.
        for path in repository.fields("ls-files", "-z", "--others", "--modified", "--exclude-standard"):
            if not path.endswith("/") or any(each.name != ".git" for each in (repository.top / path).iterdir()):
                raise
    git.reset("--quiet", parent, "--", ":(glob)**/__pycache__/**", *(f":(literal){path}" for path in leaving_out))
    return _commit_index(repository, parent, message)


def commit_files(project: Project, parent: str, message: str, paths: Iterable[str]) -> str:
    """A commit of some of a project's files on top of `parent`. No ref moves."""
    git = Porcelain(project.root)
    git.reset("--quiet", parent, "--", ":/")
    git.add("--force", "--", *(f":(literal){path}" for path in paths))
    return _commit_index(project.require_repository(), parent, message)


def commit_records(project: Project, files: Mapping[str, bytes], message: str) -> str:
    """Write some records in a scratch checkout, and move its HEAD to a commit that adds them."""
    project.write(files)
    commit = commit_files(project, "HEAD", message, files)
    Porcelain(project.root).reset("--quiet", commit)
    return commit


def with_parents(repository: Repository, commit: str, other: str, message: str) -> str:
    """A merge of two commits that has the files of the first. No ref moves."""
    git = Porcelain(repository.top, *_identity(repository.common_folder))
    return str(git.commit_tree(f"{commit}^{{tree}}", "-p", commit, "-p", other, "-m", message))


def submodule_patch(repository: Repository, base: str) -> bytes:
    """All that changed inside the submodules since `base`. No commit of the repository itself can hold that."""
    if not (repository.top / ".gitmodules").is_file():
        return b""
    script = (
        'git add --all; git diff --cached --binary --no-ext-diff --no-color --src-prefix="a/$sm_path/"'
        f' --dst-prefix="b/$sm_path/" "$(git -C "$toplevel" rev-parse "{base}:$sm_path")" || :'
    )
    with suppress(GitFailed):
        return repository.run("submodule", "foreach", "--quiet", script)
    return b""


def set_branch(repository: Repository, branch: str, commit: str | None) -> None:
    """Point one of b2m's own branches at a commit, or delete it."""
    git, ref = Porcelain(repository.top), f"refs/heads/{branch}"
    if commit:
        git.update_ref(ref, commit)
    else:
        with suppress(GitFailed):  # A branch that stays is only clutter, which `b2m prune` removes.
            git.update_ref("-d", ref)


def _merging(repository: Repository) -> Porcelain:
    """Git, told to join both sides' lines of the deprecations log."""
    attributes = repository.own_folder / "b2m-attributes"
    attributes.write_text(f"**/{LOG} merge=union\n")
    return Porcelain(repository.top, *_identity(repository.common_folder), f"core.attributesFile={attributes}")


def _conflicts(repository: Repository) -> list[str]:
    return repository.fields("diff", "-z", "--name-only", "--diff-filter=U")


def _commit_index(repository: Repository, parent: str, message: str) -> str:
    git = Porcelain(repository.top, *_identity(repository.common_folder))
    tree = git.write_tree()
    if tree == repository.ask("rev-parse", f"{parent}^{{tree}}"):
        return parent
    return str(git.commit_tree(tree, "-p", parent, "-m", message))


@cache
def _identity(common_folder: Path) -> tuple[str, ...]:
    """The settings that let a commit be made where git does not know who the user is."""
    try:
        for role in ("AUTHOR", "COMMITTER"):
            Porcelain(common_folder).var(f"GIT_{role}_IDENT")
    except GitFailed:
        return "user.name=b2m", "user.email=b2m@localhost"
    return ()
