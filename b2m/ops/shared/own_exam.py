"""A contract that an agent states must be red without its work. Once it has a submission, `hollow` shows that."""

from b2m.host.checkouts.scratch import tidy, without
from b2m.host.gates.gates import Gates
from b2m.host.project.project import Project
from b2m.kernel.gates.gate_files import holders
from b2m.kernel.guard.diff import Diff
from b2m.kernel.guard.exam import stated_by_agents
from b2m.kernel.guard.test_side import TestSide
from b2m.kernel.guard.weakness import work_of
from b2m.kernel.messages.errors import Problem
from b2m.kernel.records.paths import contract_path, kind_at
from b2m.kernel.records.types import Contract
from b2m.kernel.revision import starting_point


def unsubmitted(diff: Diff) -> list[Contract]:
    """What agents state in a change, and submit nothing to."""
    return [contract for contract in stated_by_agents(diff) if contract.name not in diff.after.in_play]


def never_red(scratch: Project, diff: Diff) -> list[Problem]:
    """An amendment for each of those whose gate passes in a scratch checkout of the change, which is set up."""
    problems = []
    for contract in unsubmitted(diff):
        with without(scratch, _work(scratch, diff, contract.name)), tidy(scratch), Gates(scratch) as gates:
            passes = gates.try_early(contract)[contract.name].ok
        if passes:
            remedy = "Make it test what is missing or, if this change has the work, submit that."
            message = f"its gate passes without any work, so it would prove nothing. {remedy}"
            problems.append(Problem(contract_path(contract.name), message))
    return problems


def _work(scratch: Project, diff: Diff, name: str) -> list[str]:
    """A new part has none yet. A successor has that of its earlier versions, and whatever the change adds to it."""
    map_ = scratch.followed_map
    if map_.predecessors.get(name) not in diff.before.contracts:
        return []
    earlier = starting_point(map_, name)
    files = {path for path in scratch.files if path in diff.changes and not kind_at(path)}
    files.update(work_of(map_, scratch.follow(earlier), scratch.files) if earlier else ())
    side, gates = TestSide(diff.before), holders(map_.contracts.values(), sorted(files))
    return sorted(path for path in files if path not in side and path not in gates)
