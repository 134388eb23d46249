"""A private clone that can be moved from commit to commit, and is each time as a fresh one would be."""

import errno
import fcntl
import os
import shutil
import socket
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from zlib import crc32

from b2m.checkout.git_folder import Lender, check_out, pinned
from b2m.checkout.manifest import Manifest
from b2m.system import interrupts, stamps
from b2m.system.files import delete, deleter, write_lock
from b2m.system.git import GitFailed, Repository
from b2m.system.porcelain import Porcelain
from b2m.system.stamps import digest_of


class Clone:
    """Its files are in `top`. What b2m must be able to trust about them is in `home`, which lies outside.

    `links` are folders to appear in its `.git` under some names, such as a cache that it is to share.
    """

    def __init__(self, lender: Lender, top: Path, home: Path, links: Mapping[str, Path]) -> None:
        self.lender, self.top, self._home, self._links = lender, top, home, links
        self.repository = Repository(top, "", top / ".git", top / ".git")
        self.index = home / "index"  # Git's, as it was after the last checkout.
        self.manifest = stamps.recall(home / "manifest", Manifest) or Manifest()

    def git(self) -> Porcelain:
        return self.lender.git(self.top)

    def check_out(self, commit: str) -> None:
        """Afterwards it holds the commit's files, what `setup` made if all of that is untouched, and nothing else."""
        top, index, config = self.top, self.index, self._settings_digest()
        (self._home / "manifest").unlink(missing_ok=True)
        manifest, self.manifest = self.manifest, Manifest()
        if manifest.config != config or not index.exists() or top.is_symlink() or not top.is_dir():
            manifest = self._empty(config)
        top.chmod(0o755)
        try:
            missing = manifest.sweep(top)
        except PermissionError:  # Something was added to a folder that `setup` had made read-only.
            manifest, missing = self._empty(config), []
        self.renew_git_folder(commit, index if manifest.tracked else None)
        changed = self._differing(commit)
        # Git leaves a file alone when only the attributes that shape it have changed.
        if manifest.tracked and any(path.endswith(b".gitattributes") for path in changed):
            manifest = self._empty(config)
            self.renew_git_folder(commit)
            changed = self._differing(commit)
        if changed and manifest.made:
            folders = self.repository.run("ls-tree", "-r", "-d", "-z", "--name-only", commit).split(b"\0")
            if manifest.is_in_the_way(changed, folders):
                manifest.forget_setup(top)
        self._write_files(commit, only_changed=set(changed).issuperset(missing))
        manifest.note_checkout(top, [*missing, *changed])
        shutil.copy2(top / ".git/index", index)
        if (top / ".gitmodules").is_file():
            check_out(self.lender, top, commit)
            # Each is made anew next time. Left off the record, it is swept, so what `setup` made in it is missed.
            for path, _, _ in pinned(self.repository, commit):
                manifest.tracked.pop(os.fsencode(path), None)
        self.manifest = manifest
        self.save()

    def renew_git_folder(self, head: str, index: Path | None = None) -> None:
        self.lender.write_git_folder(self.top, head)
        for name, target in self._links.items():
            with suppress(PermissionError):  # In a repository that is read-only, the clone has its own.
                target.mkdir(exist_ok=True)
                (self.top / ".git" / name).symlink_to(target)
        if index:
            shutil.copy2(index, self.top / ".git/index")

    def save(self) -> None:
        stamps.remember(self._home / "manifest", self.manifest)

    def _write_files(self, commit: str, only_changed: bool) -> None:
        """A merge looks at no file but those that the commit changes. It gives up on any doubt, and a reset never."""
        if only_changed:
            with suppress(GitFailed):
                self.git().read_tree("-m", "-u", commit)
                return
        self.git().read_tree("--reset", "-u", commit)

    def _differing(self, commit: str) -> list[bytes]:
        """The paths in which the index and a commit differ."""
        plain = ("--cached", "--name-only", "--no-renames", "--ignore-submodules=none", "-z")
        return self.repository.run("diff-index", *plain, commit).split(b"\0")[:-1]

    def _empty(self, config: str) -> Manifest:
        if self.top.is_dir() and not self.top.is_symlink():
            self.top.chmod(0o755)
            for name in os.listdir(self.top):
                delete(self.top / name)
        else:
            delete(self.top)
            self.top.mkdir()
        return Manifest(config)

    def _settings_digest(self) -> str:
        """Of all that decides how git writes a file."""
        attributes = self.lender.repository.common_folder / "info/attributes"
        return digest_of((self.lender.file_settings, attributes.is_file() and attributes.read_bytes()))


# The folder of a clone that is used once. It is listed among the repository's worktrees for as long as it lives. So a
# person can find it, and after a power cut the next b2m can, to delete it.


_PREFIX = "b2m-scratch-"


@contextmanager
def listed_folder(repository: Repository) -> Iterator[Path]:
    """An empty folder outside every worktree, which does not outlive b2m, however that ends."""
    common = repository.common_folder
    with ExitStack() as stack:
        # Git's own bookkeeping of worktrees is not safe from two processes at once.
        with write_lock(common), interrupts.deferred():
            _remove_orphans(common)
            folder = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
            # The claim is locked while this process or its watchdog lives.
            claim, entry = common / folder.name, common / "worktrees" / folder.name
            claimed = stack.enter_context(claim.open("wb"))
            fcntl.flock(claimed, fcntl.LOCK_EX)
            stack.enter_context(deleter(folder, entry, claim, locks=[claimed.fileno()]))
            stack.callback(_unlist, common, entry)
            Porcelain(repository.top).worktree("add", "--detach", "--no-checkout", folder, "HEAD")
        yield folder


def _unlist(common: Path, entry: Path) -> None:
    with interrupts.deferred(), write_lock(common):
        deleter(entry).close()


def _remove_orphans(common: Path) -> None:
    """Delete what a power cut left, or a kill that took the watchdog too."""
    for claim in common.glob(f"{_PREFIX}*"):
        with suppress(OSError), claim.open("rb") as claimed:  # One that is locked, or gone, is not an orphan.
            fcntl.flock(claimed, fcntl.LOCK_EX | fcntl.LOCK_NB)
            entry = common / "worktrees" / claim.name
            link = entry / "gitdir"
            folder = (entry / os.fsdecode(link.read_bytes())).parent if link.exists() else None
            deleter(*([folder] if folder and folder.name == claim.name else []), entry, claim).close()


COUNT = 10
# Below the ports that Linux hands out by itself. Each block has one port more, which is kept bound to claim it.
_BLOCKS = range(20_000, 32_000, COUNT + 1)


@contextmanager
def free_ports(owner: str) -> Iterator[int | None]:
    """The first of ten free ports, or None if there are none. One `owner` gets the same ones whenever it can."""
    start = crc32(owner.encode(errors="replace")) % len(_BLOCKS)
    for first in (*_BLOCKS[start:], *_BLOCKS[:start]):
        with ExitStack() as claim:
            try:
                _bind(first + COUNT, claim)
                with ExitStack() as probes:
                    for port in range(first, first + COUNT):
                        _bind(port, probes)
            except OSError as error:
                if error.errno == errno.EADDRINUSE:
                    continue
                break  # There is no loopback here, or it is forbidden, so no gate could use a port anyway.
            yield first
            return
    yield None


def _bind(port: int, stack: ExitStack) -> None:
    stack.enter_context(socket.socket()).bind(("127.0.0.1", port))
