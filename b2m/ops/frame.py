"""`b2m frame`."""

from b2m.host.project import Project, Where
from b2m.kernel import frame as framing
from b2m.kernel.frame import BUDGET, MAX_SKILL_BYTES, Frame


def frame(dir: Where = None, *, name: str, budget: int = BUDGET) -> Frame:
    """A contract as a prompt. Only its Context is cut to keep it within `budget` bytes. Runs no gates."""
    project = Project.open(dir)
    contract = project.map.live_contract(name)
    skills = {
        path: project.text(path, MAX_SKILL_BYTES) or project.text(f"{path}/SKILL.md", MAX_SKILL_BYTES)
        for path in contract.skills
    }
    return framing.frame(project.map, name, project.files, skills, budget)
