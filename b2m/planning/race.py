"""`b2m race`: have a model rank rival branches that meet the same contract."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import Literal

import msgspec
from msgspec import Struct

from b2m.agents.frame import frame
from b2m.agents.prompts import render
from b2m.checkout.scratch import scratch_checkout
from b2m.core import codec, waiting_tests
from b2m.core.environment import refuse_reentry
from b2m.core.gate_files import holders, script_holders
from b2m.core.layout import Layout
from b2m.core.project import Project, Where
from b2m.core.records import SETTINGS, Contract
from b2m.gates.gates import Gates
from b2m.guard.change import Change
from b2m.guard.decide import FROZEN, decide
from b2m.guard.diff import Diff
from b2m.judge import models
from b2m.judge.judge import work_text
from b2m.system.errors import Refusal, SetupFailed, listed
from b2m.system.files import delete, new_id
from b2m.system.git import Repository
from b2m.system.text import clipped, size

MAX_RUBRIC_BYTES = 20_000
MAX_WORK_BYTES = 40_000
MAX_REASON_BYTES = 2_000

ANSWER_SCHEMA = {
    "type": "object",
    "properties": {"winner": {"type": "string", "enum": ["A", "B", "tie"]}, "reason": {"type": "string"}},
    "required": ["winner", "reason"],
    "additionalProperties": False,
}

_Files = Mapping[str, bytes | None]


class Preference(Struct, frozen=True):
    """One answer of the model on two rivals. `A` is the rival that the model read first."""

    winner: Literal["A", "B", "tie"]
    reason: str


class Pair(Struct, frozen=True):
    """The comparison of two rivals, asked in both orders.

    The first vote is on `refs` in their order, and the second on them swapped. None is no vote.
    """

    refs: tuple[str, str]
    votes: tuple[Preference | None, Preference | None]
    winner: str | None


class Out(Struct, frozen=True):
    """A rival that was disqualified, and why."""

    ref: str
    reason: str


class Race(Struct, frozen=True):
    """The result of a race, as it is reported and stored.

    `ranking` holds the places, best first. `cut` names each rival's files that the model did not see whole.
    """

    name: str
    ranking: list[list[str]]
    winner: str | None
    out: list[Out]
    comparisons: list[Pair]
    file: str
    ancestor: str
    commits: dict[str, str]
    model: str
    cut: dict[str, list[str]]
    errors: list[str]


class _Disqualified(Exception):
    """A rival is out of the race. The message says why."""


def race(dir: Where = None, *, name: str, refs: Sequence[str], model_command: str | None = None) -> Race:
    """Rank rival branches. The rubric, contract, gate and settings are those of their common ancestor."""
    project = Project.open(dir)
    refuse_reentry(project)
    commits = _commits(project.require_repository(), refs)
    ancestor = project.require_repository().ask("merge-base", "--octopus", *commits.values())
    if not ancestor:
        raise Refusal(f"{listed(refs)} have no common ancestor.", "In a shallow clone, run `git fetch --unshallow`.")

    with scratch_checkout(project) as scratch:
        start = scratch.at(ancestor)
        rubric = _rubric(start, name, ancestor)
        contract = start.map.live_contract(name)
        framed, settings = frame(start, name=name).text, start.map.settings.model
        start.refuse_faulty_settings()
        tests = _drafted_tests(start, name)
        if not (model_command or settings.command or settings.url):
            raise Refusal(
                f"{SETTINGS} sets no [model] at the rivals' common ancestor, {ancestor[:10]}.",
                "Pass --model-command CMD.",
            )
        # A configured command may name a script, of which the working tree could hold a rival's version.
        home = project if model_command else scratch.set_up(start) if settings.command else start
        model = models.choose(settings, model_command, home)
        work, cut, out = {}, {}, []
        for ref, commit in commits.items():
            try:
                work[ref], cut[ref] = work_text(_qualify(project, contract, tests, ancestor, commit), MAX_WORK_BYTES)
            except _Disqualified as why:
                out.append(Out(ref, clipped(str(why), 4 * MAX_REASON_BYTES)))
        pairs = _compare(model, framed, rubric, work)

    places = ranking(work, pairs)
    result = Race(
        name=name,
        ranking=places,
        winner=places[0][0] if places and len(places[0]) == 1 else None,
        out=out,
        comparisons=pairs,
        file=f"{project.layout.races}/{name}-{new_id()}.json",
        ancestor=ancestor,
        commits=commits,
        model=model.name,
        cut={ref: paths for ref, paths in cut.items() if paths},
        errors=[] if places else ["Every rival is out. Mend one, and race again."],
    )
    with project.locked() as locked:
        locked.write({result.file: codec.encode(msgspec.to_builtins(result))})
    return result


def rubric_path(layout: Layout, name: str) -> str:
    return f"{layout.races}/{name}.md"


def why_disqualified(contract: Contract, diff: Diff) -> str | None:
    """Why a rival is out for changing the rubric or the gate, or None if it changed neither.

    The guard is not enough here: it lets a change edit the gate of a contract that the change retires.
    """
    if (rubric := rubric_path(diff.layout, contract.name)) in diff.changes:
        return f"It changed the rubric, {rubric}."
    if tampered := [*holders([contract], diff.edited), *script_holders(diff.before, [contract], diff.edited)]:
        return f"It changed the gate: {listed(tampered)}."
    return None


def blinded(layout: Layout, paths: Iterable[str]) -> dict[str, str]:
    """The paths that the model may see, each with the name to show it under.

    Records and the ids in `impl/` are hidden, since they tell who did what, and when.
    """
    ids: dict[str, int] = {}

    def numbered(folder: re.Match[str]) -> str:
        return f"{folder[1]}/{ids.setdefault(folder[0], len(ids) + 1)}/"

    shown = (path for path in paths if layout.kind_at(path) is None and not path.startswith(f"{layout.races}/"))
    return {path: re.sub(rf"^({re.escape(layout.impl)}/[^/]+)/[^/]+/", numbered, path) for path in shown}


def vote(answer: str) -> Preference | None:
    """The preference in a model's answer, or None if the answer is not of the form asked for."""
    match models.json_object(answer):
        case {"winner": "A" | "B" | "tie" as winner, "reason": str(reason)}:
            return Preference(winner, clipped(reason, MAX_REASON_BYTES))
    return None


def decided(refs: tuple[str, str], forward: str, backward: str) -> Pair:
    """The result for two rivals, from the model's answers in both orders.

    A pair is won only if both orders agree, so a liking for the first or the last place wins nothing.
    """
    votes = vote(forward), vote(backward)
    winners: dict[tuple[str | None, ...], str] = {("A", "B"): refs[0], ("B", "A"): refs[1]}
    return Pair(refs, votes, winners.get(tuple(each.winner if each else None for each in votes)))


def ranking(refs: Iterable[str], pairs: Sequence[Pair]) -> list[list[str]]:
    """The rivals grouped into places, best first.

    Everyone in a place beat everyone below it. So rivals that tied, or that beat each other in a ring, share one.
    """
    beaten: dict[str, set[str]] = {ref: set() for ref in refs}
    for pair in pairs:
        if pair.winner:
            beaten[pair.winner] |= set(pair.refs) - {pair.winner}
    places: list[list[str]] = []
    place, below = [], set(beaten)
    for ref in sorted(beaten, key=lambda ref: -len(beaten[ref])):
        place.append(ref)
        below.remove(ref)
        if all(below <= beaten[member] for member in place):
            places.append(sorted(place))
            place = []
    return places


def _commits(repository: Repository, refs: Sequence[str]) -> dict[str, str]:
    if len(refs) < 2:
        raise Refusal("A race takes at least two rivals.", "Name their branches.")
    named: dict[str, str] = {}
    for ref in refs:
        if (commit := repository.commit(ref)) is None:
            raise Refusal(f'There is no commit "{ref}".', "Commit the work, and name its branch.")
        if commit in named:
            raise Refusal(f'"{named[commit]}" and "{ref}" are the same commit.', "Name each rival once.")
        named[commit] = ref
    return {ref: commit for commit, ref in named.items()}


def _rubric(start: Project, name: str, ancestor: str) -> str:
    path = rubric_path(start.layout, name)
    rubric = start.text(path, MAX_RUBRIC_BYTES) or ""
    if rubric.strip() and size(rubric) <= MAX_RUBRIC_BYTES:
        return rubric
    fault = f"is over {MAX_RUBRIC_BYTES:,} bytes" if rubric.strip() else "is missing or empty"
    raise Refusal(
        f"The rubric {path} {fault} at the rivals' common ancestor, {ancestor[:10]}.",
        "Commit the rubric first, and start every rival from there.",
    )


def _drafted_tests(start: Project, name: str) -> _Files:
    """A ticket's waiting tests, to write over each rival's copy. No completion may stand in for running them."""
    if not (tests := start.map.waiting_tests.get(name)):
        return {}
    unpacked = waiting_tests.unpacked(tests, waiting_tests.files_in(start, tests))
    return {**unpacked, start.layout.completion_path(name): None}


def _qualify(project: Project, contract: Contract, tests: _Files, ancestor: str, commit: str) -> dict[str, str]:
    """A rival's work, if it passes. Each has a checkout of its own, so that none passes on what another built."""
    with scratch_checkout(project) as scratch:
        rival = scratch.at(commit)
        diff = (change := Change(rival, ancestor)).diff
        if disqualification := why_disqualified(contract, diff):
            raise _Disqualified(disqualification)
        if errors := decide(change, rules=FROZEN).errors():
            raise _Disqualified("\n".join(["It fails check-immutability.", *errors]))
        work = _work(rival, diff)
        try:
            with Gates(scratch.set_up(_with_old_checks(rival, diff, tests))) as gates:
                result = gates.try_early(contract)[contract.name]
        except SetupFailed as failure:
            raise _Disqualified(str(failure)) from None
        if not result.ok:
            raise _Disqualified(f"It fails the gate.\n{result.output[-MAX_REASON_BYTES:]}".rstrip())
        return work


def _work(rival: Project, diff: Diff) -> dict[str, str]:
    """The text of each file that a rival changed, under the name that the model sees."""
    repository = rival.require_repository()
    whole = Project(repository.top)

    def text(path: str) -> str:
        found = whole.text(posixpath.normpath(repository.prefix + path), MAX_WORK_BYTES)
        return found if found is not None else "[no regular file]" if diff.changes[path].exists else "[deleted]"

    return {shown: text(path) for path, shown in blinded(diff.layout, diff.changes).items()}


def _with_old_checks(rival: Project, diff: Diff, tests: _Files) -> Project:
    """The rival with the ancestor's `tests` and `b2m.toml`, which the guard covers only where it is `protected`."""
    files = {**tests, SETTINGS: diff.old[SETTINGS] or b""} if SETTINGS in diff.changes else tests
    rival.refuse_links_out(map(posixpath.dirname, files))
    for path in files:
        delete(rival.root / path)  # It may be a link.
    rival.write({path: data for path, data in files.items() if data is not None})
    return Project(rival.root, rival.isolation)


def _compare(model: models.Model, framed: str, rubric: str, work: Mapping[str, str]) -> list[Pair]:
    pairs = list(combinations(work, 2))
    orders = [order for pair in pairs for order in (pair, pair[::-1])]
    prompts = [render("race", frame=framed, rubric=rubric, first=work[a], second=work[b]) for a, b in orders]
    answers = model.ask(prompts, ANSWER_SCHEMA) if prompts else []
    return list(map(decided, pairs, answers[::2], answers[1::2]))
