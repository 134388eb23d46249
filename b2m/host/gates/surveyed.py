"""A project whose gates are run elsewhere, so that any op can read it at once."""

from collections.abc import Container, Mapping
from typing import cast

from b2m.host.project.project import Project
from b2m.kernel import status
from b2m.kernel.gates.checks import GateResult
from b2m.kernel.status import Standing, Verdict

# No finished pass gives this verdict, so the kernel does not know it.
PENDING = cast(Verdict, "PENDING")
_AWAITED = GateResult(ok=False, cached=False, timed_out=False, exit_code=None, seconds=0, output="")


class Surveyed(Project):
    """A project with the results that its gates and laws have given so far. `Gates` answers from those."""

    def __init__(self, project: Project, gates: Mapping[str, GateResult], laws: Mapping[str, GateResult]) -> None:
        super().__init__(project.root, project.isolated)
        self.index, self.map, self.repository = project.index, project.map, project.repository
        self.gates, self.laws = dict(gates), dict(laws)

    def standing(self, scope: Container[str] | None = None) -> Standing:
        """A gate with no result yet has not passed, and has not failed either."""
        standing = status.derive(self.map, lambda name: self.gates.get(name, _AWAITED).ok, scope)
        awaited = (attempt.key for name in standing.failed - self.gates.keys() for attempt in self.map.in_play[name])
        pending = {key: PENDING for key in awaited if standing.verdicts[key] == "GATE_FAILED"}
        return Standing(standing.status, standing.verdicts | pending, standing.failed & self.gates.keys())

    def law(self, id: str) -> GateResult:
        return self.laws.get(id, _AWAITED)
