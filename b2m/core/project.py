"""A project: its records, its map, its files and its git repository, on the disk or as a commit has them."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias
from zlib import crc32

from msgspec import Struct, structs

from b2m.core import codec
from b2m.core.codec import layout_in
from b2m.core.index import Index, load_index, read_file
from b2m.core.layout import TOP, Layout
from b2m.core.link import link
from b2m.core.map import Attempt, Map
from b2m.core.record_set import RecordSet
from b2m.core.records import MESSAGES, SETTINGS, UNSTATED
from b2m.core.settings import Settings
from b2m.core.tree import Listing
from b2m.system import globs
from b2m.system.errors import Refusal
from b2m.system.git import MEMOS, Repository
from b2m.system.lazy import cached_property

if TYPE_CHECKING:
    from b2m.checkout.sandbox import Policy, Sandbox
    from b2m.core.renames import Moves
    from b2m.system.redaction import Secrets


Where: TypeAlias = "Project | os.PathLike[str] | str | None"

# An agent's clones are kept apart from those that give verdicts. A `temporary` one is not kept warm.
Role = Literal["agent", "check", "temporary"]


class Project:
    """A folder with records, or with settings that say where they lie. They are read once, when first needed.

    Only a scratch checkout has an `isolation`. `remembers` lets it use and keep memos in `.git`. A person's
    project has a `policy` if its scratch checkouts are to have a sandbox: `policy_for` settles that. `unconfined`
    is a warning that it wanted one, and none could be made.
    """

    def __init__(self, root: Path, isolation: "Isolation | None" = None) -> None:
        self.root, self.isolation = root, isolation
        self.remembers = True
        self.policy: Policy | None = None
        self.is_sandbox_settled = False
        self.unconfined: str | None = None

    @property
    def source(self) -> "Project":
        """The person's project: this one, or the one that this scratch checkout came from."""
        return self.isolation.source if self.isolation else self

    @property
    def sandbox(self) -> "Sandbox | None":
        return self.isolation.sandbox if self.isolation else None

    @staticmethod
    def open(where: Where) -> "Project":
        """The project in a folder, or else the nearest one from the current folder upward."""
        if isinstance(where, Project):
            return where
        if where is not None:
            if not Path(where, "contracts").is_dir() and layout_at(where) == TOP:
                raise Refusal(f"{where} is no b2m project: it has no contracts/ folder.", "`b2m init` starts one.")
            return Project(Path(where).resolve())
        here = Path.cwd()
        if root := _root_above(here):
            return Project(root)
        raise Refusal(f"There is no b2m project in or above {here}.", "Name one with --dir, or start one: `b2m init`.")

    @cached_property
    def layout(self) -> Layout:
        return layout_at(self.root)

    @cached_property
    def index(self) -> Index:
        keeper = self.isolation or self.repository
        memo = keeper.memos / f"records-{crc32(os.fsencode(self.root)):x}" if keeper else None
        return load_index(str(self.root), self.layout, memo if self.remembers else None)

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
        from b2m.core.renames import Moves

        return Moves(self.repository, self.layout, self.remembers)

    @cached_property
    def repository(self) -> Repository | None:
        return self.isolation.clone if self.isolation else Repository.find(self.root)

    @property
    def top(self) -> Path:
        """The top of its repository, or its own root outside git."""
        return self.repository.top if self.repository else self.root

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

    def files_matching(self, wanted: globs.Globs) -> list[str]:
        """Some of `files`, without a look at the others."""
        paths = self._unignored(globs.beginnings(wanted)) if self.repository else self.files
        return [path for path in globs.select(wanted, paths) if os.path.isfile(f"{self.root}/{path}")]

    def _listed(self, is_wanted: Callable[[str], bool]) -> list[str]:
        """The plain files, and whatever else `is_wanted`."""
        inside = dict.fromkeys(self._unignored())
        plain = _plain_files(self.root, {path[: path.rfind("/") + 1] for path in inside})
        return [path for path in inside if path in plain or is_wanted(f"{self.root}/{path}")]

    def _unignored(self, beginnings: Iterable[str] = ()) -> list[str]:
        """The paths that git lists, in order. One may have no file, and one in conflict comes several times."""
        repository = self.require_repository()
        prefix = repository.prefix
        listing = Listing(repository, (prefix + each for each in beginnings))
        return sorted(path.removeprefix(prefix) for path in listing.paths if path.startswith(prefix))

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

    def map_with(self, files: Mapping[str, bytes | None]) -> Map:
        """The map as it would be after writing `files`. Refuses what would make an error."""
        after = link(self.records.having(files))
        faulty = {error.path for error in self.map.errors}
        if errors := [str(error) for error in after.errors if error.path not in faulty]:
            raise Refusal(f"Nothing was written, as it would make an error: {errors[0]}", details=errors[1:])
        return after

    @contextmanager
    def locked(self) -> Iterator["Project"]:
        """The project as it is now, with other writers kept out."""
        from b2m.system.files import write_lock

        with write_lock(self.root):
            yield Project(self.root, self.isolation)

    def secrets(self) -> "Secrets":
        from b2m.core.carried import known_secrets

        return known_secrets(self.source.repository)

    def write(self, files: Mapping[str, bytes | None]) -> None:
        """Records of prose lose their secrets on the way. A command or a statement must stay as it was written."""
        from b2m.system.files import write_all

        self.refuse_links_out(files)
        prose = {path: data for path, data in files.items() if data and _is_prose(self.layout.kind_at(path), data)}
        secrets = self.secrets()
        redacted = {
            path: codec.encode(secrets.redact(codec.parse_json(data)))
            for path, data in prose.items()
            if secrets.may_be_in(data)
        }
        write_all(self.root, {**files, **redacted})
        if self.repository and not self.isolation:  # In a scratch checkout, b2m names what it commits.
            self.repository.track(path for path, data in files.items() if data is not None and self.layout.owns(path))

    def refuse_links_out(self, paths: Iterable[str]) -> None:
        """In a scratch checkout, a link may be an agent's, and b2m must not write where that leads."""
        if not self.isolation:
            return
        top = self.require_repository().top
        for path in paths:
            real = Path(os.path.realpath(self.root / path))
            if not real.is_relative_to(top) or ".git" in real.relative_to(top).parts:
                raise Refusal(f"{path} lies behind a symbolic link that leads out of the checkout.", "Remove the link.")


class Isolation(Struct, frozen=True):
    """`source` is the person's project, and `slot` the folder that b2m keeps for this clone, named by its number.

    `clone` is its repository. A search for that could find a `.git` that an agent has made in the project's folder.
    """

    source: Project
    role: Role
    slot: Path
    clone: Repository
    port: int | None
    sandbox: "Sandbox | None" = None

    @property
    def memos(self) -> Path:
        """Where b2m keeps what it has read from the clone. They outlast its `.git`, which is made anew for each use."""
        return self.clone.memos if self.role == "temporary" else self.slot / MEMOS

    def variables(self) -> dict[str, str]:
        return {"B2M_SLOT": self.slot.name} | ({"B2M_PORT": str(self.port)} if self.port else {})


class Committed:
    """Follows a project from commit to commit, and decodes only the records that differ from the last."""

    def __init__(self, project: Project) -> None:
        self._root, self._repository = project.root, project.require_repository()
        self._records = RecordSet()
        self._blobs: dict[str, str] = {}

    def at(self, commit: str) -> Project:
        """Its records and its map are the commit's. Its files are still the working tree's, so run no gate in it."""
        layout = layout_of(self._repository, commit)
        if layout != self._records.layout:
            self._records, self._blobs = RecordSet(layout=layout), {}
        blobs = record_blobs(self._repository, commit, layout)
        changed = {path: id for path, id in blobs.items() if self._blobs.get(path) != id}
        files = dict(zip(changed, self._repository.blobs(changed.values()), strict=True))
        self._records = self._records.having({**dict.fromkeys(self._blobs.keys() - blobs.keys()), **files})
        self._blobs = blobs
        project = Project(self._root)
        project.layout, project.index = layout, Index(self._records, {})
        return project


def layout_at(root: "os.PathLike[str] | str") -> Layout:
    try:
        return layout_in(read_file(f"{root}/{SETTINGS}"))
    except OSError:
        return TOP  # There are no settings, or the map says why they cannot be read.


def settings_at(root: Path) -> Settings:
    """As `records` has them, for a caller that can start on something slow before the rest is read."""
    try:
        return RecordSet().having({SETTINGS: read_file(f"{root}/{SETTINGS}")}).settings
    except OSError:
        return Settings()  # There are none, or the map says why they cannot be read.


def layout_of(repository: Repository, commit: str) -> Layout:
    return layout_in(repository.file_at(commit, SETTINGS))


def record_blobs(repository: Repository, commit: str, layout: Layout) -> dict[str, str]:
    """The blob of each record in a commit, by its path from the project."""
    prefix = repository.prefix
    listing = repository.fields("ls-tree", "-r", "-z", commit, "--", *(prefix + top for top in layout.tops))
    entries = (line.split("\t", 1) for line in listing)
    return {path: head.split()[2] for head, whole in entries if layout.kind_at(path := whole.removeprefix(prefix))}


def _root_above(here: Path) -> Path | None:
    """The nearest project. Below one whose records lie apart, a `contracts/` with no settings beside it starts none."""
    found = None
    for folder in (here, *here.parents):
        has_settings = os.path.lexists(folder / SETTINGS)
        if has_settings and layout_at(folder) != TOP:
            return folder
        found = found or (folder if _holds_contracts(folder) else None)
        if found and (has_settings or os.path.lexists(folder / ".git")):
            break
    return found


def _is_prose(kind: str | None, data: bytes) -> bool:
    is_ticket = kind == "contract" and UNSTATED.encode() in data
    return is_ticket or kind in ("submission", "dead-end", "judgement", *MESSAGES)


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
