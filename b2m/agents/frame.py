"""The frame: the text that states a contract at the head of every prompt about it.

The same map and files give the same bytes.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from msgspec import Struct, structs

from b2m.agents import context
from b2m.agents.prompts import render
from b2m.core.gate_files import gate_files, holders
from b2m.core.judgement import current_judgement
from b2m.core.map import Map, depth, may_be_revised_by_agents, served
from b2m.core.project import Project, Where
from b2m.core.records import REPORT, Contract, rough_path
from b2m.gates.laws import bounds
from b2m.system.text import clipped, size

BUDGET = 16_000
MAX_SKILL_BYTES = 100_000
_MOST_GATE_FILES = 20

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
    passages = list(context.surroundings(map_, contract))
    known = [contract.interface, *filter(None, skills.values()), *(passage.text() for passage in passages)]
    passages += () if objections is None else context.earlier_attempts(map_, name, objections)
    gaps = Gaps(
        missing_skills=[path for path, text in skills.items() if text is None],
        cut_skills=[path for path, text in skills.items() if size(text or "") > MAX_SKILL_BYTES],
        unexplained=list(_unexplained(contract.criteria, "\n".join(known))),
    )
    tried = any(attempt.dead_end for attempt in map_.attempts_ever(name))
    facts = _facts(map_, contract, files) | {
        "discussion": None if objections is None else context.discussion(map_, name),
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
        shown = context.fitted(passages, room([]))
    # The gate's files take what is left. They are in the checkout too, so cutting them is no gap.
    return assemble([*context.gate_texts(files.gate, room(shown)), *shown])


def _facts(map_: Map, contract: Contract, files: Files) -> dict[str, object]:
    """What the template needs, whatever the budget."""
    above, gate_paths = _above(map_, contract), reading_order(contract, files.paths)
    may_revise = may_be_revised_by_agents(map_, contract.name)
    return {
        "contract": contract,
        "settings": map_.settings,
        "writes_report": REPORT in contract.acceptance,
        "held_out_above": [each.name for each in above if each.holdout],
        "gate_paths": gate_paths,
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
    paths = project.files if gate_files(contract).globs else []
    if only:
        return frame_text(map_, structs.replace(contract, criteria=(only,)), Files(paths, guidance), None)
    pinned = reading_order(contract, paths)[:_MOST_GATE_FILES]
    gate = {path: text for path in pinned if (text := project.text(path, budget))}
    patches = () if name in map_.in_play else map(rough_path, reversed(map_.versions(name)))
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
