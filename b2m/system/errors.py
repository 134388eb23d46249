"""How b2m says that something is wrong: where, why, and what mends it."""

import os
import shlex
import sys
from collections.abc import Iterable
from importlib.util import find_spec
from threading import Event

from msgspec import Struct

# Set once a fault in b2m itself has been put into words. A run carries on after one, and must still not end as usual.
MET_A_BUG = Event()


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


class Outdated(Refusal):
    """The request rests on something that has changed since."""


class SetupFailed(Refusal):
    """A scratch checkout could not be made ready for gates."""


class DiskFull(Refusal):
    """A check failed for want of room, which says nothing of what it checks."""


class Problem(Struct, frozen=True, order=True):
    """Something wrong with one file."""

    path: str
    message: str

    def __str__(self) -> str:
        return f"{self.path}: {self.message}"


class Failure(Struct, frozen=True):
    """What went wrong, what mends it, and any further reasons."""

    message: str
    remedy: str = ""
    details: tuple[str, ...] = ()

    @property
    def errors(self) -> list[str]:
        return [f"{self.message} {self.remedy}".rstrip(), *self.details]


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


def failure_of(error: BaseException) -> Failure:
    match error:
        case Refusal():
            return Failure(error.message, error.remedy, tuple(error.errors[1:]))
        case KeyboardInterrupt():
            return Failure("Interrupted.")
        case UnicodeEncodeError():
            return Failure("An argument or a file name is not UTF-8 text. Nothing was written.")
        case OSError():
            return Failure(f"{error.filename or 'The system refused'}: {error.strerror or error}.")
    MET_A_BUG.set()
    if os.environ.get("B2M_DEBUG"):
        sys.excepthook(type(error), error, error.__traceback__)
    return Failure(f"A fault in b2m itself: {error!r}.", "Running the command with B2M_DEBUG=1 shows where.")


def require(module: str, extra: str) -> None:
    """Refuse, with the install command, unless a module of an extra is there.

    The command names the extra's own packages and not b2m, whose name in a package index may be a stranger's.
    """
    if find_spec(module) is None:
        from importlib import metadata  # It is slow to import, and every command loads this file.

        requirements = (requirement.partition(";") for requirement in metadata.requires("b2m") or ())
        packages = [package.strip() for package, _, marker in requirements if extra in marker] or [module]
        install = shlex.join([sys.executable, "-m", "pip", "install", *packages])
        raise Refusal(f"This needs the extra b2m[{extra}], which is not installed.", f"Install it with `{install}`.")
