"""Gitignore-style globs over lists of paths."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import lru_cache

from b2m.kernel.errors import Refusal

Globs = tuple[str, ...]


def literal(path: str) -> str:
    """The glob for exactly this file, or all that is in this folder."""
    return "*" if path == "." else "/" + re.sub(r"[\\*?\[\] ]", r"\\\g<0>", path)


def is_valid(glob: str) -> bool:
    """Only an escape, a class or a negation can be wrong, so most globs pass without being compiled."""
    if re.search(r"[\\\[]|^!\s*$", glob):
        try:
            _matcher((glob,))
        except Refusal:
            return False
    return True


def matches(globs: Globs, path: str) -> bool:
    # pathspec's wildcards stop at a line break, which a file's name can hold.
    return _matcher(globs)(path.replace("\n", "\r"))


def select(globs: Globs, paths: Sequence[str]) -> list[str]:
    """Those of the sorted `paths` that match. Only paths that start as some glob does are tried."""
    candidates = {path for glob in globs if not glob.startswith("!") for path in starting(paths, _fixed_start(glob))}
    return sorted(path for path in candidates if matches(globs, path))


def includes(wider: Globs, narrower: Globs) -> bool:
    """Whether `wider` is sure to match all that `narrower` does, whatever files there come to be."""
    if any(glob.startswith("!") for glob in wider):
        return wider[: len(narrower)] == narrower and not any(glob.startswith("!") for glob in wider[len(narrower) :])
    dropped = [glob for glob in narrower if glob not in wider and not glob.startswith("!")]
    return all(matches(wider, path) for glob in dropped for path in _witnesses(glob))


def _witnesses(glob: str) -> list[str]:
    """Paths that a glob stands for, with names that only a wildcard can match wherever it leaves a choice."""
    glob, name = _undotted(glob), "\ue000" * 300
    stems = [glob] if "/" in glob.rstrip("/") else [glob, f"**/{glob}"]
    stems = [stem.replace("**/", folders) for stem in stems for folders in ("", f"{name}/" * 9)]
    paths = [re.sub(r"\[.*?\]|[*?]+", name, stem).strip("/") for stem in stems]
    return [*([] if glob.endswith("/") else paths), *(f"{path}/{name}" for path in paths)]


def starting(paths: Sequence[str], prefix: str) -> Sequence[str]:
    """Those of the sorted `paths` that start with `prefix`."""
    return paths[bisect_left(paths, prefix) : bisect_left(paths, prefix + "\U0010ffff")]


def within(paths: Sequence[str], path: str) -> Sequence[str]:
    """Those of the sorted `paths` that are the file `path`, or lie in the folder `path`."""
    if path == ".":
        return paths
    place = bisect_left(paths, path)
    return [path] if place < len(paths) and paths[place] == path else starting(paths, path + "/")


def _fixed_start(glob: str) -> str:
    glob = _undotted(glob).rstrip()
    anchored = "/" in glob.rstrip("/")
    return re.split(r"[\\*?\[]", glob.lstrip("/"), maxsplit=1)[0] if anchored else ""


def _undotted(glob: str) -> str:
    """People write `./tests`, which in a gitignore file would match nothing."""
    return re.sub(r"^(!?)\./", r"\1/", glob)


@lru_cache(maxsize=4096)
def _matcher(globs: Globs) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec

    from b2m.kernel.glob_pattern import pattern

    try:
        return GitIgnoreSpec([pattern(_undotted(glob)) for glob in globs], backend="simple").match_file
    except (ValueError, re.error) as error:
        raise Refusal(f"The globs {list(globs)} are not valid: {error}.", "Write them as in .gitignore.") from None
