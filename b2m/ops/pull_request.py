"""`b2m status --markdown`. Git says what changed, and the journals what proved it and what it cost. No gate runs."""

from collections.abc import Iterator
from itertools import chain
from operator import attrgetter

from b2m.host.agents import journal, recovery
from b2m.host.checkouts.branch import Branch
from b2m.host.checkouts.scratch import scratch_checkout
from b2m.host.git import landed
from b2m.host.git.repository import Repository
from b2m.host.project.project import Project, Where
from b2m.kernel.history import message
from b2m.kernel.history.pull_request import Account, Commit, Ticket, tickets
from b2m.kernel.messages.errors import Refusal
from b2m.kernel.records.paths import kind_at
from b2m.kernel.runs.events import Landed, Verified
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
    folders = {each.run: folder for folder, each in starts.items() if each.branch == start.branch}
    news = {key: journal.read(folder)[0] for key, folder in folders.items()}
    runs = {key: Ledger(events) for key, events in news.items()}
    accepted = {key: list(recovery.acceptances(folder)) for key, folder in folders.items()}
    if start.onto:
        spans = [(Branch(project).tip(), tip)]
    else:
        tips = [event.commit for event in news[id] if isinstance(event, Verified)] or [tip]
        later = sorted(accepted[id], key=attrgetter("time"))
        spans = [(tips[0], tips[-1]), *((f"{each.commit}^", each.commit) for each in later)]
    commits = {commit.id: commit for since, until in spans for commit in _commits(repository, since, until, tip)}
    with scratch_checkout(project) as scratch:
        map_ = scratch.at(tip).map
    newest = list(runs.values())[-1]
    touched = {each.contract for each in _commits(repository, newest.tip.commit, tip, tip)} if newest.tip else set()
    account = _account(list(runs.values()), runs[id], list(chain(*accepted.values())), touched, start.onto)
    return tickets(map_, list(commits.values()), account)


def _commits(repository: Repository, since: str, until: str, tip: str) -> Iterator[Commit]:
    """One is left out if `tip` and `since` agree in its records: it has been reverted, or merged by a squash."""

    def changed(*commits: str) -> list[str]:
        paths = repository.fields("diff-tree", "-r", "-z", "--name-only", "--no-commit-id", *commits, "--")
        return [repository.from_project(path) for path in paths]

    new_records = {path for path in changed(since, tip) if kind_at(path) in ("contract", "submission", "log")}
    for id, text in landed.messages(repository, message.WORK, until, f"^{since}").items():
        if not new_records.isdisjoint(paths := changed(id)) and (name := message.trailer(text, message.CONTRACT)):
            files = [path for path in paths if not kind_at(path)]
            yield Commit(id, name, text.partition("\n")[0].strip(), message.body(text), files)


def _account(runs: list[Ledger], chosen: Ledger, accepted: list[Landed], touched: set[str], onto: bool) -> Account:
    """A landing counts once it has reached the branch, which one on a detour has not.

    `touched` are the contracts whose work has landed since the newest run, so that its word on them is out of date.
    """
    arrived = (run.entries.get(end.attempt) for run in runs for end in run.ended if end.commit)
    landings = [*(entry.landed for entry in arrived if entry and entry.landed), *accepted]
    closed_since = {name for landing in accepted if landing.time > runs[-1].time for name in landing.closed}
    still_open = set(runs[-1].end.open) - closed_since - touched if runs[-1].end else set()
    in_vain = still_open & {name for run in runs for name in run.usage_by_contract} if onto else set()
    return Account(
        proofs=[(each.commit, each.proof) for each in sorted(landings, key=attrgetter("time")) if each.proof],
        usage=[row for run in runs for row in run.usage_by_contract.items()],
        tried=chosen.usage_by_contract.keys() | in_vain,
        open=still_open,
    )
