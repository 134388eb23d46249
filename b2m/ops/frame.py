"""`b2m frame`: the prompt that asks an agent to meet one contract."""

from msgspec import structs

from b2m.host.project import judgements
from b2m.host.project.project import Project, Where
from b2m.kernel.agents import frame as framing
from b2m.kernel.agents.frame import BUDGET, MAX_SKILL_BYTES, Frame


def frame(dir: Where = None, *, name: str, budget: int = BUDGET) -> Frame:
    """A contract as a prompt. Only its Context is cut to keep it within `budget` bytes. Runs no gates."""
    return framed(Project.open(dir), name, budget)


def framed(project: Project, name: str, budget: int = BUDGET, only: str | None = None) -> Frame:
    """The frame of a contract in an open project.

    With `only`, it is for a judge, who sees that one criterion and nothing of the attempts.
    """
    map_ = project.followed_map
    contract = map_.live_contract(name)
    skills = {
        path: project.text(f"{path}/SKILL.md" if (project.root / path).is_dir() else path, MAX_SKILL_BYTES)
        for path in contract.skills
    }
    if only:
        return framing.frame(map_, structs.replace(contract, criteria=(only,)), project.files, skills, None)
    judged = judgements.current(project, name)
    return framing.frame(map_, contract, project.files, skills, judged.objections() if judged else [], budget)
