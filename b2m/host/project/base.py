"""A change's base, and what has changed since."""

import os
import posixpath
import re
from collections.abc import Callable, Container, Iterator

from msgspec import structs

from b2m.host.git.repository import GitFailed, Repository
from b2m.host.project import loading
from b2m.host.project.project import Project
from b2m.kernel.gates.gate_files import holders
from b2m.kernel.guard.additions import is_conftest
from b2m.kernel.guard.diff import Change, Diff
from b2m.kernel.guard.inline_tests import may_hold_tests
from b2m.kernel.guard.makefiles import is_makefile
from b2m.kernel.guard.manifests import is_manifest
from b2m.kernel.guard.test_side import LOADING_SETTINGS, loaded_by
from b2m.kernel.map.link import link
from b2m.kernel.map.map import Map
from b2m.kernel.messages.errors import Refusal
from b2m.kernel.records.paths import kind_at
from b2m.kernel.records.record_set import RecordSet

# `b2m run` tells an agent's commands where its work began, which with --onto is not on the main branch.
BASE = "B2M_BASE"

_SUBMODULE = "160000"


class NoBase(Refusal):
    pass


def is_null(ref: str | None) -> bool:
    """GitHub names the commit before a branch's first push with zeros."""
    return ref in ("0" * 40, "0" * 64)


def main_branch(repository: Repository, configured: str | None) -> str:
    if configured:
        return configured
    if default := repository.ask("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD"):
        return default.removeprefix("refs/remotes/origin/")
    return "master" if not tips(repository, "main") and tips(repository, "master") else "main"


def find_base(repository: Repository, ref: str | None, configured_main: str | None) -> str:
    """The merge base of HEAD and `ref`, or of HEAD and the main branch, local or origin's, whichever is later."""
    if ref is None and (given := os.environ.get(BASE)) and repository.commit(given):
        ref = given
    if ref is None:
        ref = main_branch(repository, configured_main)
        ends, remedy = tips(repository, ref), 'Fetch it, or name the main branch in b2m.toml: main = "NAME".'
    else:
        ends, remedy = list(filter(None, [repository.commit(ref)])), "Fetch it, or name another ref."
    bases = {base for tip in ends if (base := repository.ask("merge-base", "HEAD", tip))}
    if len(bases) > 1:
        return repository.run("rev-list", "--date-order", "--max-count=1", *bases).decode().strip()
    if bases:
        return bases.pop()
    cause = f'"{ref}" shares no history with HEAD' if ends else f'there is no ref "{ref}"'
    if repository.commit("HEAD") is None:
        cause, remedy = f'"{ref}" and HEAD have no commit yet', "Make the first commit."
    elif repository.ask("rev-parse", "--is-shallow-repository") == "true":
        remedy = "This clone is shallow: run `git fetch --unshallow`, or set `fetch-depth: 0` in the workflow."
    raise NoBase(f"Cannot find the base: {cause}.", remedy)


def changes_since(
    repository: Repository, base: str, meanwhile: Callable[[], object] = lambda: None
) -> dict[str, Change]:
    """Every file of the working tree that differs from `base`, by its path from the project: `../x` outside it."""
    return _from_project(repository, _changes(repository, base, meanwhile))


def _from_project(repository: Repository, changes: dict[str, Change]) -> dict[str, Change]:
    if repository.prefix:
        changes = {repository.from_project(path): change for path, change in changes.items()}
    return dict(sorted(changes.items()))


def diff_since(project: Project, base: str, within: str | None = None) -> Diff:
    """The base's map is the working tree's with the changed records put back, so only those are read from git.

    `within` is a commit of the working tree. Changes that it leaves out do not count.
    """
    repository = project.require_repository()
    changes = _committed(repository, base, within) if within else changes_since(repository, base, lambda: project.map)
    gates = _edited_gate_files(project.map, changes) if project.map.settings.additions else ()
    compared = [path for path, change in changes.items() if _is_compared(path, change) or path in gates]
    old = dict.fromkeys(compared) | dict(_old_contents(repository, {path: changes[path] for path in compared}))
    new = {path: _contents(project, path) if changes[path].exists else None for path in compared}
    edits_scripts = any(change.blob and re.search(r"\.[cm]?[jt]sx?$", path) for path, change in changes.items())
    loaded = list(_loaded_by_runners(repository, base)) if edits_scripts else []
    return Diff(project.records, project.map, changes, old, new, loaded)


def staged_records(project: Project, base: str, before: RecordSet) -> Diff:
    """How the index changes the records of `base`, which are `before`. The files must match the index."""
    repository = project.require_repository()
    staged = _listed_by(repository, "diff-index", "--cached", base)
    changes = {path: change for path, change in staged.items() if kind_at(path)}
    old = dict.fromkeys(changes) | dict(_old_contents(repository, changes))
    new = {path: _contents(project, path) if change.exists else None for path, change in changes.items()}
    after = before.having(new)
    return Diff(after, link(after), changes, old, new)


def _committed(repository: Repository, base: str, commit: str) -> dict[str, Change]:
    """What a commit of the working tree changes, and what has changed inside its submodules, which it cannot hold."""
    changes = _listed_by(repository, "diff-tree", "-r", base, commit)
    if (repository.top / ".gitmodules").exists():
        changes |= {path: change for path, change in changes_since(repository, base).items() if change.submodule}
    return dict(sorted(changes.items()))


def _listed_by(repository: Repository, command: str, *arguments: str) -> dict[str, Change]:
    """The changes that one of git's raw diffs gives, by their paths from the project. No file is looked at."""
    fields = repository.fields(command, "-z", "--no-renames", "--ignore-submodules=none", *arguments, "--")
    return _from_project(repository, dict(zip(fields[1::2], map(_change, fields[::2]), strict=True)))


def _change(header: str) -> Change:
    old_mode, new_mode, old, _, status = header[1:].split()
    return Change(None if status == "A" else old, status != "D", opaque=_SUBMODULE in (old_mode, new_mode))


def _is_compared(path: str, change: Change) -> bool:
    """Whether the guard reads a changed file, and does not go by its name alone."""
    if may_hold_tests(path):
        return change.exists and not change.opaque
    return bool(kind_at(path)) or path.endswith(".toml") or is_manifest(path) or is_makefile(path) or is_conftest(path)


def _loaded_by_runners(repository: Repository, commit: str) -> Iterator[str]:
    paths = repository.fields("ls-tree", "-r", "-z", "--name-only", commit)
    wanted = re.compile(rf"{re.escape(repository.prefix)}((?:.*/)?(?:{LOADING_SETTINGS}))")
    settings = [found for path in paths if (found := wanted.fullmatch(path))]
    for found, data in zip(settings, repository.blobs(f"{commit}:{found[0]}" for found in settings), strict=True):
        yield from loaded_by(found[1], data.decode(errors="replace"))


def _edited_gate_files(map_: Map, changes: dict[str, Change]) -> Container[str]:
    edited = [path for path, change in changes.items() if change.blob and not (change.opaque or path.startswith("../"))]
    return holders([*map_.contracts.values(), *map_.laws.values()], edited)


def _old_contents(repository: Repository, changes: dict[str, Change]) -> Iterator[tuple[str, bytes]]:
    for submodule in {change.submodule for change in changes.values()}:
        blobs = {path: change.blob for path, change in changes.items() if change.blob and change.submodule == submodule}
        holder = Repository.find(repository.top / submodule) if submodule else None
        yield from zip(blobs, (holder or repository).blobs(blobs.values()), strict=True)


def _contents(project: Project, path: str) -> bytes:
    """A file that cannot be read compares as one that cannot be parsed."""
    try:
        return loading.read(f"{project.root}/{path}")
    except OSError:
        return b"\xff"


def tips(repository: Repository, branch: str) -> list[str]:
    """Where a branch is, here and on origin."""
    refs = (f"refs/heads/{branch}", f"refs/remotes/origin/{branch}")
    return [tip for ref in refs if (tip := repository.commit(ref))]


def _changes(repository: Repository, base: str, meanwhile: Callable[[], object] = lambda: None) -> dict[str, Change]:
    plain = ("--no-renames", "--no-relative", "--no-abbrev", "--no-ext-diff", "--ignore-submodules=none")
    listing = repository.start("ls-files", "-z", "-v", "--cached", "--others", "--exclude-standard")
    comparison = repository.start("-c", "diff.autoRefreshIndex=true", "diff", "--raw", "-z", *plain, base, "--")
    meanwhile()
    entries, diff = listing.fields(), comparison.fields()
    changes = {}
    for header, path in zip(diff[::2], diff[1::2], strict=True):
        old_mode, new_mode, old, _, _ = header[1:].split()
        if _SUBMODULE not in (old_mode, new_mode):
            changes[path] = _change(header)
        else:
            changes |= _submodule_changes(repository, path, old if old_mode == _SUBMODULE else None)
    for entry in [entry for entry in entries if entry[0] != "H"]:
        tag, path = entry[0], entry[2:].rstrip("/")
        if tag == "?" and path not in changes:
            changes[path] = Change(None, True)
        # `git diff` looks past files that were taken out of the index, or marked assume-unchanged or skip-worktree.
        elif (repository.top / path).is_file() and (old_blob := repository.ask("rev-parse", f"{base}:{path}")):
            changes.pop(path, None)
            if old_blob != repository.ask("hash-object", "--", path):
                changes[path] = Change(old_blob, True)
        # A file that is gone under skip-worktree is only outside a sparse checkout.
        elif tag == "h" and not os.path.lexists(repository.top / path):
            changes[path] = Change(repository.ask("rev-parse", f"{base}:{path}"), False)
    return changes


def _submodule_changes(repository: Repository, path: str, commit: str | None) -> dict[str, Change]:
    """The files that changed inside a submodule or, where that cannot be known, the submodule as one file."""
    folder = repository.top / path
    inner = Repository.find(folder) if commit and os.path.lexists(folder / ".git") else None
    try:
        if inner and commit:
            return {
                f"{path}/{name}": structs.replace(change, submodule=posixpath.join(path, change.submodule))
                for name, change in _changes(inner, commit).items()
            }
    except GitFailed:
        pass  # It lacks the commit. As one file, it counts as changed for every gate that reaches into it.
    return {path: Change(commit, folder.exists(), opaque=True)}
