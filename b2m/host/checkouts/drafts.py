"""Where a plan waits to be applied, and the copy of the project in which it is tried."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from zlib import crc32

from b2m.host.checkouts.scratch import working_copy
from b2m.host.project.project import Project
from b2m.host.system.writes import write_all, write_lock
from b2m.kernel.messages.errors import Refusal, command
from b2m.kernel.records import codec
from b2m.kernel.records.codec import Fields, Malformed


def keep(project: Project, name: str, draft: Fields) -> bool:
    """Keep a contract's draft in place of the last one. Outside git there is nowhere to keep it."""
    if file := _place(project, name):
        file.parent.mkdir(parents=True, exist_ok=True)
        with write_lock(file.parent):
            write_all(file.parent, {file.name: codec.encode(draft)})
    return file is not None


def kept(project: Project, name: str) -> Fields | None:
    if not (file := _place(project, name)) or not file.exists():
        return None
    try:
        return codec.parse_json(file.read_bytes())
    except Malformed:
        raise Refusal(f"The kept draft {file} is damaged.", f"{command('plan', name)} asks for a new one.") from None


def forget(project: Project, name: str) -> None:
    if file := _place(project, name):
        file.unlink(missing_ok=True)


def obstacles(project: Project, paths: Iterable[str]) -> Iterator[str]:
    """Why some relative paths cannot be made as new files."""
    for path in paths:
        folders = [project.root / folder for folder in Path(path).parents[:-1]]
        if any(map(os.path.islink, folders)):
            yield f'The file "{path}" lies behind a symbolic link, which could lead out of the project.'
        elif os.path.lexists(project.root / path) or any(map(os.path.isfile, folders)):
            yield f'The file "{path}" exists, or another is in its way, and a plan overwrites nothing.'


@contextmanager
def rehearsal(project: Project, files: Mapping[str, bytes]) -> Iterator[Project]:
    """A temporary copy of the working tree with `files` written, ready for gates."""
    with working_copy(project) as copy:
        if faults := list(obstacles(copy, files)):
            raise Refusal(faults[0], "`setup` made it: choose another path.")
        copy.write(files)
        yield Project(copy.root, copy.isolation)


def _place(project: Project, name: str) -> Path | None:
    """One worktree can hold several projects."""
    if not (repository := project.repository):
        return None
    return repository.own_folder / "b2m-plans" / f"{crc32(os.fsencode(repository.prefix)):08x}-{name}.json"
