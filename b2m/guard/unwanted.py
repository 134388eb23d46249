"""What never lands unasked: files that are nearly always there by mistake, and are hard to take back."""

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache

from msgspec import Struct, structs

from b2m.core.base import FileChange
from b2m.core.layout import Layout
from b2m.guard.diff import Diff
from b2m.system import globs
from b2m.system.errors import Problem
from b2m.system.git import Repository

# Git labels both ends of a conflict. A bare row of `=`, `<` or `>` may be an underline.
_MARKER = re.compile(rb"^(?:\xef\xbb\xbf)?((?:<{7}|>{7}) \S[^\r\n]*)", re.MULTILINE)
_SECRET_FILES = (
    *(".env", ".env.*", "*.env", ".netrc", ".pypirc", ".git-credentials"),
    *("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "*.key", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore"),
    *(f"!{form}" for word in ("example", "sample", "template", "dist") for form in (f".env*.{word}", f"{word}.env")),
)
_KEYS = [
    re.compile(pattern)
    for pattern in (
        # Code that only names the header has no body after it. In JSON the line break is spelt out.
        rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:\r?\n|(?:\\r)?\\n)[\s\\]{0,80}[\w+/][\w+/=:, -]{2,200}",
        rb"AKIA(?![A-Z2-7]{9}EXAMPLE)[A-Z2-7]{16}\b",
        rb"gh[pousr]_[A-Za-z0-9]{36}\b",
        rb"github_pat_\w{80,}",
        rb"sk-(?:ant|proj)-[\w-]{60,}",
    )
]
_MOST_LINKS = 40


class File(Struct, frozen=True):
    """One version of a file. Of a large one, `data` is only the start."""

    path: str
    size: int
    data: bytes


class Flaw(Struct, frozen=True):
    """Why a file is unwanted. With the same `evidence` at the base, it is not the change's doing."""

    what: str
    evidence: bytes | str


def conflict_markers(file: File) -> set[Flaw]:
    is_text = b"\0" not in file.data[:8000]
    lines = _MARKER.findall(file.data) if is_text and (b"<<<<<<<" in file.data or b">>>>>>>" in file.data) else ()
    return {Flaw("it holds conflict markers", line) for line in lines}


def secrets_and_bulk(file: File, max_mb: float) -> set[Flaw]:
    """What may not come from an agent. No message quotes a secret."""
    name = posixpath.basename(file.path)
    flaws = {Flaw("it holds a private key or a token", key) for kind in _KEYS for key in kind.findall(file.data)}
    if globs.matches(_SECRET_FILES, name.lower()):
        flaws.add(Flaw("a file of this name holds secrets", file.data))
    if file.size > max_mb * 1e6:
        flaws.add(Flaw(f"it is over {max_mb:g} MB", name))
    return flaws


def links_out(links: Mapping[str, str], changed: Collection[str]) -> Iterator[Problem]:
    """The symbolic links that a change to those in `changed` makes lead out of the repository, or into `.git`.

    `links` has the target of every link, by its path from the top.
    """
    for path, target in links.items():
        if any(link in changed for link in _way_out(path, links)):
            yield Problem(path, f"this link leads out of the repository's files, to {target}.")


def names_alike(kept: Iterable[str], added: Collection[str], deleted: Iterable[str]) -> Iterator[Problem]:
    """The `added` files whose name, or whose folder's, is the same as another's on macOS and Windows."""
    new, spellings = _with_folders(added), defaultdict(list)
    # Only what lies under a like name can be alike, and that is seldom much of a large tree.
    tops = {_folded(name) for name in new if "/" not in name}
    is_near = cache(lambda top: _folded(top) in tops)
    old = _with_folders(path for path in kept if is_near(path.partition("/")[0]))
    for name in old | new:
        spellings[_folded(name)].append(name)
    for name in sorted(new - old - _with_folders(deleted)):
        if others := [other for other in spellings[_folded(name)] if other != name]:
            path = min(path for path in added if f"{path}/".startswith(f"{name}/"))
            yield Problem(path, f"{name} and {min(others)} differ only by case, so some systems cannot have both.")


def _way_out(path: str, links: Mapping[str, str]) -> list[str]:
    """The links that a path follows on its way out, as the system would take them. None if it stays inside."""
    here: list[str] = []
    followed: list[str] = []
    ahead = path.split("/")[::-1]
    while ahead and len(followed) <= _MOST_LINKS:
        name = ahead.pop()
        if name.lower() == ".git" or (name == ".." and not here):
            return followed
        if name == "..":
            here.pop()
        elif (link := "/".join([*here, name])) in links:
            followed.append(link)
            if links[link].startswith("/"):
                return followed
            ahead += links[link].split("/")[::-1]
        elif name not in ("", "."):
            here.append(name)
    return []


def _with_folders(paths: Iterable[str]) -> set[str]:
    names: set[str] = set()
    for path in paths:
        while path and path not in names:
            names.add(path)
            path = path.rpartition("/")[0]
    return names


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


_MOST_READ = 20_000_000
_LINK = "120000"


def unwanted(repository: Repository, diff: Diff, base: str, by_agent: bool) -> list[Problem]:
    """The amendments among the files of a change in the working tree. What a submodule holds is its own affair."""
    changes = {
        posixpath.normpath(repository.prefix + path): change
        for path, change in diff.changes.items()
        if not (change.submodule or change.opaque)
    }
    max_mb = diff.before.settings.max_file_mb if by_agent else None
    found = [*_in_names(repository, changes), *_in_contents(repository, diff.layout, changes, base, max_mb)]
    return [structs.replace(each, path=repository.from_project(each.path)) for each in found]


def _in_names(repository: Repository, changes: Mapping[str, FileChange]) -> Iterator[Problem]:
    top = repository.top
    added = {path for path, change in changes.items() if change.exists and change.blob is None}
    deleted = {path for path, change in changes.items() if not change.exists}
    linked = {path for path, change in changes.items() if change.exists and os.path.islink(top / path)}
    if not added and not linked:
        return
    yield from names_alike(set(repository.fields("ls-files", "-z")) - added - deleted, added, deleted)
    if linked:
        entries = repository.fields("ls-files", "-z", "--stage")
        paths = linked.union(entry.partition("\t")[2] for entry in entries if entry.startswith(_LINK))
        yield from links_out({path: os.readlink(top / path) for path in paths if os.path.islink(top / path)}, linked)


def _in_contents(
    repository: Repository, layout: Layout, changes: Mapping[str, FileChange], base: str, max_mb: float | None
) -> Iterator[Problem]:
    """`max_mb` is given for an agent's change. Of its earlier commits, only secrets and bulk do lasting harm."""

    def flaws(file: File) -> set[Flaw]:
        # Markers in a record are an error of the map, which says how to mend them.
        markers = set() if layout.kind_at(file.path.removeprefix(repository.prefix)) else conflict_markers(file)
        return markers if max_mb is None else markers | secrets_and_bulk(file, max_mb)

    # Each flaw with its file, and whether the change still has it.
    found: dict[tuple[str, Flaw], bool] = {}
    if max_mb is not None:
        earlier = _stored(repository, _objects_since(repository, base))
        found = {(file.path, flaw): False for file in earlier for flaw in secrets_and_bulk(file, max_mb)}
    found |= {(file.path, flaw): True for file in _present(repository, changes) for flaw in flaws(file)}
    if found:
        old = _stored(repository, [(change.blob, path) for path, change in changes.items() if change.blob])
        known = {flaw for file in old for flaw in flaws(file)}
        new = {(path, flaw.what): is_left for (path, flaw), is_left in found.items() if flaw not in known}
        for (path, what), is_left in new.items():
            yield Problem(path, f"{what}." if is_left else f"{what}, in an earlier commit that would land too.")


def _present(repository: Repository, changes: Mapping[str, FileChange]) -> Iterator[File]:
    for path, change in changes.items():
        file = repository.top / path
        # Git cannot commit a file that cannot be read.
        if change.exists and os.path.isfile(file) and not file.is_symlink() and os.access(file, os.R_OK):
            with file.open("rb") as opened:
                size = file.stat().st_size
                yield File(path, size, opened.read(min(size, _MOST_READ)))


def _objects_since(repository: Repository, base: str) -> list[tuple[str, str]]:
    """The id and a path of each file and folder that the commits since `base` bring."""
    lines = os.fsdecode(repository.run("rev-list", "--objects", "HEAD", f"^{base}", "--")).split("\n")
    return [(id, path) for id, _, path in (line.partition(" ") for line in lines) if path]


def _stored(repository: Repository, objects: list[tuple[str, str]]) -> Iterator[File]:
    """The files among some of git's objects. One that is too large to read comes with no data."""
    ids = "".join(f"{id}\n" for id, _ in objects).encode()
    kinds = repository.run("cat-file", "--batch-check=%(objecttype) %(objectsize)", stdin=ids) if objects else b""
    rows = zip(objects, map(bytes.split, kinds.splitlines()), strict=True)
    blobs = [(id, path, int(size)) for (id, path), (kind, size) in rows if kind == b"blob"]
    small = [id for id, _, size in blobs if size <= _MOST_READ]
    data = dict(zip(small, repository.blobs(small), strict=True))
    return (File(path, size, data.get(id, b"")) for id, path, size in blobs)
