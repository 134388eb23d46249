"""Scratch checkouts: a project at some commit, in a private clone, set up and apart from everyone's work."""

import fcntl
import os
import posixpath
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import lru_cache
from pathlib import Path

from b2m.checkout import commits, setup, slots
from b2m.checkout.clone import Clone
from b2m.checkout.git_folder import Lender, exclude
from b2m.checkout.sandbox import Sandbox, policy_for
from b2m.core.base import BRANCHES, changes_since, main_branch
from b2m.core.carried import to_carry
from b2m.core.environment import CLONE
from b2m.core.project import Isolation, Project, Role
from b2m.system import interrupts, progress
from b2m.system.disk import require_room
from b2m.system.errors import Refusal, SetupFailed
from b2m.system.files import delete, deleter, temporary_folder, write_lock
from b2m.system.git import CACHE, GATE_LOCK, MEMOS, Repository
from b2m.system.porcelain import Porcelain
from b2m.system.ports import free_ports
from b2m.system.processes import kill_marked

_SETUP_PAUSES = (0.2, 1)

_LISTED_PREFIX = "b2m-scratch-"


class Scratch:
    """One clone of the repository of `source`, which can be moved from commit to commit.

    `left_out` are the paths there, from its top, that are no part of any commit: carried files and what `setup` made.
    """

    def __init__(self, clone: Clone, isolation: Isolation) -> None:
        self.clone, self.isolation, self.source = clone, isolation, isolation.source
        self._prefix = self.source.require_repository().prefix
        self.root = clone.top / self._prefix
        self.left_out: list[str] = []
        self._carried: list[str] = []

    def project(self) -> Project:
        """As its files are now."""
        return Project(self.root, self.isolation)

    def at(self, commit: str | None) -> Project:
        """The project at a commit, or else as in the working tree of `source`. It is not set up yet."""
        if commit is None:
            return self._as_source()
        progress.tell(["a scratch checkout"])
        kill_marked(f"{CLONE}={self.isolation.slot}")
        self.clone.check_out(commit)
        self.root.mkdir(parents=True, exist_ok=True)
        wanted = to_carry(self.source.require_repository(), self.source.records.settings.carry)
        if self.clone.manifest.has_made(os.fsencode(self._prefix + path) for path in wanted):
            self.clone.manifest.forget_setup(self.clone.top)
        self._carried = setup.carry(self.source, wanted, self.root)
        self._leave_out(map(os.fsdecode, self.clone.manifest.unignored))
        return self.project()

    def set_up(self, project: Project) -> Project:
        """Run `setup` for the project that `at` has just given, unless what it made last time still holds."""
        made = setup.set_up(self.clone, project, self._carried)
        # A verdict's cache key must cover what `setup` makes, unless `setup_inputs` stands for that.
        self._leave_out(made if self.isolation.role == "agent" or self.clone.manifest.key else ())
        return project

    def ready(self, commit: str | None) -> Project:
        """The project at a commit, set up. A download can fail once, so `setup` gets more tries, on clean files."""
        for pause in _SETUP_PAUSES:
            with suppress(SetupFailed):
                return self.set_up(self.at(commit))
            time.sleep(pause)
        return self.set_up(self.at(commit))

    def set_up_change(self, project: Project, base: str, head: str | None) -> list[str]:
        """Set up the `project` that `at(head)` has just given, or say why the change since `base` prevents that.

        A failure is the change's fault only if it repeats while the base's `setup` works. Else it is raised.
        """
        with suppress(SetupFailed):
            self.set_up(project)
            return []
        with suppress(SetupFailed):
            self.set_up(self.at(head))
            return []
        self.ready(base)
        try:
            self.ready(head)
        except SetupFailed as failure:
            require_room(self.root, str(failure))
            return failure.errors
        return []

    def _as_source(self) -> Project:
        repository = self.source.require_repository()
        head = repository.text("rev-parse", "HEAD")
        self.at(head)
        changes = changes_since(repository, head)
        if not self.clone.manifest.made.keys().isdisjoint(os.fsencode(self._prefix + path) for path in changes):
            self.clone.manifest.forget_setup(self.clone.top)
            self._leave_out(())
        # In this order, a link goes before any path that would lead through it.
        for path in sorted(changes):
            delete(self.root / path)
        for path in (path for path, change in changes.items() if change.exists):
            original, copy = self.source.root / path, self.root / path
            if original.is_symlink() or original.is_file():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(original, copy, follow_symlinks=False)
            elif (original / ".git").exists():
                shutil.copytree(original, copy, symlinks=True, ignore=shutil.ignore_patterns(".git"))
        # Once git knows the new files, `tidy` looks in their folders too.
        if changes:
            self.clone.git().add("--all", "--intent-to-add")
        return self.project()

    def put_back(self, base: str, paths: Mapping[str, bool], contents: Mapping[str, bytes | None]) -> Project:
        """Have some of the project's `paths` as they are in the commit `base`. Each says whether it is there at all.

        The files in `contents` are written as given, or deleted where that is None.
        """
        for path in [*paths, *contents]:
            file = Path(os.path.normpath(self.root / path))
            # Git replaces a link that stands where a folder did. Nothing is deleted through one.
            if file.parent.resolve() == file.parent:
                _rewrite(file, contents.get(path))
        if old := [f":(literal){posixpath.normpath(self._prefix + path)}" for path, was in paths.items() if was]:
            self.clone.git().checkout("--quiet", "--force", base, "--", *old)
        return self.project()

    @property
    def carried(self) -> list[str]:
        """The ignored files that were copied in, by their paths from the top."""
        return [self._prefix + path for path in self._carried]

    def commit_files(self, parent: str, message: str, paths: Iterable[str]) -> str:
        """A commit of some of the project's files on top of `parent`. No ref moves."""
        return commits.commit_files(self.clone, parent, message, [self._prefix + path for path in paths])

    def commit_records(self, files: Mapping[str, bytes | None], message: str) -> str:
        """Write some records, and move HEAD to a commit that adds them."""
        self.project().write(files)
        commit = self.commit_files(commits.head_of(self.clone), message, files)
        commits.move_head(self.clone, commit)
        return commit

    def _leave_out(self, made: Iterable[str]) -> None:
        self.left_out = [*self.carried, *made]
        exclude(self.clone.lender, self.clone.top, self.left_out)


@contextmanager
def scratch_checkout(project: Project, role: Role = "check") -> Iterator[Scratch]:
    """A clone of a project's repository or, if the project is itself in a clone, of the one that it came from."""
    source = project.source
    repository, lender = source.require_repository(), _lender_of(source)
    with ExitStack() as stack:
        if role != "agent":  # The next attempt wants that slot. The run's own checkout ends last, and trims for all.
            stack.callback(slots.trim, repository, source.records.settings.slots_gb * 1e9)
        slot = stack.enter_context(slots.slot(repository, role))
        stack.callback(kill_marked, f"{CLONE}={slot}")
        links = {GATE_LOCK: repository.common_folder / GATE_LOCK}
        if role == "temporary":
            top, home = stack.enter_context(listed_folder(repository)), stack.enter_context(temporary_folder("clone"))
        else:
            # Some tools name what they build after the folder.
            top, home = slot / role / (repository.top.name or "root"), slot
        if role == "check":
            links |= {CACHE: repository.common_folder / CACHE, MEMOS: slot / MEMOS}
        port = stack.enter_context(free_ports(str(slot)))
        inside = Repository.of_clone(top, repository.prefix)
        sandbox = Sandbox(policy, inside, slot, repository) if (policy := policy_for(source)) else None
        yield Scratch(Clone(lender, top, home, links), Isolation(source, role, slot, inside, port, sandbox))


@contextmanager
def working_copy(project: Project) -> Iterator[Project]:
    """A temporary copy of a project as its files are now, ready for gates. It is set up, unless it has no commit."""
    if project.repository and project.repository.commit("HEAD"):
        with scratch_checkout(project) as scratch:
            yield scratch.set_up(scratch.at(None))
    else:
        with temporary_folder("copy") as folder:
            ignore = shutil.ignore_patterns(".git")
            yield Project(shutil.copytree(project.root, folder / "project", symlinks=True, ignore=ignore))


def place_to_run(project: Project) -> AbstractContextManager[Project]:
    """The project itself or, as a confined command never runs in a person's checkout, a copy of it."""
    return working_copy(project) if not project.isolation and policy_for(project) else nullcontext(project)


@contextmanager
def replaced(project: Project, contents: Mapping[str, bytes | None]) -> Iterator[None]:
    """For the length of the block, give files of a scratch checkout other contents, or take them out for None."""
    aside = project.require_repository().own_folder / "aside"
    aside.mkdir(exist_ok=True)
    places = {project.root / path: aside / str(number) for number, path in enumerate(contents)}
    project.refuse_links_out(map(posixpath.dirname, contents))
    present = set(filter(os.path.lexists, places))
    for (file, place), content in zip(places.items(), contents.values(), strict=True):
        mode = _mode(file)
        if file in present:
            shutil.move(file, place)
        _rewrite(file, content, mode)
    yield
    project.refuse_links_out(map(posixpath.dirname, contents))
    for file, place in places.items():
        delete(file)
        if file in present:
            file.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(place, file)
            # A tool that goes by times must not take what it built meanwhile for up to date.
            os.utime(file, follow_symlinks=False)


@contextmanager
def listed_folder(repository: Repository) -> Iterator[Path]:
    """An empty folder outside every worktree, which does not outlive b2m, however that ends.

    It is listed among the repository's worktrees for as long as it lives. So a person can find it, and after a power
    cut the next b2m can, to delete it.
    """
    common = repository.common_folder
    with ExitStack() as stack:
        # Git's own bookkeeping of worktrees is not safe from two processes at once.
        with write_lock(common), interrupts.deferred():
            _remove_orphans(common)
            folder = Path(tempfile.mkdtemp(prefix=_LISTED_PREFIX)).resolve()
            # The claim is locked while this process or its watchdog lives.
            claim, entry = common / folder.name, common / "worktrees" / folder.name
            claimed = stack.enter_context(claim.open("wb"))
            fcntl.flock(claimed, fcntl.LOCK_EX)
            stack.enter_context(deleter(folder, entry, claim, locks=[claimed.fileno()]))
            stack.callback(_unlist, common, entry)
            Porcelain(repository.top).worktree("add", "--detach", "--no-checkout", folder, "HEAD")
        yield folder


@lru_cache(maxsize=1)
def _lender_of(source: Project) -> Lender:
    """All the clones of one command share it, so git's settings are read once."""
    repository = source.require_repository()
    if repository.commit("HEAD") is None:
        raise Refusal("A scratch checkout needs a commit to start from.", "Make the first commit.")
    return Lender(repository, [main_branch(repository, source.records.settings.main), BRANCHES])


def _rewrite(file: Path, content: bytes | None, mode: int | None = None) -> None:
    mode = mode or _mode(file)
    delete(file)
    if content is not None:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        file.chmod(mode)


def _mode(file: Path) -> int:
    return file.stat().st_mode if file.is_file() else 0o644


def _unlist(common: Path, entry: Path) -> None:
    with interrupts.deferred(), write_lock(common):
        deleter(entry).close()


def _remove_orphans(common: Path) -> None:
    """Delete what a power cut left, or a kill that took the watchdog too."""
    for claim in common.glob(f"{_LISTED_PREFIX}*"):
        with suppress(OSError), claim.open("rb") as claimed:  # One that is locked, or gone, is not an orphan.
            fcntl.flock(claimed, fcntl.LOCK_EX | fcntl.LOCK_NB)
            entry = common / "worktrees" / claim.name
            link = entry / "gitdir"
            folder = (entry / os.fsdecode(link.read_bytes())).parent if link.exists() else None
            deleter(*([folder] if folder and folder.name == claim.name else []), entry, claim).close()
