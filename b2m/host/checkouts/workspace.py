"""A scratch checkout in which an agent works, and the keeping of that work."""

import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from b2m.host.checkouts.commits import commit_all, lay_over, set_branch, submodule_patch
from b2m.host.checkouts.scratch import Scratch, scratch_checkout
from b2m.host.git.porcelain import Porcelain, is_ancestor
from b2m.host.git.repository import GitFailed
from b2m.host.project import setup_files
from b2m.host.project.project import Project
from b2m.host.system import interrupts
from b2m.kernel.messages.errors import Refusal

SUBMODULE_WORK = "submodules.patch"
_UNSAVED = "b2m-unsaved"
# What the watchdog runs if b2m is killed while an agent is at work.
_SALVAGE = """[ -e .git ] && own=$(git rev-parse --git-dir) && [ -e "$own/{unsaved}" ] || exit 0
sleep 0.2; rm -f "$own/index.lock"; git -c core.safecrlf=false add --all --ignore-errors; [ $? -le 1 ] || exit
[ ! -s "$own/{made}" ] || git --literal-pathspecs reset -q {base} --pathspec-from-file="$own/{made}" --pathspec-file-nul
git diff --cached --quiet {base} || git update-ref {ref} \\
  "$(git -c user.name=b2m -c user.email=b2m@localhost commit-tree "$(git write-tree)" -p {base} -m 'Unfinished work')"
"""


class Unsaved(Refusal):
    """Git could not commit all of an agent's work. The message says where the files are."""


class Workspace:
    """A checkout of `base`, set up. What is done in it is kept on `branch`, or failing that in the folder `logs`."""

    def __init__(self, scratch: Scratch, base: str, branch: str, logs: Path) -> None:
        self.scratch, self._base, self._branch, self._logs = scratch, base, branch, logs
        project = scratch.ready(base)
        self._repository = project.require_repository()
        self._link = (scratch.top / ".git").read_bytes()
        self._setup_files: list[str] = []
        if project.records.settings.setup:
            self._setup_files = setup_files.note(self._repository)
            self.reset()

    def project(self) -> Project:
        """As its files are now."""
        return Project(self.scratch.root, isolated=True)

    def reset(self) -> None:
        """Undo all changes to tracked files."""
        Porcelain(self._repository.top).reset("--quiet", "--hard")

    def resume(self, commit: str) -> str:
        """Bring in an earlier attempt's work, uncommitted. Returns the diff of what clashed and is left out."""
        return lay_over(self._repository, commit)

    def tree(self) -> str:
        """A name for all the work so far, which is the same as long as that is."""
        commit = commit_all(self._repository, self._base, "Work", self._setup_files)
        Porcelain(self._repository.top).reset("--quiet")
        return self.tree_of(commit)

    def tree_of(self, commit: str) -> str:
        return str(Porcelain(self._repository.top).rev_parse(f"{commit}^{{tree}}"))

    def expect_work(self) -> None:
        """From now until `keep`, the files are salvaged if b2m is killed."""
        (self._repository.own_folder / _UNSAVED).touch()

    def keep(self, message: str) -> str | None:
        """Commit the files to the branch, if anything changed. The agent's own commits stay under that one."""
        with interrupts.deferred():
            if not any(self.scratch.top.glob("*")):
                return None
            try:
                commit = self._commit_or_mend(message)
            except (GitFailed, OSError) as failure:
                raise Unsaved(
                    f"Git could not commit the work. Its files are in {self._move_out()}.\n{failure}"
                ) from None
            (self._repository.own_folder / _UNSAVED).unlink(missing_ok=True)
            return commit

    def publish(self, commit: str) -> None:
        """Point the branch at a commit that was made here."""
        set_branch(self.scratch.source.require_repository(), self._branch, commit)

    def _commit_or_mend(self, message: str) -> str | None:
        """Git can fail once by chance, and an agent can break the checkout's `.git` or its index."""
        with suppress(GitFailed):
            return self._commit(message)
        if (link := self.scratch.top / ".git").is_dir():
            shutil.move(link, self._logs / "git")
        link.write_bytes(self._link)
        (self._repository.own_folder / "index").unlink(missing_ok=True)
        Porcelain(self._repository.top).reset("--quiet")
        return self._commit(message)

    def _commit(self, message: str) -> str | None:
        repository = self._repository
        (repository.own_folder / "index.lock").unlink(missing_ok=True)
        if patch := submodule_patch(repository, self._base):
            (self._logs / SUBMODULE_WORK).write_bytes(patch)
        head = repository.commit("HEAD")
        parent = head if head and is_ancestor(repository, self._base, head) else self._base
        commit = commit_all(repository, parent, message, self._setup_files)
        if self.tree_of(commit) == self.tree_of(self._base):
            return None
        self.publish(commit)
        return commit

    def _move_out(self) -> Path:
        """First to a folder beside the checkout, as a rename there needs no room on the disk."""
        top = self.scratch.top
        aside = top.rename(top.with_name(f"b2m-kept-{top.name.rpartition('-')[2]}"))
        try:
            shutil.copytree(aside, self._logs / "files", symlinks=True, ignore=shutil.ignore_patterns(".git"))
        except OSError:
            return aside
        shutil.rmtree(aside, ignore_errors=True)
        return self._logs / "files"


@contextmanager
def workspace(source: Project, base: str, branch: str, logs: Path) -> Iterator[Workspace]:
    words = {"base": base, "ref": shlex.quote(f"refs/heads/{branch}"), "unsaved": _UNSAVED, "made": setup_files.LIST}
    with scratch_checkout(source, _SALVAGE.format_map(words)) as scratch:
        yield Workspace(scratch, base, branch, logs)
