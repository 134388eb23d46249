"""What never lands unasked: files that are nearly always there by mistake, and are hard to take back."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache

from msgspec import Struct

from b2m.kernel.messages.errors import Problem
from b2m.kernel.records import globs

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
