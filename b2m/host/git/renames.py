"""Reading from git which of a project's paths were renamed, deleted or added, in commits and in the working tree.

Only plumbing is used, as the user's settings for `git log` and `git diff` do not reach it.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from b2m.host.git.repository import Call, GitFailed, Repository
from b2m.kernel.map.renames import PathChange

# Git compares every deleted file of a commit with every added one. Above this many, it finds only exact renames.
MAX_COMPARED = 5000

_FOLDER = "040000"


def committed(repository: Repository, head: str, after: str | None) -> list[list[PathChange]]:
    """Each commit's changes against each parent, oldest first, from `after` or else from the project's first record."""
    ordered = ("--literal-pathspecs", "rev-list", "--topo-order", "--reverse", head)
    if after is None:
        records = (f"{repository.prefix}contracts", f"{repository.prefix}impl")
        first = repository.run(*ordered, "--", *records).decode().partition("\n")[0]
        after = f"{first or head}^@"
    commits = repository.run(*ordered, "--not", after, "--")
    diffs = repository.run("diff-tree", "--stdin", "--root", "-m", "-r", "-t", *_options(repository), stdin=commits)
    return _steps(os.fsdecode(diffs).split("\0")[:-1])


def uncommitted(repository: Repository, head: str) -> list[PathChange]:
    """What a commit of the whole working tree would show, or nothing if no file of `head` is missing from it."""
    compare = ("diff-index", *_options(repository), head, "--")
    if not repository.run("diff-index", "--name-only", "--diff-filter=D", head, "--"):
        return []
    # Git sees a rename only to a file in its index. A throwaway index and object store leave the user's own alone.
    with TemporaryDirectory(prefix="b2m-renames-") as temporary:
        index, objects = Path(temporary, "index"), Path(temporary, "objects")
        (objects / "info").mkdir(parents=True)
        (objects / "info/alternates").write_bytes(os.fsencode(repository.common_folder / "objects"))
        with suppress(FileNotFoundError):  # Git takes a missing index for an empty one.
            shutil.copy2(repository.own_folder / "index", index)
        env = {"GIT_INDEX_FILE": str(index), "GIT_OBJECT_DIRECTORY": str(objects)}
        add = ("-c", "core.splitIndex=false", "-c", "core.hooksPath=/dev/null", "add", "--intent-to-add")
        with suppress(GitFailed):  # It fails on what it cannot add, such as an empty repository, and adds the rest.
            Call(repository.top / repository.prefix, [*add, "--ignore-errors", "."], env=env).output()
        [changes] = _steps([head, *Call(repository.top, compare, env=env).fields()])
    old_folders = set(repository.fields("ls-tree", "-z", "-r", "-d", "--name-only", head))
    folders = {folder for change in changes for folder in _folders_above(change.new)}
    return changes + [PathChange("", new, True) for new in folders if repository.prefix + new not in old_folders]


def _options(repository: Repository) -> tuple[str, ...]:
    inside = f"--relative={repository.prefix}" if repository.prefix else "--no-relative"
    return "--raw", "-z", "--find-renames", f"-l{MAX_COMPARED}", "--diff-filter=ADR", inside


def _steps(output: list[str]) -> list[list[PathChange]]:
    steps: list[list[PathChange]] = []
    fields = iter(output)
    # Paths are taken from inside the loop, so each turn starts at a commit's id or at a change's modes and status.
    for field in fields:
        if not field.startswith(":"):
            steps.append([])
            continue
        *modes, _, _, status = field[1:].split()
        old = "" if status == "A" else next(fields)
        new = "" if status == "D" else next(fields)
        steps[-1].append(PathChange(old, new, _FOLDER in modes))
    return steps


def _folders_above(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path
