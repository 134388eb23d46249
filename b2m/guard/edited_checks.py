"""A change gains nothing by editing its checks: the gates must also pass with the base's test side put back."""

from collections.abc import Callable, Collection, Iterator, Mapping

from msgspec import Struct, structs

from b2m.checkout.scratch import Scratch
from b2m.checkout.setup import SetupFailed
from b2m.core import renames
from b2m.core.checks import GateResult
from b2m.core.gate_files import holders
from b2m.core.project import Project
from b2m.gates.gates import Gates
from b2m.guard import manifests
from b2m.guard.additions import grown
from b2m.guard.diff import Diff
from b2m.guard.manifests import is_makefile, may_hold_tests, with_old_inline_tests, with_old_rules
from b2m.guard.renamed import Texts, following
from b2m.guard.test_side import TestSide, is_named_by_the_work, runs_only_if_asked
from b2m.system.errors import Problem, listed


class CheckedChange(Struct, frozen=True):
    """A change since the commit `base`, with the `results` of its gates.

    `check_out` puts the changed project into `scratch` anew, and does not set it up.
    """

    diff: Diff
    base: str
    results: Mapping[str, GateResult]
    scratch: Scratch
    check_out: Callable[[], Project]


class Edits(Struct, frozen=True):
    """How to undo what a change did to the test side: the files to have as at the base, and those to write.

    The latter are `mixed` from the base's tests and the change's work.
    """

    whole: list[str]
    mixed: dict[str, bytes | None]

    @property
    def paths(self) -> list[str]:
        return sorted([*self.whole, *self.mixed])


def edits_of(diff: Diff) -> Edits:
    """The tests of new contracts are no edit, as no earlier gate runs them. It may well read their other gate files."""
    side, inside = TestSide(diff.before, diff.loaded), diff.inside
    held = holders(diff.frozen.values(), inside)
    published = [contract for name, contract in diff.after.contracts.items() if name not in diff.frozen]
    new = holders(published, list(filter(runs_only_if_asked, inside)))
    whole = [
        path
        for path, change in diff.changes.items()
        if not change.submodule
        if path in held or (path in side and (change.blob or not (path in new or is_named_by_the_work(path))))
    ]
    mixed = {
        path: data
        for path, text in diff.new.items()
        if text and manifests.is_manifest(path) and path not in whole and not diff.changes[path].submodule
        if (data := manifests.with_old_tests(path, diff.old[path], text)) != text
    }
    moved = [
        path for path in inside if not (diff.changes[path].blob and diff.changes[path].exists) and path not in side
    ]
    for path in [path for path in whole if is_makefile(path) and path not in held]:
        if (before := diff.old[path]) and (after := diff.new[path]):
            whole.remove(path)
            if (data := with_old_rules(before, after, moved)) != after:
                mixed[path] = data
    sources = {path: _text(data) for path, data in diff.new.items() if data and may_hold_tests(path)}
    for path in sources.keys() & set(inside).difference(whole):
        before, after = diff.old.get(path), diff.new.get(path)
        if not (before and after) or diff.changes[path].submodule:
            continue
        others = (text for other, text in sources.items() if other != path)
        if (data := _bytes(with_old_inline_tests(_text(before), sources[path], others))) != after:
            mixed[path] = data
    return Edits(whole, mixed)


def is_worth_trying(diff: Diff, results: Mapping[str, GateResult]) -> bool:
    return bool(edits_of(diff).paths and _passing(diff, results))


def gates_needing_edited_tests(change: CheckedChange, among: set[str] | None = None) -> list[Problem]:
    """An amendment for each gate, or each `among` some, that passes only with the change's edits to the test side."""
    edits, passing = edits_of(change.diff), _passing(change.diff, change.results)
    if among is not None:
        passing &= among
    if not (paths := edits.paths) or not passing:
        return []
    try:
        failed = _failing(change, edits, passing)
        # A gate that is only flaky must not accuse the change.
        failed = failed and _failing(change, edits, set(failed))
    except SetupFailed as failure:
        cause = f"`setup` works only with this change to the checks ({listed(paths)})."
        return [Problem(paths[0], f"{cause} Undo it, or ask a person.\n{failure}")]
    return [
        Problem(
            paths[0],
            f'the gate of "{name}" passes only with this change to its checks ({listed(paths)}).'
            f" Undo it and mend the work, or ask a person.\n{result.output}",
        )
        for name, result in sorted(failed.items())
    ]


def unfit(change: CheckedChange) -> str | None:
    """Why gates that passed in a person's checkout do not in a scratch one, even with the whole change."""
    try:
        failed = _failing(change, Edits([], {}), _passing(change.diff, change.results))
    except SetupFailed as failure:
        return str(failure)
    return next((f'The gate of "{name}" fails in a scratch checkout.\n{failed[name].output}' for name in failed), None)


def put_back(change: CheckedChange, edits: Edits) -> Project:
    """The changed project with some edits undone, set up."""
    followed = _following_renames(change, change.check_out(), edits)
    whole = {path: change.diff.changes[path].blob is not None for path in edits.whole}
    project = change.scratch.put_back(change.base, whole, edits.mixed)
    project.refuse_links_out(followed)
    for path, data in followed.items():
        (project.root / path).write_bytes(data)
    return change.scratch.set_up(project)


def texts_of(change: CheckedChange, project: Project, edits: Edits) -> tuple[Texts, Texts]:
    """The text of each edited file of tests with the base's tests, and as it is in `project`, the changed one."""
    blobs = {path: blob for path in edits.whole if (blob := change.diff.changes[path].blob)}
    old = dict(zip(blobs, project.require_repository().blobs(blobs.values()), strict=True))
    old |= {path: data for path, data in edits.mixed.items() if data and may_hold_tests(path)}
    files = {path: project.root / path for path in sorted({*edits.whole, *old})}
    new = {path: _text(file.read_bytes()) for path, file in files.items() if file.resolve() == file and file.is_file()}
    return {path: _text(data) for path, data in old.items()}, new


def _following_renames(change: CheckedChange, project: Project, edits: Edits) -> dict[str, bytes]:
    """The base's tests and helpers that name a module which the change moves, with that name brought up to date."""
    old, new = texts_of(change, project, edits)
    changes = renames.uncommitted(project.require_repository(), change.base) if old else ()
    moves = [(each.old, each.new) for each in changes if each.old and each.new and each.old not in edits.whole]
    return {path: _bytes(text) for path, text in following(moves, old, new).items()}


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _failing(change: CheckedChange, edits: Edits, names: set[str]) -> dict[str, GateResult]:
    project = put_back(change, edits)
    with Gates(project, caching="landing") as gates:
        gates.results.update({name: result for name, result in change.results.items() if name not in names})
        gates.derive(project.map, project.map.with_imports(names))
    return {name: result for name, result in gates.results.items() if name in names and not result.ok}


def _passing(diff: Diff, results: Mapping[str, GateResult]) -> set[str]:
    return {name for name in diff.frozen if name in results and results[name].ok}


def hidden_tests(change: CheckedChange) -> list[Problem]:
    """An amendment for each gate that has lost a test, or a failure, to an addition. Open contracts count too."""
    if not (gates := grown(change.diff)):
        return []
    old = _results(change, sorted({path for files in gates.values() for path in files}), gates)
    new = _results(change, [], gates)
    return [
        Problem(min(files), f'with this addition to the gate of "{name}", {cause}. Undo it, or ask a person.')
        for name, files in sorted(gates.items())
        for cause in _losses(old[name], new[name], is_unread="appended" in files.values())
    ]


def _losses(old: GateResult, new: GateResult, is_unread: bool) -> Iterator[str]:
    before, after = old.tests or {}, new.tests or {}
    if new.ok and not old.ok:
        yield "it passes, and without it, it fails"
    elif is_unread and not (old.ok and before):
        yield "nothing shows that its old tests still run, as it does not pass yet"
    elif lost := [test for test in before if before[test] == "passed" and after.get(test) != "passed"]:
        yield f"tests that passed no longer do: {listed(lost)}"


def _results(change: CheckedChange, undone: list[str], names: Collection[str]) -> dict[str, GateResult]:
    project = put_back(change, Edits(undone, {}))
    with Gates(project, lists_tests=True) as gates:
        # Held-out tests are in no gate file, so they have nothing to add here.
        return gates.try_early(*(structs.replace(project.map.contracts[name], holdout=None) for name in names))
