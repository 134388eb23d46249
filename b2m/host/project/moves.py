"""Where the files that submissions list are today. Git is asked only once one of them is missing."""

import os
import posixpath
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from zlib import crc32

from msgspec import Struct, structs

from b2m.host.git.repository import GitFailed, Repository
from b2m.host.system import stamps
from b2m.kernel.map.map import Attempt
from b2m.kernel.map.renames import Renames
from b2m.kernel.records.paths import submission_path


class _Memo(Struct):
    """The renames up to the commit `head`. `shallow` is git's list of the commits at which history is cut off."""

    head: str
    shallow: bytes
    renames: Renames


class Moves:
    """Follows listed files through renames. With `remembers`, each commit is read from git only once."""

    def __init__(self, repository: Repository | None, remembers: bool) -> None:
        self._repository, self._remembers = repository, remembers
        self._has_read_working_tree = False

    def follow(self, attempt: Attempt, exists: Callable[[str], object]) -> Attempt:
        """The attempt with each missing path replaced by where it went. A path that is simply gone stays as listed."""
        if all(exists(posixpath.normpath(path)) for path in attempt.files):
            return attempt
        record = submission_path(attempt.key)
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
            from b2m.host.git.renames import uncommitted

            self._has_read_working_tree = True
            with suppress(GitFailed):  # Harmless, for the reason given in `_renames`.
                self._renames.add_step(uncommitted(self._repository, self._head))

    @cached_property
    def _head(self) -> str | None:
        return self._repository.commit("HEAD") if self._repository else None

    @cached_property
    def _renames(self) -> Renames:
        if self._repository and self._head:
            # Git fails in a partial clone that is offline. The file then counts as gone, which `verify` reports.
            with suppress(GitFailed):
                return self._committed(self._repository, self._head)
        return Renames()

    def _committed(self, repository: Repository, head: str) -> Renames:
        file = repository.memos / f"renames-{crc32(os.fsencode(repository.prefix)):x}"
        shallow = _contents(repository.common_folder / "shallow")
        memo = stamps.recall(file, _Memo) if self._remembers else None
        if memo and not (
            memo.shallow == shallow
            and (memo.head == head or repository.ask("merge-base", "--is-ancestor", memo.head, head) is not None)
        ):
            memo = None
        renames = memo.renames if memo else Renames()
        if memo is None or memo.head != head:
            from b2m.host.git.renames import committed

            for step in committed(repository, head, memo.head if memo else None):
                renames.add_step(step)
            if self._remembers:
                stamps.remember(file, _Memo(head, shallow, renames))
        return renames


def _contents(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""
