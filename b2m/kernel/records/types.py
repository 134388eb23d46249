"""The records that a map is made of. The published JSON Schemas are generated from these types."""

import re
from datetime import UTC, datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

Text = Annotated[str, Meta(pattern=r"\S")]
Seconds = Annotated[int, Meta(gt=0)] | Annotated[float, Meta(gt=0)]
Count = Annotated[int, Meta(ge=1)]
Texts = tuple[Text, ...]
Priority = Annotated[int, Meta(ge=0, le=4)]

PRIORITIES = range(5)
DEFAULT_PRIORITY = 2

# The interface of a ticket.
UNSTATED = "TODO: state what this ticket's title and description ask for."

AGENT = "B2M_CONTRACT"
TURN = "B2M_TURN"
REPORT = "B2M_REPORT"
HOLDOUT = "B2M_HOLDOUT"


class Record(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """The base of every type that is stored in a file."""


class Contract(Record, frozen=True, kw_only=True):
    """What must be true, and the command that decides whether it is."""

    name: str
    title: str = ""
    interface: Text
    acceptance: Text
    nl_description: str = ""
    serves: str | None = None
    env: str = ""
    gate: Texts | None = None
    min_tests: Count | None = None
    criteria: Texts = ()
    workdir: Text | None = None
    inputs: Texts | None = None
    waits_for: tuple[str, ...] = ()
    skills: Texts = ()
    timeout: Seconds | None = None
    exclusive: bool = False
    stated_by: Literal["agent"] | None = None
    holdout: Text | None = None
    priority: Priority | None = None
    backlog_item: Text | None = None

    @property
    def is_root(self) -> bool:
        return self.serves is None

    @property
    def is_placeholder(self) -> bool:
        """Whether the interface still says TODO. Such a contract is not frozen yet."""
        return says_todo(self.interface)


FROZEN_FIELDS = ("name", "interface", "acceptance", "env", "gate", "min_tests", "criteria", "workdir", "holdout")

Kind = Literal["implementation", "decomposition"]


class Submission(Record, frozen=True):
    """An attempt at a contract: the files that do the work, and the contracts that it builds on.

    `heeds` has the ids of the words that it acts on.
    """

    contract: str
    kind: Kind
    imports: tuple[str, ...]
    files: tuple[str, ...]
    notes: str = ""
    created: str | None = None
    heeds: Texts = ()


class DeadEnd(Record, frozen=True):
    """Why an attempt was given up."""

    reason: Text
    blocked: bool = False
    output: str = ""
    ref: str | None = None
    created: str | None = None


class Question(Record, frozen=True):
    """What an agent asks of a person. `ref` is the branch that keeps its work so far."""

    text: Text
    created: str
    ref: str | None = None


class Word(Record, frozen=True):
    """What a person says of a contract: an answer, advice, or a wish for rework."""

    text: Text
    created: str


class Law(Record, frozen=True):
    """A quality floor for the whole project."""

    id: str
    dimension: str
    statement: str
    check: Text
    at_most: int | float | None = None
    at_least: int | float | None = None
    slack: Annotated[int, Meta(ge=0)] | Annotated[float, Meta(ge=0)] | None = None
    timeout: Seconds | None = None
    gate: Texts | None = None
    inputs: Texts | None = None

    @property
    def is_measured(self) -> bool:
        return self.at_most is not None or self.at_least is not None


def says_todo(interface: str) -> bool:
    """Whether an interface is `TODO` alone, or that and a colon. "TODO items can be listed" is a real statement."""
    return re.match(r"TODO\s*(:|$)", interface) is not None


def moment(created: str | None) -> datetime:
    """When a record was made. One that does not say is the earliest, and a time without a zone is UTC."""
    time = datetime.min if created is None else datetime.fromisoformat(created)
    return time if time.tzinfo else time.replace(tzinfo=UTC)
