"""The frame: the text that states a contract at the head of every prompt about it.

This gathers what the template needs, and cuts the Context to fit. The same map and files give the same bytes.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal

from msgspec import Struct, structs

from b2m.agents.prompts import macros, render
from b2m.core import waiting_tests
from b2m.core.checks import bounds, for_an_agent
from b2m.core.frontier import repairs
from b2m.core.gate_files import gate_files, holders
from b2m.core.judgement import current_judgement
from b2m.core.map import Map, Message, depth, history, may_be_revised_by_agents, open_question, served, unaddressed
from b2m.core.project import Project, Where
from b2m.core.records import NO_GATE, REPORT, Contract
from b2m.core.status import structural
from b2m.system.text import clipped, fenced, inline, quoted, size

BUDGET = 16_000
MAX_SKILL_BYTES = 100_000
_MOST_GATE_FILES = 20
_MOST_RELATED = 20
_LEAST_WORTH_SHOWING = 200
_LEAST_OF_EACH_FILE = 2000
_MOST_EARLIER = 10
_MOST_QUOTED_BYTES = 2000
_TURNED_DOWN = "An earlier {kind} was turned down: "

Move = Literal["ask", "blocked"]


class Frame(Struct, frozen=True):
    """A frame's text, and the moves that it offers an agent besides doing the work."""

    text: str
    moves: list[Move]


class Gaps(Struct, frozen=True):
    """What a frame lacks. `unexplained` are the names that only the criteria use."""

    missing_skills: list[str]
    cut_skills: list[str]
    unexplained: list[str]
    cut_context: bool = False


class Files(Struct, frozen=True):
    """What a frame tells of the project's files.

    `paths` are sorted, and hold at least the gate's. `skills` has the text of each skill, or None for one that is
    missing, and `gate` that of each gate file to show. `rough` is the patch of the contract's rough solution, if any.
    """

    paths: Sequence[str]
    skills: Mapping[str, str | None]
    gate: Mapping[str, str] = {}
    rough: str | None = None


def frame(dir: Where = None, *, name: str, budget: int = BUDGET) -> Frame:
    """A contract as a prompt. Only its Context is cut to keep it within `budget` bytes. Runs no gates."""
    return framed(Project.open(dir), name, budget)


def framed(project: Project, name: str, budget: int = BUDGET, only: str | None = None) -> Frame:
    """The frame of a contract in an open project.

    With `only`, it is for a judge, who sees that one criterion and nothing of the attempts.
    """
    map_ = project.followed_map
    contract = map_.live_contract(name)
    guidance = skills(project, contract)
    paths = project.files_matching(globs) if (globs := gate_files(contract).globs) else []
    if only:
        return frame_text(map_, structs.replace(contract, criteria=(only,)), Files(paths, guidance), None)
    pinned = reading_order(contract, paths)[:_MOST_GATE_FILES]
    gate = {path: text for path in pinned if (text := project.text(path, budget))}
    if tests := map_.waiting_tests.get(name):
        gate = waiting_tests.as_diffs(tests)
    patches = () if name in map_.in_play else map(project.layout.rough_path, reversed(map_.versions(name)))
    rough = next((path for path in patches if (project.root / path).is_file()), None)
    judged = current_judgement(project, name)
    return frame_text(
        map_, contract, Files(paths, guidance, gate, rough), judged.objections() if judged else [], budget
    )


def skills(project: Project, contract: Contract) -> dict[str, str | None]:
    """The text of each of a contract's skills, or None for one that is missing."""
    return {
        path: project.text(f"{path}/SKILL.md" if (project.root / path).is_dir() else path, MAX_SKILL_BYTES)
        for path in skills_of(project.map, contract)
    }


def skills_of(map_: Map, contract: Contract) -> list[str]:
    """The paths of a contract's guidance: the project's, then that of each contract above it, then its own."""
    inherited = (path for each in (*_above(map_, contract), contract) for path in each.skills)
    return list(dict.fromkeys([*map_.settings.skills, *inherited]))


def _above(map_: Map, contract: Contract) -> list[Contract]:
    """The contracts that one serves, at any distance, from the root down."""
    line = [contract.name]
    while (above := served(map_, line[0])) and above[0] not in line:
        line[:0] = above
    return [map_.contracts[name] for name in line[:-1]]


def reading_order(contract: Contract, paths: Sequence[str]) -> list[str]:
    """The gate's files among the sorted `paths`. Those that its command names come first, and in its order."""
    places = {path: contract.acceptance.find(path) for path in gate_files(contract).among(paths)}
    return sorted(places, key=lambda path: (places[path] < 0, places[path]))


def clipped_skills(skills: Mapping[str, str | None]) -> dict[str, str]:
    """The text to show of each skill that is not missing."""
    return {path: clipped(text, MAX_SKILL_BYTES) for path, text in skills.items() if text is not None}


def frame_text(
    map_: Map, contract: Contract, files: Files, objections: Sequence[str] | None, budget: int = BUDGET
) -> Frame:
    """The frame of a contract, with its Context cut to keep the whole within `budget` bytes.

    `objections` are the faults that a judge found in the work so far. If it is None, earlier attempts are left out too,
    and so is what a person said.
    """
    name, skills = contract.name, files.skills
    passages = list(surroundings(map_, contract))
    known = [contract.interface, *filter(None, skills.values()), *(passage.text() for passage in passages)]
    passages += () if objections is None else earlier_attempts(map_, name, objections)
    gaps = Gaps(
        missing_skills=[path for path, text in skills.items() if text is None],
        cut_skills=[path for path, text in skills.items() if size(text or "") > MAX_SKILL_BYTES],
        unexplained=list(_unexplained(contract.criteria, "\n".join(known))),
    )
    tried = any(attempt.dead_end for attempt in map_.attempts_ever(name))
    facts = _facts(map_, contract, files) | {
        "discussion": None if objections is None else discussion(map_, name),
        "stands_alone": not passages,
    }

    def assemble(shown: list[str]) -> Frame:
        moves: list[Move] = ["ask", "blocked"] if any(structs.astuple(gaps)) else ["blocked"] if tried else []
        return Frame(render("frame", **facts, passages=shown, gaps=gaps, moves=moves), moves)

    def room(shown: list[str]) -> int:
        return budget - size(assemble(shown).text)

    shown = [passage.text() for passage in passages]
    if passages and room(shown) < 0:
        gaps = structs.replace(gaps, cut_context=True)
        shown = fitted(passages, room([]))
    # The gate's files take what is left. They are in the checkout too, so cutting them is no gap.
    return assemble([*gate_texts(files.gate, room(shown)), *shown])


def _facts(map_: Map, contract: Contract, files: Files) -> dict[str, object]:
    """What the template needs, whatever the budget."""
    above, gate_paths = _above(map_, contract), reading_order(contract, files.paths)
    waiting, completion = map_.waiting_tests.get(contract.name), map_.completions.get(contract.name)
    # A split lands the tests as a frozen gate, which would freeze an older file with them.
    is_whole = contract.chore or completion or (waiting and not waiting_tests.are_in_new_files(waiting))
    may_revise = may_be_revised_by_agents(map_, contract.name)
    return {
        "contract": contract,
        "settings": map_.settings,
        "writes_report": REPORT in contract.acceptance and not completion,
        "held_out_above": [each.name for each in above if each.holdout],
        "gate_paths": gate_paths,
        "waiting_paths": list(waiting.files) if waiting else [],
        "brought": completion.tests if completion else (),
        "has_command": contract.acceptance != NO_GATE and not completion,
        "is_whole": bool(is_whole),
        "layout": map_.layout,
        "laws": [(law, bounds(law.at_least, law.at_most)) for law in map_.laws.values()],
        "skills": clipped_skills(files.skills),
        "rough": files.rough,
        "may_split": depth(map_, contract.name) < map_.settings.max_depth,
        "may_revise": may_revise,
        # A revision does not free the gate files that a contract above holds too.
        "shared_with_above": list(holders(above, sorted(gate_paths))) if may_revise else [],
    }


def _unexplained(criteria: Sequence[str], known: str) -> Iterator[str]:
    """The names in backticks that are no whole word of `known`. A call counts as its name, and an example as none."""
    spans = (span for criterion in criteria for span in re.findall(r"`([^`\n]+)`", criterion))
    for word in dict.fromkeys(span.partition("(")[0].strip() for span in spans):
        is_name = re.fullmatch(r"[\w.:/@$-]+", word) and any(map(str.isalpha, word))
        # ASCII, as some scripts put no space round a word.
        if is_name and not re.search(rf"(?!\B\w){re.escape(word)}(?<!\w\B)", known, re.ASCII):
            yield word


class Passage(Struct, frozen=True):
    """One entry of the Context. When the budget is short, the lowest `rank` is kept first."""

    rank: int
    heading: str
    body: str

    def text(self) -> str:
        return f"### {self.heading}\n\n{quoted(self.body)}".rstrip()


def surroundings(map_: Map, contract: Contract) -> Iterator[Passage]:
    """The contracts around this one: what it serves, builds on, must repair and replaces, and its relatives."""
    heading = macros("context")

    def headline(other: Contract) -> str:
        return inline(heading.headline(other, map_.in_play.get(other.name)))

    def interface(rank: int, role: Callable[[str], str], other: Contract) -> Passage:
        return Passage(rank, role(headline(other)), other.interface)

    name = contract.name
    versions = map_.versions(name)
    served = map_.contracts.get(map_.live_version(contract.serves) or "") if contract.serves else None
    if served:
        yield interface(3, heading.serves, served)
    needs = [*(other for version in versions for other in _imports(map_, version, name)), *contract.waits_for]
    usable = [live for live in dict.fromkeys(map(map_.live_version, needs)) if live in map_.contracts and live != name]
    yield from (interface(2, heading.builds_on, map_.contracts[other]) for other in usable)
    for repair in repairs(map_, name):
        yield Passage(0, heading.repair(repair), map_.deprecations[repair.deprecated].reason)
    for other in filter(map_.says_blocked, usable):
        dead_end = max(map_.attempts[other], key=lambda attempt: attempt.last_touched()).dead_end
        yield Passage(0, heading.blocked(other), dead_end.reason if dead_end else "")
    if earlier := map_.predecessors.get(name):
        yield Passage(1, heading.replaces(earlier), map_.deprecations[earlier].reason)

    shown = {*versions, *usable, *map_.deprecations, served.name if served else name}
    family = {*versions, *(map_.versions(served.name) if served else ())}
    related = {other.name: other for other in map_.contracts.values() if other.serves in family}
    named = [other for other in _named(map_, contract, related) if other not in shown]
    yield from (interface(2, heading.names, map_.contracts[other]) for other in named)
    rest = [other for other in related.values() if other.name not in shown and other.name not in named]
    rest.sort(key=lambda other: (other.serves not in versions, other.name not in map_.in_play))
    if rest:
        yield Passage(4, heading.related(), "\n".join(map(headline, rest[:_MOST_RELATED])))


def earlier_attempts(map_: Map, name: str, objections: Sequence[str]) -> Iterator[Passage]:
    """What has been tried, newest first."""
    heading = macros("context")
    if objections:
        yield Passage(1, heading.objections(), "\n".join(objections))
    attempts = map_.attempts_ever(name)[::-1]
    if files := next((attempt.files for attempt in attempts if attempt.files and not attempt.dead_end), None):
        yield Passage(1, inline(heading.work_so_far(files)), "")
    for attempt in attempts:
        if dead_end := attempt.dead_end:
            why = f"{dead_end.reason}\n{for_an_agent(dead_end.output)}"
            yield Passage(1, inline(heading.dead_end(attempt.key, dead_end.ref)), why)
        elif attempt.submission and attempt.submission.notes:
            yield Passage(3, inline(heading.notes(attempt.key)), attempt.submission.notes)
        if attempt.submission and attempt.submission.questions:
            yield Passage(1, heading.questions(), "\n".join(attempt.submission.questions))


def fitted(passages: list[Passage], room: int) -> list[str]:
    """The texts of as many passages as fit in `room` bytes, chosen by rank and given in their first order."""
    kept: dict[int, str] = {}
    for place, passage in sorted(enumerate(passages), key=lambda pair: pair[1].rank):
        text = passage.text()
        if size(text) + 2 > room:
            # At most half of what is left, so that one long passage cannot crowd out all the others.
            share = room // 2 - size(passage.heading)
            shortened = Passage(0, passage.heading, clipped(passage.body, share))
            text = shortened.text() if share > _LEAST_WORTH_SHOWING else ""
        if text and size(text) + 2 <= room:
            kept[place] = text
            room -= size(text) + 2
    return [kept[place] for place in sorted(kept)]


def gate_texts(texts: Mapping[str, str], room: int) -> Iterator[str]:
    """As much of the gate's files as fits in `room` bytes. Short ones stay whole, and the rest share what is left.

    Many scraps tell less than a few long parts, so the last of `texts` are left out until each has a fair share.
    """
    paths = [path for path in texts if "\0" not in texts[path]]
    while len(paths) > 1 and sum(min(size(texts[path]), _LEAST_OF_EACH_FILE) for path in paths) > room:
        paths.pop()
    paths.sort(key=lambda path: size(texts[path]))
    for done, path in enumerate(paths):
        heading, text = f"### {macros('context').gate_file(path)}\n\n", texts[path].strip("\n")
        share = room // (len(paths) - done) - size(heading) - (size(fenced(text)) - size(text)) - 2
        if share >= min(_LEAST_WORTH_SHOWING, size(text)):
            yield (shown := heading + fenced(clipped(text, share)))
            room -= size(shown) + 2


def _named(map_: Map, contract: Contract, related: Mapping[str, Contract]) -> list[str]:
    """The contracts that a statement names. Names are often plain words, so only a relative's counts unquoted."""
    text = "\n".join([contract.interface, contract.nl_description, *contract.criteria])
    words = (word.rstrip(".") for word in re.findall(r"[\w.-]+", text))
    names = [*re.findall(r"`([\w.-]+)`", text), *(word for word in words if word in related)]
    live = dict.fromkeys(map_.live_version(name) for name in names if name in map_.contracts)
    return [name for name in live if name and name in map_.contracts]


def _imports(map_: Map, version: str, name: str) -> Sequence[str]:
    """What a contract's submissions in play import or, for an earlier version, what its last one did."""
    if version == name or not map_.attempts.get(version):
        return map_.imports.get(version, ())
    return map_.attempts[version][-1].imports


def rejection(kind: str, objection: str, interface: str, dispute: str) -> str:
    """The feedback that turns held work down. Its branch goes, and the objection may make no sense without it."""
    text = _TURNED_DOWN.format(kind=kind) + objection
    if dispute:
        text += f"\n\nIt was held for this: {clipped(dispute, _MOST_QUOTED_BYTES)}"
    return f"{text}\n\nThat draft said: {clipped(interface, _MOST_QUOTED_BYTES)}" if interface else text


class Discussion(Struct, frozen=True):
    """What was said about a contract. `new` is the part of `shown` that is yet to be acted on."""

    shown: list[Message]
    new: Sequence[Message]
    draft_is_settled: bool
    awaits_answer: bool
    wants_rework: bool


def discussion(map_: Map, name: str) -> Discussion | None:
    """None if nothing was said."""
    said, new = history(map_, name), unaddressed(map_, name)
    if not said:
        return None
    turned_down = any(message.record.text.startswith(_TURNED_DOWN.format(kind="draft")) for message in new)
    return Discussion(
        shown=[message for message in said if message in new or message in said[-_MOST_EARLIER:]],
        new=new,
        draft_is_settled=turned_down and not map_.contracts[name].is_placeholder,
        awaits_answer=open_question(map_, name) is not None,
        wants_rework=bool(new) and name in structural(map_, map_.with_imports([name])).done(),
    )
