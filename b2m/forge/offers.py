"""What this clone knows of each ticket's branch and pull request. To read it takes no network."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from b2m.system.errors import Refusal
from b2m.system.files import write_all, write_lock
from b2m.system.git import Repository


class Summary(Struct, frozen=True, kw_only=True):
    """A ticket's `branch` with its one `commit`, to be merged into the branch `base`.

    `amendments` are what `check` asks consent for. The `state` is as GitHub last told it, and `local` while there is no
    pull request.
    """

    ticket: str
    branch: str
    base: str
    commit: str
    amendments: list[str] = []
    state: Literal["local", "open", "closed", "merged"] = "local"
    number: int | None = None
    url: str | None = None


class Offer(Summary, frozen=True, kw_only=True):
    """The commit is on `parent`, and holds the landings `work`. Any there that b2m has not `made` is a person's."""

    parent: str
    work: list[str]
    made: list[str] = []
    is_stacked: bool = False


def offered(repository: Repository) -> dict[str, Offer]:
    """By the ticket's name, as it was when its branch was last made."""
    file = _folder(repository) / _file(repository)
    try:
        return {each.ticket: each for each in msgspec.json.decode(file.read_bytes(), type=list[Offer])}
    except FileNotFoundError:
        return {}
    except msgspec.DecodeError as error:
        raise Refusal(f"{file} is damaged: {error}.", "Delete it. The branches then count as a person's.") from None


class Offers:
    """The same by branch, for the one process that may change them."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self.by_branch = {each.branch: each for each in offered(repository).values()}

    def note(self, offer: Offer) -> Offer:
        if self.by_branch.get(offer.branch) != offer:
            self.by_branch[offer.branch] = offer
            data = msgspec.json.encode(list(self.by_branch.values()))
            write_all(_folder(self._repository), {_file(self._repository): data})
        return offer


@contextmanager
def editing(repository: Repository) -> Iterator[Offers]:
    (folder := _folder(repository)).mkdir(exist_ok=True)
    with write_lock(folder):
        yield Offers(repository)


def _folder(repository: Repository) -> Path:
    return repository.common_folder / "b2m-pulls"


def _file(repository: Repository) -> str:
    return f"{sha256(os.fsencode(repository.prefix)).hexdigest()[:16]}.json"
