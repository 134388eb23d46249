"""`b2m frame`: the prompt that asks an agent to meet one contract."""

from msgspec import structs

from b2m.host.project import judgements
from b2m.host.project.project import Project, Where
from b2m.kernel.agents import frame as framing
from b2m.kernel.agents.frame import BUDGET, MAX_SKILL_BYTES, Files, Frame
from b2m.kernel.gates.gate_files import gate_files
from b2m.kernel.records.paths import rough_path
from b2m.kernel.records.types import Contract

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
        return framing.frame(map_, structs.replace(contract, criteria=(only,)), Files(paths, guidance), None)
    pinned = framing.reading_order(contract, paths)[:_MOST_GATE_FILES]
    gate = {path: text for path in pinned if (text := project.text(path, budget))}
    patches = () if name in map_.in_play else map(rough_path, reversed(map_.versions(name)))
    rough = next((path for path in patches if (project.root / path).is_file()), None)
    judged = judgements.current(project, name)
    return framing.frame(
        map_, contract, Files(paths, guidance, gate, rough), judged.objections() if judged else [], budget
    )


def skills(project: Project, contract: Contract) -> dict[str, str | None]:
    """The text of each of a contract's skills, or None for one that is missing."""
    return {
        path: project.text(f"{path}/SKILL.md" if (project.root / path).is_dir() else path, MAX_SKILL_BYTES)
        for path in framing.skills_of(project.map, contract)
    }
