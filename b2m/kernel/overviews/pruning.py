"""Which of the things that runs leave behind are of no more use."""

from collections.abc import Container, Iterator, Mapping, Sequence

from msgspec import Struct

from b2m.kernel.runs.ledger import Ledger
from b2m.kernel.runs.leftovers import left_by


class Removed(Struct, frozen=True):
    """A deleted branch. Until git collects it, `commit` can bring it back."""

    branch: str
    commit: str


class Pruned(Struct, frozen=True):
    """What `prune` removed, or would have in a `dry_run`. `runs` are those whose logs went."""

    dry_run: bool
    branches: list[Removed]
    runs: list[str]
    warnings: list[str]


def landed_anew(run: Ledger, commit: str, runs: Sequence[Ledger]) -> bool:
    """Whether all that a run put on its detour has since reached the real branch, in other commits.

    `commit` is the detour's tip. If the run did not make it, someone has added work that may be nowhere else.
    """
    own = {entry.landed.commit for entry in run.entries.values() if entry.landed}
    if commit not in own and not (run.tip and run.tip.commit == commit):
        return False
    arrived = {end.attempt for each in runs for end in each.ended if end.commit}
    landed = {id for id, entry in run.entries.items() if entry.landed}
    return bool(landed - {end.attempt for end in run.ended if end.commit}) and landed <= arrived


def still_needed(runs: Mapping[str, Ledger], branches: Mapping[str, str], pinned: Container[str]) -> Iterator[str]:
    """Of runs, oldest first, those that are `pinned` or whose journal the next run needs.

    A run that went on with a kept run's attempt stays too, or that attempt would seem to be waiting again.
    """
    waiting = {left.job.id for left in left_by(runs.values(), branches)}
    kept: set[str | None] = set()
    for id, run in runs.items():
        touched = run.entries.keys() | {entry.job.follows for entry in run.entries.values()}
        is_detoured = run.detour and run.detour.branch in branches
        if id in pinned or is_detoured or waiting & run.entries.keys() or kept & touched:
            kept.update(run.entries)
            yield id
