"""What `b2m review` reports."""

from typing import Literal

from msgspec import Struct, field

from b2m.kernel.records.codec import Fields

MAX_SHOWN_BYTES = 200_000


class Held(Struct, frozen=True, kw_only=True):
    """Work that waits for a person on `branch`, and would land `onto` another.

    Only a draft has its `ticket`, the `statement` made of it, the text of each file of its `gate` and of its
    `held_out` tests, and a model's `read_back`.
    """

    contract: str
    kind: Literal["draft", "revision", "amendment"]
    title: str
    reason: str
    branch: str
    commit: str
    onto: str
    diff: str
    ticket: str | None = None
    statement: Fields = field(default_factory=dict)
    gate: dict[str, str] = field(default_factory=dict)
    held_out: dict[str, str] = field(default_factory=dict)
    read_back: str | None = None

    def is_rival_of(self, other: "Held") -> bool:
        """Whether two runners have done the same work, so that only one of the two can land."""
        same = (self.contract, self.kind, self.onto) == (other.contract, other.kind, other.onto)
        return same and self.branch != other.branch


class Review(Struct, frozen=True):
    """`held` is what is still held, of the work that was asked about."""

    held: list[Held]
    accepted: list[str] = field(default_factory=list)
    rejected: list[str] = field(default_factory=list)
    closed: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
