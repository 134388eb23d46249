"""`b2m pr`: push each Done ticket's branch, and open or update its pull request."""

import os
from collections.abc import Callable, Collection, Iterable, Sequence

from msgspec import Struct, convert, structs, to_builtins

from b2m.checkout.commits import set_branch
from b2m.checkout.sandbox import sandboxing
from b2m.checkout.scratch import Scratch, scratch_checkout
from b2m.core.environment import refuse_reentry, withholding
from b2m.core.map import Map
from b2m.core.project import Project, Where
from b2m.core.records import AGENT
from b2m.forge import pull_text
from b2m.forge.branches import FOLDER, Stacks, branch_of
from b2m.forge.cuts import Cutter
from b2m.forge.github import TOKENS, GitHub, OutOfReach, Pull, as_title
from b2m.forge.offers import Offer, Offers, Summary, editing
from b2m.forge.work import Ticket, ticket_of, tickets_on
from b2m.queue.branch import Branch, caught_up
from b2m.queue.history import texts
from b2m.queue.remote import Remote
from b2m.run import journal
from b2m.run.events import RunStarted
from b2m.system.errors import Refusal, listed
from b2m.system.git import Repository
from b2m.system.porcelain import is_ancestor, worktrees
from b2m.verbs.starters import untouched_starter


class Published(Struct, frozen=True):
    """`pulls` are in an order in which they can be merged. `changed` names those whose branch or text is new."""

    pulls: list[Summary]
    changed: list[str]
    warnings: list[str]
    errors: list[str]


def publish(
    dir: Where = None,
    *,
    names: Sequence[str] = (),
    onto: str | None = None,
    remote: str = "origin",
    dry_run: bool = False,
    on_wait: Callable[[str], None] = lambda _: None,
) -> Published:
    """Offer the Done tickets of the branch `onto`, or else of the newest run's. `names` keeps to some of them.

    What stops one ticket is among the `errors`, and stops only those that need it. With `dry_run` it makes the local
    branches, and uses no network.
    """
    if AGENT in os.environ:
        raise Refusal("An agent cannot open pull requests.", "Leave your work in this checkout, and exit.")
    project = Project.open(dir)
    refuse_reentry(project)
    repository = project.require_repository()
    start = _newest_run(repository, onto)
    project = sandboxing(project, start.sandbox)
    forge = None if dry_run else _Forge(project, remote, GitHub.of(repository, remote, on_wait))
    main = Branch(project, remote=None if dry_run else remote)
    with withholding(TOKENS), editing(repository) as offers, scratch_checkout(project) as scratch:
        before = dict(offers.by_branch)
        cutter = _cutter(scratch, start, main, remote)
        chosen = [ticket_of(cutter.map, name) for name in names]
        branches = {name: branch_of(cutter.map, name) for name in cutter.tickets}
        if forge:
            forge.look(offers, [branches[name] for name, ticket in cutter.tickets.items() if ticket.is_done])
        _drop_merged(repository, offers, branches.values())

        withheld, theirs = {}, {}
        for name, branch in branches.items():
            offer, pull = offers.by_branch.get(branch), forge.pulls.get(branch) if forge else None
            if why := _reason_to_withhold(cutter.tickets[name], offer, pull):
                withheld[name] = why
            elif tip := _persons_commit(repository, remote, branch, offer, pull):
                theirs[name] = tip
        stacks = Stacks(repository, cutter, offers, main.name, withheld, theirs)
        made = stacks.make([name for name in chosen or branches if name in branches])
        changed = [name for name, offer in made.items() if offer != before.get(offer.branch)]
        errors = dict(stacks.errors)
        if forge:
            changed = forge.send(offers, cutter, made, errors, theirs)
        pulls = convert(to_builtins([offers.by_branch[offer.branch] for offer in made.values()]), list[Summary])
        strays = _persons_files(scratch, cutter)

    expected = chosen or [name for name, ticket in cutter.tickets.items() if ticket.is_done]
    warnings = [f'"{name}" is left out, as {withheld[name]}.' for name in expected if name in withheld]
    warnings += (f'"{start.branch}" has no work on "{name}" to offer.' for name in chosen if name not in branches)
    if files := listed(strays):
        warnings.append(f'Commits of no ticket change {files} on "{start.branch}". No pull request has those.')
    return Published(pulls, changed, warnings, list(errors.values()))


def _newest_run(repository: Repository, onto: str | None) -> RunStarted:
    for start in reversed(journal.runs_of(repository).values()):
        if start.onto and onto in (None, start.branch):
            return start
    where = f'"{onto}"' if onto else "a branch other than the main one"
    raise Refusal(f"No run in this clone has worked on {where}.", "Start one with `b2m run --onto BRANCH`.")


def _cutter(scratch: Scratch, start: RunStarted, main: Branch, remote: str) -> Cutter:
    project, repository = scratch.source, scratch.source.require_repository()
    base = main.tip()
    # What was merged on the forge may have been fetched, and not yet pulled.
    fetched = repository.commit(f"refs/remotes/{remote}/{main.name}")
    if fetched and not main.remote and is_ancestor(repository, base, fetched):
        base = fetched
    landed = Branch(project, start.branch, start.remote if main.remote else None).tip()
    tip = caught_up(scratch, start.branch, landed, main.name, base)
    map_ = scratch.at(tip).map
    tickets = [ticket for ticket in tickets_on(project, start, map_, tip, base) if ticket.commits]
    return Cutter(scratch, map_, base, tip, _as_first_built(repository, tickets, base, tip))


def _as_first_built(repository: Repository, tickets: list[Ticket], main: str, tip: str) -> list[Ticket]:
    """A ticket can only rest on those that were built before it. Drafts and rework do not count."""
    places = {id: place for place, id in enumerate(texts(repository, tip, f"^{main}"))}

    def built(ticket: Ticket) -> int:
        parts = (ticket.root, *ticket.parts)
        return max(next((places[each.id] for each in part.commits if each.submits), 0) for part in parts)

    return sorted(tickets, key=built)


def _persons_files(scratch: Scratch, cutter: Cutter) -> list[str]:
    """The strays, but for b2m's own: it retires tickets on a run's branch, and deletes the root that `init` made up."""
    if not cutter.strays:
        return []
    main, repository = scratch.at(cutter.main), scratch.source.require_repository()
    own = {cutter.map.layout.log, *untouched_starter(main, main.records)}
    return sorted(path for path in cutter.strays if repository.from_project(path) not in own)


def _reason_to_withhold(ticket: Ticket, offer: Offer | None, pull: Pull | None) -> str | None:
    if not ticket.is_done:
        return "it is not Done"
    if (_state(pull) if pull else offer and offer.state) == "closed":
        return "a person has closed its pull request"
    if offer and offer.state == "merged" and offer.work == ticket.work:
        return "its pull request was merged, though the main branch lacks its records"
    return None


def _persons_commit(
    repository: Repository, remote: str, branch: str, offer: Offer | None, pull: Pull | None
) -> str | None:
    """The tip of a branch, there or here, if b2m did not make it and it has not been merged."""
    known = {None, *(offer.made if offer else ()), pull.head.sha if pull and pull.merged_at else None}
    tips = (repository.commit(f"refs/{place}/{branch}") for place in (f"remotes/{remote}", "heads"))
    return next((tip for tip in tips if tip not in known), None)


def _drop_merged(repository: Repository, offers: Offers, waiting: Collection[str]) -> None:
    """Delete the local branches that were merged, unless a person has touched them."""
    for branch, offer in offers.by_branch.items():
        if offer.state == "merged" and branch not in waiting:
            ref = f"refs/heads/{branch}"
            if repository.commit(ref) in offer.made and ref not in worktrees(repository).values():
                set_branch(repository, branch, None)


def _state(pull: Pull) -> str:
    return "merged" if pull.merged_at else pull.state


class _Forge:
    """The remote's branches, and GitHub's `pulls` for them."""

    def __init__(self, project: Project, remote: str, github: GitHub) -> None:
        self._repository, self._remote, self._github = project.require_repository(), Remote(project, remote), github
        self.pulls: dict[str, Pull] = {}

    def look(self, offers: Offers, branches: Iterable[str]) -> None:
        """Find out what people have done with some branches, and with all that had an open pull request."""
        self._remote.track(FOLDER)
        was_open = [branch for branch, offer in offers.by_branch.items() if offer.state == "open"]
        for branch in dict.fromkeys([*branches, *was_open]):
            if pull := self._github.find_pull(branch):
                self.pulls[branch] = pull
                # A pull request that was merged before the branch was made anew belongs to the older work.
                if (offer := offers.by_branch.get(branch)) and (offer.number or not pull.merged_at):
                    offers.note(_with_pull(offer, pull))

    def send(
        self, offers: Offers, cutter: Cutter, made: dict[str, Offer], errors: dict[str, str], theirs: Collection[str]
    ) -> list[str]:
        """Gives the tickets for which anything was sent. It adds to the `errors`."""
        changed, failed = [], set[str]()
        for name, offer in made.items():
            try:
                if offer.base in failed:
                    raise Refusal(f'"{offer.base}" comes first.')
                is_pushed = name not in theirs and self._push(offer)
                if name in errors:
                    continue  # The text would tell of work that the branch lacks.
                pull = self._pull(offer, cutter.tickets[name], cutter.map)
            except OutOfReach:
                raise
            except Refusal as refusal:
                failed.add(offer.branch)
                errors[name] = f'The pull request of "{name}" was not sent. {refusal}'
                continue
            offers.note(_with_pull(offer, pull))
            if is_pushed or pull != self.pulls.get(offer.branch):
                changed.append(name)
        return changed

    def _push(self, offer: Offer) -> bool:
        """The lease is on what was last seen there, which is known to be no person's."""
        seen = self._repository.commit(f"refs/remotes/{self._remote.name}/{offer.branch}")
        if seen != offer.commit:
            self._remote.push(offer.branch, seen, offer.parent, offer.commit)
        return seen != offer.commit

    def _pull(self, offer: Offer, ticket: Ticket, map_: Map) -> Pull:
        [message] = texts(self._repository, "--max-count=1", offer.commit).values()
        title = as_title(message.partition("\n")[0])
        body = pull_text.of_ticket(ticket, map_.settings.suite is not None, offer, self._github.name)
        if (pull := self.pulls.get(offer.branch)) and pull.state == "open":
            # A maintainer may have reworded the title.
            return self._github.update_pull(pull, base=offer.base, title=pull.title, body=body)
        return self._github.open_pull(head=offer.branch, base=offer.base, title=title, body=body)


def _with_pull(offer: Offer, pull: Pull) -> Offer:
    return structs.replace(offer, state=_state(pull), number=pull.number, url=pull.html_url)
