"""Noticing what people do to a run's branches while it has no other news."""

import time
from contextlib import suppress

from b2m.host.git.landed import kept_branches
from b2m.host.git.porcelain import is_ancestor
from b2m.host.git.repository import GitFailed, Repository
from b2m.kernel.runs import events
from b2m.kernel.runs.ledger import Ledger


def look(repository: Repository, ledger: Ledger, fetched: str | None) -> events.Moved | None:
    """News, if the branch has left the run's tip, or work that waited for review has been landed or deleted.

    A remote's branch was last `fetched` at that commit. A git call that fails is no news, as the next look is a second
    away.
    """
    assert ledger.start
    remote = ledger.start.remote
    if not (ledger.tip and (tip := fetched if remote else repository.commit(f"refs/heads/{ledger.start.branch}"))):
        return None
    if remote and tip != ledger.tip.commit and is_ancestor(repository, tip, ledger.tip.commit):
        tip = ledger.tip.commit  # The run has fetched or pushed since.
    held = {need.branch for need in ledger.needs.values() if need.kind == "review" and need.branch}
    answered: list[str] = []
    with suppress(GitFailed):
        answered = sorted(held.difference(kept_branches(repository, remote, f"--no-merged={tip}"))) if held else []
    return events.Moved(answered, time=time.time()) if answered or tip != ledger.tip.commit else None
