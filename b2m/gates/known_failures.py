"""Held-out failures that were seen in this repository. They count also where the tests cannot be run, or are not.

A failure is that of one gate on one state of its inputs, as a cached pass is. So it says nothing of other code, such
as the main branch after an attempt was refused. Records are no part of that state: a new dead end mends nothing.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from b2m.core import holdout
from b2m.core.checks import GateResult, check_of
from b2m.core.map import Map
from b2m.core.project import Project
from b2m.core.tree import Listing, Tree
from b2m.gates.cache import TreeInputs
from b2m.system.files import WriteFailed, write_all, write_lock
from b2m.system.git import Repository
from b2m.system.stamps import digest_of


def states(project: Project, map_: Map) -> dict[str, str]:
    """For each contract with held-out tests, a digest of its check and of its inputs as they are now."""
    if not ((names := map_.with_holdout) and (repository := project.repository)):
        return {}
    tree = TreeInputs(map_, Tree(repository, Listing(repository).paths, {}), project)
    whole = tree.digest_without(project.layout.kind_at)
    contracts = (map_.contracts[name] for name in names)
    return {each.name: digest_of([check_of(each, map_.settings), tree.narrowed(each) or whole]) for each in contracts}


def record(repository: Repository, name: str, seen_at: Collection[str], result: GateResult) -> None:
    """Keep a held-out failure at some states, or forget it after a pass."""
    files = [_file(repository, name, state) for state in seen_at]
    if result.holdout == "failed":
        # Where the folder cannot be written, the result already says that the failure could not be kept.
        with suppress(OSError, WriteFailed), write_lock(folder := holdout.own_outputs_folder(repository)):
            write_all(folder, {file.name: msgspec.json.encode(result) for file in files})
    elif result.holdout == "passed":
        for file in filter(Path.exists, files):
            file.unlink(missing_ok=True)


def known(project: Project) -> dict[str, GateResult]:
    """The contracts whose held-out tests failed on the files that a person's checkout has now, with that result."""
    found: dict[str, GateResult] = {}
    if not project.isolation and (repository := _with_failures(project)):
        for name, state in states(project, project.map).items():
            with suppress(FileNotFoundError):  # It was not seen to fail.
                found[name] = msgspec.json.decode(_file(repository, name, state).read_bytes(), type=GateResult)
    return found


def known_at(project: Project, commit: str) -> Mapping[str, GateResult]:
    """The same for a commit, if the checkout has that commit's code. The records are read anew."""
    if (repository := _with_failures(project)) and (found := known(Project(project.root))):
        from b2m.core.base import changes_since

        return found if all(map(project.layout.kind_at, changes_since(repository, commit))) else {}
    return {}


def _with_failures(project: Project) -> Repository | None:
    repository = project.repository
    return repository if repository and any(holdout.own_outputs_folder(repository).glob("*.failed")) else None


def _file(repository: Repository, name: str, state: str) -> Path:
    return holdout.own_outputs_folder(repository) / f"{name}@{state}.failed"
