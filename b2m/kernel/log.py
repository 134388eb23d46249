"""The lines of `laws/deprecations.log`."""

import re

from msgspec import Struct

_SUCCESSOR = "superseded-by:"
_CONFLICT_MARKER = re.compile(r"([<=>|])\1{6}(\s|$)")


class Deprecation(Struct, frozen=True):
    name: str
    successor: str | None
    reason: str

    def line(self) -> str:
        """Always one line, whatever the reason holds, and one that reads back as the same deprecation."""
        reason = self.reason.replace(_SUCCESSOR, "superseded by ").split()
        return " ".join([self.name, *([_SUCCESSOR + self.successor] if self.successor else []), *reason])


def parse_log(text: str) -> tuple[dict[int, Deprecation], list[int]]:
    """The deprecations by line number, and the numbers of the lines that are git conflict markers."""
    deprecations, markers = {}, []
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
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


def appended(log: bytes, deprecation: Deprecation) -> bytes:
    """The log with one more line, ended as its others are."""
    newline = b"\r\n" if b"\r\n" in log else b"\n"
    unfinished = newline if log and not log.endswith(b"\n") else b""
    return log + unfinished + deprecation.line().encode() + newline
