"""What sets a scratch checkout apart from a person's own."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from b2m.host.git.repository import MEMOS, Repository

if TYPE_CHECKING:
    from b2m.host.project.project import Project
    from b2m.host.sandbox.sandbox import Sandbox

# An agent's clones are kept apart from those that give verdicts. A `temporary` one is not kept warm.
Role = Literal["agent", "check", "temporary"]


class Isolation(Struct, frozen=True):
    """`source` is the person's project, and `slot` the folder that b2m keeps for this clone, named by its number.

    `clone` is its repository. A search for that could find a `.git` that an agent has made in the project's folder.
    """

    source: "Project"
    role: Role
    slot: Path
    clone: Repository
    port: int | None
    sandbox: "Sandbox | None" = None

    @property
    def memos(self) -> Path:
        """Where b2m keeps what it has read from the clone. They outlast its `.git`, which is made anew for each use."""
        return self.clone.memos if self.role == "temporary" else self.slot / MEMOS

    def variables(self) -> dict[str, str]:
        return {"B2M_SLOT": self.slot.name} | ({"B2M_PORT": str(self.port)} if self.port else {})
