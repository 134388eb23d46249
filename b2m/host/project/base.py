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
from b2m.kernel.map.map import Map
from b2m.kernel.messages.errors import Refusal
from b2m.kernel.records.paths import kind_at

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


def changes_since(repository: Repository, base: str, meanwhile: Callable[[], object] = object) -> dict[str, Change]:
    """Every file of the working tree that differs from `base`, by its path from the project: `../x` outside it."""
    return _from_project(repository, _changes(repository, base, meanwhile))


def _from_project(repository: Repository, changes: dict[str, Change]) -> dict[str, Change]:
    if prefix := repository.prefix:
        changes = {posixpath.relpath(f"/{path}", f"/{prefix}"): change for path, change in changes.items()}
    return dict(sorted(changes.items()))


def diff_since(project: Project, base: str, within: str | None = None) -> Diff:
    """The base's map is the working tree's with the changed records put back, so only those are read from git.

    `within` is a commit of the working tree. Changes that it leaves out do not count.
    """
    repository = project.require_repository()
    changes = changes_since(repository, base, meanwhile=lambda: project.map)
    if within:
        committed = repository.fields("diff", "-z", "--name-only", "--no-renames", "--no-relative", base, within)
        names = {posixpath.relpath(f"/{path}", f"/{repository.prefix}") for path in committed}
        changes = {path: change for path, change in changes.items() if path in names or change.submodule}
    return _diff(project, base, changes)


def staged_records(project: Project, base: str) -> Diff:
    """The records that the index changes since `base`, in a checkout that matches its index. No other file counts."""
    repository = project.require_repository()
    fields = repository.fields("diff-index", "--cached", "-z", "--no-renames", base, "--")
    staged = {path: _change(header) for header, path in zip(fields[::2], fields[1::2], strict=True)}
    return _diff(
        project, base, {path: each for path, each in _from_project(repository, staged).items() if kind_at(path)}
    )


def _change(header: str) -> Change:
    _, _, old, _, status = header.split()
    return Change(None if status == "A" else old, status != "D")


def _diff(project: Project, base: str, changes: dict[str, Change]) -> Diff:
    repository = project.require_repository()
    gates = _edited_gate_files(project.map, changes) if project.map.settings.additions else ()
    compared = [path for path, change in changes.items() if _is_compared(path, change) or path in gates]
    old = dict.fromkeys(compared) | dict(_old_contents(repository, {path: changes[path] for path in compared}))
    new = {path: _contents(project, path) if changes[path].exists else None for path in compared}
    edits_scripts = any(change.blob and re.search(r"\.[cm]?[jt]sx?$", path) for path, change in changes.items())
    loaded = list(_loaded_by_runners(repository, base)) if edits_scripts else []
    return Diff(project.records, project.map, changes, old, new, loaded)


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


def _changes(repository: Repository, base: str, meanwhile: Callable[[], object] = object) -> dict[str, Change]:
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
        pass
    return {path: Change(commit, folder.exists(), opaque=True)}
