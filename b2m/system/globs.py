"""Gitignore-style globs over lists of paths."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import lru_cache

from b2m.system.errors import Refusal
from b2m.system.lazy import cached_property

Globs = tuple[str, ...]

# pathspec matches with regular expressions, which backtrack at each wildcard and have their own idea of brackets.
MAX_WILDCARDS, MAX_WILDCARDS_IN_A_NAME = 8, 4
_ODD_BRACKETS = r"\[[!^]?\]?[^\]]*(\[|&&|\|\||~~|--)"


def literal(path: str) -> str:
    """The glob for exactly this file, or all that is in this folder."""
    return "*" if path == "." else "/" + re.sub(r"[\\*?\[\] ]", r"\\\g<0>", path)


def glob_fault(glob: str) -> str | None:
    """What is wrong with a glob. Only an escape, a class or a negation needs it compiled to tell."""
    bare = re.sub(r"\*+", "*", re.sub(r"\\.", "_", glob))
    if bare.count("*") > MAX_WILDCARDS or any(name.count("*") > MAX_WILDCARDS_IN_A_NAME for name in bare.split("/")):
        return f"Use at most {MAX_WILDCARDS} wildcards, and {MAX_WILDCARDS_IN_A_NAME} between two slashes."
    if re.search(_ODD_BRACKETS, bare):
        return "In brackets, put only characters and ranges, such as [a-z0-9_]."
    if re.search(r"[\\\[]|^!\s*$", glob):
        try:
            _matcher((glob,))
        except Refusal:
            return "Write it as in .gitignore."
    return None


def matches(globs: Globs, path: str) -> bool:
    """Whether the globs match a path, as they would in a gitignore file."""
    # pathspec's wildcards stop at a line break, which a file's name can hold.
    return _matcher(globs)(path.replace("\n", "\r"))


class Finder:
    """Matches many sets of globs against the same sorted `paths`, without trying every path each time."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._paths = paths
        self._found: dict[str, list[str]] = {}

    def select(self, globs: Globs) -> list[str]:
        wanted = [glob for glob in globs if not glob.startswith("!")]
        found = sorted({path for glob in wanted for path in self._matching(glob)})
        return found if len(wanted) == len(globs) else [path for path in found if matches(globs, path)]

    def _matching(self, glob: str) -> list[str]:
        if glob not in self._found:
            self._found[glob] = [path for path in self._candidates(glob) if matches((glob,), path)]
        return self._found[glob]

    def _candidates(self, glob: str) -> Sequence[str]:
        """The paths that start as the glob does: from the top if it is anchored, else from any folder."""
        start, anchored = _start(glob)
        if anchored or not start:
            return starting(self._paths, start)
        return [tail.partition("\0")[2] for tail in starting(self._tails, start)]

    @cached_property
    def _tails(self) -> list[str]:
        """Each path from each of its names on, then a NUL and the whole path."""
        cut = ((path, path.split("/")) for path in self._paths)
        return sorted(f"{'/'.join(names[first:])}\0{path}" for path, names in cut for first in range(len(names)))


def select(globs: Globs, paths: Sequence[str]) -> list[str]:
    """Those of the sorted `paths` that match."""
    return Finder(paths).select(globs)


def beginnings(globs: Globs) -> set[str]:
    """Texts with no slash, with one of which each path begins that the globs match."""
    starts = (_start(glob) for glob in globs if not glob.startswith("!"))
    return {start.partition("/")[0] if anchored else "" for start, anchored in starts}


def includes(wider: Globs, narrower: Globs) -> bool:
    """Whether `wider` is sure to match all that `narrower` does, whatever files there come to be."""
    if any(glob.startswith("!") for glob in wider):
        return wider[: len(narrower)] == narrower and not any(glob.startswith("!") for glob in wider[len(narrower) :])
    dropped = [glob for glob in narrower if glob not in wider and not glob.startswith("!")]
    return all(matches(wider, path) for glob in dropped for path in _witnesses(glob))


def starting(paths: Sequence[str], prefix: str) -> Sequence[str]:
    """Those of the sorted `paths` that start with `prefix`."""
    return paths[bisect_left(paths, prefix) : bisect_left(paths, prefix + "\U0010ffff")]


def within(paths: Sequence[str], path: str) -> Sequence[str]:
    """Those of the sorted `paths` that are the file `path`, or lie in the folder `path`."""
    if path == ".":
        return paths
    place = bisect_left(paths, path)
    return [path] if place < len(paths) and paths[place] == path else starting(paths, path + "/")


def _start(glob: str) -> tuple[str, bool]:
    """The plain text that a glob starts with, and whether that is anchored at the top."""
    glob = _undotted(glob).rstrip()
    start = re.split(r"[\\*?\[\s]", glob.removeprefix("**/").lstrip("/"), maxsplit=1)[0]
    return start, "/" in glob.rstrip("/") and not glob.startswith("**/")


def _witnesses(glob: str) -> list[str]:
    """Sample paths that a glob matches. Where it leaves a choice, they have names that only a wildcard matches."""
    glob, name = _undotted(glob), "\ue000" * 300
    stems = [glob] if "/" in glob.rstrip("/") else [glob, f"**/{glob}"]
    stems = [stem.replace("**/", folders) for stem in stems for folders in ("", f"{name}/" * 9)]
    paths = [re.sub(r"\[.*?\]|[*?]+", name, stem).strip("/") for stem in stems]
    return [*([] if glob.endswith("/") else paths), *(f"{path}/{name}" for path in paths)]


def _undotted(glob: str) -> str:
    """The glob with a leading `./` turned into `/`. In a gitignore file, `./tests` would match nothing."""
    return re.sub(r"^(!?)\./", r"\1/", glob)


@lru_cache(maxsize=4096)
def _matcher(globs: Globs) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(map(_undotted, globs), backend="simple").match_file
    except (ValueError, re.error) as error:
        raise Refusal(f"The globs {list(globs)} are not valid: {error}.", "Write them as in .gitignore.") from None
