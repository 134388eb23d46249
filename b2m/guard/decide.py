"""The one function that says whether a change may land. `check`, `land`, `run` and `review` all ask it."""

from collections.abc import Callable, Iterable, Sequence
from typing import get_args

from msgspec import Struct, structs

from b2m.core.findings import Finding, Key, Level
from b2m.core.records import MESSAGES, SETTINGS
from b2m.guard.change import Change
from b2m.guard.rules import (
    amendments,
    audit,
    authors,
    chores,
    edited_checks,
    gates,
    suite,
    tampering,
    tickets,
    violations,
)

Rule = Callable[[Change], Iterable[Finding]]

# The rules of `check-immutability`.
FROZEN: Sequence[Rule] = (
    violations.violations,
    authors.plans,
    amendments.amendments,
    tickets.records,
    chores.completions,
    authors.stated_fairly,
    amendments.unwanted_files,
)
# All the rules that run nothing.
READING: Sequence[Rule] = (authors.revisions, authors.held_out_commands, *FROZEN, violations.broken_records)
# The rules of `verify --base`, besides blame.
RECHECKS: Sequence[Rule] = (
    edited_checks.gates_needing_edits,
    edited_checks.laws_needing_edits,
    edited_checks.hidden_tests,
    authors.never_red,
    suite.suite,
    suite.script_hears_tests,
    suite.mended_tickets,
    tickets.drafted_tests,
)
# The rules that run only `setup`, and the checks that a change is suspected to break.
SUSPECTS: Sequence[Rule] = (tampering.setup, gates.suspects, suite.suspects)
# The cheapest go first.
ALL: Sequence[Rule] = (
    *READING,
    tampering.setup,
    chores.work,
    gates.suspects,
    gates.laws,
    gates.blame,
    audit.new_submissions,
    authors.plans_as_verified,
    tampering.gates,
    *RECHECKS,
    edited_checks.earlier_edits,
    suite.earlier_edits,
    tickets.earlier_edits,
    gates.held_out_tests_ran,
    gates.challenges,
    gates.criteria,
    chores.criteria,
)
# The judge is paid for, so it votes only where work lands.
UNJUDGED: Sequence[Rule] = [rule for rule in ALL if rule not in (gates.criteria, chores.criteria)]

# Amendments that honest work can need. An agent's work waits for a person if it has one, and is refused for any other.
_A_PERSONS_CALL = {
    "asked-edit",
    "challenge",
    "plan",
    "revision",
    "held-out-command",
    "unchecked",
    "unruled",
    "lost-tests",
    "edited-tests",
    "earlier-edits",
}
# Until a person allows these, nothing of the change is run: they say what runs, and with which reach.
_COMMANDS = {("protected", SETTINGS)}


class Consent(Struct, frozen=True):
    """The amendments that a person allows: the `findings` that they saw, those of some `rules`, or `all` of them."""

    findings: frozenset[Key] = frozenset()
    rules: frozenset[str] = frozenset()
    all: bool = False

    def covers(self, finding: Finding) -> bool:
        """Nobody can vouch for held-out tests that did not run."""
        is_named = self.all or finding.rule in self.rules or finding.key in self.findings
        return is_named and finding.level == "amendment" and finding.rule != "unchecked"


class Decision(Struct, frozen=True):
    """All that was found, in order. `obstacles` are the errors, and the amendments that have no consent."""

    findings: list[Finding]
    obstacles: list[Finding]

    @property
    def is_held(self) -> bool:
        """Whether the work is sound, and waits for a person."""
        is_sound = all(each.level == "amendment" for each in self.obstacles)
        return is_sound and any(each.rule in _A_PERSONS_CALL for each in self.obstacles)

    @property
    def is_refused(self) -> bool:
        return bool(self.obstacles) and not self.is_held

    @property
    def allowed(self) -> list[Finding]:
        return [each for each in self.findings if each.level == "amendment" and each not in self.obstacles]

    def warnings(self, consent: Consent = Consent()) -> list[str]:  # noqa: B008
        """What was allowed is among them, unless the `consent` names it: that person has read it already."""
        warnings = (str(each) for each in self.findings if each.level == "warning")
        return [*warnings, *(f"allowed: {each}" for each in self.allowed if each.key not in consent.findings)]

    def errors(self, for_an_agent: bool = False) -> list[str]:
        return [str(with_remedy(each) if for_an_agent else each) for each in self.obstacles]


def decide(change: Change, consent: Consent = Consent(), rules: Sequence[Rule] | None = None) -> Decision:  # noqa: B008
    """Consent skips no rule, and an amendment stops none, so a person hears of all that they would allow.

    An error ends the search, as the change must be mended anyway. So does an agent's amendment that would not be held,
    and any obstacle in a batch.
    """
    found: dict[Key, Finding] = {}
    decision = Decision([], [])
    for rule in rules or (READING if only_adds_remarks(change) else ALL):
        is_final = decision.is_refused and (
            change.by_agents or any(each.level == "error" for each in decision.obstacles)
        )
        is_unsafe = any(each.key in _COMMANDS or each.rule == "held-out-command" for each in decision.obstacles)
        if rule not in READING and (is_final or is_unsafe or (change.is_a_batch and decision.obstacles)):
            break
        for finding in rule(change):
            found[finding.key] = _joined(found.get(finding.key), finding)
        obstacles = [each for each in found.values() if each.level != "warning" and not consent.covers(each)]
        decision = Decision(list(found.values()), obstacles)
    return decision


def only_adds_remarks(change: Change) -> bool:
    """New dead ends, questions and feedback hold no code and make nothing Done, so there is nothing to run."""
    changes = change.diff.changes
    kinds = {change.diff.layout.kind_at(path) for path in changes}
    remarks = {"dead-end", *MESSAGES, *(["judgement"] if "dead-end" in kinds else [])}
    return bool(kinds) and kinds <= remarks and all(each.blob is None for each in changes.values())


def with_remedy(finding: Finding) -> Finding:
    """Agents do what a message suggests, so none that they read says how to allow an amendment."""
    if finding.level != "amendment":
        return finding
    remedy = "Undo it, or ask a person."
    if finding.rule in _A_PERSONS_CALL:
        remedy = "Undo it, unless the contract calls for it: then finish, and a person is asked to allow it."
    return structs.replace(finding, message=f"{finding.message} {remedy}")


def _joined(earlier: Finding | None, later: Finding) -> Finding:
    """Consent names a finding by its key, so all that a rule says of one subject is one finding, the gravest."""
    if earlier is None:
        return later
    graver = min(earlier, later, key=lambda each: get_args(Level).index(each.level))
    is_new = later.message not in earlier.message
    return structs.replace(graver, message=f"{earlier.message} {later.message}" if is_new else earlier.message)
