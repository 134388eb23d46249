"""The folder of a clone that is used once. It is listed among the repository's worktrees for as long as it lives.

So a person can find it, and after a power cut the next b2m can, to delete it.
"""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from b2m.host.clones.temporary import deleter
from b2m.host.git.porcelain import Porcelain
from b2m.host.git.repository import Repository
from b2m.host.system import interrupts
from b2m.host.system.writes import write_lock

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
