"""The one function that decides what lands, for `land` and `run` alike."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from functools import partial

from msgspec import Struct, field, structs

from b2m.agents.usage import about
from b2m.checkout.git_folder import undeclared
from b2m.checkout.scratch import Scratch, scratch_checkout, tidy
from b2m.checkout.setup import SetupFailed
from b2m.core.checks import GateResult
from b2m.core.holdout import not_run, with_holdout
from b2m.core.judgement import Judgement, file_for
from b2m.core.map import Map
from b2m.core.project import Project
from b2m.core.records import HOLDOUT, MESSAGES, kind_at
from b2m.core.results import Verification
from b2m.core.status import Standing, derive, structural
from b2m.gates.cache import Passes
from b2m.gates.gates import Caching, Gates
from b2m.gates.verify import excuse, verification
from b2m.guard import suite
from b2m.guard.audit import by_breaking, by_running, confirmed
from b2m.guard.authors import for_review, never_red
from b2m.guard.check import compare
from b2m.guard.diff import Diff, diff_since
from b2m.guard.edited_checks import CheckedChange, gates_needing_edited_tests, hidden_tests
from b2m.guard.proof import Proof, proof_of
from b2m.guard.suite_runs import SuiteMemory
from b2m.guard.tampering import EarlierEdits, Rewrites, tampering
from b2m.judge import models
from b2m.judge.judge import frames, prepare, put_to_vote, shortfall
from b2m.system import globs
from b2m.system.errors import listed


def excused(project: Project, standing: Standing, diff: Diff, base: str) -> tuple[set[str], list[str]]:
    """The contracts whose failure is not the change's doing, and why any others could not be cleared.

    A parent's gate runs for the first time when its last child closes. If its glue is wrong, the child still merges.
    """
    suspects = standing.failed - diff.submitted - _failed_without_imports(project.map, standing)
    maybe_done = suspects & structural(diff.before).done()
    if not maybe_done:
        return suspects, []
    not_done, notes = _not_done_at(project, diff, base, maybe_done)
    return (suspects - maybe_done) | not_done, notes


def standing_at(
    project: Project, base: str, names: Collection[str], caching: Caching = "untouched"
) -> tuple[Standing, dict[str, GateResult]]:
    """Run the gates from some contracts down, in a scratch checkout of a commit."""
    with scratch_checkout(project, "check" if project.isolation else "temporary") as scratch:
        old = scratch.set_up(scratch.at(base))
        with Gates(old, caching=caching) as gates:
            return gates.derive(old.map, old.map.with_imports(names)), gates.results


def _not_done_at(project: Project, diff: Diff, base: str, names: Collection[str]) -> tuple[set[str], list[str]]:
    try:
        standing, results = standing_at(project, base, names)
    except SetupFailed as failure:
        return set(), [f"The base could not be tried, so the failures stand. {failure}"]
    # A failing leaf shows that the checkout itself is unfit, so it proves nothing of what is above.
    unfit = sorted(_failed_without_imports(diff.before, standing))
    unproven = diff.before.with_dependents(unfit)
    notes = [
        f'The gate of "{name}" fails in a scratch checkout of the base too, so the failures above it stand.\n'
        + results[name].output
        for name in unfit
    ]
    return {name for name in names if standing.status.get(name) == "open" and name not in unproven}, notes


def _failed_without_imports(map_: Map, standing: Standing) -> set[str]:
    return {name for name in standing.failed if any(not attempt.imports for attempt in map_.in_play[name])}


class Baseline:
    """A tip of the branch. Its gates run only when a verdict depends on them, and each at most once.

    `verified` is the standing of a full pass over it, if there has been one. `suites` remembers its suite's runs.
    """

    def __init__(self, commit: str, verified: Standing | None, suites: SuiteMemory) -> None:
        self.commit, self.verified, self.suites = commit, verified, suites
        self._settled: set[str] = set(verified.status) if verified else set()
        self.failed: set[str] = set(verified.failed) if verified else set()

    def done_among(self, names: Collection[str], map_: Map, project: Project) -> set[str]:
        """Those of `names` that are Done here. `map_` is this commit's, and `project` any checkout of the repository.

        Raises `SetupFailed` if the gates cannot be run.
        """
        if unknown := structural(map_).done().intersection(names) - self._settled:
            standing, _ = standing_at(project, self.commit, unknown, "landing")
            self._settled.update(standing.status)
            self.failed |= standing.failed
        return self.not_disproved(map_).intersection(names)

    def not_disproved(self, map_: Map) -> set[str]:
        """What is Done here if every gate that has not been seen to fail passes."""
        return derive(map_, lambda name: name not in self.failed).done()


def brought(diff: Diff) -> list[str]:
    """An error for each held-out command that a change brings, and no earlier version of its contract had.

    Such a command reads the private folder, so an agent may not write one.
    """
    before, after = diff.before, diff.after
    known = {(after.live_version(name), before.contracts[name].holdout) for name in with_holdout(before)}
    new = [name for name in with_holdout(after) if (name, after.contracts[name].holdout) not in known]
    return [f'It gives "{name}" a held-out command, which is a person\'s call.' for name in new]


def closed_without_holdout(
    map_: Map, report: Verification, closed: Collection[str], is_touched: Callable[[str], bool]
) -> list[str]:
    """Why a change cannot land where held-out tests did not run: it closes, or edits the work of, what needs them."""
    if not (unchecked := set(report.unchecked)):
        return []
    done = {name for name, status in report.status.items() if status == "done"}
    proved = derive(map_, lambda name: name in done and name not in unchecked).done()
    names = [name for name in sorted(done - proved) if name in closed or (name in unchecked and is_touched(name))]
    if not names:
        return []
    needed = listed(sorted(map_.with_imports(names) & unchecked & done))
    cause = f"The held-out tests of {needed} cannot run, as {HOLDOUT} is not set."
    return [f"{cause} A person who has them must land this work on {listed(names)}."]


# The judgement of each contract's work, kept so that halving a batch buys nobody a second vote.
Judgements = dict[tuple[object, ...], Judgement]


def judge_closed(change: CheckedChange, closed: list[str], known: Judgements) -> dict[str, Judgement]:
    """A judgement, by submission, for each contract with criteria that a change closes.

    The model and its frames come from the base, so a change cannot brief its own judge.
    """
    scratch, settings = change.scratch, change.diff.before.settings
    if not (names := [name for name in closed if change.diff.after.contracts[name].criteria]):
        return {}
    head = scratch.set_up(change.check_out()) if settings.file_checks else change.check_out()
    prepared = [prepare(head, name, settings.file_checks, gate_passes=True, base=change.base) for name in names]
    cases = {(case.attempt.contract, case.work, case.failed_checks): case for case in prepared}
    if new := {key: case for key, case in cases.items() if key not in known}:
        base = scratch.ready(change.base)
        model = models.choose(settings.model, None, base)
        for key, case in new.items():
            old = base.map.contracts.get(name := case.attempt.contract)
            briefed = (
                structs.replace(case, frames=frames(base, name)) if old and old.criteria == case.criteria else case
            )
            model.on_call = about(name)
            known[key] = put_to_vote(briefed, model)
    return {case.attempt.key: known[key] for key, case in cases.items()}


class Policy(Struct, frozen=True):
    """`by_agents` says that the change is known to be the work of agents, as in a run.

    `trusts_drafts` says that it only states tickets, and that a person has agreed to that beforehand. The gates
    go to the Dask scheduler at `cluster`, if there is one. Those that it is `suspected` to break are tried first.
    """

    allow_amendments: bool = False
    by_agents: bool = False
    trusts_drafts: bool = False
    cluster: str | None = None
    suspected: frozenset[str] = frozenset()

    @property
    def is_unseen(self) -> bool:
        """Whether it is agents' work to which no person has consented."""
        return self.by_agents and not (self.allow_amendments or self.trusts_drafts)


class Accepted(Struct, frozen=True):
    """The branch may move to the head, once that has the files of the new `judgements`.

    `standing` is None if no gate ran there, and the baseline's were not all known. `earned` are the passes to store
    once it has moved. `failures` has the output of each gate that ran there and failed.
    """

    map: Map
    standing: Standing | None
    closed: list[str]
    warnings: list[str]
    earned: Passes | None = None
    judgements: dict[str, bytes] = field(default_factory=dict)
    proof: Proof = Proof()
    failures: dict[str, str] = field(default_factory=dict)


class Rejected(Struct, frozen=True):
    """`low_scores` has the judgement of each contract that the judge kept out.

    With `for_review` nothing is wrong with the work, but it does something that is a person's call. `broken` are the
    contracts whose gates the change is blamed for.
    """

    errors: list[str]
    low_scores: dict[str, Judgement] = field(default_factory=dict)
    for_review: bool = False
    broken: set[str] = field(default_factory=set)


def decide(scratch: Scratch, baseline: Baseline, head: str, policy: Policy, judged: Judgements) -> Accepted | Rejected:
    """Whether a branch may move from `baseline` to the commit `head`. The checks run in `scratch`, cheapest first."""
    base, project = baseline.commit, scratch.at(head)
    diff = diff_since(project, base)
    # The guard goes first: until it has passed, `setup` is the change's own word.
    comparison = compare(project, diff, base, policy.allow_amendments, policy.by_agents)
    if errors := comparison.errors or project.errors() or _bare_gitlinks(scratch, base, head):
        return Rejected(errors)
    if policy.is_unseen and (errors := brought(diff)):
        return Rejected(errors, for_review=True)
    if _only_adds_remarks(diff):
        known = baseline.verified and derive(project.map, lambda name: name not in baseline.failed)
        if asks := _changed_plans(diff, known or structural(project.map), policy):
            return Rejected(asks, for_review=True)
        return Accepted(project.map, known, [], [])
    earlier = EarlierEdits(scratch, project, diff, base) if policy.is_unseen else None
    if errors := scratch.set_up_change(project, base, head):
        return Rejected(errors)
    if not policy.allow_amendments and (errors := tampering(scratch, project, base, head, diff.before)):
        return Rejected(errors)
    if suspected := policy.suspected & (diff.submitted | (baseline.verified.done() if baseline.verified else set())):
        if failed := _failing(project, suspected, policy) and _failing(scratch.ready(head), suspected, policy):
            return Rejected(_failures(failed, failed), broken=set(failed))
        scratch.ready(head)

    rewrites = Rewrites(project, diff, head)
    report, standing, earned = verify_checkout(project, policy.cluster)
    rewrites.note()
    # If only other contracts' gates turned red, one may be flaky. It may also have rewritten what it failed on.
    doubted = standing.failed - baseline.failed if diff.submitted.isdisjoint(standing.failed) else set()
    if doubted and not report.errors and _failing(scratch.ready(head), doubted, policy).keys() != doubted:
        report, standing, earned = verify_checkout(scratch.ready(head), policy.cluster)
    blamed = _blamed(project, diff, baseline, standing)
    change = CheckedChange(diff, base, report.gates, scratch, partial(scratch.at, head))
    if errors := [*report.errors, *_failures(blamed, report.gates)] or _audited(project, change):
        return Rejected(errors, broken=blamed)
    if not policy.allow_amendments and (found := never_red(project, diff)):
        return Rejected(list(map(str, found)))
    closed = _closed(project, diff, baseline, standing, project.map.with_dependents(report.unchecked))
    unvouched = closed_without_holdout(project.map, report, closed, partial(_reworks, project, diff))

    # From here on, each check puts into `scratch` what it needs.
    if not policy.allow_amendments and (found := gates_needing_edited_tests(change) or hidden_tests(change)):
        return Rejected(list(map(str, found)))
    if not policy.allow_amendments and (errors := rewrites.errors(scratch, base, report.gates)):
        return Rejected(errors)
    eased = earlier.errors(change, lambda name: name in closed or _reworks(project, diff, name)) if earlier else []
    held = suite.hold(change, standing.done(), baseline.suites, policy.allow_amendments, head)
    if held.errors:
        return Rejected(held.errors)
    # One consent covers a whole change. So a person is asked last, about work that is otherwise sound, and told all.
    if asks := [*eased, *held.amendments, *_changed_plans(diff, standing, policy), *unvouched]:
        return Rejected(asks, for_review=True)
    files: dict[str, bytes] = {}
    if (least := diff.before.settings.judge.min_score) is not None:
        reworked = {each.contract for each in diff.new_attempts() if each.submission and each.submission.addresses}
        scores = judge_closed(change, sorted({*closed, *(reworked & standing.done())}), judged)
        if low := {key.partition("/")[0]: each for key, each in scores.items() if each.score < least}:
            return Rejected([shortfall(name, each, least) for name, each in low.items()], low)
        files = {path: data for key in scores for path, data in file_for(key, scores[key]).items()}
    warnings = [
        *report.warnings,
        *held.warnings,
        *([not_run(report.unchecked)] if report.unchecked else ()),
        *(excuse(name, report.gates[name]) for name in sorted(standing.failed)),
        *(f"allowed: {amendment}" for amendment in comparison.amendments),
    ]
    proof = proof_of(report.gates, standing.done() & {*closed, *diff.submitted}, held.passed)
    return Accepted(project.map, standing, closed, warnings, earned, files, proof, outputs(report, standing))


def verify_checkout(project: Project, cluster: str | None) -> tuple[Verification, Standing, Passes | None]:
    """A full pass over a scratch checkout that believes only other landings' passes, and leaves nothing built."""
    gates = Gates(project, caching="landing", cluster=cluster)
    with tidy(project):
        return *verification(project, gates), gates.earned


def outputs(report: Verification, standing: Standing) -> dict[str, str]:
    """What each gate that failed in a full pass printed."""
    return {name: report.gates[name].output for name in standing.failed}


def _failing(project: Project, names: Collection[str], policy: Policy) -> dict[str, GateResult]:
    """Those of some gates that are due and fail. Only they and their imports run, so a pass proves little."""
    with tidy(project), Gates(project, caching="landing", cluster=policy.cluster) as gates:
        failed = gates.derive(project.map, project.map.with_imports(project.map.contracts.keys() & names)).failed
    return {name: gates.results[name] for name in failed.intersection(names)}


def _failures(names: Iterable[str], results: Mapping[str, GateResult]) -> list[str]:
    return [f'The gate of "{name}" fails with this change.\n{results[name].output}' for name in sorted(names)]


def _changed_plans(diff: Diff, standing: Standing, policy: Policy) -> list[str]:
    return list(map(str, for_review(diff, standing.done()))) if policy.is_unseen else []


def _bare_gitlinks(scratch: Scratch, tip: str, head: str) -> list[str]:
    remedy = "Commit its files instead, or make it a submodule with `git submodule add`."
    paths = undeclared(scratch.clone.repository, tip, head)
    return [
        f"{path}: only a link to another repository's commit is here, which no clone can follow. {remedy}"
        for path in paths
    ]


def _only_adds_remarks(diff: Diff) -> bool:
    """New dead ends, questions and words hold no code and make nothing Done, so there is nothing to run."""
    adds = all(change.blob is None for change in diff.changes.values())
    kinds = {kind_at(path) for path in diff.changes}
    return adds and bool(kinds) and kinds <= {"dead-end", *MESSAGES, *(["judgement"] if "dead-end" in kinds else [])}


def _blamed(project: Project, diff: Diff, baseline: Baseline, now: Standing) -> set[str]:
    """A failing gate is the change's fault if the change submits to its contract, or that was Done before it.

    A gate with no imports that fails in the baseline too may only lack what `setup` should give it. That clears
    nothing, so the change may not touch the work of that contract, or of one above it, without mending it.
    """
    try:
        blamed = (now.failed & diff.submitted) or baseline.done_among(now.failed, diff.before, project)
    except SetupFailed:
        return now.failed  # The baseline cannot clear any of them.
    before = diff.before
    leaves = [name for name in now.failed if any(not attempt.imports for attempt in before.in_play.get(name, ()))]
    looked_done = structural(before).done() if leaves else set()
    return blamed or {
        leaf
        for leaf in leaves
        if any(_touches(project, diff, name) for name in before.with_dependents([leaf]) & looked_done)
    }


def _touches(project: Project, diff: Diff, name: str) -> bool:
    """Whether a change edits a file of a contract's newest submission in the baseline."""
    newest, changed = diff.before.in_play[name][-1], list(diff.changes)
    return any(globs.within(changed, path) for path in (*newest.files, *project.follow(newest).files))


def _reworks(project: Project, diff: Diff, name: str) -> bool:
    return name in diff.submitted or (name in diff.before.in_play and _touches(project, diff, name))


def _closed(project: Project, diff: Diff, baseline: Baseline, now: Standing, unchecked: set[str]) -> list[str]:
    """What the change makes Done. Where it touches work that looked Done, only the baseline's gates can tell.

    Any file may mend a gate, so what the judge would have to see, or is `unchecked`, always counts as touched.
    """
    before = diff.before
    judging = before.settings.judge.min_score is not None
    looked_done = baseline.not_disproved(before) & now.done()
    touched = {
        name
        for name in looked_done
        if name in diff.submitted
        or name in unchecked
        or (judging and before.contracts[name].criteria)
        or _touches(project, diff, name)
    }
    # Where the baseline cannot be set up, none of them was Done in it.
    with suppress(SetupFailed):
        touched -= baseline.done_among(touched, before, project)
    return sorted(now.done() - (baseline.not_disproved(before) - touched))


def _audited(project: Project, change: CheckedChange) -> list[str]:
    """Why the new submissions' gates prove nothing. Those of sketches have yet to be tried as they are."""
    tried = [attempt for attempt in change.diff.new_attempts() if attempt.contract in change.results]
    sketches = [attempt for attempt in change.diff.new_attempts() if attempt.contract not in change.results]
    findings = list(by_breaking(project, tried, change.diff))
    findings += by_running(project, sketches, change.diff) if sketches else ()
    suspects = [found for found in findings if found.severity == "error"]
    errors = [f'"{found.contract}" is {found.kind}. {found.message}' for found in confirmed(suspects, change)]
    if suspects and not errors:
        change.scratch.set_up(change.check_out())  # The checks that follow go on with `project`.
    return errors
