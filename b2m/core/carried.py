"""What a person's machine lends to clones and must get no further: carried files, and the secrets that b2m knows."""

import os

from b2m.core.record_set import RecordSet
from b2m.core.records import SETTINGS
from b2m.system import globs
from b2m.system.git import Repository
from b2m.system.redaction import Secrets, in_file, in_variables

# A larger file is data, and no list of settings.
_MOST_BYTES = 100_000


def to_carry(repository: Repository, wanted: tuple[str, ...]) -> list[str]:
    """The ignored files of a person's project that the globs of `carry` name."""
    if not wanted:
        return []
    root, carried = repository.top / repository.prefix, []
    # A folder that is ignored whole is one entry, and is searched only if a glob names it or leads into it.
    for entry in repository.fields("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"):
        if (path := entry.removeprefix(repository.prefix)) == entry and repository.prefix:
            continue
        inside = [path]
        folder = path.removesuffix("/") + "/"
        is_named = globs.matches(wanted, folder) or any(glob.lstrip("/").startswith(folder) for glob in wanted)
        if is_named and (root / path).is_dir():
            inside = [os.path.relpath(file, root) for file in (root / path).rglob("*")]
        carried += [each for each in inside if globs.matches(wanted, each) and (root / each).is_file()]
    return list(dict.fromkeys(carried))


def known_secrets(repository: Repository | None) -> Secrets:
    """Those in the environment, and in the files that the project of a working tree has carried, as they are now."""
    named = list(in_variables(os.environ.items()))
    if repository and (settings := repository.top / repository.prefix / SETTINGS).is_file():
        wanted = RecordSet().having({SETTINGS: settings.read_bytes()}).settings.carry
        for path in to_carry(repository, wanted):
            file = settings.parent / path
            if file.stat().st_size <= _MOST_BYTES and b"\0" not in (data := file.read_bytes()):
                named += in_file(path, data.decode("utf-8-sig", errors="replace"))
    return Secrets(named)
