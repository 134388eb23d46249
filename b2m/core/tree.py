"""The contents and modes of every file in a working tree that git tracks or does not ignore."""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from hashlib import file_digest, sha256
from itertools import repeat

import msgspec
from msgspec import Struct

from b2m.system.git import Repository
from b2m.system.lazy import cached_property
from b2m.system.stamps import MISSING, ONE_AT_A_TIME, UNSETTLED, before_reading, recall, remember, take

LINKED_FOLDER = "folder at "


_SMALL_FILE = 10_000


class Listing:
    """The paths of a working tree, its submodules' too. Git lists them in the background until they are needed.

    With `beginnings`, it lists only the paths that begin with one of those.
    """

    def __init__(self, repository: Repository, beginnings: Iterable[str] = ()) -> None:
        self._top = repository.top
        patterns = (":(top)" + re.sub(r"[\\*?\[]", r"\\\g<0>", each) + "*" for each in beginnings)
        self._call = repository.start("ls-files", "-z", "--stage", "--others", "--exclude-standard", "--", *patterns)

    @cached_property
    def paths(self) -> list[str]:
        # A tracked path follows its mode, object and stage. Only the mode shows a submodule.
        listing = "\0" + os.fsdecode(self._call.output())
        submodules = re.findall(r"\x00160000 \w+ \d\t([^\x00]*)", listing)
        paths = re.split(r"\x00(?:[01][0-7]{5} [^\t]{42,66}\t)?", listing)[1:-1]
        # Git lists an untracked repository as its folder, with a slash.
        for folder in sorted({*submodules, *(path[:-1] for path in paths if path[-1] == "/")}):
            inner = Repository.find(self._top / folder)
            if inner and inner.top == self._top / folder:
                paths += [f"{folder}/{path}" for path in Listing(inner).paths]
        return paths

    def abandon(self) -> None:
        self._call.abandon()


class _Columns(Struct):
    paths: list[str]
    stamps: list[int]
    digests: list[str]


class _Memo(Struct):
    """The digests of a tree, saved for the next process.

    `seal` covers the paths and stamps of `columns`, which are decoded only if it does not match.
    """

    seal: bytes
    digest: str
    columns: msgspec.Raw


class Tree:
    """The digest of each file in a working tree at one moment, and one `digest` of them all.

    Paths are from the repository's top, and a path with no file there has an empty digest.
    """

    def __init__(self, repository: Repository, paths: list[str], known: Mapping[str, int]) -> None:
        """`known` holds stamps that were taken a moment ago, and need not be taken again."""
        self._top, self._file = str(repository.top), repository.memos / "digests"
        self._paths = paths
        self._stamps = list(map(known.get, paths, repeat(UNSETTLED)))
        unknown = [place for place, stamp in enumerate(self._stamps) if stamp == UNSETTLED]
        for place, stamp in zip(unknown, take(self._top, map(paths.__getitem__, unknown)), strict=True):
            self._stamps[place] = stamp
        self._memo = recall(self._file, _Memo)
        if self._memo and self._memo.seal == _seal(paths, self._stamps):
            self.digest = self._memo.digest
        else:
            with ONE_AT_A_TIME:
                self._columns, self.digest = self._updated(self._columns)

    @cached_property
    def files(self) -> dict[str, str]:
        return {path: digest for path, digest in zip(self._paths, self._columns.digests, strict=True) if digest}

    @property
    def lacks_a_file(self) -> bool:
        return MISSING in self._stamps

    def touched_since(self, earlier: "Tree") -> set[str]:
        """The files that changed in between, even if they were changed back."""
        if (self._paths, self._stamps, self.digest) == (earlier._paths, earlier._stamps, earlier.digest):
            return set()
        return {path for path, *_ in set(self._states()) ^ set(earlier._states())}

    def _states(self) -> Iterator[tuple[str, int, str]]:
        return zip(self._paths, self._stamps, self._columns.digests, strict=True)

    @cached_property
    def _columns(self) -> _Columns:
        return msgspec.msgpack.decode(self._memo.columns, type=_Columns) if self._memo else _Columns([], [], [])

    def _updated(self, old: _Columns) -> tuple[_Columns, str]:
        """Each file's digest, and that of the whole. Only files whose stamps differ from `old` are read."""
        places = {path: place for place, path in enumerate(old.paths)}
        new = _Columns(self._paths, list(self._stamps), [])
        for position, (path, stamp) in enumerate(zip(self._paths, self._stamps, strict=True)):
            if (place := places.get(path)) is not None and old.stamps[place] == stamp:
                new.digests.append(old.digests[place])
                continue
            file = f"{self._top}/{path}"
            new.stamps[position] = before_reading(file)
            new.digests.append(_digest(file))
        # Sorted, because git lists a file in another place once it is tracked.
        rows = sorted(f"{path}\0{digest}" for path, digest in zip(new.paths, new.digests, strict=True) if digest)
        whole = sha256(os.fsencode("\0".join(rows))).hexdigest()[:32]
        with suppress(UnicodeEncodeError):  # A name that is not UTF-8 only costs the memo.
            columns = msgspec.Raw(msgspec.msgpack.encode(new))
            remember(self._file, _Memo(_seal(new.paths, new.stamps), whole, columns))
        return new, whole


def _seal(paths: list[str], stamps: list[int]) -> bytes:
    return sha256(os.fsencode("\0".join(paths)) + msgspec.msgpack.encode(stamps)).digest()


def _digest(file: str) -> str:
    """A digest of a file's mode and contents. A link counts with its target, which a gate reads."""
    try:
        status = os.lstat(file)
        target = os.readlink(file) if stat.S_ISLNK(status.st_mode) else ""
        if target and os.path.exists(file):
            status = os.stat(file)
        if stat.S_ISDIR(status.st_mode):
            return f"{LINKED_FOLDER}{target!r}" if target else ""
        contents = ""
        if stat.S_ISREG(status.st_mode):
            with open(file, "rb", buffering=0) as opened:
                small = status.st_size < _SMALL_FILE
                contents = (sha256(opened.read()) if small else file_digest(opened, "sha256")).hexdigest()[:32]
        return f"{status.st_mode:o} {contents}" + (f" {target!r}" if target else "")
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError:
        return f"unreadable {take('/', [file])}"
