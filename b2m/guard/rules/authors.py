"""An agent does not write its own exam: what its contracts may say, and what it must leave to a person.

The mark `stated_by` in a record brings these duties wherever it is found. A change that is known to be an agent's may
not leave it out of a new contract, and no change may add it to a merged one, or take it away.
"""

import posixpath
import re
from collections.abc import Container, Iterator

from b2m.core import graphs
from b2m.core.findings import Finding, Key, about_files
from b2m.core.gate_files import holders
from b2m.core.layout import Layout
from b2m.core.map import Attempt, depth, is_an_agents, may_be_revised_by_agents, parents, served
from b2m.core.records import REPORT, Contract
from b2m.core.revision import starting_point
from b2m.core.status import derive
from b2m.guard.change import Change
from b2m.guard.diff import Diff, Edits
from b2m.guard.weakness import work_of
from b2m.system import globs
from b2m.system.errors import Problem, listed

_MARK = re.compile(rb'"stated_by"\s*:\s*"agent"')
_ONLY_FOR_SHOW = re.compile(rf"-[qv]+|--quiet|--verbose|.*{REPORT}.*")


def stated_fairly(change: Change) -> Iterator[Finding]:
    return about_files("agent-contract", "amendment", _contract_problems(change.diff, change.by_agents))


def plans(change: Change) -> Iterator[Finding]:
    """What an agent's change does to a person's plan. It may well be right, but only that person can say."""
    if change.by_agents:
        failed = change.standing_at_base().failed
        yield from _plans(change.diff, derive(change.diff.after, lambda name: name not in failed).done())


def plans_as_verified(change: Change) -> Iterator[Finding]:
    """A part that only looked Done may have been dropped too."""
    if change.by_agents:
        yield from _plans(change.diff, change.verified.standing.done())


def revisions(change: Change) -> Iterator[Finding]:
    before = change.diff.before
    for name in change.diff.retired if change.by_agents else ():
        if name in before.contracts and not may_be_revised_by_agents(before, name):
            yield Finding("revision", "amendment", name, f"It revises or deprecates {name}, which is a person's call.")


def held_out_commands(change: Change) -> Iterator[Finding]:
    """Such a command reads the private folder, so an agent may bring only one that an earlier version had."""
    before, after = change.diff.before, change.diff.after
    if change.by_agents:
        known = {(after.live_version(name), before.contracts[name].holdout) for name in before.with_holdout}
        for name in after.with_holdout:
            if (name, after.contracts[name].holdout) not in known:
                message = f'It gives "{name}" a held-out command, which is a person\'s call.'
                yield Finding("held-out-command", "amendment", name, message)


def of_a_draft(layout: Layout, name: str) -> frozenset[Key]:
    """What every draft of a ticket does, and so what to accept or to trust one allows."""
    return frozenset({("plan", layout.contract_path(name)), ("held-out-command", name)})


def stated_by_agents(diff: Diff) -> list[Contract]:
    """The live contracts with an agent's mark that a change publishes, or that it rewrites as they are not frozen."""
    rewritten = (old.name for old in _placeholders(diff) if diff.after.contracts.get(old.name, old) != old)
    live = (diff.after.contracts[name] for name in (*diff.published, *rewritten) if name not in diff.after.deprecations)
    return [contract for contract in live if contract.stated_by == "agent"]


def _contract_problems(diff: Diff, by_agent: bool) -> Iterator[Problem]:
    """The amendments in what agents have stated. `by_agent` says that the whole change is known to be an agent's."""
    for path in diff.records.contracts.keys() & diff.changed("contract"):
        old, is_marked = diff.base_records.contracts.get(path), diff.records.contracts[path].stated_by == "agent"
        if diff.changes[path].blob is None:
            if by_agent and not is_marked:
                yield Problem(path, 'an agent published this contract without "stated_by": "agent".')
        # A record that was an error at the base can only be searched as text.
        elif is_marked != (old.stated_by == "agent" if old else _MARK.search(diff.old[path] or b"") is not None):
            yield Problem(path, "stated_by was changed.")
    for contract in stated_by_agents(diff):
        yield from (Problem(diff.layout.contract_path(contract.name), fault) for fault in _faults(diff, contract))


def _plans(diff: Diff, done: Container[str]) -> Iterator[Finding]:
    """`done` are the contracts that are Done after the change."""
    yield from about_files("plan", "amendment", _stated_placeholders(diff))
    given_up = {diff.layout.name_at(path) for path in diff.changed("dead-end")}
    for name in sorted(diff.submitted | given_up):
        if dropped := _dropped_parts(diff, name, done):
            message = f'"{name}" would do without {listed(dropped)}, which a person planned.'
            yield Finding("plan", "amendment", name, message, path=diff.layout.contract_path(name))


def _faults(diff: Diff, contract: Contract) -> Iterator[str]:
    """A successor may keep the gate and the `inputs` of the contract that it replaces."""
    map_, name = diff.after, contract.name
    earlier = diff.before.contracts.get(map_.predecessors.get(name, ""))
    if contract.chore and not (earlier and earlier.chore):
        yield "it is a chore, which only a person's ticket may be. A part needs a gate that fails today."
    if (level := depth(map_, name)) > (most := diff.before.settings.max_depth):
        yield f"it lies at level {level} of agents' parts, and they may split to level {most}. Build the work whole."

    if not (earlier and _steps(earlier) == _steps(contract)):
        above = graphs.reach([name], lambda each: [*parents(map_, each), *served(map_, each)]) - {name}
        stated = (map_.contracts[other] for other in sorted(above) if not map_.contracts[other].is_placeholder)
        if repeated := next((other for other in stated if _steps(other) <= _steps(contract)), None):
            yield f'its gate repeats the gate of "{repeated.name}" above it. A part needs a smaller gate of its own.'

    if contract.inputs is not None and not (earlier and _is_as_wide(contract, earlier)):
        nearest = [map_.contracts[parent] for parent in parents(map_, name)]
        if not nearest or not all(_is_as_wide(contract, parent) for parent in nearest):
            yield "its inputs are narrower than its parent's, so a cached pass could outlive an edit that breaks it."


def _steps(contract: Contract) -> set[tuple[str, ...]]:
    """The commands of a gate, each with its folder, and without what only changes their spelling or their output."""
    steps = (re.sub(r"""["']""", "", step).split() for step in re.split(r"[;&|()\n]", contract.acceptance))
    folder = posixpath.normpath(contract.workdir or ".")
    return {
        (folder, *(posixpath.normpath(word) for word in words if not _ONLY_FOR_SHOW.fullmatch(word)))
        for words in steps
        if words
    }


def _is_as_wide(contract: Contract, other: Contract) -> bool:
    return other.inputs is not None and globs.includes(contract.inputs or (), other.inputs)


def _placeholders(diff: Diff) -> list[Contract]:
    return [old for old in diff.before.live.values() if old.is_placeholder]


def _stated_placeholders(diff: Diff) -> Iterator[Problem]:
    """Nothing of a placeholder is frozen, so any hand laid on its record, its gate files or its work counts."""
    persons = [old for old in _placeholders(diff) if not is_an_agents(diff.before, old.name)]
    regated = [record for records in holders(persons, diff.edited).values() for record in records]
    for old in persons:
        if diff.after.contracts.get(old.name) != old or old in regated or old.name in (*diff.submitted, *diff.retired):
            yield Problem(
                diff.layout.contract_path(old.name), f'"{old.name}" is a placeholder, which is a person\'s to state.'
            )


def _dropped_parts(diff: Diff, name: str, done: Container[str]) -> list[str]:
    """The Open parts of a person's that a contract had to wait for, and now need not.

    Where it had several splits, each way that it has now must keep the parts of one of them.
    """
    before, after = diff.before, diff.after
    known = [version for version in after.versions(name) if version in before.contracts]
    if not known or name in after.deprecations:
        return []

    def parts(attempt: Attempt) -> set[str]:
        live = (part for part in map(after.live_version, attempt.imports) if part in after.contracts)
        return {part for part in live if part not in done and not is_an_agents(after, part)}

    splits = before.in_play.get(known[-1]) or list(filter(None, [starting_point(before, known[-1])]))
    # With nothing left in play, a later submission could import what it likes.
    ways = list(map(parts, after.in_play.get(name, ()))) or ([set()] if name in before.in_play else [])
    lost = (min((parts(split) - way for split in splits), key=len, default=set()) for way in ways)
    return sorted({part for each in lost for part in each})


def never_red(change: Change) -> Iterator[Finding]:
    """A contract that an agent states must be red without its work. Once it has a submission, `hollow` shows that."""
    for contract in stated_by_agents(change.diff):
        if (name := contract.name) not in change.diff.after.in_play and not _cannot_be_red(change.diff, contract):
            without = Edits(write=dict.fromkeys(_work(change, name)))
            if change.probe({name: contract}, without, keep_setup=True)[name].ok:
                remedy = "Make it test what is missing or, if this change has the work, submit that."
                message = f"its gate passes without any work, so it would prove nothing. {remedy}"
                yield Finding("never-red", "amendment", name, message, path=change.diff.layout.contract_path(name))


def _cannot_be_red(diff: Diff, contract: Contract) -> bool:
    return contract.chore or contract.name in diff.after.waiting_tests


def _work(change: Change, name: str) -> list[str]:
    """A new part has none yet. A successor has that of its earlier versions, and whatever the change adds to it."""
    diff = change.diff
    if diff.after.predecessors.get(name) not in diff.before.contracts:
        return []
    map_ = change.followed_map
    earlier = starting_point(map_, name)
    files = {path for path in change.files if path in diff.changes and not diff.layout.kind_at(path)}
    files.update(work_of(map_, earlier, change.files) if earlier else ())
    side, gates = diff.test_side, holders(map_.contracts.values(), sorted(files))
    return sorted(path for path in files if path not in side and path not in gates)
