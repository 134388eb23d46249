"""An agent's scratch checkout, whose work is kept on a branch however the attempt ends."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from b2m.checkout import commits, keeping
from b2m.checkout.scratch import Scratch, scratch_checkout
from b2m.core.project import Project


class Workspace:
    """A checkout of `base`, set up. What is done in it is kept on `branch`, or failing that in the folder `logs`.

    `untouched` is the project as it was before any work.
    """

    def __init__(self, scratch: Scratch, base: str, branch: str, logs: Path) -> None:
        self.scratch, self.base, self._branch, self._logs = scratch, base, branch, logs
        self.kept: str | None = None
        self.side_branches: list[str] = []
        self.untouched = scratch.ready(base)
        if self.untouched.records.settings.setup:
            self.reset()
            self.untouched = self.project()

    def project(self) -> Project:
        """As its files are now."""
        return self.scratch.project()

    def reset(self) -> None:
        """Undo all changes to tracked files. Mostly there are none, and to ask is far cheaper."""
        clone = self.scratch.clone
        if clone.repository.ask("diff-index", "--quiet", "HEAD", "--") is None:
            clone.git().reset("--quiet", "--hard")

    def resume(self, commit: str) -> commits.LeftOut | None:
        """Bring in an earlier attempt's work, uncommitted. Returns what clashed, if anything did."""
        return commits.lay_over(self.scratch.clone, commit)

    def tree(self) -> str:
        """A name for all the work so far, which is the same as long as that is."""
        return commits.tree_of_files(self.scratch.clone, self.base)

    def tree_of(self, commit: str) -> str:
        return commits.tree_of(self.scratch.clone, commit)

    def has_files(self) -> bool:
        return keeping.has_files(self.scratch.clone.top)

    @contextmanager
    def keeping(self, message: str, but: Iterable[str] = ()) -> Iterator[None]:
        """However the block ends, commit all files `but` some. `kept` is then that commit, if anything changed."""
        clone, slot = self.scratch.clone, self.scratch.isolation.slot
        left_out = list(map(os.fsencode, [*self.scratch.left_out, *but]))
        work = keeping.Work(bytes(clone.top), self.base, self._branch, bytes(self._logs), message, left_out)
        with keeping.guarded(clone.lender.repository, slot, work):
            try:
                yield
            finally:
                self.kept, self.side_branches = keeping.keep(clone, slot, work)

    def publish(self, commit: str) -> None:
        """Point the branch at a commit that was made here."""
        commits.set_branch(self.scratch.source.require_repository(), self._branch, commit)


@contextmanager
def workspace(source: Project, base: str, branch: str, logs: Path) -> Iterator[Workspace]:
    with scratch_checkout(source, "agent") as scratch:
        yield Workspace(scratch, base, branch, logs)
