"""A record of every file in a clone, by which all that was done there since can be found and deleted.

Git's index would not do: it misses an edit that keeps a file's size and times to the second, and it knows nothing of
what `setup` made. A stamp here covers the inode's change time in nanoseconds, which no program can set back.
"""

import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator
from hashlib import file_digest
from pathlib import Path

from msgspec import Struct, field

from b2m.system.files import delete
from b2m.system.stamps import FACTS, opened

Stamps = dict[bytes, int]


class Manifest(Struct):
    """Paths are from the clone's top.

    `tracked` is what git checked out of `commit`. `made` is what `setup` added, when its inputs had the digest `key`.
    Package managers link one file into many checkouts, which changes its stamp, so `linked` has the contents of those.
    `unignored` is the part of `made` that git has to be told to ignore.
    `sources` are the files that it seems built from.
    """

    config: str = ""
    tracked: Stamps = field(default_factory=dict)
    key: str | None = None
    made: Stamps = field(default_factory=dict)
    linked: dict[bytes, bytes] = field(default_factory=dict)
    unignored: list[bytes] = field(default_factory=list)
    commit: str = ""
    sources: list[bytes] = field(default_factory=list)

    def sweep(self, top: Path, spares: Path) -> list[bytes]:
        """Delete all that is not as recorded. Returns the tracked paths that are missing afterwards.

        What `setup` made is put back from the `spares`. If one is lacking, all that it made goes.
        """
        kept, strays = set(), []

        def is_kept(path: bytes, status: os.stat_result) -> bool:
            if _stamp(status) == self.tracked.get(path) or self._is_as_made(top, path, status):
                kept.add(path)
                return True
            strays.append(path)
            return False

        found = _walk(top, is_kept, self.made | self.tracked)
        found |= kept
        for path in strays:
            delete(top / os.fsdecode(path))
        # Python rewrites bytecode as it likes, and does as well without it.
        lost = [path for path in self.made.keys() - found if b"__pycache__" not in path.split(b"/")]
        try:
            _copy(spares, top, lost)
            self.made |= {path: _stamp(os.lstat(top / os.fsdecode(path))) for path in lost}
        except OSError:
            self.forget_setup(top)
        return list(self.tracked.keys() - found)

    def make_spares(self, top: Path, spares: Path, paths: Iterable[bytes]) -> None:
        """Keep a copy of some of the `paths` that `setup` has just made."""
        delete(spares)
        try:
            spares.mkdir()
            _copy(top, spares, {folder for path in paths for folder in _with_folders(path)})
        except OSError:  # Without spares, `setup` only has to run more often.
            delete(spares)

    def is_in_the_way(self, changed: Iterable[bytes], folders: Iterable[bytes]) -> bool:
        """Whether `setup` made something where a commit has `changed` a path, or in a folder that is not one of its."""
        homes = {path.rpartition(b"/")[0] for path in self.made}.difference(self.made, folders, [b""])
        return bool(homes) or self.has_made(changed)

    def has_made(self, paths: Iterable[bytes]) -> bool:
        """Whether `setup` made one of these paths, or a folder on the way to one."""
        return any(folder in self.made for path in paths for folder in _with_folders(path))

    def is_as_made(self, top: Path, path: bytes) -> bool:
        """Whether `setup` made a file that is there, and nobody has written to it since."""
        return path in self.made and self._is_as_made(top, path, os.lstat(top / os.fsdecode(path)))

    def note_checkout(self, top: Path, paths: Iterable[bytes]) -> None:
        """Git has just written or removed these tracked paths."""
        touched = {folder for path in paths for folder in _with_folders(path)}
        with opened(bytes(top)) as descriptor:
            for path in touched:
                try:
                    self.tracked[path] = _stamp(os.lstat(path, dir_fd=descriptor))
                except OSError:  # It is gone, or a folder on its way is.
                    self.tracked.pop(path, None)

    def note_setup(self, top: Path, key: str, before: Stamps) -> None:
        """`setup` has just run. `before` is what `stamps` gave before it."""
        self.key = key
        for path, status in _statuses(top).items():
            if path not in before:
                self.made[path] = _stamp(status)
                if stat.S_ISREG(status.st_mode) and status.st_nlink > 1:
                    self.linked[path] = _contents(top, path, status)

    def forget_setup(self, top: Path) -> None:
        """Delete what `setup` made, so that it runs again as in a fresh clone."""
        folders = {folder for path in self.tracked for folder in _with_folders(path)} if self.made else set()
        for path in self.made:
            # A commit can put a link in the place of a folder that `setup` made.
            if path not in folders and os.path.realpath((file := top / os.fsdecode(path)).parent) == str(file.parent):
                delete(file)
        self.key, self.made, self.linked, self.unignored, self.sources = None, {}, {}, [], []

    def _is_as_made(self, top: Path, path: bytes, status: os.stat_result) -> bool:
        if _stamp(status) == self.made.get(path):
            return True
        if (
            same := path in self.linked
            and stat.S_ISREG(status.st_mode)
            and self.linked[path] == _contents(top, path, status)
        ):
            self.made[path] = _stamp(status)
        return same


def stamps(top: Path) -> Stamps:
    return {path: _stamp(status) for path, status in _statuses(top).items()}


def _statuses(top: Path) -> dict[bytes, os.stat_result]:
    found = {}

    def note(path: bytes, status: os.stat_result) -> bool:
        found[path] = status
        return True

    _walk(top, note, {})
    return found


def _walk(top: Path, visit: Callable[[bytes, os.stat_result], bool], known: Stamps) -> set[bytes]:
    """Visit all but the clone's own `.git`, folders before their contents. `visit` says whether to enter a folder.

    The files that are as `known`, which is nearly all, are returned instead.
    """
    start, folders, same = bytes(top) + b"/", [b""], set()
    with opened(start) as descriptor:
        for folder in folders:
            for name in os.listdir(start + folder):
                if (path := folder + name) != b".git":
                    status = os.lstat(path, dir_fd=descriptor)
                    if known.get(path) == hash(FACTS(status)):
                        same.add(path)
                    elif visit(path, status) and stat.S_ISDIR(status.st_mode):
                        folders.append(path + b"/")
    return same


def _copy(source: Path, target: Path, paths: Iterable[bytes]) -> None:
    """Files and links keep their times, by which build tools go. A folder comes without its contents."""
    for path in map(os.fsdecode, sorted(paths)):
        if stat.S_ISDIR(os.lstat(source / path).st_mode):
            os.mkdir(target / path)
            shutil.copymode(source / path, target / path)
        else:
            shutil.copy2(source / path, target / path, follow_symlinks=False)


def _stamp(status: os.stat_result) -> int:
    """A folder's times change with its contents, which have stamps of their own."""
    if stat.S_ISDIR(status.st_mode):
        return status.st_mode
    return hash(FACTS(status))


def _contents(top: Path, path: bytes, status: os.stat_result) -> bytes:
    with open(os.path.join(bytes(top), path), "rb") as file:
        return status.st_mode.to_bytes(4) + file_digest(file, "sha256").digest()


def _with_folders(path: bytes) -> Iterator[bytes]:
    while path:
        yield path
        path = path.rpartition(b"/")[0]
