"""Looking through a change's files, and the commits that led to them, for what never lands unasked."""

import os
import posixpath
from collections.abc import Iterator, Mapping

from msgspec import structs

from b2m.host.git.repository import Repository
from b2m.kernel.guard.diff import Change, Diff
from b2m.kernel.guard.unwanted import File, Flaw, conflict_markers, links_out, names_alike, secrets_and_bulk
from b2m.kernel.messages.errors import Problem
from b2m.kernel.records.paths import kind_at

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
    found = [*_in_names(repository, changes), *_in_contents(repository, changes, base, max_mb)]
    return [structs.replace(each, path=repository.from_project(each.path)) for each in found]


def _in_names(repository: Repository, changes: Mapping[str, Change]) -> Iterator[Problem]:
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
    repository: Repository, changes: Mapping[str, Change], base: str, max_mb: float | None
) -> Iterator[Problem]:
    """`max_mb` is given for an agent's change. Of its earlier commits, only secrets and bulk do lasting harm."""

    def flaws(file: File) -> set[Flaw]:
        # Markers in a record are an error of the map, which says how to mend them.
        markers = set() if kind_at(file.path.removeprefix(repository.prefix)) else conflict_markers(file)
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


def _present(repository: Repository, changes: Mapping[str, Change]) -> Iterator[File]:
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
