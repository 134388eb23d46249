"""What a rule has to say of a change. It stays data until it is printed: nothing parses a message."""

from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from b2m.system.errors import Problem

# Nothing allows an error. A person may allow an amendment. A warning stops nothing.
Level = Literal["error", "amendment", "warning"]
# Whose fault it is. Only the change's own costs an attempt.
Cause = Literal["change", "base", "machine"]
# The rule and the subject of a finding, by which consent names it.
Key = tuple[str, str]


class Finding(Struct, frozen=True):
    """`subject` names what it is about. `output` is what a check printed, and `path` the file to show it beside."""

    rule: str
    level: Level
    subject: str
    message: str
    output: str = ""
    path: str = ""
    cause: Cause = "change"

    @property
    def key(self) -> Key:
        return self.rule, self.subject

    @property
    def headline(self) -> str:
        return f"{self.path}: {self.message}" if self.path else self.message

    def __str__(self) -> str:
        return f"{self.headline}\n{self.output}".rstrip()


def reasons(findings: Iterable[Finding]) -> str:
    """Why work is held, a line for each finding."""
    return "\n".join(each.headline for each in findings)


def about_files(rule: str, level: Level, problems: Iterable[Problem]) -> Iterator[Finding]:
    return (Finding(rule, level, each.path, each.message, path=each.path) for each in sorted(problems))
