"""How b2m says that something is wrong: where, why, and what mends it."""

import shlex
from collections.abc import Iterable

from msgspec import Struct


class Refusal(Exception):
    """b2m will not do what was asked, and has written nothing. `errors` holds every reason."""

    def __init__(self, message: str, remedy: str = "", *, details: Iterable[str] = ()) -> None:
        super().__init__(f"{message} {remedy}".rstrip())
        self.message, self.remedy = message, remedy
        self.errors = [str(self), *details]


class NotFound(Refusal):
    """The name is not on the map."""


class NameTaken(Refusal):
    """The name is on the map already."""


class Problem(Struct, frozen=True, order=True):
    """Something wrong with one file."""

    path: str
    message: str

    def __str__(self) -> str:
        return f"{self.path}: {self.message}"


def command(*words: str) -> str:
    """A b2m command for a message. Agents paste these into a shell, so each word is quoted for one."""
    return f"`b2m {shlex.join(words)}`"


def suggestion(word: str, known: Iterable[str]) -> str:
    """' Did you mean ...?' when something known is close to `word`, else nothing."""
    from difflib import get_close_matches

    by_folded = {name.casefold(): name for name in known}
    close = get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.7)
    return f' Did you mean "{by_folded[close[0]]}"?' if close else ""


def listed(names: Iterable[str], most: int = 8) -> str:
    """Names for a sentence, cut short when there are many."""
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
