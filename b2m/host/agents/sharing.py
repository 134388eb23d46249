"""Kept branches on a remote, where any clone can read them.

Work that is held for review gets one more commit there, the *notice*. It changes no file, and its message has what
the run's journal says of the hold. The remote then has the only copy, so that an answer from any clone is final.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from b2m.host.agents import journal, recovery
from b2m.host.agents.recovery import Hold
from b2m.host.checkouts.remote import Remote
from b2m.host.clones.commits import set_branch
from b2m.host.clones.git_folder import Lender
from b2m.host.git.landed import unlanded
from b2m.host.git.porcelain import Porcelain
from b2m.host.git.repository import Repository
from b2m.kernel.agents.outcomes import Trial
from b2m.kernel.history.message import Origin
from b2m.kernel.runs.jobs import BRANCHES

_COMMIT = re.compile("[0-9a-f]{40,64}")
_SUBJECT = "Hold this work for `b2m review`"


class _Notice(msgspec.Struct, frozen=True):
    """`project` is the project's folder from the repository's top."""

    trial: Trial
    project: str
    onto: str
    origin: Origin


class Shared:
    """The kept branches of one remote."""

    def __init__(self, repository: Repository, name: str) -> None:
        self._repository, self.remote = repository, Remote(repository, name)

    def fetch(self) -> None:
        self.remote.track(BRANCHES)

    def push(self, trial: Trial, onto: str, origin: Origin) -> None:
        """Push the branch of an attempt that has ended, unless that is gone."""
        repository, branch = self._repository, str(trial.branch)
        if not (commit := repository.commit(f"refs/heads/{branch}")):
            return
        if is_held := trial.outcome == "held":
            notice = journal.encode(_Notice(trial, repository.prefix, onto, origin)).decode()
            message = f"{_SUBJECT}\n\n{notice}"
            commit = Lender(repository).commit_tree(repository.top, f"{commit}^{{tree}}", [commit], message)
        self.remote.push(branch, repository.commit(self._ref(branch)), origin.base, commit)
        self.fetch()
        if is_held and repository.commit(self._ref(branch)) == commit:
            set_branch(repository, branch, None)

    def delete(self, branch: str) -> None:
        if commit := self._repository.commit(self._ref(branch)):
            self.remote.delete(branch, commit)
            self.fetch()

    def holds(self) -> list[Hold]:
        """The project's held work, as last fetched."""
        return list(_holds(self._repository, self.remote.name))

    def _ref(self, branch: str) -> str:
        return f"refs/remotes/{self.remote.name}/{branch}"


def remotes_with_holds(repository: Repository) -> list[str]:
    return [name for name in Porcelain(repository.top).remote().split() if any(_holds(repository, name))]


def unshared(repository: Repository, remote: str, onto: str) -> Iterator[tuple[Trial, Origin]]:
    """The work that earlier runs on a remote's branch have held, and did not get to push."""
    for hold in recovery.holds(repository, onto):
        is_for_here = (hold.remote, hold.onto) == (remote, onto)
        if is_for_here and (origin := recovery.origin_of(repository, str(hold.trial.branch), hold.commit)):
            yield hold.trial, origin


def _holds(repository: Repository, remote: str) -> Iterator[Hold]:
    place = f"refs/remotes/{remote}/"
    form = "--format=%(refname)%00%(parent)%00%(subject)%00%(body)%00"
    fields = repository.run("for-each-ref", form, f"{place}{BRANCHES}/").decode(errors="replace").split("\0")
    found: dict[str, list[Hold]] = {}
    for ref, work, subject, body in zip(*[iter(fields)] * 4, strict=False):
        with suppress(msgspec.DecodeError):  # Then a person wrote it, and it is a branch like any other.
            notice = msgspec.json.decode(body, type=_Notice) if subject == _SUBJECT else None
            is_ours = notice and (notice.project, place + str(notice.trial.branch)) == (repository.prefix, ref.strip())
            if notice and is_ours and _COMMIT.fullmatch(notice.origin.base) and _COMMIT.fullmatch(work):
                found.setdefault(notice.onto, []).append(Hold(notice.trial, work, notice.onto, remote, notice.origin))
    for onto, holds in found.items():
        tips = filter(None, [repository.commit(place + onto)])
        waiting = unlanded(repository, [hold.commit for hold in holds], *tips)
        yield from (hold for hold in holds if hold.commit in waiting)
