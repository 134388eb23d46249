"""What a model made of some work, as it is stored. No model ever decides Done."""

import glob
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from b2m.core import codec
from b2m.core.index import read_file
from b2m.core.layout import Layout
from b2m.core.project import Project
from b2m.core.records import Record, moment
from b2m.system.files import new_id
from b2m.system.text import inline

VOTES = 3


class Vote(Record, frozen=True):
    """One answer of the model on one criterion."""

    passed: bool = field(name="pass")
    reason: str


class Ruling(Record, frozen=True):
    """What the votes on one criterion came to. `votes` leaves out the answers that could not be read."""

    text: str
    outcome: Literal["passed", "failed", "undecided"]
    votes: tuple[Vote, ...]

    def objection(self) -> str:
        """The criterion, its outcome and the reasons of the votes against it, as one line."""
        reasons = dict.fromkeys(inline(vote.reason) for vote in self.votes if not vote.passed)
        return f'"{inline(self.text)}" {self.outcome}: {" / ".join(reasons) or "too few answers were votes"}'


class Judgement(Record, frozen=True, omit_defaults=False):
    """What a model made of a submission. The planner and `stats` read the very type that the judge writes.

    `work` is a digest of what was judged, and `cut` lists the files that the model saw only in part. `failed_checks`
    are the gate or the file checks that failed: the model is then not asked, and the score is 0.
    """

    score: Annotated[float, Meta(ge=0, le=1)]
    criteria: tuple[Ruling, ...]
    work: str = ""
    model: str = ""
    asked: int = VOTES
    cut: tuple[str, ...] = ()
    failed_checks: tuple[str, ...] = ()
    created: str | None = None

    def objections(self) -> list[str]:
        """What was found wanting: the failed checks, or else each criterion that did not pass."""
        unmet = (ruling.objection() for ruling in self.criteria if ruling.outcome != "passed")
        return list(self.failed_checks or unmet)


class Judged(Struct, frozen=True):
    """What `judge` reports. `reused` says that this work had been judged before, so no model was asked."""

    key: str
    score: float
    criteria: tuple[Ruling, ...]
    cut: tuple[str, ...]
    failed_checks: tuple[str, ...]
    reused: bool
    errors: list[str]
    warnings: list[str]


def stored(project: Project, contract: str | None = None) -> tuple[list[tuple[str, Judgement]], list[str]]:
    """Each judgement with its attempt's key, oldest first, and a warning for each file that had to be skipped."""
    found, warnings = [], []
    pattern = f"{project.layout.impl}/{'*' if contract is None else glob.escape(contract)}/*/judgements/*.json"
    for path in sorted(glob.glob(pattern, root_dir=project.root)):
        try:
            judgement, _ = codec.decode(Judgement, read_file(f"{project.root}/{path}"))
            found.append((moment(judgement.created), "/".join(project.layout.steps(path)[:2]), judgement))
        except (codec.Malformed, OSError, ValueError) as error:
            warnings.append(f"Skipped {path}: {error}")
    return [(key, judgement) for _, key, judgement in sorted(found, key=lambda each: each[0])], warnings


def newest_judgements(project: Project) -> tuple[dict[str, Judgement], list[str]]:
    """The newest judgement of each attempt, by its key."""
    found, warnings = stored(project)
    return dict(found), warnings


def current_judgement(project: Project, contract: str) -> Judgement | None:
    """The newest judgement of a contract's submissions in play."""
    keys = {attempt.key for attempt in project.map.in_play.get(contract, ())}
    return next((judgement for key, judgement in reversed(stored(project, contract)[0]) if key in keys), None)


def file_for(layout: Layout, key: str, judgement: Judgement) -> dict[str, bytes]:
    """The path and bytes of a new file that stores a judgement of the attempt `key`."""
    return {f"{layout.impl}/{key}/judgements/{new_id(moment(judgement.created))}.json": codec.encode(judgement)}


def shortfall(name: str, result: Judgement, least: float) -> str:
    """Why a score is too low. It is one line, as it becomes the reason of a dead end, and so reaches the next frame."""
    objections = " ".join(" ".join(result.objections()).split())
    return f'"{name}" scores {result.score:.2f}, and needs {least:g}. {objections}'
