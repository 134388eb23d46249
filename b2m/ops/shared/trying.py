"""`--try DIR`: showing that a gate can pass, before anyone is paid to make it."""

from msgspec import structs

from b2m.host.checkouts.rough import Rough
from b2m.host.gates.gates import Gates
from b2m.host.project.project import Project
from b2m.kernel.gates.checks import GateResult
from b2m.kernel.gates.gate_files import gate_files
from b2m.kernel.messages.errors import Refusal, listed
from b2m.kernel.records.paths import kind_at
from b2m.kernel.records.types import Contract


def try_gate(project: Project, contract: Contract, rough: Rough) -> GateResult:
    """The gate's pass with the rough solution in place. Refuses if there is none."""
    if checks := [*gate_files(contract).among(sorted(rough.changes)), *filter(kind_at, rough.changes)]:
        cause = f"The rough solution would replace {listed(checks)}, so it would show nothing about the gate."
        raise Refusal(cause, "Keep gate files and records out of it.")
    if rough.folder.is_relative_to(project.root):
        inside = f"{rough.folder.relative_to(project.root).as_posix()}/"
        if any(path.startswith(inside) for path in project.files):
            raise Refusal(f"{inside} is in the project, and would be committed.", "Move it outside, as to `mktemp -d`.")
    # A rough solution may well fail the held-out tests, and still show that the gate can pass.
    visible = structs.replace(contract, holdout=None)
    with rough.laid_over() as copy, Gates(copy) as gates:
        result = gates.try_early(visible)[contract.name]
    if not result.ok:
        cause = f'The gate of "{contract.name}" fails with the rough solution too, so nothing was recorded.'
        raise Refusal(cause, f"Mend whichever is wrong, and try again.\n{result.output}")
    return result
