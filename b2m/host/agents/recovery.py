"""What earlier runs have left for this one: work that waits for a person, and work that a stop or a fault cut short."""

from collections.abc import Iterator
from contextlib import suppress
from glob import glob
from pathlib import Path

import msgspec

from b2m.host.agents import journal
from b2m.host.git.landed import kept_branches, unlanded
from b2m.host.git.repository import Repository
from b2m.kernel.agents.outcomes import Trial
from b2m.kernel.history.message import Origin
from b2m.kernel.runs.events import Landed, RunStarted
from b2m.kernel.runs.ledger import Ledger
from b2m.kernel.runs.leftovers import Leftover, left_by

OUTCOME = "outcome.json"
ACCEPTED = "accepted.json"


class Hold(msgspec.Struct, frozen=True):
    """An attempt that waits for a person. Its work is `commit`, and its run landed `onto` a branch of `remote`.

    One that was read from the remote has its `origin`, as no journal here tells of it.
    Any other has the `folder` of its logs.
    """

    trial: Trial
    commit: str
    onto: str
    remote: str | None = None
    origin: Origin | None = None
    folder: Path | None = None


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
    branches = kept_branches(repository)
    leftovers = [left for left in left_by(ledgers, branches) if left.job.id not in live]
    return still_held(repository, branches, tip), leftovers


def still_held(repository: Repository, branches: dict[str, str], tip: str) -> list[Trial]:
    """The attempts that were left for a person, and that nobody has landed or deleted."""
    held = list(_held(repository, branches))
    waiting = unlanded(repository, [commit for _, _, commit in held], tip)
    return [trial for _, trial, commit in held if commit in waiting]


def holds(repository: Repository, main: str) -> list[Hold]:
    """The same for all of this project's runs, in order of the branch that each would land on."""
    starts, every_run, found = journal.runs_of(repository), journal.runs(repository), {}
    for folder, trial, commit in _held(repository, kept_branches(repository)):
        if (run := folder.parent) in starts or run not in every_run:
            onto, remote = (starts[run].branch, starts[run].remote) if run in starts else (main, None)
            tip = repository.commit(f"refs/heads/{onto}")
            if not tip or unlanded(repository, [commit], tip):
                found[trial.branch] = Hold(trial, commit, onto, remote, folder=folder)
    return sorted(found.values(), key=lambda hold: (hold.onto, hold.trial.contract))


def _held(repository: Repository, branches: dict[str, str]) -> Iterator[tuple[Path, Trial, str]]:
    """Each held attempt whose branch is still there, with its folder and its commit.

    They are read from each attempt's own file, which releases with no journal wrote too.
    """
    for file in journal.files(repository, f"*/*/{OUTCOME}"):
        with suppress(OSError, msgspec.DecodeError):  # A torn file holds nothing back: the contract is tried again.
            trial = msgspec.json.decode(file.read_bytes(), type=Trial)
            if trial.outcome == "held" and (commit := branches.get(trial.branch or "")):
                yield file.parent, trial, commit


def origin_of(repository: Repository, branch: str, commit: str) -> Origin | None:
    """The attempt that left `commit` on its branch. There is none if a person has committed there since."""
    for folder in reversed(journal.runs_of(repository)):
        for entry in reversed(Ledger(journal.read(folder)[0]).entries.values()):
            if entry.job.branch == branch and entry.result and entry.result.commit == commit:
                return Origin(entry.job.contract, entry.job.base, entry.job.agent if entry.paid else None)
    return None


def note_outcome(folder: Path, trial: Trial) -> None:
    with suppress(OSError):  # On a full disk the journal reports the loss.
        folder.mkdir(exist_ok=True)
        (folder / OUTCOME).write_bytes(msgspec.json.format(journal.encode(trial)) + b"\n")


def note_acceptance(folder: Path, landed: Landed) -> None:
    """Held work lands after its run, or beside it, so its proof cannot go into the journal."""
    with suppress(OSError):  # The work has landed all the same. A pull request then only lacks its proof.
        (folder / ACCEPTED).write_bytes(journal.encode(landed) + b"\n")


def acceptances(run: Path) -> Iterator[Landed]:
    """The landings of a run's held work that a person has accepted."""
    for name in sorted(glob(f"*/{ACCEPTED}", root_dir=run)):
        with suppress(OSError, msgspec.DecodeError):  # It was torn or pruned, and proves nothing.
            yield msgspec.json.decode((run / name).read_bytes(), type=Landed)
