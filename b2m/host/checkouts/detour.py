"""A branch that a run can go on landing on while a person's checkout of it is busy."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from b2m.host.checkouts.branch import Branch
from b2m.host.checkouts.occupant import Busy
from b2m.host.clones.commits import set_branch
from b2m.host.git.porcelain import is_ancestor
from b2m.host.project.project import Project


class DetouringBranch(Branch):
    """What cannot be moved onto the real branch gathers on the branch `detour`. `obstacle` then says why."""

    def __init__(self, project: Project, name: str | None, detour: str, remote: str | None = None) -> None:
        super().__init__(project, name, remote)
        self.detour, self.obstacle = detour, ""
        # Where the real branch was when the detour left it, and where the detour is.
        self._span: tuple[str, str] | None = None
        self._supposed: str | None = None

    @property
    def is_on_detour(self) -> bool:
        return self._span is not None

    def tip(self) -> str:
        return self._supposed or (self._span[1] if self._span else super().tip())

    @contextmanager
    def supposing(self, commit: str) -> Iterator[None]:
        """Give `commit` as the tip for the length of the block, so that it can be verified before any ref moves."""
        self._supposed = commit
        try:
            yield
        finally:
            self._supposed = None

    def advance(self, old: str, new: str) -> bool:
        if not self._span:
            try:
                return super().advance(old, new)
            except Busy as busy:
                self.obstacle = str(busy)
        set_branch(self._repository, self.detour, new)
        self._span = self._span[0] if self._span else old, new
        return True

    def rejoin(self) -> Literal["taken", "overtaken"] | None:
        """Try to end the detour. It is `overtaken`, and dropped, if a person has moved the real branch meanwhile."""
        if not self._span:
            return None
        (fork, ahead), self._span = self._span, None
        try:
            real = super().tip()
            taken = super().advance(fork, ahead) if real == fork else is_ancestor(self._repository, ahead, real)
        except Busy as busy:
            self._span, self.obstacle = (fork, ahead), str(busy)
            return None
        except BaseException:
            self._span = fork, ahead
            raise
        set_branch(self._repository, self.detour, None)
        return "taken" if taken else "overtaken"
