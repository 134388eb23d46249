"""`b2m audit`: finding contracts whose gates prove too little."""

from collections.abc import Iterator, Sequence

from b2m.checkout.scratch import replaced, scratch_checkout, tidy, untracked, without
from b2m.checkout.setup import SetupFailed
from b2m.core.base import find_base, is_null
from b2m.core.checks import GateResult
from b2m.core.environment import refuse_reentry
from b2m.core.gate_files import gate_files
from b2m.core.map import Attempt
from b2m.core.project import Project, Where
from b2m.core.results import Audit, Finding
from b2m.core.status import structural
from b2m.gates.gates import Gates
from b2m.guard.diff import Diff, diff_since
from b2m.guard.edited_checks import CheckedChange, Edits, put_back
from b2m.guard.weakness import broken, by_reading, finding, possible_work, without_checks, work_of
from b2m.system import globs
from b2m.system.errors import listed


def audit(dir: Where = None, *, names: Sequence[str] = (), base: str | None = None, repeat: int = 1) -> Audit:
    """Find weak statements. Gates run in a scratch checkout, `repeat` times each, so the working tree is not touched.

    `names` limits it to those contracts, and `base` to the contracts and submissions added since that ref.
    """
    project = Project.open(dir)
    refuse_reentry(project)
    map_ = project.map
    chosen = [map_.live_contract(name).name for name in dict.fromkeys(names)] or list(map_.live)
    attempts = [map_.in_play[name][-1] for name in chosen if name in map_.in_play]
    since = None if base is None or is_null(base) else find_base(project.require_repository(), base, None)
    diff = diff_since(project, since) if since else None
    if diff:
        added = diff.submitted.union(diff.published)
        chosen = [name for name in chosen if name in added]
        attempts = [attempt for attempt in diff.new_attempts() if attempt.contract in chosen]

    findings = [found for name in chosen for found in by_reading(map_, name, project.files)]
    if attempts:
        with scratch_checkout(project) as scratch:
            ready = scratch.set_up(scratch.as_source())
            ran = list(by_running(ready, attempts, diff, repeat))
            if since and diff:
                findings += confirmed(ran, CheckedChange(diff, since, {}, scratch, scratch.as_source))
            else:
                findings += (_doubted(ready, found) for found in ran)
    findings.sort(key=lambda found: (found.severity, found.contract, found.kind))
    errors = [f"{found.contract}: {found.message}" for found in findings if found.severity == "error"]
    return Audit(str(project.root), len(chosen), findings, [*project.errors(), *errors])


def by_running(scratch: Project, attempts: Sequence[Attempt], diff: Diff | None, repeat: int = 1) -> Iterator[Finding]:
    """Run the gates of some submissions in a scratch checkout, first as they are and then as `by_breaking` does."""
    wanted = dict.fromkeys(attempt.contract for attempt in attempts)
    names = [name for name in wanted if name in scratch.map.contracts]
    for name in wanted.keys() - names:
        yield finding(name, "inconclusive", "Git ignores its record, so a scratch checkout does not have it.")
    with tidy(scratch):
        rounds = [_run(scratch, *names) for _ in range(repeat)]
    done = structural(scratch.map).done()
    green = set()
    for name in names:
        passes = sum(results[name].ok for results in rounds)
        if passes == repeat:
            green.add(name)
        elif passes:
            yield finding(name, "flaky", f"Its gate passed {passes} of {repeat} runs. Make it deterministic.")
        elif name in done:
            yield finding(name, "inconclusive", f"Its gate is red in a scratch checkout.\n{rounds[0][name].output}")
        else:
            yield finding(name, "inconclusive", "Its gate is red while its imports are Open. Audit it once they close.")
    yield from by_breaking(scratch, [attempt for attempt in attempts if attempt.contract in green], diff)


def by_breaking(scratch: Project, attempts: Sequence[Attempt], diff: Diff | None) -> Iterator[Finding]:
    """Run gates that pass in this scratch checkout once without their work, and once with their gate files broken.

    `diff` is the change that brings the submissions, if that is known.
    """
    kept = untracked(scratch) if attempts else set()
    for attempt in attempts:
        yield from _hollow(scratch, attempt, diff, kept)
    for name in dict.fromkeys(attempt.contract for attempt in attempts):
        yield from _deaf(scratch, name, kept)


def _hollow(scratch: Project, attempt: Attempt, diff: Diff | None, kept: set[str]) -> Iterator[Finding]:
    name, remedy = attempt.contract, "List the files that do the work, or revise the gate."
    if work := _listed_work(scratch, attempt):
        if _passes_without(scratch, name, work, kept):
            cause = f"Its gate still passes without the files of {attempt.key} ({listed(work)})."
            yield finding(name, "hollow", f"{cause} {remedy}")
        return
    # The work could be any file, or the deleting of one.
    with without(scratch, _any_work(scratch)), replaced(scratch, _deleted(scratch, diff)):
        passes = _passes(scratch, name)
    cause = f"{attempt.key} lists no work (tests and their settings do not count)."
    if passes:
        yield finding(name, "hollow", f"{cause} Its gate still passes without any of the project's code. {remedy}")
    else:
        yield finding(name, "inconclusive", f"{cause} Its gate needs some file, but which is not known.")


def _deleted(scratch: Project, diff: Diff | None) -> dict[str, bytes]:
    """The work that a change deletes, as it was. A file that has given way to a folder cannot come back."""
    changes = diff.changes if diff else {}
    blobs = {path: change.blob for path, change in changes.items() if change.blob and not change.exists}
    paths = [
        path
        for path in possible_work(scratch.map, sorted(blobs))
        if not (changes[path].submodule or changes[path].opaque or (scratch.root / path).exists())
    ]
    return dict(zip(paths, scratch.require_repository().blobs(blobs[path] for path in paths), strict=True))


def _deaf(scratch: Project, name: str, kept: set[str]) -> Iterator[Finding]:
    if not (paths := gate_files(scratch.map.contracts[name]).among(scratch.files)):
        return
    with replaced(scratch, {path: broken(path, (scratch.root / path).read_bytes()) for path in paths}):
        passes = _passes(scratch, name, kept)
    if passes:
        cause = f"Its gate still passes once its tests are made to fail ({listed(paths)})."
        remedy = "If the work silences them, undo that. If the command does not run or heed them, revise the gate."
        yield finding(name, "deaf", f"{cause} {remedy}")


def confirmed(findings: Sequence[Finding], change: CheckedChange) -> list[Finding]:
    """The findings, but for `hollow` ones whose work acts through `setup`, as a new version in a lock file does."""
    return [found for found in findings if found.kind != "hollow" or not _acts_through_setup(change, found.contract)]


def _acts_through_setup(change: CheckedChange, name: str) -> bool:
    """Whether a gate that passes without its work fails once `setup` has run on the base's version of that work."""
    if not change.diff.after.settings.setup:
        return False
    project = change.check_out()
    attempts = [attempt for attempt in change.diff.new_attempts() if attempt.contract == name]
    for work in [_listed_work(project, attempt) or _any_work(project) for attempt in attempts]:
        try:
            project = put_back(change, Edits([path for path in work if path in change.diff.changes], {}))
        except SetupFailed:  # That shows nothing about the gate.
            return False
        if _passes_without(project, name, [path for path in work if (project.root / path).exists()]):
            return False
    return True


def _doubted(scratch: Project, found: Finding) -> Finding:
    """With no base to set up, a gate cannot be called hollow if `setup` has read some of its work."""
    if found.kind == "hollow":
        work = _listed_work(scratch, scratch.map.in_play[found.contract][-1])
        if read := globs.select(scratch.map.settings.setup_inputs or (), work):
            cause = f"Its gate passes without its files, but `setup` has already read {listed(read)}."
            return finding(found.contract, "inconclusive", f"{cause} Pass --base with a commit from before the work.")
    return found


def _listed_work(scratch: Project, attempt: Attempt) -> list[str]:
    return without_checks(scratch.map, work_of(scratch.followed_map, scratch.follow(attempt), scratch.files))


def _any_work(scratch: Project) -> list[str]:
    return possible_work(scratch.map, scratch.files_and_links())


def _passes_without(scratch: Project, name: str, work: list[str], kept: set[str] | None = None) -> bool:
    with without(scratch, work):
        return _passes(scratch, name, kept)


def _passes(scratch: Project, name: str, kept: set[str] | None = None) -> bool:
    """`kept` are the untracked paths that were there before any of these runs."""
    with tidy(scratch, kept):
        return _run(scratch, name)[name].ok


def _run(project: Project, *names: str) -> dict[str, GateResult]:
    with Gates(project) as gates:
        return gates.try_early(*(project.map.contracts[name] for name in names))
