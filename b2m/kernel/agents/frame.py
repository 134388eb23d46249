"""The frame: the text that states a contract at the head of every prompt about it.

The same map and files give the same bytes.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from b2m.kernel.frontier import repairs
from b2m.kernel.gates.gate_files import gate_files
from b2m.kernel.gates.ratchet import bounds
from b2m.kernel.map.authors import depth
from b2m.kernel.map.map import Map
from b2m.kernel.messages.errors import command, listed
from b2m.kernel.messages.quoting import clipped, fenced, inline, quoted, size
from b2m.kernel.records.types import REPORT, Contract

BUDGET = 16_000
MAX_SKILL_BYTES = 100_000
_MOST_RELATED = 12
_LEAST_WORTH_SHOWING = 200

Move = Literal["ask", "blocked"]


class Frame(Struct, frozen=True):
    """A frame's text, and the moves that it offers an agent besides doing the work."""

    text: str
    moves: list[Move]


class _Passage(Struct, frozen=True):
    """One entry of the frame's Context section. When the budget is short, the lowest `rank` is kept first."""

    rank: int
    heading: str
    body: str

    def text(self) -> str:
        return f"### {self.heading}\n\n{quoted(self.body)}".rstrip()


def frame(
    map_: Map,
    contract: Contract,
    files: Sequence[str],
    skills: Mapping[str, str | None],
    objections: Sequence[str] | None,
    budget: int = BUDGET,
) -> Frame:
    """The frame of a contract, with its Context cut to keep the whole within `budget` bytes.

    `files` are the project's, sorted. `skills` holds the text of each skill, or None for one that is missing.
    `objections` are the faults that a judge found in the work so far. If it is None, earlier attempts are left out too.
    """
    name = contract.name
    gaps = [f"The skill {path} is missing." for path, text in skills.items() if text is None]
    gaps += [f"The skill {path} was cut." for path, text in skills.items() if size(text or "") > MAX_SKILL_BYTES]
    passages = list(_context(map_, contract))
    known = [contract.interface, *filter(None, skills.values()), *(passage.text() for passage in passages)]
    passages += () if objections is None else _earlier_attempts(map_, name, objections)
    if unexplained := [f"`{word}`" for word in _unexplained(contract.criteria, "\n".join(known))]:
        gaps.append(f"The criteria name {listed(unexplained)}, which nothing here explains.")
    tried = any(attempt.dead_end for version in map_.versions(name) for attempt in map_.attempts.get(version, ()))
    constraints = "\n\n".join(_constraints(map_, contract, files, skills))
    objectives = "\n\n".join(_objectives(contract))

    def assemble(context: list[str], gaps: list[str]) -> Frame:
        moves: list[Move] = ["ask", "blocked"] if gaps else ["blocked"] if tried else []
        action = "\n\n".join(_action(name, moves, gaps, depth(map_, name) < map_.settings.max_depth))
        return Frame("\n\n".join([constraints, "## Context", *context, objectives, action]) + "\n", moves)

    whole = assemble([passage.text() for passage in passages] or ["Nothing else on the map bears on it."], gaps)
    if size(whole.text) <= budget or not passages:
        return whole
    gaps.append("The Context was cut to fit.")
    return assemble(_fitted(passages, budget - size(assemble([], gaps).text)), gaps)


def _unexplained(criteria: Sequence[str], known: str) -> Iterator[str]:
    """The names in backticks that are no whole word of `known`. A call counts as its name, and an example as none."""
    spans = (span for criterion in criteria for span in re.findall(r"`([^`\n]+)`", criterion))
    for word in dict.fromkeys(span.partition("(")[0].strip() for span in spans):
        is_name = re.fullmatch(r"[\w.:/@$-]+", word) and any(map(str.isalpha, word))
        # ASCII, as some scripts put no space round a word.
        if is_name and not re.search(rf"(?!\B\w){re.escape(word)}(?<!\w\B)", known, re.ASCII):
            yield word


def _constraints(
    map_: Map, contract: Contract, files: Sequence[str], skills: Mapping[str, str | None]
) -> Iterator[str]:
    yield "## Constraints"
    where = f"in the folder `{contract.workdir}`" if contract.workdir else "from the project's root"
    yield (
        f"You are to meet the contract `{contract.name}`, stated under Objectives. Only its gate can say so."
        f" The gate is this command, run {where}, within {contract.timeout or map_.settings.timeout} seconds:"
    )
    yield fenced(contract.acceptance, "sh")
    rules = [f"Run it with {command('verify', contract.name)}. Gates that pass today must still pass afterwards."]
    if REPORT in contract.acceptance:
        rules.append(
            f"Its report must show {f'{contract.min_tests} or more passes' if contract.min_tests else 'no skip'}."
        )
    if contract.holdout:
        rules.append(
            "Held-out tests, which you cannot read or run, must pass too before your work is merged. They try other"
            " cases of the same interface."
        )
    if contract.env:
        rules.append(f"The toolchain is: {inline(contract.env)}.")
    if pinned := gate_files(contract).among(files):
        rules.append(f"Read the gate's files, and do not change them: {inline(listed(pinned, 20))}.")
    if suite := map_.settings.suite:
        rules.append(
            f"The project's own tests run before your work is merged: `{inline(suite.command)}`. Each that passes today"
            " must still pass as it is written today, and so must any that you add. Try that with"
            ' `b2m verify --base "${B2M_BASE:-HEAD}"`.'
        )
    if protected := map_.settings.protected:
        rules.append(f"Do not add, change or delete these protected paths: {', '.join(protected)}.")
    rules.append("Do not edit other gates, or what is already in contracts/, impl/ and laws/. Such work is refused.")
    rules.append("Meet the interface, not just the tests: no hard-coded answers, no skips, no early exit.")
    rules.append(
        f"Leave no secrets, no links out of the repository, and no file over {map_.settings.max_file_mb:g} MB."
    )
    for law in map_.laws.values():
        bound = f", {bounds(law.at_least, law.at_most)}" if law.is_measured else ""
        rules.append(
            f"The law `{law.id}` must hold: {inline(law.statement)} (checked by `{inline(law.check)}`{bound})."
        )
    yield "\n".join(f"- {rule}" for rule in rules)
    for path, text in skills.items():
        if text is not None:
            yield f"Follow the skill {inline(path)}:\n\n{fenced(clipped(text, MAX_SKILL_BYTES))}"


def _context(map_: Map, contract: Contract) -> Iterator[_Passage]:
    """The contracts around this one: what it serves, builds on, must repair and replaces, and its relatives."""

    def interface(rank: int, role: str, other: Contract) -> _Passage:
        playing = map_.in_play.get(other.name)
        where = (
            f"in {listed(playing[-1].files, 4)}"
            if playing and playing[-1].files
            else "sketched"
            if playing
            else "not built yet"
        )
        return _Passage(rank, inline(f"{role} `{other.name}` ({where}): {other.title}"), other.interface)

    name = contract.name
    versions = map_.versions(name)
    served = map_.contracts.get(map_.live_version(contract.serves) or "") if contract.serves else None
    if served:
        yield interface(3, "It serves", served)
    needs = [*(other for version in versions for other in _imports(map_, version, name)), *contract.waits_for]
    usable = [live for live in dict.fromkeys(map(map_.live_version, needs)) if live in map_.contracts and live != name]
    yield from (interface(2, "It can build on", map_.contracts[other]) for other in usable)
    for repair in repairs(map_, name):
        fate = f"is now `{repair.successor}`" if repair.successor else "is retired, with no successor"
        yield _Passage(
            0, f"Repair: its import `{repair.deprecated}` {fate}", map_.deprecations[repair.deprecated].reason
        )
    for other in filter(map_.says_blocked, usable):
        dead_end = max(map_.attempts[other], key=lambda attempt: attempt.last_touched()).dead_end
        yield _Passage(
            0, f"Repair: `{other}` cannot be met, so this needs a split without it", dead_end.reason if dead_end else ""
        )
    if earlier := map_.predecessors.get(name):
        yield _Passage(1, f"It replaces `{earlier}`", map_.deprecations[earlier].reason)

    shown = {*versions, *usable, *map_.deprecations, served.name if served else name}
    family = {*versions, *(map_.versions(served.name) if served else ())}
    related = [other for other in map_.contracts.values() if other.serves in family and other.name not in shown]
    related.sort(key=lambda other: (other.serves not in versions, other.name not in map_.in_play))
    yield from (interface(4, "Related:", other) for other in related[:_MOST_RELATED])


def _earlier_attempts(map_: Map, name: str, objections: Sequence[str]) -> Iterator[_Passage]:
    """What has been tried, newest first."""
    if objections:
        yield _Passage(1, "What the judge found wanting", "\n".join(objections))
    attempts = [attempt for version in map_.versions(name) for attempt in map_.attempts.get(version, ())][::-1]
    if files := next((attempt.files for attempt in attempts if attempt.files and not attempt.dead_end), None):
        yield _Passage(1, inline(f"The work so far is in {listed(files)}"), "")
    for attempt in attempts:
        if dead_end := attempt.dead_end:
            kept = f", kept on the branch {dead_end.ref}" if dead_end.ref else ""
            yield _Passage(1, inline(f"Dead end {attempt.key}{kept}"), f"{dead_end.reason}\n{dead_end.output[-1500:]}")
        elif attempt.submission and attempt.submission.notes:
            yield _Passage(3, inline(f"Notes of {attempt.key}"), attempt.submission.notes)


def _imports(map_: Map, version: str, name: str) -> Sequence[str]:
    """What a contract's submissions in play import or, for an earlier version, what its last one did."""
    if version == name or not map_.attempts.get(version):
        return map_.imports.get(version, ())
    return map_.attempts[version][-1].imports


def _fitted(passages: list[_Passage], room: int) -> list[str]:
    """The texts of as many passages as fit in `room` bytes, chosen by rank and given in their first order."""
    kept: dict[int, str] = {}
    for place, passage in sorted(enumerate(passages), key=lambda pair: pair[1].rank):
        text = passage.text()
        if size(text) + 2 > room:
            # At most half of what is left, so that one long passage cannot crowd out all the others.
            share = room // 2 - size(passage.heading)
            text = (
                _Passage(0, passage.heading, clipped(passage.body, share)).text()
                if share > _LEAST_WORTH_SHOWING
                else ""
            )
        if text and size(text) + 2 <= room:
            kept[place] = text
            room -= size(text) + 2
    return [kept[place] for place in sorted(kept)]


def _objectives(contract: Contract) -> Iterator[str]:
    yield "## Objectives"
    yield inline(f"`{contract.name}`: {contract.title}")
    yield f"What must be true:\n\n{quoted(contract.interface)}"
    if contract.nl_description:
        yield quoted(contract.nl_description)
    if contract.criteria:
        yield "The work is also judged by these criteria:"
        yield "\n".join(f"- {inline(criterion)}" for criterion in contract.criteria)


def _action(name: str, moves: list[Move], gaps: list[str], may_split: bool) -> Iterator[str]:
    yield "## Action"
    yield (
        f"Do the work, and check it with {command('verify', name)}. Then record it with"
        f" {command('submit', name, '--notes', 'how, and why')}. If it builds on other contracts that it does not"
        " import yet, name all its imports with `--import`."
    )
    publish = command(
        "publish", "PART", "--serves", name, "--title", "...", "--interface", "...", "--acceptance", "..."
    )
    if may_split:
        yield (
            "If it is too big for one sitting, split it instead. For each of two or three parts, write a gate of its"
            f" own that fails today, and run {publish}. Write the code that joins them, then run"
            f" {command('submit', name, '--import', 'PART', '--import', 'OTHER')}. Others will build the parts."
        )
    else:
        yield "Do not split it: its parts would lie deeper than this project allows."
    yield f"If your approach fails, tell the next reader why: {command('abandon', name, '--reason', '...')}."
    if "ask" in moves:
        yield f"Move `ask`: {' '.join(gaps)} Ask for the files and contracts that you need: `b2m show NAME` gives one."
    if "blocked" in moves:
        give_up = command("abandon", name, "--blocked", "--reason", "...")
        yield f"Move `blocked`: if the contract cannot be met as written, do not work around it. Run {give_up}."
