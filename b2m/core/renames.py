"""Where the files that submissions list are today. Git is asked only once one of them is missing.

Only git's plumbing is used, as the user's settings for `git log` and `git diff` do not reach it.
"""

import os
import posixpath
import shutil
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from posixpath import dirname
from tempfile import TemporaryDirectory
from zlib import crc32

from msgspec import Struct, structs

from b2m.core.layout import Layout
from b2m.core.map import Attempt
from b2m.system import globs, stamps
from b2m.system.git import Call, GitFailed, Repository
from b2m.system.lazy import cached_property

# Git compares every deleted file of a commit with every added one. Above this many, it finds only exact renames.
MAX_COMPARED = 5000

_FOLDER = "040000"


class PathChange(Struct, frozen=True):
    """A path that was renamed, deleted (`new` is empty) or added (`old` is empty)."""

    old: str
    new: str
    is_folder: bool = False


class Renames(Struct, dict=True):
    """A step is one commit's difference from one parent. Steps are numbered from 1, parents before children.

    `exits` has the steps at which a file left each path, with where it went, or "" if it was deleted. `arrivals` has
    the step at which each folder and each submission's record appeared. `absent` has the paths that left for good.
    """

    steps: int = 0
    exits: dict[str, list[tuple[int, str]]] = {}
    arrivals: dict[str, int] = {}
    absent: set[str] = set()

    def add_step(self, changes: Iterable[PathChange]) -> None:
        self.steps += 1
        self.__dict__.pop("_old_paths", None)
        for change in changes:
            if change.old:
                self.absent.add(change.old)
                if not change.is_folder:
                    self.exits.setdefault(change.old, []).append((self.steps, change.new))
            # A merge shows again what one of its parents has added.
            is_new = change.new in self.absent or change.new not in self.arrivals
            if is_new and (change.is_folder or change.new.endswith("/meta.json")):
                self.arrivals[change.new] = self.steps
            self.absent.discard(change.new)
        self.arrivals.pop("", None)

    def follow(self, path: str, record: str) -> list[str]:
        """The last names of the file or folder `path`, which the submission in the file `record` lists.

        A folder leads to a folder only if the move made that folder. Otherwise it would claim its new neighbours, so
        it leads to its files.
        """
        files = [*([path] if path in self.exits else []), *globs.starting(self._old_paths, f"{path}/")]
        if not files:
            return []
        # What happened before the submission was to other files of that name, unless it was rebased over their move.
        since = min(self.arrivals.get(record, self.steps), max(self.exits[file][-1][0] for file in files))
        left = {file: steps[0] for file in files if (steps := [step for step, _ in self.exits[file] if step >= since])}
        names = {file: self._last_name(file, since) for file in left}
        folders = Counter(
            new.removesuffix(inner) for old, new in names.items() if (inner := old[len(path) :]) and new.endswith(inner)
        )
        for folder, _ in folders.most_common(1):
            if self.arrivals.get(folder, 0) >= min(left.values()):
                return [folder, *(new for new in names.values() if not new.startswith(f"{folder}/"))]
        return list(names.values())

    def former_names(self, paths: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Each name that one of the sorted `paths` once had, or would have had before its folder moved, with it."""
        moves = {(old, self._last_name(old, step)) for old, exits in self.exits.items() for step, new in exits if new}
        yield from ((old, new) for old, new in moves if globs.within(paths, new) == [new])
        for old, new in {pair for move in moves for pair in _folder_moves(*move)}:
            yield from (((old + path[len(new) :]).lstrip("/"), path) for path in globs.starting(paths, f"{new}/"))

    def _last_name(self, file: str, since: int) -> str:
        while True:
            exits = self.exits.get(file, [])
            # A deletion is passed over, as the file may have been restored.
            rename = next((each for each in exits[bisect_left(exits, (since, "")) :] if each[1]), None)
            if rename is None:
                return file
            since, file = rename[0] + 1, rename[1]

    @cached_property
    def _old_paths(self) -> list[str]:
        return sorted(self.exits)


class _Memo(Struct):
    """The renames up to the commit `head`. `shallow` is git's list of the commits at which history is cut off."""

    head: str
    shallow: bytes
    renames: Renames


class Moves:
    """Follows listed files through renames. With `remembers`, each commit is read from git only once."""

    def __init__(self, repository: Repository | None, layout: Layout, remembers: bool) -> None:
        self._repository, self._layout, self._remembers = repository, layout, remembers
        self._has_read_working_tree = False

    def follow(self, attempt: Attempt, exists: Callable[[str], object]) -> Attempt:
        """The attempt with each missing path replaced by where it went. A path that is simply gone stays as listed."""
        if all(exists(posixpath.normpath(path)) for path in attempt.files):
            return attempt
        record = self._layout.submission_path(attempt.key)
        places = (self._places(posixpath.normpath(path), record, exists) or [path] for path in attempt.files)
        return structs.replace(attempt, files=tuple(dict.fromkeys(path for paths in places for path in paths)))

    def former_names(self, paths: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Each earlier name of one of the sorted `paths`, with that path."""
        self._read_working_tree()
        return self._renames.former_names(paths)

    def _places(self, path: str, record: str, exists: Callable[[str], object]) -> list[str]:
        if exists(path):
            return []
        names = [path, *self._renames.follow(path, record)]
        if any(name not in self._renames.absent and not exists(name) for name in names):
            self._read_working_tree()
        return [name for name in self._renames.follow(path, record) if exists(name)]

    def _read_working_tree(self) -> None:
        """Add the moves that are not committed yet, as a last step that is never remembered."""
        if self._repository and self._head and not self._has_read_working_tree:
            self._has_read_working_tree = True
            with _unless_offline():
                self._renames.add_step(uncommitted_step(self._repository, self._head))

    @cached_property
    def _head(self) -> str | None:
        return self._repository.commit("HEAD") if self._repository else None

    @cached_property
    def _renames(self) -> Renames:
        if self._repository and self._head:
            with _unless_offline():
                return self._committed(self._repository, self._head)
        return Renames()

    def _committed(self, repository: Repository, head: str) -> Renames:
        file = repository.memos / f"renames-{crc32(os.fsencode(repository.prefix)):x}"
        shallow = _contents(repository.common_folder / "shallow")
        memo = stamps.recall(file, _Memo) if self._remembers else None
        if memo and not (memo.shallow == shallow and (memo.head == head or _leads_to(repository, memo.head, head))):
            memo = None
        renames = memo.renames if memo else Renames()
        if memo is None or memo.head != head:
            for step in _committed_steps(repository, self._layout, head, memo.head if memo else None):
                renames.add_step(step)
            if self._remembers:
                stamps.remember(file, _Memo(head, shallow, renames))
        return renames


def _folder_moves(old: str, new: str) -> Iterator[tuple[str, str]]:
    """The moves of folders that a file's move suggests: `a/x/f` to `b/x/f` suggests `a/x` to `b/x`, and `a` to `b`."""
    while (old := dirname(old)) != (new := dirname(new)) and new:
        yield old, new
        if old.rpartition("/")[2] != new.rpartition("/")[2]:
            return


@contextmanager
def _unless_offline() -> Iterator[None]:
    """A partial clone that is offline cannot compare files. A moved one then counts as gone, which `verify` reports."""
    try:
        yield
    except GitFailed as failure:
        if "promisor remote" not in failure.message:
            raise


def _leads_to(repository: Repository, old: str, head: str) -> bool:
    """Git may have collected the `old` commit."""
    return bool(repository.commit(old)) and repository.ask("merge-base", "--is-ancestor", old, head) is not None


def _contents(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""


def _committed_steps(repository: Repository, layout: Layout, head: str, after: str | None) -> list[list[PathChange]]:
    """Each commit's changes against each parent, oldest first, from `after` or else from the project's first record."""
    ordered = ("--literal-pathspecs", "rev-list", "--topo-order", "--reverse", head)
    if after is None:
        records = (repository.prefix + top for top in layout.tops)
        first = repository.run(*ordered, "--", *records).decode().partition("\n")[0]
        after = f"{first or head}^@"
    commits = repository.run(*ordered, "--not", after, "--")
    diffs = repository.run("diff-tree", "--stdin", "--root", "-m", "-r", "-t", *_options(repository), stdin=commits)
    return _steps(os.fsdecode(diffs).split("\0")[:-1])


def uncommitted_step(repository: Repository, head: str) -> list[PathChange]:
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
        try:
            Call(repository.top / repository.prefix, [*add, "--ignore-errors", "."], env=env).output()
        except GitFailed as failure:
            # It names what it cannot add, such as an empty repository, and adds the rest.
            if "error: " not in failure.message or "fatal: " in failure.message:
                raise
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
