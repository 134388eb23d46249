"""What earlier runs have left for this one: work that waits for a person, and work that a stop or a fault cut short."""

from contextlib import suppress
from pathlib import Path

import msgspec

from b2m.host.agents import journal
from b2m.host.git.porcelain import Porcelain, is_ancestor
from b2m.host.git.repository import Repository
from b2m.kernel.agents.outcomes import Trial
from b2m.kernel.runs.events import RunStarted
from b2m.kernel.runs.jobs import BRANCHES
from b2m.kernel.runs.ledger import Ledger
from b2m.kernel.runs.leftovers import Leftover, left_by

OUTCOME = "outcome.json"


def earlier_work(repository: Repository, start: RunStarted, tip: str) -> tuple[list[Trial], list[Leftover]]:
    """The held attempts, and the leftovers of the runs on the same branch. A run that is still going keeps its own."""
    ledgers = []
    live: set[str] = set()
    for folder in journal.runs(repository):
        is_live, ledger = journal.is_live(folder), Ledger(journal.read(folder)[0])
        if ledger.start and (ledger.start.branch, ledger.start.project) == (start.branch, start.project):
            ledgers.append(ledger)
            if is_live:
                live.update(ledger.entries)
    ledgers.sort(key=lambda ledger: ledger.start.time if ledger.start else 0)
    branches = attempt_branches(repository)
    leftovers = [left for left in left_by(ledgers, branches) if left.job.id not in live]
    return still_held(repository, branches, tip), leftovers


def attempt_branches(repository: Repository) -> dict[str, str]:
    """The commit of each branch that keeps an attempt's work."""
    listing = Porcelain(repository.top).for_each_ref(
        "--format=%(refname:lstrip=2) %(objectname)", f"refs/heads/{BRANCHES}/"
    )
    return dict(line.split() for line in listing.splitlines())


def still_held(repository: Repository, branches: dict[str, str], tip: str) -> list[Trial]:
    """The attempts that were left for a person, and that nobody has landed or deleted.

    They are read from each attempt's own file, which releases with no journal wrote too.
    """
    held = []
    for file in journal.files(repository, f"*/*/{OUTCOME}"):
        with suppress(OSError, msgspec.DecodeError):  # A torn file holds nothing back: the contract is tried again.
            trial = msgspec.json.decode(file.read_bytes(), type=Trial)
            commit = branches.get(trial.branch or "") if trial.outcome == "held" else None
            if commit and not is_ancestor(repository, commit, tip):
                held.append(trial)
    return held


def note_outcome(folder: Path, trial: Trial) -> None:
    with suppress(OSError):  # On a full disk the journal reports the loss.
        folder.mkdir(exist_ok=True)
        (folder / OUTCOME).write_bytes(msgspec.json.format(journal.encode(trial)) + b"\n")
