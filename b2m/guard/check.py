"""`b2m check`, which puts the working tree to all the rules, and the commands that put it to some of them."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, cast

from msgspec import structs

from b2m.core import codec
from b2m.core.base import find_base, is_null, main_branch, tips
from b2m.core.environment import refuse_agents, refuse_reentry
from b2m.core.findings import Finding
from b2m.core.project import Project, Role, Where, settings_at
from b2m.core.records import AGENT, SETTINGS
from b2m.core.results import Audit, Checked, Comparison, Verification, WeakContract, Weakness
from b2m.gates.gates import Gates
from b2m.gates.verify import Pass, full_pass, verification
from b2m.guard.change import Change, Known
from b2m.guard.decide import FROZEN, RECHECKS, UNJUDGED, Consent, decide, with_remedy
from b2m.guard.diff import Diff
from b2m.guard.rules import gates
from b2m.guard.rules.audit import audited, listed_work
from b2m.guard.suite_runs import SuiteMemory
from b2m.guard.weakness import by_reading, finding
from b2m.system import globs
from b2m.system.errors import Problem, listed
from b2m.system.git import Repository

if TYPE_CHECKING:
    from b2m.checkout.scratch import Scratch

# An agent has neither the held-out tests nor the judge's model. The run that lands its work has both.
_FOR_AGENTS = [rule for rule in UNJUDGED if rule is not gates.held_out_tests_ran]


def check(
    dir: Where = None,
    *,
    ref: str | None = None,
    allow_amendments: bool = False,
    by_agent: bool = False,
    cache: bool = True,
    cluster: str | None = None,
    sandbox: bool | None = None,
) -> Checked:
    """Say whether the working tree would land, as a change since the merge base of HEAD and `ref`. Nothing moves.

    `by_agent` says that the change is an agent's, which it always is inside an attempt of `b2m run`.
    """
    from b2m.checkout.sandbox import sandboxing

    consent, in_attempt = _consent(allow_amendments), AGENT in os.environ
    project = sandboxing(Project.open(dir), sandbox)
    project.remembers = cache
    refuse_reentry(project)
    if not (base := _base(project, ref)):
        report = verification(
            project, full_pass(project, Gates(project, caching="on" if cache else "off", cluster=cluster)), False
        )
        errors = [
            *report.errors,
            *(f'The gate of "{name}" fails.\n{report.gates[name].output}' for name in report.failed),
        ]
        return Checked(str(project.root), None, report.ok, [], errors, verified=report)
    with _working_tree(project, base, by_agent or in_attempt, cluster=cluster) as change:
        decision = decide(change, consent, _FOR_AGENTS if in_attempt else None)
        return Checked(
            dir=str(project.root),
            base=base,
            ok=not decision.obstacles,
            findings=decision.findings,
            errors=decision.errors(for_an_agent=in_attempt),
            closed=change.closed if change.was_verified and not decision.obstacles else [],
            new=change.diff.published,
            retired=change.diff.retired,
            verified=verification(project, change.verified, False) if change.was_verified else None,
        )


def check_immutability(
    dir: Where = None, *, ref: str | None = None, allow_amendments: bool = False, by_agent: bool = False
) -> Comparison:
    """Compare the working tree with the merge base of HEAD and `ref` (by default the main branch). Runs no gates.

    `by_agent` says that the change is an agent's, which it always is inside an attempt of `b2m run`.
    """
    consent, project, in_attempt = _consent(allow_amendments), Project.open(dir), AGENT in os.environ
    if not (base := _base(project, ref)):
        return Comparison(str(project.root), None, [], [], [], [], [])
    change = Change(project, base, by_agents=by_agent or in_attempt)
    decision = decide(change, consent, FROZEN)
    told = map(with_remedy, decision.findings) if in_attempt else decision.findings
    problems = sorted((Problem(each.path, each.message), each.level) for each in told)
    violations, amendments = ([each for each, its in problems if its == level] for level in ("error", "amendment"))
    diff = change.diff
    return Comparison(
        str(project.root), base, violations, amendments, diff.published, diff.retired, decision.errors(in_attempt)
    )


def verified_since(
    project: Project, base: str, done: Pass, report: Verification, names: Sequence[str], allow_amendments: bool
) -> Verification:
    """The report of `verify --base`, given that of a plain pass over the working tree.

    `verify` also speaks of the tree as it is, so a failing gate that has no imports, or was named, always stands.
    """
    in_play = project.map.in_play
    stands = {name for name in report.failed if name in names or any(not each.imports for each in in_play[name])}
    rules = [gates.blame, *(() if names or stands or report.errors else RECHECKS)]
    with _working_tree(project, base, head=done, role="temporary" if report.failed else "check") as change:
        decision = decide(change, _consent(allow_amendments), rules)
    failed = stands.union(each.subject for each in decision.obstacles if each.rule == "gate")
    others = [each for each in decision.obstacles if each.rule != "gate"]
    errors = [*report.errors, *structs.replace(decision, obstacles=others).errors(AGENT in os.environ)]
    kept = [each for each in decision.findings if not (each.rule == "gate" and each.subject in stands)]
    warnings = [*report.warnings, *structs.replace(decision, findings=kept).warnings()]
    return structs.replace(report, ok=not (errors or failed), failed=sorted(failed), errors=errors, warnings=warnings)


def audit(dir: Where = None, *, names: Sequence[str] = (), base: str | None = None, repeat: int = 1) -> Audit:
    """Find weak statements. Gates run in a scratch checkout, `repeat` times each, so the working tree is not touched.

    `names` limits it to those contracts, and `base` to the contracts and submissions added since that ref.
    """
    project = Project.open(dir)
    refuse_reentry(project)
    map_ = project.map
    chosen = [map_.live_contract(name).name for name in dict.fromkeys(names)] or list(map_.live)
    attempts = [map_.in_play[name][-1] for name in chosen if name in map_.in_play]
    since = _base(project, base) if base else None
    with _working_tree(project, since or "HEAD") as change:
        if since:
            added = change.diff.submitted.union(change.diff.published)
            chosen = [name for name in chosen if name in added]
            attempts = [attempt for attempt in change.diff.new_attempts() if attempt.contract in chosen]
        else:
            change.diff = Diff(project.records, map_, {}, {}, {})
        findings = [found for name in chosen for found in by_reading(map_, name, project.files)]
        findings += (found if since else _doubted(change, found) for found in audited(change, attempts, repeat))
    findings.sort(key=lambda found: (found.level, found.subject, found.rule))
    weak = [
        WeakContract(
            each.subject, cast(Weakness, each.rule), "error" if each.level == "error" else "warning", str(each)
        )
        for each in findings
    ]
    errors = [each.message for each in weak if each.severity == "error"]
    return Audit(str(project.root), len(chosen), weak, [*project.errors(), *errors])


def _doubted(change: Change, found: Finding) -> Finding:
    """With no base to set up, a gate cannot be called hollow if `setup` has read some of its work."""
    map_ = change.diff.after
    if found.rule == "hollow":
        [work] = listed_work(change, map_.in_play[found.subject][-1:]).values()
        if read := globs.select(map_.settings.setup_inputs or (), work):
            cause = f"Its gate passes without its files, but `setup` has already read {listed(read)}."
            return finding(found.subject, "inconclusive", f"{cause} Pass --base with a commit from before the work.")
    return found


@contextmanager
def _working_tree(
    project: Project,
    base: str,
    by_agents: bool = False,
    *,
    head: Pass | None = None,
    role: Role = "check",
    cluster: str | None = None,
) -> Iterator[Change]:
    with ExitStack() as stack:

        def scratch() -> "Scratch":
            from b2m.checkout.scratch import scratch_checkout

            return stack.enter_context(scratch_checkout(project, role))

        known = Known(suites=SuiteMemory(project, landing=False), head=head)
        # A person's `check` also reports what is Done, as in CI. An agent's is followed by a landing.
        together = AGENT in os.environ
        change = Change(
            project, base, by_agents=by_agents, scratch=scratch, known=known, cluster=cluster, together=together
        )
        yield change
        if change.suite_runs.all:
            known.suites.store(base, change.diff.before.settings)


def _consent(allow_amendments: bool) -> Consent:
    if allow_amendments:
        refuse_agents()
    return Consent(all=allow_amendments)


def _base(project: Project, ref: str | None) -> str | None:
    """A first push has none."""
    if is_null(ref):
        return None
    return find_base(project.require_repository(), ref, None if ref else _trusted_main(project))


def _trusted_main(project: Project) -> str | None:
    """The main branch to compare with: the configured one, unless the change itself configured it.

    A change could hide from the guard by naming its own branch as the main one.
    """
    repository, configured = project.require_repository(), settings_at(project.root).main
    if configured and configured == repository.branch():
        usual = main_branch(repository, None)
        folder = f"{repository.prefix}contracts"
        named = [_main_at(repository, tip) for tip in tips(repository, usual) if repository.object_at(tip, folder)]
        if named and configured not in named:
            return usual
    return configured


def _main_at(repository: Repository, commit: str) -> object:
    try:
        return codec.parse_toml(repository.file_at(commit, SETTINGS)).get("main")
    except codec.Malformed:
        return None  # Settings that cannot be read name no branch, so the usual one is taken.
