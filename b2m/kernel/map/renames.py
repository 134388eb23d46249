"""A table of the renames in a project's history, which says where a path that a submission lists has gone."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from posixpath import dirname

from msgspec import Struct

from b2m.kernel.records import globs
from b2m.kernel.records.paths import kind_at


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
            if is_new and (change.is_folder or kind_at(change.new) == "submission"):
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


def _folder_moves(old: str, new: str) -> Iterator[tuple[str, str]]:
    """The moves of folders that a file's move suggests: `a/x/f` to `b/x/f` suggests `a/x` to `b/x`, and `a` to `b`."""
    while (old := dirname(old)) != (new := dirname(new)) and new:
        yield old, new
        if old.rpartition("/")[2] != new.rpartition("/")[2]:
            return
