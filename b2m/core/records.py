"""The records that a map is made of. The published JSON Schemas are generated from these types."""

import re
from collections.abc import Container, Iterable
from datetime import UTC, datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from b2m.system.errors import NameTaken, Refusal

Text = Annotated[str, Meta(pattern=r"\S")]
Seconds = Annotated[int, Meta(gt=0)] | Annotated[float, Meta(gt=0)]
Count = Annotated[int, Meta(ge=1)]
Texts = tuple[Text, ...]
Priority = Annotated[int, Meta(ge=0, le=4)]

PRIORITIES = range(5)
DEFAULT_PRIORITY = 2

# The interface of a ticket.
UNSTATED = "TODO: state what this ticket's title and description ask for."
# The command of a chore that gives none.
NO_GATE = "true"

AGENT = "B2M_CONTRACT"
RECORD = "B2M_RECORD"
TURN = "B2M_TURN"
REPORT = "B2M_REPORT"
HOLDOUT = "B2M_HOLDOUT"


class Record(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """The base of every type that is stored in a file."""


class Choice(Record, frozen=True):
    """A ticket leaves open what some `input` should give. Its draft has `chosen` one answer over the `other`."""

    input: Text
    chosen: Text
    other: Text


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
    chore: bool = False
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
    choices: Annotated[tuple[Choice, ...], Meta(max_length=3)] = ()
    drafted: Literal["reviewed", "trusted"] | None = None

    @property
    def is_root(self) -> bool:
        return self.serves is None

    @property
    def is_placeholder(self) -> bool:
        """Whether the interface still says TODO. Such a contract is not frozen yet."""
        return says_todo(self.interface)


FROZEN_FIELDS = (
    "name",
    "interface",
    "acceptance",
    "env",
    "gate",
    "min_tests",
    "criteria",
    "chore",
    "workdir",
    "holdout",
)

Kind = Literal["implementation", "decomposition"]


class Submission(Record, frozen=True):
    """An attempt at a contract: the files that do the work, and the contracts that it builds on.

    `heeds` has the ids of the feedback that it addresses. `subject` is for the commit that a run lands it as.
    `questions` are those of its challenger.
    """

    contract: str
    kind: Kind
    imports: tuple[str, ...]
    files: tuple[str, ...]
    notes: str = ""
    created: str | None = None
    addresses: Texts = field(default=(), name="heeds")
    subject: str = ""
    questions: Texts = ()


class WaitingTests(Record, frozen=True):
    """A draft's tests, until its work lands. For each file, all its text in pieces, each marked as in a diff."""

    files: dict[str, tuple[str, ...]]


class Completion(Record, frozen=True):
    """A contract's work has landed, and left no gate behind. `tests` are those that it brought to the suite."""

    tests: Texts = ()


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


class Feedback(Record, frozen=True):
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


SETTINGS = "b2m.toml"
MAX_NAME = 200
MESSAGES = ("question", "word")


def check_new_name(name: str, existing: Iterable[str], what: str = "contract") -> None:
    """Refuse a name that is malformed, or that is taken in any mix of upper and lower case."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]*", name) or len(name) > MAX_NAME:
        raise Refusal(
            f'"{name[:MAX_NAME]}" cannot name a {what}.',
            f"Start with a letter or digit, and use at most {MAX_NAME} ASCII letters, digits, '.', '_' and '-'.",
        )
    for other in existing:
        if other.casefold() == name.casefold():
            why = "" if other == name else f', and "{name}" differs from it only by case'
            raise NameTaken(f'The {what} "{other}" already exists{why}.', "Choose another name.")


def next_version(name: str, taken: Container[str]) -> str:
    """The first free name for a successor: `add-v2` after `add`, then `add-v3`. `taken` is case-folded."""
    versioned = re.fullmatch(r"(.+)-v([0-9]{1,9})", name)
    stem, number = (versioned[1], int(versioned[2]) + 1) if versioned else (name, 2)
    while f"{stem}-v{number}".casefold() in taken:
        number += 1
    return f"{stem}-v{number}"


_SUCCESSOR = "superseded-by:"
_NEWLINE = re.compile(r"\r\n?|\n")
_CONFLICT_MARKER = re.compile(r"([<=>|])\1{6}(\s|$)")


class Deprecation(Struct, frozen=True):
    """One line of the log: a contract is retired, with or without a successor."""

    name: str
    successor: str | None
    reason: str

    def line(self) -> str:
        """Always one line, whatever the reason holds, and one that reads back as the same deprecation."""
        reason = re.sub(_SUCCESSOR, "superseded by ", self.reason, flags=re.IGNORECASE).split()
        return " ".join([self.name, *([_SUCCESSOR + self.successor] if self.successor else []), *reason])


def parse_log(text: str) -> tuple[dict[int, Deprecation], list[int]]:
    """The deprecations by line number, and the numbers of the lines that are git conflict markers."""
    deprecations, markers = {}, []
    for number, line in enumerate(_NEWLINE.split(text), 1):
        # A union merge can leave one side's BOM in the middle of the file.
        words = line.removeprefix("\ufeff").split()
        if _CONFLICT_MARKER.match(line):
            markers.append(number)
        elif words and not words[0].startswith("#"):
            name, *rest = words
            # build2me takes the pointer from anywhere in the line.
            pointer = next((word for word in rest if word.startswith(_SUCCESSOR)), "")
            reason = " ".join(word for word in rest if word != pointer)
            deprecations[number] = Deprecation(name, pointer.removeprefix(_SUCCESSOR) or None, reason)
    return deprecations, markers


def misspelt_pointers(text: str, deprecations: dict[int, Deprecation]) -> list[int]:
    """The numbers of the lines that seem to name a successor, and do not."""
    lines = _NEWLINE.split(text.lower())
    return [number for number, line in deprecations.items() if not line.successor and _SUCCESSOR in lines[number - 1]]


def appended(log: bytes, deprecation: Deprecation) -> bytes:
    """The log with one more line, ended as its others are."""
    newline = b"\r\n" if b"\r\n" in log else b"\n"
    unfinished = newline if log and not log.endswith(b"\n") else b""
    return log + unfinished + deprecation.line().encode() + newline
