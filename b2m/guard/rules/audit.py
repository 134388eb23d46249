"""A gate must need the work, and hear its tests."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from b2m.core.checks import check_of
from b2m.core.findings import Finding
from b2m.core.gate_files import gate_files, listed_as_work
from b2m.core.map import Attempt
from b2m.core.status import structural
from b2m.guard.change import Change
from b2m.guard.diff import Edits
from b2m.guard.weakness import broken, finding, possible_work, without_checks, work_of
from b2m.system.errors import SetupFailed, listed

# Whether one gate passes with some edits made.
_Passes = Callable[..., bool]


def new_submissions(change: Change) -> Iterator[Finding]:
    """The gates of sketches were not due, so they have yet to be tried as they are."""
    attempts, done = _having_a_gate(change, change.diff.new_attempts()), change.verified
    results = done.gates
    builders = [name for name, each in results.items() if done.has_built and not (each.cached or name in done.joint)]
    yield from _by_breaking(change, [each for each in attempts if each.contract in results], builders)
    sketches = audited(change, [each for each in attempts if each.contract not in results])
    yield from (found for found in sketches if found.level == "error")


def audited(change: Change, attempts: Sequence[Attempt], repeat: int = 1) -> Iterator[Finding]:
    """Run the gates of some submissions as they are, `repeat` times. Then try those that pass."""
    if not (attempts := _having_a_gate(change, attempts)):
        return
    map_ = change.diff.after
    gates = {each.contract: map_.contracts[each.contract] for each in attempts}
    for name in [name for name in gates if map_.layout.contract_path(name) not in change.files]:
        del gates[name]
        yield finding(name, "inconclusive", "Git ignores its record, so a scratch checkout does not have it.")
    rounds = [change.probe(gates, keep_setup=True) for _ in range(repeat)]
    done, green = structural(map_).done(), set()
    for name in gates:
        if (passes := sum(results[name].ok for results in rounds)) == repeat:
            green.add(name)
        elif passes:
            yield finding(name, "flaky", f"Its gate passed {passes} of {repeat} runs. Make it deterministic.")
        elif name in done:
            yield finding(name, "inconclusive", "Its gate is red in a scratch checkout.", rounds[0][name].output)
        else:
            yield finding(name, "inconclusive", "Its gate is red while its imports are Open. Audit it once they close.")
    yield from _by_breaking(change, [each for each in attempts if each.contract in green], list(gates))


def _having_a_gate(change: Change, attempts: Sequence[Attempt]) -> list[Attempt]:
    """A chore has none, and the suite answers for a ticket that has landed."""
    contracts, landed = change.diff.after.contracts, change.diff.before.completions
    return [each for each in attempts if not (contracts[each.contract].chore or each.contract in landed)]


def listed_work(change: Change, attempts: Sequence[Attempt]) -> dict[str, list[str]]:
    """By each attempt's key. To tell work from checks reads every gate, so that is done once for all."""
    if not attempts:
        return {}
    map_, keys = change.followed_map, {each.key for each in attempts}
    followed = (each for attempt in attempts for each in map_.attempts[attempt.contract] if each.key in keys)
    files = {each.key: work_of(map_, each, change.files) for each in followed}
    work = set(without_checks(map_, sorted({path for paths in files.values() for path in paths})))
    return {key: [path for path in paths if path in work] for key, paths in files.items()}


def _by_breaking(change: Change, attempts: Sequence[Attempt], builders: Sequence[str]) -> Iterator[Finding]:
    """The gates have passed in one checkout with the `builders`, which may have left files there."""
    work, names = listed_work(change, attempts), dict.fromkeys(attempt.contract for attempt in attempts)
    passes = {name: partial(_passes, change, name, _needed(change, name, builders)) for name in names}
    for attempt in attempts:
        yield from _hollow(change, attempt, work[attempt.key], passes[attempt.contract])
    for name in names:
        yield from _deaf(change, name, passes[name])


def _needed(change: Change, name: str, builders: Sequence[str]) -> list[str]:
    """The gates to run before one that fails without them, and would so seem to mind whatever is broken."""
    map_ = change.diff.after
    others = [each for each in builders if each != name and each not in change.diff.before.completions]
    if not others or map_.contracts[name].holdout or _passes(change, name, (), Edits(), keep_setup=True):
        return []
    return others


def _hollow(change: Change, attempt: Attempt, own: list[str], passes: _Passes) -> Iterator[Finding]:
    """The gate passes both without the work's `own` files, and with them as the base has them."""
    name, map_, remedy = attempt.contract, change.diff.after, "List the files that do the work, or revise the gate."
    # Where it lists none, the work could be any file.
    work = own or possible_work(map_, change.files_and_links)
    no_work = f"{attempt.key} lists no work (tests and their settings do not count)."
    if not passes(Edits(write=dict.fromkeys(work)), keep_setup=True):
        if not own:
            yield finding(name, "inconclusive", f"{no_work} Its gate needs some file, but which is not known.")
    elif _passes_as_it_was(change, work, passes):
        cause = f"Its gate still passes without the files of {attempt.key} ({listed(work)})."
        if not own:
            cause = f"{no_work} Its gate still passes without any of the project's code."
        yield finding(name, "hollow", f"{cause} {remedy}")


def _passes_as_it_was(change: Change, work: list[str], passes: _Passes) -> bool:
    """Work can be to take a line out or to delete a file, or can act through `setup`, as a new lock file does."""
    diff = change.diff
    deleted = possible_work(diff.after, [path for path in diff.inside if not diff.changes[path].exists])
    changed = (path for path in (*work, *deleted) if path in diff.changes)
    restore = tuple(path for path in changed if not (diff.changes[path].submodule or diff.changes[path].opaque))
    if not any(diff.changes[path].blob or diff.after.settings.setup for path in restore):
        return True
    try:
        return passes(Edits(restore))
    except SetupFailed:
        return True  # That shows nothing about the gate.


def _deaf(change: Change, name: str, passes: _Passes) -> Iterator[Finding]:
    gate = gate_files(change.diff.records.contracts[change.diff.layout.contract_path(name)])
    programs = listed_as_work(change.diff.after).intersection(gate.scripts) if gate.scripts else set()
    files = change.new(
        path for path in gate.among(change.files) if path not in programs or path in change.diff.test_side
    )
    edits = Edits(write={path: broken(path, content) for path, content in files.items()})
    if files and passes(edits, keep_setup=True):
        cause = f"Its gate still passes once its tests are made to fail ({listed(files)})."
        remedy = "If the work silences them, undo that. If the command does not run or heed them, revise the gate."
        yield finding(name, "deaf", f"{cause} {remedy}")


def _passes(change: Change, name: str, needed: Sequence[str], edits: Edits, keep_setup: bool = False) -> bool:
    """A ticket's own gate is tried, also where the change brings its completion."""
    map_ = change.diff.after
    first = {each: check_of(map_.contracts[each], map_.settings) for each in needed}
    gate = check_of(map_.contracts[name], map_.settings) if first or name in map_.completions else map_.contracts[name]
    return change.probe({**first, name: gate}, edits, keep_setup=keep_setup)[name].ok
