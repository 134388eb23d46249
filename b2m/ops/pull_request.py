"""`b2m status --markdown`. Git says what changed, and the journals what proved it and what it cost. No gate runs."""

import posixpath
from collections.abc import Iterator

from b2m.host.agents import journal
from b2m.host.checkouts.branch import Branch
from b2m.host.checkouts.scratch import scratch_checkout
from b2m.host.git import landed
from b2m.host.git.repository import Repository
from b2m.host.project.project import Project, Where
from b2m.kernel.history import message
from b2m.kernel.history.pull_request import Account, Commit, Ticket, tickets
from b2m.kernel.messages.errors import Refusal
from b2m.kernel.records.paths import kind_at
from b2m.kernel.runs.events import Verified
from b2m.kernel.runs.ledger import Ledger
from b2m.ops.status import status


def pull_request(dir: Where = None, *, run: str | None = None) -> list[Ticket]:
    """All that a run's branch has and the main one lacks or, if it is the main one, what that run landed."""
    project = Project.open(dir)
    if not (id := status(project, run=run).run):
        raise Refusal("This project has had no run yet, so there is nothing to tell of.", "`b2m run` starts one.")
    repository = project.require_repository()
    starts = journal.runs_of(repository)
    start = next(each for each in starts.values() if each.run == id)
    if not (tip := repository.commit(f"refs/heads/{start.branch}")):
        raise Refusal(f'There is no branch "{start.branch}", so there is nothing to tell of.')
    news = {each.run: journal.read(folder)[0] for folder, each in starts.items() if each.branch == start.branch}
    runs = {key: Ledger(events) for key, events in news.items()}
    if start.onto:
        since, until = Branch(project).tip(), tip
    else:
        tips = [event.commit for event in news[id] if isinstance(event, Verified)] or [tip]
        since, until = tips[0], tips[-1]
    with scratch_checkout(project) as scratch:
        map_ = scratch.at(tip).map
    return tickets(
        map_, list(_commits(repository, since, until, tip)), _account(list(runs.values()), runs[id], start.onto)
    )


def _commits(repository: Repository, since: str, until: str, tip: str) -> Iterator[Commit]:
    """One is left out if `tip` and `since` agree in its records: it has been reverted, or merged by a squash."""

    def changed(*commits: str) -> list[str]:
        paths = repository.fields("diff-tree", "-r", "-z", "--name-only", "--no-commit-id", *commits, "--")
        return [posixpath.relpath(f"/{path}", f"/{repository.prefix}") for path in paths]

    new_records = {path for path in changed(since, tip) if kind_at(path) in ("contract", "submission", "log")}
    for id, text in landed.messages(repository, message.WORK, until, f"^{since}").items():
        if not new_records.isdisjoint(paths := changed(id)) and (name := message.trailer(text, message.CONTRACT)):
            files = [path for path in paths if not kind_at(path)]
            yield Commit(id, name, text.partition("\n")[0].strip(), message.body(text), files)


def _account(runs: list[Ledger], chosen: Ledger, onto: bool) -> Account:
    """A landing counts once it has reached the branch, which one on a detour has not."""
    arrived = (run.entries.get(end.attempt) for run in runs for end in run.ended if end.commit)
    landings = (entry.landed for entry in arrived if entry and entry.landed)
    still_open = set(runs[-1].end.open) if runs[-1].end else set()
    in_vain = still_open & {name for run in runs for name in run.usage_by_contract} if onto else set()
    return Account(
        proofs=[(landing.commit, landing.proof) for landing in landings if landing.proof],
        usage=[row for run in runs for row in run.usage_by_contract.items()],
        tried=chosen.usage_by_contract.keys() | in_vain,
        open=still_open,
    )
