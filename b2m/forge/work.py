"""The work on a run's branch, by ticket. Git says what changed, and the journals what was checked and its cost."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from operator import attrgetter
from typing import Literal

from msgspec import Struct

from b2m.agents.usage import Usage
from b2m.core.map import Map, open_question
from b2m.core.project import Project, layout_of
from b2m.core.records import Choice, Contract
from b2m.core.status import structural
from b2m.queue.history import CONTRACT, OF_A_LANDING, WORK, body, messages, trailer
from b2m.run import journal
from b2m.run.events import Landed, RunStarted, TipVerified
from b2m.run.ledger import Ledger
from b2m.run.status import Checked, arrivals, checked
from b2m.system.git import Repository


class Commit(Struct, frozen=True):
    """One that an attempt landed as. A draft `submits` nothing.

    `files`, and the lines `added` to them and `removed` from them, leave out b2m's own records.
    """

    id: str
    contract: str
    subject: str
    notes: str
    files: list[str]
    submits: bool
    added: int
    removed: int


class Part(Struct, frozen=True):
    """One contract. It is `submitted` if its records say Done, and no run's journal tells of its gate."""

    name: str
    title: str
    state: Literal["done", "submitted", "open", "deprecated"]
    gate: str
    has_held_out: bool
    checked: Checked | None
    commits: list[Commit]
    usage: Usage
    choices: tuple[Choice, ...]
    question: str | None


class Ticket(Struct, frozen=True):
    """A root or an item of a backlog, with those of the contracts under it that were worked on.

    `commits` are theirs, oldest first. `issue` is its number on GitHub.
    """

    root: Part
    parts: list[Part]
    commits: list[Commit]
    description: str
    interface: str
    issue: int | None

    @property
    def work(self) -> list[str]:
        return [commit.id for commit in self.commits]

    @property
    def is_done(self) -> bool:
        return self.root.state in ("done", "submitted")

    @property
    def usage(self) -> Usage:
        return sum((part.usage for part in self.parts), self.root.usage)


class _Journals(Struct, frozen=True):
    """What the journals say.

    `tried` are the contracts that the runs in question worked on, and `open` those that the newest run left Open.
    """

    checked: Mapping[str, Checked]
    usage: Sequence[tuple[str, Usage]]
    tried: Collection[str]
    open: Collection[str]


def _tickets(map_: Map, commits: Sequence[Commit], journals: _Journals) -> list[Ticket]:
    """`map_` is the branch's as it is now. What was done for an earlier version of a contract counts for the newest."""
    status = structural(map_).status
    usage: dict[str, Usage] = {}
    for name, spent in journals.usage:
        usage[_newest(map_, name)] = usage.get(_newest(map_, name), Usage()) + spent
    landed: dict[str, list[Commit]] = {}
    for commit in commits:
        landed.setdefault(_newest(map_, commit.contract), []).append(commit)

    def part(name: str) -> Part:
        contract, state = map_.contracts[name], "open" if name in journals.open else status[name]
        shown = journals.checked.get(name) if state == "done" else None
        return Part(
            name=name,
            title=contract.title or name,
            state="submitted" if state == "done" and not shown else state,
            gate=contract.acceptance,
            has_held_out=contract.holdout is not None,
            checked=shown,
            commits=landed.get(name, []),
            usage=usage.get(name, Usage()),
            choices=contract.choices,
            question=asked.text if (asked := open_question(map_, name)) else None,
        )

    def ticket(root: str, names: list[str]) -> Ticket:
        contract = map_.contracts[root]
        return Ticket(
            root=part(root),
            parts=[part(name) for name in names if name != root],
            commits=[commit for commit in commits if _newest(map_, commit.contract) in names],
            description=contract.nl_description,
            interface=contract.interface,
            issue=issue_of(contract),
        )

    by_root: dict[str, list[str]] = {}
    for name in dict.fromkeys([*landed, *sorted(_newest(map_, name) for name in journals.tried)]):
        if name in map_.contracts:
            by_root.setdefault(ticket_of(map_, name), []).append(name)
    return [ticket(root, names) for root, names in by_root.items()]


def _newest(map_: Map, name: str) -> str:
    return map_.live_version(name) or name


def issue_of(contract: Contract) -> int | None:
    """The number of the issue on GitHub that a ticket came from."""
    found = re.fullmatch(r"github#([0-9]+)", contract.backlog_item or "")
    return int(found[1]) if found else None


def ticket_of(map_: Map, name: str) -> str:
    """The newest version of the ticket that a contract is, or is a part of."""
    chain = [_newest(map_, name)]
    while not (contract := map_.contract(chain[-1])).backlog_item:
        if (above := _newest(map_, contract.serves or "")) not in map_.contracts or above in chain:
            break
        chain.append(above)
    return chain[-1]


def tickets_on(
    project: Project, start: RunStarted, map_: Map, tip: str, main: str, with_merged: bool = False
) -> list[Ticket]:
    """All that a run's branch has at `tip` and `main` lacks or, if it is the main branch, what that run landed.

    `map_` is that of the `tip`. `with_merged` adds the work that `main` has already, as far back as the journals go.
    """
    repository, id = project.require_repository(), start.run
    folders = {each.run: folder for folder, each in journal.runs_of(repository).items() if each.branch == start.branch}
    news = {key: journal.read(folder)[0] for key, folder in folders.items()}
    runs = {key: Ledger(events) for key, events in news.items()}
    accepted = {key: list(journal.acceptances(folder)) for key, folder in folders.items()}
    if start.onto:
        spans = [(main, tip)]
    else:
        tips = [event.commit for event in news[id] if isinstance(event, TipVerified)] or [tip]
        later = sorted(accepted[id], key=attrgetter("time"))
        spans = [(tips[0], tips[-1]), *((f"{each.commit}^", each.commit) for each in later)]
    if with_merged:
        bases = (event.commit for events in news.values() for event in events if isinstance(event, TipVerified))
        spans.insert(0, (next(filter(repository.commit, bases), tip), tip))
    commits = {commit.id: commit for since, until in spans for commit in _commits(repository, since, until, tip)}
    newest = list(runs.values())[-1]
    touched = {each.contract for each in _commits(repository, newest.tip.commit, tip, tip)} if newest.tip else set()
    journals = _journals(list(runs.values()), runs[id], list(chain(*accepted.values())), touched, start.onto)
    return project.secrets().redact(_tickets(map_, list(commits.values()), journals))


def _commits(repository: Repository, since: str, until: str, tip: str) -> Iterator[Commit]:
    """One is left out if `tip` and `since` agree in its records: it has been reverted, or merged by a squash."""
    layout, kinds = layout_of(repository, tip), ("contract", "submission", "log")
    changed = map(repository.from_project, repository.changed(since, tip))
    new_records = {path for path in changed if layout.kind_at(path) in kinds}
    landed = messages(repository, WORK, until, f"^{since}")
    for id, lines in _lines_changed(repository, landed).items():
        if not new_records.isdisjoint(lines) and (name := trailer(text := landed[id], CONTRACT)):
            files = [path for path in lines if not layout.kind_at(path)]
            added, removed = (sum(lines[path][side] for path in files) for side in (0, 1))
            submits = "submission" in map(layout.kind_at, lines)
            yield Commit(id, name, text.partition("\n")[0].strip(), body(text), files, submits, added, removed)


def _lines_changed(repository: Repository, commits: Iterable[str]) -> dict[str, dict[str, tuple[int, int]]]:
    """For each commit and each of its files, how many lines it adds and removes. A binary file has none."""
    asked = "".join(f"{id}\n" for id in commits).encode()
    found: dict[str, dict[str, tuple[int, int]]] = {}
    listing = repository.run("diff-tree", "--stdin", "-r", "-z", "--numstat", OF_A_LANDING, stdin=asked)
    for field in os.fsdecode(listing).split("\0"):
        match field.split("\t", 2):
            case [id] if id:
                lines = found[id] = {}
            case [added, removed, path]:
                lines[repository.from_project(path)] = (0, 0) if added == "-" else (int(added), int(removed))
    return found


def _journals(runs: list[Ledger], chosen: Ledger, accepted: list[Landed], touched: set[str], onto: bool) -> _Journals:
    """The work of the `touched` contracts has landed since the newest run, so what that said of them is out of date."""
    closed_since = {name for landing in accepted if landing.time > runs[-1].time for name in landing.closed}
    still_open = set(runs[-1].end.open) - closed_since - touched if runs[-1].end else set()
    in_vain = still_open & {name for run in runs for name in run.usage_by_contract} if onto else set()
    return _Journals(
        checked=checked(chain(*map(arrivals, runs), accepted)),
        usage=[row for run in runs for row in run.usage_by_contract.items()],
        tried=chosen.usage_by_contract.keys() | in_vain,
        open=still_open,
    )
