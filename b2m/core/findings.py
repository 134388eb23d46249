"""What a rule has to say of a change. It stays data until it is printed: nothing parses a message."""

from typing import Literal

from msgspec import Struct

# Nothing allows an error. A person may allow an amendment. A warning stops nothing.
Level = Literal["error", "amendment", "warning"]
# The rule and the subject of a finding, by which consent names it.
Key = tuple[str, str]


class Finding(Struct, frozen=True):
    """`subject` is the path, contract, law or test that it is about. `output` is what a check printed."""

    rule: str
    level: Level
    subject: str
    message: str
    output: str = ""

    @property
    def key(self) -> Key:
        return self.rule, self.subject

    def __str__(self) -> str:
        return f"{self.message}\n{self.output}".rstrip()
