"""The lines of `laws/deprecations.log`."""

import re

from msgspec import Struct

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
