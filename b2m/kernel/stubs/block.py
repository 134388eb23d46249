"""The fenced block tagged `stub` in a contract's interface."""

import re
from textwrap import dedent

MAX_CHARACTERS = 50_000

_FENCE = re.compile(r"(`{3,}+|~{3,}+)([^`]*)")


class BadBlock(Exception):
    """A stub block that cannot be used.

    `line` counts from the start of the interface, and is 0 for a fault of the whole block.
    """

    def __init__(self, cause: str, line: int = 0) -> None:
        super().__init__(cause)
        self.cause, self.line = cause, line


def lines_of(interface: str) -> list[str]:
    return re.split(r"\r\n?|\n", interface)


def block(interface: str) -> str:
    """The interface with all but its stub blocks blanked, so that every line keeps its number."""
    lines = lines_of(interface)
    kept = [""] * len(lines)
    opening, tag, start, size = "", "", 0, 0
    for place, line in enumerate(lines):
        if not (fence := _FENCE.fullmatch(line.strip())):
            continue
        if not opening:
            opening, tag, start = fence[1], fence[2].strip(), place + 1
        elif fence[1].startswith(opening) and not fence[2]:
            if tag == "stub" and start < place:
                text = "\n".join(lines[start:place])
                if (size := size + len(text)) > MAX_CHARACTERS:
                    raise BadBlock(f"the stub block is over {MAX_CHARACTERS:,} characters long", start)
                kept[start:place] = dedent(text).split("\n")
            opening = tag = ""
    if tag == "stub":
        raise BadBlock("the stub block is never closed", start)
    if not any(map(str.strip, kept)):
        raise BadBlock("there is no ```stub block with declarations in it")
    return "\n".join(kept)
