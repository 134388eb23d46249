"""`b2m review`: what runs have held for a person, and that person's answer."""

import os
import shlex
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Literal

from msgspec import Struct, field, structs

from b2m.agents.frame import rejection
from b2m.checkout.commits import set_branch
from b2m.checkout.sandbox import sandboxing
from b2m.checkout.scratch import scratch_checkout
from b2m.core import codec, holdout, waiting_tests
from b2m.core.base import main_branch
from b2m.core.codec import Fields
from b2m.core.environment import refuse_reentry
from b2m.core.findings import Finding
from b2m.core.holdout import named_paths
from b2m.core.layout import Layout
from b2m.core.project import Project, Where, layout_of
from b2m.core.records import AGENT, Contract, WaitingTests
from b2m.guard.evidence import Evidence
from b2m.guard.rules.authors import of_a_draft
from b2m.queue.batch import Candidate
from b2m.queue.branch import Branch
from b2m.queue.history import REJECTED
from b2m.queue.land import Landing, Queue
from b2m.queue.remote import KeptBranches
from b2m.run import drafts, journal
from b2m.run.events import Landed
from b2m.run.holds import Hold, hold_again, tests_of, waiting
from b2m.run.journal import note_acceptance
from b2m.system.errors import NotFound, Outdated, Refusal, command, listed
from b2m.system.git import GitFailed, Repository
from b2m.system.porcelain import Porcelain
from b2m.system.stamps import digest_of
from b2m.system.text import clipped, inline
from b2m.verbs.drafting import require_reason
from b2m.verbs.writing import feedback_files

MAX_SHOWN_BYTES = 200_000


class Held(Struct, frozen=True, kw_only=True):
    """Work that waits for a person on `branch`, and would land `onto` another. To accept it allows its `findings`.

    Only a draft has its `ticket`, the `statement` made of it, the text of each file of its `gate` and of its
    `held_out` tests, and a model's `read_back`. Tests that are to join the project's are given as diffs.
    `tests` says how each of its tests ends today, if this clone has the logs of its run.
    `challenge_tests` has the files with which a challenger showed faults.
    """

    contract: str
    kind: Literal["draft", "revision", "amendment"]
    title: str
    reason: str
    findings: tuple[Finding, ...]
    branch: str
    commit: str
    onto: str
    diff: str
    ticket: str | None = None
    statement: Fields = field(default_factory=dict)
    gate: dict[str, str] = field(default_factory=dict)
    held_out: dict[str, str] = field(default_factory=dict)
    read_back: str | None = None
    tests: dict[str, str] = field(default_factory=dict)
    challenge_tests: dict[str, str] = field(default_factory=dict)
    digest: str = ""  # Of all the rest, so that an answer can say what it is an answer to.

    def is_rival_of(self, other: "Held") -> bool:
        """Whether two runners have done the same work, so that only one of the two can land."""
        same = (self.contract, self.kind, self.onto) == (other.contract, other.kind, other.onto)
        return same and self.branch != other.branch


class Review(Struct, frozen=True):
    """`held` is what is still held, of the work that was asked about."""

    held: list[Held]
    accepted: list[str] = field(default_factory=list)
    rejected: list[str] = field(default_factory=list)
    closed: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def review(
    dir: Where = None,
    *,
    names: Sequence[str] = (),
    accept: bool = False,
    reject: str | None = None,
    shown: Collection[str] | None = None,
    remote: str | None = None,
    sandbox: bool | None = None,
) -> Review:
    """Show the held work of some contracts, or of all. With `accept` land it, and with `reject` drop it and say why.

    A name may also be a branch, to tell rivals apart. Accepting one of those drops the rest. With no name, only
    drafts are accepted. `shown` has the digests, or else the commits, of the work that the person read.
    What runners have pushed is fetched from `remote`, and from each remote that had such work at the last fetch.
    """
    if AGENT in os.environ:
        raise Refusal("An agent cannot review. That is a person's call.")
    if reject is not None and (accept or not names):
        raise Refusal("A rejection is of the contracts that it names, and goes with no acceptance.", "Name them.")
    project = Project.open(dir)
    holds = {hold.branch: hold for hold in _holds(project, remote)}
    everything = [_with_digest(_shown_hold(project, hold)) for hold in holds.values()]
    unfetched = [] if everything or remote else list(_unfetched(project.require_repository()))
    if absent := [name for name in names if not any(name in (each.contract, each.branch) for each in everything)]:
        rest = [f"These are: {listed(dict.fromkeys(each.contract for each in everything))}."] if everything else []
        raise NotFound(f"No work on {listed(absent)} is held for review.", " ".join([*rest, *unfetched]))
    held = [each for each in everything if each.contract in names or each.branch in names or not names]
    if not (held and (accept or reject is not None)):
        return Review(held, warnings=unfetched)
    refuse_reentry(project)
    if shown is not None and set(shown) not in ({each.digest for each in held}, {each.commit for each in held}):
        raise Outdated(f'The work that is held for "{held[0].contract}" is not what you read.', "Read it again.")
    left = [] if names else [each for each in held if each.kind != "draft"]
    objection = reject if reject is None else require_reason(reject)
    meant = [each for each in held if each not in left]
    chosen = [each for at, each in enumerate(meant) if not (accept and any(map(each.is_rival_of, meant[:at])))]
    answered = list(_answer(sandboxing(project, sandbox), [(each, holds[each.branch]) for each in chosen], objection))
    gone = [each for each, landing in answered if landing.landed]
    settled = list(dict.fromkeys(each.contract for each in gone))
    warnings = [warning for _, landing in answered for warning in landing.warnings]
    for each in left:
        read = command("review", each.contract)
        warnings.append(f"The {each.kind} of {each.contract} is still held, as you did not name it. Read it: {read}.")
    for rival in [each for each in everything if accept and any(map(each.is_rival_of, gone))]:
        warnings.append(f"Dropped another {rival.kind} of {rival.contract}, which was at {rival.commit[:10]}.")
        warnings += _delete(project, rival.branch, holds[rival.branch].remote)
        gone.append(rival)
    return Review(
        held=[each for each in held if each not in gone],
        accepted=settled if accept else [],
        rejected=[] if accept else settled,
        closed=sorted({name for _, landing in answered for name in landing.closed}),
        warnings=list(dict.fromkeys(warnings)),
        errors=[f"{each.contract}: {error}" for each, landing in answered for error in _errors(each, landing)],
    )


def _with_digest(held: Held) -> Held:
    return structs.replace(held, digest=digest_of(held))


def _unfetched(repository: Repository) -> Iterator[str]:
    """Where a clone has had no run, or one on a remote, the work that is looked for may be on another machine."""
    used = [start.remote for start in journal.runs_of(repository).values()]
    for name in dict.fromkeys(used or repository.text("remote").split()):
        if name:
            yield f"Runners elsewhere may hold work. {command('review', '--remote', name)} fetches it."


def _errors(held: Held, landing: Landing) -> list[str]:
    if landing.conflicts:
        remedy = "Reject it, and the next attempt starts from there."
        return [f'It conflicts with "{held.onto}" in {listed(landing.conflicts)}. {remedy}']
    return landing.errors


def _answer(project: Project, held: list[tuple[Held, Hold]], objection: str | None) -> Iterator[tuple[Held, Landing]]:
    """A branch is deleted only once the answer to it has landed, so a kill loses neither."""
    with scratch_checkout(project) as scratch:
        for (onto, remote), group in groupby(held, lambda pair: (pair[1].onto, pair[1].remote)):
            branch, batch = Branch(project, onto, remote), list(group)
            if objection is None:
                candidates = [_acceptance(project.layout, each, hold) for each, hold in batch]
            else:
                tip = scratch.at(branch.tip())
                candidates = [_rejection(tip, each, objection) for each, _ in batch]
            queue = Queue(scratch, branch, by_agents=objection is None)
            for (each, hold), (landing, evidence) in zip(batch, _land(queue, candidates), strict=True):
                if landing.landed:
                    if objection is None and hold.folder:
                        landed = Landed(
                            hold.folder.name, str(landing.commit), landing.closed, evidence, time=time.time()
                        )
                        note_acceptance(hold.folder, landed)
                    landing.warnings.extend(_delete(project, each.branch, remote))
                elif _has_unseen_reasons(project.layout, landing, hold):
                    hold_again(project, hold, [found for found in landing.findings if found.level == "amendment"])
                    landing.errors.append("That was not among the reasons shown. Accept it again to allow that too.")
                yield each, landing


def _land(queue: Queue, candidates: Sequence[Candidate]) -> list[tuple[Landing, Evidence]]:
    """All as one batch or, if that is red, in parts."""
    results: dict[int, tuple[Landing, Evidence]] = {}

    def land(places: Sequence[int], suspected: Iterable[str]) -> None:
        landings = queue.land(batch := [candidates[place] for place in places], suspected)
        if len(places) > 1 and not any(landing.landed for landing in landings):
            for part, checks in queue.split(places, batch):
                land(part, checks)
        else:
            results.update((place, (landing, queue.evidence)) for place, landing in zip(places, landings, strict=True))

    land(range(len(candidates)), ())
    return [results[place] for place in sorted(results)]


def _has_unseen_reasons(layout: Layout, landing: Landing, hold: Hold) -> bool:
    """The branch may have moved since the work was held, and some rules run only once a person has allowed that."""
    amendments = {each.key for each in landing.findings if each.level == "amendment" and each.rule != "unchecked"}
    is_sound = all(each.level != "error" for each in landing.findings)
    return is_sound and bool(
        amendments - {each.key for each in hold.findings} - of_a_draft(layout, hold.trial.contract)
    )


def _delete(project: Project, branch: str, remote: str | None) -> Iterator[str]:
    set_branch(project.require_repository(), branch, None)
    try:
        if remote:
            KeptBranches(project, remote).delete(branch)
    except GitFailed as failure:
        yield f"Delete the branch with `{shlex.join(['git', 'push', str(remote), '--delete', branch])}`. {failure}"


def _acceptance(layout: Layout, held: Held, hold: Hold) -> Candidate:
    seen = {each.key for each in hold.findings}.union(of_a_draft(layout, held.contract) if held.kind == "draft" else ())
    return Candidate(held.contract, hold.commit, origin=hold.origin, consent=frozenset(seen), work_on=held.contract)


def _rejection(tip: Project, held: Held, objection: str) -> Candidate:
    name = tip.map.live_version(held.contract) or held.contract
    title = f"Turn down the {held.kind} of {held.contract}\n\n{REJECTED}: {held.branch}"
    if held.kind == "draft" and name in tip.map.contracts and not tip.map.contracts[name].is_placeholder:
        return Candidate(title)  # The ticket was stated meanwhile, and feedback would have that work redone.
    dispute = "\n".join(each.message for each in held.findings if each.rule == "challenge")
    text = rejection(held.kind, objection, str(held.statement.get("interface", "")), dispute)
    return Candidate(title, records=feedback_files(tip, name, text))


def _holds(project: Project, remote: str | None) -> list[Hold]:
    repository = project.require_repository()
    main = main_branch(repository, project.records.settings.main)
    holds = waiting(repository, main)
    known = [name for name in Porcelain(repository.top).remote().split() if waiting(repository, main, name)]
    for name in dict.fromkeys([*known, *([remote] if remote else [])]):
        KeptBranches(project, name).fetch()
        holds += waiting(repository, main, name)
    return sorted(holds, key=lambda hold: (hold.remote or "", hold.onto, hold.trial.contract))


def _shown_hold(project: Project, hold: Hold) -> Held:
    repository = project.require_repository()
    name, commit = hold.trial.contract, hold.commit
    onto = repository.commit(f"refs/heads/{hold.onto}")
    fork = hold.origin.base if hold.origin else onto and repository.ask("merge-base", onto, commit)
    base = fork or f"{commit}^"
    plain = ("--no-ext-diff", "--no-textconv", "--no-color", "--unified=3", base, commit, "--")
    diff = repository.run("diff", *plain).decode(errors="replace")
    ticket = _contract(repository, base, name)
    held = Held(
        contract=name,
        kind="amendment",
        title=ticket.title if ticket else "",
        reason=hold.trial.detail,
        findings=hold.findings,
        branch=hold.branch,
        commit=commit,
        onto=hold.onto,
        diff=clipped(diff, MAX_SHOWN_BYTES),
        challenge_tests=hold.origin.challenge.tests if hold.origin and hold.origin.challenge else {},
    )
    # A draft is shown without its diff, so it is one only if all else that it does is to add files.
    edited = repository.changed(base, commit, only="a")
    is_draft = edited == [repository.prefix + layout_of(repository, base).contract_path(name)]
    if is_draft and ticket and ticket.is_placeholder and (stated := _contract(repository, commit, name)):
        return _draft(project, structs.replace(held, tests=tests_of(hold)), base, ticket, stated)
    if retired := _new_lines(repository, base, commit):
        return structs.replace(held, kind="revision", reason="\n".join([held.reason, *retired]))
    return held


def _draft(project: Project, held: Held, base: str, ticket: Contract, stated: Contract) -> Held:
    repository, top = project.require_repository(), holdout.folder_for(project)
    added = repository.changed(base, held.commit, only="A")
    paths = [path.removeprefix(repository.prefix) for path in added]
    gate = {path: _shown(repository.file_at(held.commit, path)) for path in paths}
    if (record := layout_of(repository, base).waiting_tests_path(stated.name)) in gate:
        with suppress(codec.Malformed):  # It is then shown as it is.
            tests, _ = codec.decode(WaitingTests, repository.file_at(held.commit, record))
            del gate[record]
            gate |= {path: clipped(diff, MAX_SHOWN_BYTES) for path, diff in waiting_tests.as_diffs(tests).items()}
    private = {path: top / path for path in named_paths(stated.holdout or "") if top and (top / path).is_file()}
    return structs.replace(
        held,
        kind="draft",
        ticket=drafts.ticket_text(ticket),
        statement={name: value for name, value in codec.fields_of(stated).items() if name in drafts.STATED and value},
        gate=gate,
        held_out={path: _shown(file.read_bytes()) for path, file in private.items()},
        read_back=repository.text("log", "-1", "--no-show-signature", "--format=%b", held.commit, "--") or None,
    )


def _new_lines(repository: Repository, base: str, commit: str) -> list[str]:
    """What a change adds to the log of deprecations, each line with its reason."""
    old, new = (
        _shown(repository.file_at(each, layout_of(repository, each).log), most=None).splitlines()
        for each in (base, commit)
    )
    return [inline(line) for line in new if line not in old and not line.startswith("#") and line.strip()]


def _contract(repository: Repository, commit: str, name: str) -> Contract | None:
    with suppress(codec.Malformed, Refusal):  # The diff shows what is wrong with it.
        path = layout_of(repository, commit).contract_path(name)
        return codec.build(Contract, codec.parse_json(repository.file_at(commit, path)), name)
    return None


def _shown(data: bytes, most: int | None = MAX_SHOWN_BYTES) -> str:
    text = data.decode("utf-8-sig", errors="replace")
    return text if most is None else clipped(text, most)
