"""Noticing what people do to a run's branches while it has no other news."""

import time

from b2m.host.git.repository import Repository
from b2m.kernel.runs import events
from b2m.kernel.runs.jobs import BRANCHES
from b2m.kernel.runs.ledger import Ledger


def look(repository: Repository, ledger: Ledger) -> events.Moved | None:
    """News, if the branch has left the run's tip, or work that waited for review has been landed or deleted.

    A git call that fails is no news, as the next look is a second away.
    """
    assert ledger.start
    if not (ledger.tip and (tip := repository.commit(f"refs/heads/{ledger.start.branch}"))):
        return None
    held = [need.branch for need in ledger.needs.values() if need.kind == "review" and need.branch]
    unlanded = ("for-each-ref", "--format=%(refname:lstrip=2)", f"--no-merged={tip}", f"refs/heads/{BRANCHES}/")
    listing = repository.ask(*unlanded) if held else None
    answered = [] if listing is None else sorted(set(held).difference(listing.split()))
    return events.Moved(answered, time=time.time()) if answered or tip != ledger.tip.commit else None
