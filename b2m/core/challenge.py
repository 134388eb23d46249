"""The challenge: what a second agent claims of finished work, and what has come of those claims."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct, field

from b2m.core.records import Contract, Text
from b2m.system.text import inline

FINDINGS = "B2M_FINDINGS"

Step = Literal["challenge", "mend", "ruling"]
_Word = Annotated[str, Meta(pattern=r"\A[^\0]*\Z")]


def is_challenged(contract: Contract, by_preset: bool, flag: bool | None) -> bool:
    """Whether the work that makes a contract Done is challenged. `flag` is `--challenge` or its opposite."""
    return bool(contract.drafted or (by_preset and not contract.stated_by)) if flag is None else flag


class Claim(Struct, frozen=True, omit_defaults=True):
    """One of a challenger's findings. It is only a claim until its `command` has been seen to fail."""

    kind: Literal["unmet", "regression", "question"]
    why: Text
    command: _Word | None = None
    files: tuple[_Word, ...] | None = None


class Criterion(Struct, frozen=True):
    """`passed` is None if nobody has ruled on it."""

    text: str
    passed: bool | None = field(default=None, name="pass")
    reason: str = ""


class Report(Struct, frozen=True):
    """What a challenger writes."""

    findings: tuple[Claim, ...]
    criteria: tuple[Criterion, ...] = ()


class _Items(Struct, frozen=True):
    findings: list[object]
    criteria: list[object] | None = None


def parse_report(data: bytes) -> Report:
    """A slip in one item costs no other. Such a finding is kept as a claim with no command, so that a person reads it.

    Raises ValueError if it is no report at all.
    """
    items = msgspec.json.decode(data, type=_Items)
    return Report(
        tuple(_item(Claim, each) or Claim("unmet", msgspec.json.encode(each).decode()) for each in items.findings),
        tuple(filter(None, (_item(Criterion, each) for each in items.criteria or ()))),
    )


_Item = TypeVar("_Item", Claim, Criterion)


def _item(kind: type[_Item], fields: object) -> _Item | None:
    """Models write null for what they leave out, "false" for false, and one file with no list around it."""
    if isinstance(fields, dict):
        fields = {key: value for key, value in fields.items() if value is not None}
        if isinstance(file := fields.get("files"), str):
            fields["files"] = [file]
    try:
        return msgspec.convert(fields, kind, strict=False)
    except msgspec.ValidationError:
        return None


class ChallengeState(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How far the challenge of `contract` has come. It goes from job to job with the work, and at last to the guard.

    `work` is the commit as it was before the mend, and `builder` its agent. Nothing lands while a step is `due`.
    """

    contract: str
    builder: str
    work: str
    due: Step | None = None
    # Why there is no valid report, if there is none, and whether the challenger was stopped before it could write one.
    skipped: str = ""
    was_cut_short: bool = False
    # The claims that reproduced, those of them that still do, and those that never did.
    confirmed: tuple[Claim, ...] = ()
    failing: tuple[Claim, ...] = ()
    unconfirmed: tuple[Claim, ...] = ()
    # The text of the confirmed claims' files. No commit has them before the mend, so its agent cannot read them.
    tests: dict[str, str] = {}
    questions: tuple[str, ...] = ()
    criteria: tuple[Criterion, ...] = ()
    dispute: str = ""
    # Why the guard refused the mend, or the work with the tests added.
    mend_refused: str = ""
    tests_refused: str = ""

    @property
    def failed_criteria(self) -> list[Criterion]:
        return [each for each in self.criteria if each.passed is False]

    def summary(self) -> str:
        if self.skipped:
            return f"not challenged, as {self.skipped}"
        asked = ", and a question is in `b2m status`" if self.questions else ""
        unshown = " but for claims that were not shown" if self.unconfirmed else ""
        return f"{'mended after' if self.confirmed else 'it passed'} its challenge{unshown}{asked}"

    def objections(self) -> Iterator[str]:
        """Both sides of what is for a person to decide. Nothing, if the challenge holds nothing back."""
        if self.was_cut_short:
            yield f"The work is {self.summary()}."
        for claim in self.confirmed if self.dispute else self.failing:
            outcome = "still fails" if claim in self.failing else "passes now"
            yield f"The challenger found, with a test that {outcome}: {inline(claim.why)}"
        for each in self.failed_criteria:
            yield f'The challenger fails the criterion "{inline(each.text)}": {inline(each.reason)}'
        if self.dispute:
            yield f"The builder disputes it: {inline(self.dispute)}"
        if self.mend_refused:
            yield f"The builder's mend was refused, so this is the work without it: {inline(self.mend_refused)}"


def ruled(criteria: Sequence[Criterion], rulings: Sequence[Criterion]) -> tuple[Criterion, ...]:
    """The `criteria`, each with its new ruling if it has one. A model may misquote them, so their order counts too."""

    def key(each: Criterion) -> str:
        return inline(each.text).casefold().rstrip(".")

    by_text = {key(each): each for each in rulings}
    in_order = len(criteria) == len(rulings)
    known = set(map(key, criteria))

    def ruling(place: int, old: Criterion) -> Criterion:
        new = by_text.get(key(old)) or (rulings[place] if in_order and key(rulings[place]) not in known else None)
        return Criterion(old.text, new.passed, new.reason) if new and new.passed is not None else old

    return tuple(ruling(place, old) for place, old in enumerate(criteria))
