"""A file of tickets, and checkouts of the repository that they come from."""

import re
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from b2m.core.records import check_new_name
from b2m.system import processes
from b2m.system.errors import Refusal
from b2m.system.git import Call, unlocated_environment

_TIMEOUT = 1800


class Ticket(Struct, frozen=True, forbid_unknown_fields=True):
    """Upstream settled it with `commit`. Agents start from `base`: by default the file's, or else its parent."""

    name: str
    title: str
    text: str
    commit: str
    base: str = ""


class Upstream(Struct, frozen=True, forbid_unknown_fields=True):
    """`suite` runs all tests and leaves JUnit at $B2M_REPORT. `tests` are globs for the files that belong to them."""

    repository: str
    suite: str
    tests: tuple[str, ...]
    tickets: tuple[Ticket, ...]
    base: str = ""
    setup: str = ""

    def commit(self, revision: str) -> str:
        return git(Path(self.repository), "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")


def load(file: Path) -> Upstream:
    """With its repository as a whole path, and each revision as a commit's id."""
    try:
        stated = msgspec.toml.decode(file.read_bytes(), type=Upstream)
    except (OSError, msgspec.DecodeError) as error:
        raise Refusal(f"{file}: {error}") from None
    if not re.search(r"\$\{?B2M_REPORT", stated.suite):
        raise Refusal(f"{file}: `suite` must leave a JUnit report at $B2M_REPORT, as tests are judged one by one.")
    upstream = structs.replace(stated, repository=str((file.parent / stated.repository).resolve()))
    tickets: dict[str, Ticket] = {}
    for ticket in upstream.tickets:
        check_new_name(ticket.name, tickets)
        commit = upstream.commit(ticket.commit)
        base = upstream.commit(ticket.base or upstream.base or f"{commit}^")
        if base == commit or git(Path(upstream.repository), "merge-base", base, commit) != base:
            raise Refusal(f'{file}: the base of "{ticket.name}" does not come before its commit.')
        tickets[ticket.name] = structs.replace(ticket, commit=commit, base=base)
    return structs.replace(upstream, tickets=tuple(tickets.values()))


def git(folder: Path, *arguments: str) -> str:
    return Call(folder, arguments).output().decode(errors="surrogateescape").strip()


def fetch(folder: Path, source: Path | str, commit: str) -> None:
    """Copy a commit and its ancestors. Unlike a clone, that brings no later object, no tag and no source's address."""
    git(folder, "-c", "protocol.version=2", "fetch", "-q", "--no-tags", "--no-write-fetch-head", str(source), commit)


def check_out(folder: Path, source: Path | str, commit: str) -> None:
    """Make a repository in which `commit` is the end of history."""
    folder.mkdir(parents=True)
    git(folder, "init", "-q", "--initial-branch=main")
    git(folder, "config", "user.name", "Replay")
    git(folder, "config", "user.email", "replay@example.invalid")
    fetch(folder, source, commit)
    git(folder, "reset", "-q", "--hard", commit)


def shell(script: str, folder: Path, **variables: str) -> processes.Finished:
    env = unlocated_environment() | variables
    return processes.run(processes.Command(script, folder, env, _TIMEOUT, keep=200_000))


def must(script: str, folder: Path) -> str:
    if not (finished := shell(script, folder)).ok:
        raise Refusal(f"`{script}` failed in {folder}:\n{finished.output}")
    return finished.output
