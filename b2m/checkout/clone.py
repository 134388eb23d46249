"""A private clone that can be moved from commit to commit, and is each time as a fresh one would be."""

import os
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from b2m.checkout.git_folder import Lender
from b2m.checkout.manifest import Manifest
from b2m.checkout.submodules import check_out_submodules, pinned
from b2m.system import stamps
from b2m.system.files import delete
from b2m.system.git import GitFailed, Repository
from b2m.system.porcelain import Porcelain

_MANY_FILES = 5000


class Clone:
    """Its files are in `top`. What b2m must be able to trust about them is in `home`, which lies outside.

    `links` are folders to appear in its `.git` under some names, such as a cache that it is to share.
    """

    def __init__(self, lender: Lender, top: Path, home: Path, links: Mapping[str, Path]) -> None:
        self.lender, self.top, self._home, self._links = lender, top, home, links
        self.repository = Repository.of_clone(top)
        self.index = home / "index"  # Git's, as it was after the last checkout.
        self.spares = home / "spares"  # Copies of what `setup` has built.
        self.manifest = stamps.recall(home / "manifest", Manifest) or Manifest()
        self.has_own_python = False  # Whether it has been seen to import no other checkout's code.
        self._refs: list[bytes] | None = None  # The lender's, when it last went to another commit.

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
        if self._refs is None or commit != manifest.commit:
            self._refs = self.lender.refs()
        try:
            missing = manifest.sweep(top, self.spares)
        except PermissionError:  # Something was added to a folder that `setup` had made read-only.
            manifest, missing = self._empty(config), []
        if manifest.tracked:
            # Git reads again each file that is as new as its index. The sweep has just shown that they are unchanged.
            os.utime(index)
        self.renew_git_folder(commit, index if manifest.tracked else None)
        changed = [] if commit == manifest.commit else self.differing(commit)
        # Git leaves a file alone when only the attributes that shape it have changed.
        if manifest.tracked and any(path.endswith(b".gitattributes") for path in changed):
            manifest = self._empty(config)
            self.renew_git_folder(commit)
            changed = self.differing(commit)
        if changed and manifest.made:
            folders = self.repository.run("ls-tree", "-r", "-d", "-z", "--name-only", commit).split(b"\0")
            if manifest.is_in_the_way(changed, folders):
                manifest.forget_setup(top)
        if missing or changed or not manifest.tracked:
            self._write_files(commit, only_changed=set(changed).issuperset(missing))
            manifest.note_checkout(top, [*missing, *changed])
            if len(missing) + len(changed) > _MANY_FILES:
                _outlast_this_second(top / ".git/index")
            shutil.copy2(top / ".git/index", index)
        manifest.commit = commit
        if (top / ".gitmodules").is_file():
            check_out_submodules(self.lender, top, commit)
            # Each is made anew next time. Left off the record, it is swept, so what `setup` made in it is missed.
            for path, _, _ in pinned(self.repository, commit):
                manifest.tracked.pop(os.fsencode(path), None)
        self.manifest = manifest
        self.save()

    def renew_git_folder(self, head: str, index: Path | None = None) -> None:
        self.lender.write_git_folder(self.top, head, self._refs)
        for name, target in self._links.items():
            with suppress(PermissionError):  # In a repository that is read-only, the clone has its own.
                target.mkdir(exist_ok=True)
                (self.top / ".git" / name).symlink_to(target)
        if index:
            shutil.copy2(index, self.top / ".git/index")

    def differing(self, commit: str) -> list[bytes]:
        """The paths in which the index and a commit differ."""
        plain = ("--cached", "--name-only", "--no-renames", "--ignore-submodules=none", "-z")
        return self.repository.run("diff-index", *plain, commit, "--").split(b"\0")[:-1]

    def save(self) -> None:
        stamps.remember(self._home / "manifest", self.manifest)

    def _write_files(self, commit: str, only_changed: bool) -> None:
        """A merge looks at no file but those that the commit changes. It gives up on any doubt, and a reset never."""
        if only_changed:
            with suppress(GitFailed):
                self.git().read_tree("-m", "-u", commit)
                return
        self.git().read_tree("--reset", "-u", commit)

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
        return stamps.digest_of((self.lender.file_settings, attributes.is_file() and attributes.read_bytes()))


def _outlast_this_second(index: Path) -> None:
    """In every command, git reads again each file that is from the same second as its index. To wait costs less."""
    time.sleep(1.02 - time.time() % 1)  # The clock that dates files lags by a tick.
    os.utime(index)
