"""A project on the disk: its records, its map, its files and its git repository."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias
from zlib import crc32

from msgspec import structs

from b2m.host.git.repository import Repository
from b2m.host.git.tree import Listing
from b2m.host.project import loading
from b2m.kernel.map.link import link
from b2m.kernel.map.map import Attempt, Map
from b2m.kernel.messages.errors import Refusal
from b2m.kernel.records import globs
from b2m.kernel.records.paths import SETTINGS
from b2m.kernel.records.record_set import RecordSet

if TYPE_CHECKING:
    from b2m.host.project.isolation import Isolation
    from b2m.host.project.moves import Moves
    from b2m.host.sandbox.sandbox import Policy, Sandbox

Where: TypeAlias = "Project | os.PathLike[str] | str | None"


class Project:
    """A folder that holds `contracts/`. Its records and files are read once, when first needed.

    Only a scratch checkout has an `isolation`. `remembers` lets it use and keep memos in `.git`. A person's
    project has a `policy` if its scratch checkouts are to have a sandbox.
    """

    def __init__(self, root: Path, isolation: "Isolation | None" = None) -> None:
        self.root, self.isolation = root, isolation
        self.remembers = True
        self.policy: Policy | None = None

    @property
    def sandbox(self) -> "Sandbox | None":
        return self.isolation.sandbox if self.isolation else None

    @staticmethod
    def open(where: Where) -> "Project":
        """The project in a folder, or else the nearest one from the current folder upward."""
        if isinstance(where, Project):
            return where
        if where is not None:
            if not Path(where, "contracts").is_dir():
                raise Refusal(f"{where} is no b2m project: it has no contracts/ folder.", "`b2m init` starts one.")
            return Project(Path(where).resolve())
        here = Path.cwd()
        for folder in (here, *here.parents):
            if _holds_contracts(folder):
                return Project(folder)
        raise Refusal(f"There is no b2m project in or above {here}.", "Name one with --dir, or start one: `b2m init`.")

    @cached_property
    def index(self) -> loading.Index:
        keeper = self.isolation or self.repository
        memo = keeper.memos / f"records-{crc32(os.fsencode(self.root)):x}" if keeper else None
        return loading.load(str(self.root), memo if self.remembers else None)

    @property
    def records(self) -> RecordSet:
        return self.index.records

    @cached_property
    def map(self) -> Map:
        """The map as its records are written."""
        return link(self.records)

    @cached_property
    def followed_map(self) -> Map:
        """The map with each attempt's files where they are today. It looks at every file: keep it off hot paths."""
        attempts = {name: list(map(self.follow, each)) for name, each in self.map.attempts.items()}
        by_key = {attempt.key: attempt for each in attempts.values() for attempt in each}
        in_play = {name: [by_key[attempt.key] for attempt in each] for name, each in self.map.in_play.items()}
        return structs.replace(self.map, attempts=attempts, in_play=in_play)

    def follow(self, attempt: Attempt) -> Attempt:
        """An attempt with its files where they are today."""
        return self.moves.follow(attempt, self._holds)

    def _holds(self, path: str) -> bool:
        """A move can leave a folder behind that is empty, or has only what git ignores. That does not count."""
        file = f"{self.root}/{path}"
        return bool(globs.within(self.files, path)) if os.path.isdir(file) else os.path.lexists(file)

    @cached_property
    def moves(self) -> "Moves":
        from b2m.host.project.moves import Moves

        return Moves(self.repository, self.remembers)

    @cached_property
    def repository(self) -> Repository | None:
        return self.isolation.clone if self.isolation else Repository.find(self.root)

    def require_repository(self) -> Repository:
        """The repository, for a command that cannot do without."""
        if self.repository is None:
            if trouble := Repository.trouble(self.root):
                raise Refusal(f"Git cannot work in {self.root}.", "Mend that, then try again.", details=[trouble])
            raise Refusal(f"{self.root} is not in a git repository.", "Run `git init` and commit, then try again.")
        return self.repository

    @cached_property
    def files(self) -> list[str]:
        """The project's files in order, without those that git ignores."""
        return self._listed(os.path.isfile) if self.repository else sorted(_walk(self.root))

    def files_and_links(self) -> list[str]:
        """`files`, with the links that lead to a folder or to nothing. It needs a repository."""
        return self._listed(lambda path: os.path.isfile(path) or os.path.islink(path))

    def _listed(self, is_wanted: Callable[[str], bool]) -> list[str]:
        """The plain files, and whatever else `is_wanted`."""
        repository = self.require_repository()
        prefix = repository.prefix
        inside = {path.removeprefix(prefix): None for path in Listing(repository).paths if path.startswith(prefix)}
        plain = _plain_files(self.root, {path[: path.rfind("/") + 1] for path in inside})
        return sorted(path for path in inside if path in plain or is_wanted(f"{self.root}/{path}"))

    def text(self, path: str, most: int) -> str | None:
        """One of the project's files, or None. Of a long one, just enough to show that it is longer than `most`."""
        file = (self.root / path).resolve()
        if not file.is_relative_to(self.root) or not file.is_file():
            return None
        with file.open(encoding="utf-8-sig", errors="replace") as opened:
            return opened.read(most + 1)

    def errors(self) -> list[str]:
        return [str(error) for error in self.map.errors]

    def refuse_faulty_settings(self) -> None:
        """Settings with an error read as the defaults, which have no agent, model, `file_checks` or `min_score`."""
        if faults := self.records.faults.get(SETTINGS):
            raise Refusal(f"{SETTINGS}: {faults[0]}")

    def map_with(self, files: Mapping[str, bytes]) -> Map:
        """The map as it would be after writing `files`. Refuses what would make an error."""
        after = link(self.records.having(files))
        faulty = {error.path for error in self.map.errors}
        if errors := [str(error) for error in after.errors if error.path not in faulty]:
            raise Refusal(f"Nothing was written, as it would make an error: {errors[0]}", details=errors[1:])
        return after

    @contextmanager
    def locked(self) -> Iterator["Project"]:
        """The project as it is now, with other writers kept out."""
        from b2m.host.system.writes import write_lock

        with write_lock(self.root):
            yield Project(self.root, self.isolation)

    def write(self, files: Mapping[str, bytes | None]) -> None:
        from b2m.host.system.writes import write_all

        self.refuse_links_out(files)
        write_all(self.root, files)

    def refuse_links_out(self, paths: Iterable[str]) -> None:
        """In a scratch checkout, a link may be an agent's, and b2m must not write where that leads."""
        if not self.isolation:
            return
        top = self.require_repository().top
        for path in paths:
            real = Path(os.path.realpath(self.root / path))
            if not real.is_relative_to(top) or ".git" in real.relative_to(top).parts:
                raise Refusal(f"{path} lies behind a symbolic link that leads out of the checkout.", "Remove the link.")


def _holds_contracts(folder: Path) -> bool:
    try:
        with os.scandir(folder / "contracts") as entries:
            return any(entry.name.lower().endswith(".json") for entry in entries)
    except OSError:
        return False


def _plain_files(root: Path, folders: Iterable[str]) -> set[str]:
    """A folder's listing tells what kind each entry is, which spares a call for each file."""
    found: set[str] = set()
    for folder in folders:
        with suppress(OSError), os.scandir(f"{root}/{folder}") as entries:  # Its files are then looked at one by one.
            found.update([folder + entry.name for entry in entries if entry.is_file(follow_symlinks=False)])
    return found


def _walk(root: Path) -> Iterator[str]:
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if name not in (".git", ".venv", "node_modules")]
        yield from (os.path.relpath(os.path.join(folder, name), root) for name in names)
