"""The frame: the text that states a contract at the head of every prompt about it.

The same map and files give the same bytes.
"""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from msgspec import Struct, structs

from b2m.agents import context
from b2m.agents.context import feedback_paragraphs, offer_of_a_question
from b2m.core.gate_files import gate_files, holders
from b2m.core.judgement import current_judgement
from b2m.core.map import Map, depth, may_be_revised_by_agents, served
from b2m.core.project import Project, Where
from b2m.core.records import REPORT, Contract, rough_path
from b2m.gates.laws import bounds
from b2m.system.errors import command, listed
from b2m.system.text import clipped, fenced, inline, quoted, size

BUDGET = 16_000
MAX_SKILL_BYTES = 100_000

Move = Literal["ask", "blocked"]

_SPLIT = """\
Do not split work that fits one sitting: each part costs another agent's time. If it does not fit, split it in two or
three parts, which others will build:

1. Give each part a gate of its own that fails today: a new file of tests, or a command that runs only some of this
   gate's. In a folder outside the project, write a rough solution: just the files that it needs, at their paths in the
   project. For a part that is too big even for that, leave out `--try`, here and in step 4.
2. `b2m publish PART --serves {name} --title '...' --interface '...' --acceptance '...' --try FOLDER`. Add
   `--needs OTHER` if it builds on another part, and publish that one first. The interface is all that its builder is
   told, so name its files and functions. This prompt's skills reach the builder too: do not repeat them.
3. Write the code that joins the parts, but not the parts.
4. `b2m submit {name} --import PART --import OTHER --try FOLDER`, where FOLDER holds all the rough solutions."""


class Frame(Struct, frozen=True):
    """A frame's text, and the moves that it offers an agent besides doing the work."""

    text: str
    moves: list[Move]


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


def skill_texts(skills: Mapping[str, str | None]) -> Iterator[str]:
    """A paragraph for each skill that is not missing."""
    for path, text in skills.items():
        if text is not None:
            yield f"Follow the skill {inline(path)}:\n\n{fenced(clipped(text, MAX_SKILL_BYTES))}"


def frame_text(
    map_: Map, contract: Contract, files: Files, objections: Sequence[str] | None, budget: int = BUDGET
) -> Frame:
    """The frame of a contract, with its Context cut to keep the whole within `budget` bytes.

    `objections` are the faults that a judge found in the work so far. If it is None, earlier attempts are left out too,
    and so is what a person said.
    """
    name, skills = contract.name, files.skills
    gaps = [f"The skill {path} is missing." for path, text in skills.items() if text is None]
    gaps += [f"The skill {path} was cut." for path, text in skills.items() if size(text or "") > MAX_SKILL_BYTES]
    passages = list(context.surroundings(map_, contract))
    known = [contract.interface, *filter(None, skills.values()), *(passage.text() for passage in passages)]
    passages += () if objections is None else context.earlier_attempts(map_, name, objections)
    if unexplained := [f"`{word}`" for word in _unexplained(contract.criteria, "\n".join(known))]:
        gaps.append(f"The criteria name {listed(unexplained)}, which nothing here explains.")
    tried = any(attempt.dead_end for attempt in map_.attempts_ever(name))
    head = () if objections is None else feedback_paragraphs(map_, name)
    constraints = "\n\n".join([*head, *_constraints(map_, contract, files.paths, skills)])
    objectives = "\n\n".join(_objectives(contract))

    def assemble(shown: list[str]) -> Frame:
        moves: list[Move] = ["ask", "blocked"] if gaps else ["blocked"] if tried else []
        action = "\n\n".join([*_action(map_, contract, files), *_moves(name, moves, gaps)])
        return Frame("\n\n".join([constraints, "## Context", *shown, objectives, action]) + "\n", moves)

    def room(shown: list[str]) -> int:
        return budget - size(assemble(shown).text)

    shown = [passage.text() for passage in passages] or ["Nothing else on the map bears on it."]
    if passages and room(shown) < 0:
        gaps.append("The Context was cut to fit.")
        shown = context.fitted(passages, room([]))
    # The gate's files take what is left. They are in the checkout too, so cutting them is no gap.
    return assemble([*context.gate_texts(files.gate, room(shown)), *shown])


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
    elif examined := [f"`{each.name}`" for each in _above(map_, contract) if each.holdout]:
        rules.append(f"It is a part of {listed(examined)}, whose held-out tests will try your work on other cases.")
    if contract.env:
        rules.append(f"The toolchain is: {inline(contract.env)}.")
    if pinned := reading_order(contract, files):
        rules.append(f"Read the gate's files, and do not change them: {inline(listed(pinned, 20))}.")
    if suite := map_.settings.suite:
        rules.append(
            f"The project's own tests run before your work is merged: `{inline(suite.command)}`. Each that passes today"
            " must still pass as it is written today, and so must any that you add. Try that with"
            ' `b2m verify --base "${B2M_BASE:-HEAD}"`. Only where a test demands what the contract rules out, change'
            " that test and say so in your notes: the work then waits for a person's consent."
        )
    if protected := map_.settings.protected:
        rules.append(f"Do not add, change or delete these protected paths: {', '.join(protected)}.")
    rules.append("Do not edit other gates, or what is already in contracts/, impl/ and laws/. Such work is refused.")
    rules.append("Meet the interface, not just the tests: no hard-coded answers, no skips, no early exit.")
    rules.append(offer_of_a_question(contract.name))
    rules.append(
        f"Leave no secrets, no links out of the repository, and no file over {map_.settings.max_file_mb:g} MB."
    )
    for law in map_.laws.values():
        bound = f", {bounds(law.at_least, law.at_most)}" if law.is_measured else ""
        rules.append(
            f"The law `{law.id}` must hold: {inline(law.statement)} (checked by `{inline(law.check)}`{bound})."
        )
    yield "\n".join(f"- {rule}" for rule in rules)
    yield from skill_texts(skills)


def _objectives(contract: Contract) -> Iterator[str]:
    yield "## Objectives"
    yield inline(f"`{contract.name}`: {contract.title}")
    yield f"What must be true:\n\n{quoted(contract.interface)}"
    if contract.nl_description:
        yield quoted(contract.nl_description)
    if contract.criteria:
        yield "The work is also judged by these criteria:"
        yield "\n".join(f"- {inline(criterion)}" for criterion in contract.criteria)


def _action(map_: Map, contract: Contract, files: Files) -> Iterator[str]:
    name, rough = contract.name, files.rough
    yield "## Action"
    if rough:
        yield (
            "A rough solution passed the gate when it was published. Start from it, and make it meet the whole"
            f" interface: `git apply {shlex.quote(rough)}`."
        )
    yield (
        f"Do the work, and check it with {command('verify', name)}. Then record it with"
        f" {command('submit', name, '--notes', 'how, and why')}. If it builds on other contracts that it does not"
        " import yet, name all its imports with `--import`. An import need not be built yet: if the gate fails only"
        " for want of it, submit all the same, and the gate waits."
    )
    if depth(map_, name) < map_.settings.max_depth:
        yield _SPLIT.format(name=shlex.quote(name))
    else:
        yield "Do not split it: its parts would lie deeper than this project allows."
    if may_be_revised_by_agents(map_, name):
        yield _offer_of_a_revision(map_, contract, files.paths)
    yield f"If your approach fails, tell the next reader why: {command('abandon', name, '--reason', '...')}."


def _offer_of_a_revision(map_: Map, contract: Contract, paths: Sequence[str]) -> str:
    """A revision does not free the gate files that a contract above holds too."""
    revise = command("revise", contract.name, "--reason", "...")
    shared = list(holders(_above(map_, contract), gate_files(contract).among(paths)))
    but = f" A contract above it also has {inline(listed(shared, 3))}: leave that as it is, and write new files."
    return (
        "An agent stated this contract, so its gate may be wrong. If it is wrong, and not merely hard, mend its"
        f" files and run {revise}, with `--set FIELD=VALUE` for any field that changes.{but if shared else ''} Then"
        " meet the successor."
    )


def _moves(name: str, moves: list[Move], gaps: list[str]) -> Iterator[str]:
    if "ask" in moves:
        yield f"Move `ask`: {' '.join(gaps)} Ask for the files and contracts that you need: `b2m show NAME` gives one."
    if "blocked" in moves:
        give_up = command("abandon", name, "--blocked", "--reason", "...")
        yield f"Move `blocked`: if the contract cannot be met as written, do not work around it. Run {give_up}."


_MOST_GATE_FILES = 20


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
