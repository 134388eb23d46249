"""What runs leave in git's common folder: a folder for each run, and in it one for each attempt."""

from contextlib import suppress
from pathlib import Path

import msgspec

from b2m.host.git.porcelain import is_ancestor
from b2m.host.git.repository import Repository
from b2m.host.system.ids import new_id
from b2m.kernel.agents.outcomes import Trial

_OUTCOME = "outcome.json"


class RunLogs:
    """One run's logs. `folder` is made when the first agent is called."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self.folder = repository.common_folder / "b2m-runs" / new_id()

    def of(self, branch: str) -> Path:
        """The folder of the attempt that has this branch."""
        return self.folder / branch.removeprefix("attempts/").replace("/", "-")

    def record(self, branch: str, trial: Trial) -> None:
        with suppress(OSError):
            (self.of(branch) / _OUTCOME).write_bytes(msgspec.json.format(msgspec.json.encode(trial)) + b"\n")

    def still_held(self, tip: str) -> dict[str, str]:
        """The branches that earlier runs left for a person, and that nobody has landed or deleted, by contract."""
        held = {}
        for file in sorted(self.folder.parent.glob(f"*/*/{_OUTCOME}")):
            with suppress(OSError, msgspec.DecodeError):
                trial = msgspec.json.decode(file.read_bytes(), type=Trial)
                commit = trial.outcome == "held" and self._repository.commit(f"refs/heads/{trial.branch}")
                if commit and not is_ancestor(self._repository, commit, tip):
                    held[trial.contract] = str(trial.branch)
        return held
