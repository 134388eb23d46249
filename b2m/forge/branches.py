"""A local branch for each Done ticket: on the main branch or, if it needs another ticket, stacked on that one's."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager

from msgspec import structs

from b2m.checkout.commits import set_branch
from b2m.core import graphs
from b2m.core.map import Map
from b2m.forge.cuts import Cutter, Unfit
from b2m.forge.offers import Offer, Offers
from b2m.forge.work import ticket_of
from b2m.system.git import Repository
from b2m.system.porcelain import is_ancestor, worktrees

FOLDER = "b2m-pr"


def branch_of(map_: Map, name: str) -> str:
    """A revision keeps its ticket's branch. The dots that git forbids become a sign that no name holds."""
    return f"{FOLDER}/" + re.sub(r"\.(?=\.|lock$|$)", "+", map_.versions(name)[0])


class Stacks:
    """Makes the branches. `withheld` says why a ticket is to get none, and `theirs` has a person's commit on one.

    `errors` says, for each ticket, why its branch lacks some of its work.
    """

    def __init__(
        self,
        repository: Repository,
        cutter: Cutter,
        offers: Offers,
        main: str,
        withheld: Mapping[str, str],
        theirs: Mapping[str, str],
    ) -> None:
        self._repository, self._cutter, self._offers, self._main = repository, cutter, offers, main
        self._withheld, self._theirs = withheld, theirs
        self._branches = {name: branch_of(cutter.map, name) for name in cutter.tickets}
        # Each ticket comes after all that it needs.
        self._needs: dict[str, set[str]] = {}
        self._planned: set[str] = set()
        self.errors: dict[str, str] = {}
        for name in cutter.tickets:
            self._place(name, ())

    def make(self, names: Collection[str]) -> dict[str, Offer]:
        """The branches of some tickets, of those that they need, and of those that were stacked on them before."""
        stacked = graphs.inverted({name: list(needs) for name, needs in self._needs.items() if self._offer(name)})
        for name in self._ordered(graphs.reach(names, lambda name: stacked.get(name, ())) - self._withheld.keys()):
            with self._trying(name):
                self._plan(name)
        order = self._with_needs(self._planned - self.errors.keys())
        # A commit has one parent, so the last of the tickets that one needs is stacked on the others.
        for name in reversed(order):
            if below := self._ordered(self._needs[name]):
                self._needs[below[-1]].update(below[:-1])
        # New work may rest on what the main branch has gained.
        renewed = self._with_needs(name for name in order if not self._is_current(name))
        made: dict[str, Offer] = {}
        for name in order:
            with self._trying(name):
                on = next(reversed(self._ordered(self._needs[name])), None)
                if on and on not in made:
                    raise Unfit(f'"{name}" needs "{on}", which has no branch.')
                made[name] = self._branch(name, made[on] if on else None, name in renewed)
        return made

    @contextmanager
    def _trying(self, name: str) -> Iterator[None]:
        try:
            yield
        except Unfit as unfit:
            self.errors[name] = str(unfit)

    # Which ticket needs which.

    def _place(self, name: str, above: tuple[str, ...]) -> None:
        if name not in self._needs and name not in above:
            needs = list(filter(self._known_needs(name).__contains__, self._cutter.tickets))
            for other in needs:
                self._place(other, (*above, name))
            self._needs[name] = self._needs.keys() & needs

    def _known_needs(self, name: str) -> set[str]:
        """A branch stays where it was stacked. Lines that two add to the log of deprecations would conflict."""
        offer, map_, files = self._offer(name), self._cutter.map, self._cutter.files
        needs = {other for other, branch in self._branches.items() if offer and branch == offer.base}
        if self._is_current(name):
            return needs
        ticket = self._cutter.tickets[name]
        for part in (ticket.root, *ticket.parts):
            named = (*map_.imports.get(part.name, ()), *map_.waits_for.get(part.name, ()))
            needs.update(ticket_of(map_, each) for each in named if each in map_.contracts)
        if (log := self._repository.prefix + map_.layout.log) in files[name]:
            needs.update(other for other in self._needs if log in files[other])
        return needs

    def _plan(self, name: str) -> None:
        """Add to a ticket's needs until it passes. Each is the end of the shortest run of tickets that will do."""
        if name in self._planned:
            return
        self._planned.add(name)
        needs = self._needs[name]
        self._require(name, needs)
        if self._is_current(name) or name in self._theirs or not (unfit := self._objection(name, needs)):
            return
        order, lacking = list(self._needs), {*self._withheld, *self.errors}
        earlier = [each for each in order[: order.index(name)] if lacking.isdisjoint(self._with_needs([each]))]
        if self._objection(name, earlier):
            raise unfit

        def is_enough(count: int) -> bool:
            return not self._objection(name, [*needs, *earlier[:count]])

        while count := bisect_left(range(len(earlier)), True, key=is_enough):
            needs.add(earlier[count - 1])
            self._require(name, needs)

    def _require(self, name: str, needs: Iterable[str]) -> None:
        for other in self._ordered(needs):
            if why := self._withheld.get(other):
                raise Unfit(f'"{name}" needs "{other}", but {why}.')
            with self._trying(other):
                self._plan(other)
            if other in self.errors:
                raise Unfit(f'"{name}" needs "{other}", which has no branch.')

    def _objection(self, name: str, below: Iterable[str]) -> Unfit | None:
        parent = self._cutter.main
        try:
            for other in self._with_needs(below):
                parent = self._cutter.commit(other, parent)
            self._cutter.check(name, parent)
        except Unfit as unfit:
            return unfit
        return None

    def _with_needs(self, names: Iterable[str]) -> list[str]:
        return self._ordered(graphs.reach(names, self._needs.__getitem__))

    def _ordered(self, names: Iterable[str]) -> list[str]:
        return list(filter(set(names).__contains__, self._needs))

    # One branch.

    def _offer(self, name: str) -> Offer | None:
        return self._offers.by_branch.get(self._branches[name])

    def _is_current(self, name: str) -> bool:
        return (offer := self._offer(name)) is not None and offer.work == self._cutter.tickets[name].work

    def _branch(self, name: str, on: Offer | None, is_renewed: bool) -> Offer:
        old, branch, work = self._offer(name), self._branches[name], self._cutter.tickets[name].work
        parent = self._theirs.get(on.ticket, on.commit) if on else self._cutter.main
        base = on.branch if on else self._main
        if tip := self._theirs.get(name):
            self._check_theirs(name, tip)
            offer = old or Offer(ticket=name, branch=branch, base=base, commit=tip, parent=parent, work=[])
        elif old and self._is_current(name) and (old.parent == parent or not (on or is_renewed or self._lags(old))):
            offer = old
        else:
            amendments, commit = self._cutter.check(name, parent), self._cutter.commit(name, parent)
            offer = Offer(ticket=name, branch=branch, base=base, commit=commit, parent=parent, work=work)
            offer = structs.replace(offer, amendments=amendments, made=[*(old.made if old else ()), commit])
            if old and old.state == "open":
                offer = structs.replace(offer, state=old.state, number=old.number, url=old.url)
        moves = not tip and self._repository.commit(f"refs/heads/{branch}") != offer.commit
        if moves and f"refs/heads/{branch}" in worktrees(self._repository).values():
            raise Unfit(f'"{branch}" is checked out, so it was not updated.', "Switch to another branch.")
        # This comes first, or after a kill the commit would pass for a person's.
        offer = self._offers.note(structs.replace(offer, ticket=name, base=base, is_stacked=on is not None))
        if moves:
            set_branch(self._repository, branch, offer.commit)
        return offer

    def _lags(self, offer: Offer) -> bool:
        """A push costs reviewers their approvals, so the main branch may move on until it touches the same files."""
        main, changed = self._cutter.main, self._cutter.changed
        if not is_ancestor(self._repository, offer.parent, main):
            return True
        return not changed(offer.commit).isdisjoint(changed(offer.parent, main))

    def _check_theirs(self, name: str, tip: str) -> None:
        """A landing's records show whether a person has taken it to the branch."""
        impl, has = self._cutter.map.layout.impl, self._repository.object_at
        lacking = [
            commit.id[:10]
            for commit in self._cutter.tickets[name].commits
            for path in self._repository.added(f"{commit.id}^", commit.id, impl)
            if commit.submits and not has(tip, self._repository.prefix + path)
        ]
        if lacking:
            pick = f"`git cherry-pick {' '.join(dict.fromkeys(lacking))}`"
            cause = f'"{self._branches[name]}" has commits that b2m did not make, so it lacks newer work.'
            self.errors[name] = f"{cause} Add that there with {pick}, or delete the branch."
