"""What never lands unasked: files that are nearly always there by mistake, and are hard to take back."""

import os
import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from itertools import chain

from msgspec import Struct, structs

from b2m.core.base import FileChange
from b2m.core.layout import Layout
from b2m.guard.diff import Diff
from b2m.system import globs
from b2m.system.errors import Problem
from b2m.system.git import Repository, with_folders
from b2m.system.redaction import Secrets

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
_TOO_MANY_FILES = 1000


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
    return _looks_secret(file) | ({Flaw(f"it is over {max_mb:g} MB", name)} if file.size > max_mb * 1e6 else set())


def _looks_secret(file: File) -> set[Flaw]:
    flaws = {Flaw("it holds a private key or a token", key) for kind in _KEYS for key in kind.findall(file.data)}
    if globs.matches(_SECRET_FILES, posixpath.basename(file.path).lower()):
        flaws.add(Flaw("a file of this name holds secrets", file.data))
    return flaws


def too_many(added: Collection[str], deleted: Collection[str]) -> Iterator[Problem]:
    """So many new files are nearly always a build's, or a package manager's. A move adds none."""
    if len(added) - len(deleted) >= _TOO_MANY_FILES:
        counts = Counter(folder for path in added for folder in with_folders([posixpath.dirname(path)]))
        folder = max((folder for folder, count in counts.items() if count > len(added) / 2), key=len, default=".")
        yield Problem(folder, f"the change adds {len(added):,} files, most of them here.")


def links_out(links: Mapping[str, str], changed: Collection[str]) -> Iterator[Problem]:
    """The symbolic links that a change to those in `changed` makes lead out of the repository, or into `.git`.

    `links` has the target of every link, by its path from the top.
    """
    for path, target in links.items():
        if any(link in changed for link in _way_out(path, links)):
            yield Problem(path, f"this link leads out of the repository's files, to {target}.")


def names_alike(kept: Iterable[str], added: Collection[str], deleted: Iterable[str]) -> Iterator[Problem]:
    """The `added` files whose name, or whose folder's, is the same as another's on macOS and Windows."""
    old, new, spellings = with_folders(kept), with_folders(added), defaultdict(list)
    for name in old | new:
        spellings[_folded(name)].append(name)
    for name in sorted(new - old - with_folders(deleted)):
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


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


_MOST_READ = 20_000_000
_LINK = "120000"


def unwanted(repository: Repository, diff: Diff, base: str, secrets: Secrets | None) -> list[Problem]:
    """The amendments among the files of a change in the working tree. What a submodule holds is its own affair.

    `secrets` are given for an agent's change, which is held to more.
    """
    changes = {
        posixpath.normpath(repository.prefix + path): change
        for path, change in diff.changes.items()
        if not (change.submodule or change.opaque)
    }
    max_mb = diff.before.settings.max_file_mb if secrets else None
    earlier = list(_stored(repository, _objects_since(repository, "HEAD", f"^{base}"))) if secrets else []
    found = [
        *_in_names(repository, base, changes, bool(secrets)),
        *_in_contents(repository, diff.layout, changes, earlier, max_mb),
    ]
    if secrets:
        found += _with_values(repository, chain(earlier, _present(repository, changes)), base, secrets)
    return [structs.replace(each, path=repository.from_project(each.path)) for each in found]


def leaks(repository: Repository, old: str, new: str, remote: str, secrets: Secrets, is_checked: bool) -> list[Problem]:
    """The secrets that a push of `new`, which builds on `old`, would bring to a remote.

    Where the guard has checked the commits, a person has allowed whatever only looks like one.
    """
    span = (new, "--not", old, f"--remotes={remote}")
    files = list(_stored(repository, _objects_since(repository, *span)))
    messages = repository.run("rev-list", "--format=%B", *span, "--")
    found = _with_values(repository, [*files, File("a commit's message", len(messages), messages)], old, secrets)
    if not is_checked and (flaws := {(file.path, flaw) for file in files for flaw in _looks_secret(file)}):
        before = [(id, path) for path, _ in flaws if (id := repository.object_at(old, path, "blob"))]
        known = {flaw for file in _stored(repository, before) for flaw in _looks_secret(file)}
        found |= {Problem(path, f"{flaw.what}.") for path, flaw in flaws if flaw not in known}
    return sorted(found)


def _with_values(repository: Repository, files: Iterable[File], base: str, secrets: Secrets) -> set[Problem]:
    """A value that the commit `base` has already is no secret, as with a password for tests."""

    @cache
    def is_public(value: str) -> bool:
        search = repository.start("grep", "--quiet", "--fixed-strings", "-f", "-", base, "--")
        return "\n" not in value and search.answer(os.fsencode(value)) is not None

    return {
        Problem(file.path, f"it holds the value of {name}, which is a secret.")
        for file in files
        for value, name in secrets.names.items()
        if os.fsencode(value) in file.data and not is_public(value)
    }


def _in_names(
    repository: Repository, base: str, changes: Mapping[str, FileChange], by_agent: bool
) -> Iterator[Problem]:
    top = repository.top
    added = {path for path, change in changes.items() if change.exists and change.blob is None}
    deleted = {path for path, change in changes.items() if not change.exists}
    linked = {path for path, change in changes.items() if change.exists and os.path.islink(top / path)}
    if by_agent:
        yield from too_many(added, deleted)
    if added:
        yield from names_alike(_tracked_near(repository, base, added) - added - deleted, added, deleted)
    if linked:
        entries = repository.fields("ls-files", "-z", "--stage")
        paths = linked.union(entry.partition("\t")[2] for entry in entries if entry.startswith(_LINK))
        yield from links_out({path: os.readlink(top / path) for path in paths if os.path.islink(top / path)}, linked)


def _tracked_near(repository: Repository, base: str, paths: Iterable[str]) -> set[str]:
    """The files whose first name is like that of one of some paths. That is seldom much of a large tree."""
    wanted = {_folded(path.partition("/")[0]) for path in paths}
    tops = os.fsdecode(repository.about([base], "ls-tree", "-z", "--name-only", base)).split("\0")
    near = [f":(literal){top}" for top in tops if _folded(top) in wanted]
    return set(repository.fields("ls-files", "-z", "--", *near)) if near else set()


def _in_contents(
    repository: Repository, layout: Layout, changes: Mapping[str, FileChange], earlier: list[File], max_mb: float | None
) -> Iterator[Problem]:
    """`max_mb` is given for an agent's change. Of its earlier commits, only secrets and bulk do lasting harm."""

    def flaws(file: File) -> set[Flaw]:
        # Markers in a record are an error of the map, which says how to mend them.
        markers = set() if layout.kind_at(file.path.removeprefix(repository.prefix)) else conflict_markers(file)
        return markers if max_mb is None else markers | secrets_and_bulk(file, max_mb)

    # Each flaw with its file, and whether the change still has it.
    found: dict[tuple[str, Flaw], bool] = {}
    if max_mb is not None:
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


def _objects_since(repository: Repository, *span: str) -> list[tuple[str, str]]:
    """The id and a path of each file and folder that a span of commits brings."""
    lines = os.fsdecode(repository.run("rev-list", "--objects", *span, "--")).split("\n")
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
