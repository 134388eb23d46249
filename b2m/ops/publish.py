"""`b2m publish`: add a contract to the map."""

from collections.abc import Iterator

from b2m.host.checkouts.rough import Folder, Rough
from b2m.host.gates.gates import Gates
from b2m.host.project.project import Project, Where
from b2m.kernel.gates.checks import GateResult
from b2m.kernel.gates.gate_files import holders
from b2m.kernel.gates.loading import could_not_load
from b2m.kernel.map.map import Map
from b2m.kernel.messages.errors import Refusal, listed
from b2m.kernel.reading.similarity import similar
from b2m.kernel.records.codec import Fields
from b2m.kernel.records.paths import contract_path, rough_path
from b2m.kernel.records.types import Contract
from b2m.kernel.results import Published
from b2m.ops.shared.drafting import draft_contract, draft_warnings, existing_gate_files
from b2m.ops.shared.trying import try_gate


def publish(
    dir: Where = None, *, contract: Fields, already_met: bool = False, rough: Folder | None = None
) -> Published:
    """Write a new contract, given by its fields, after showing that its gate is red.

    `rough` is a folder of files with which the gate must pass. They are kept as a patch, for whoever builds it.
    """
    project = Project.open(dir)
    record, records = draft_contract(project, contract)
    if record.serves is not None:
        project.map.live_contract(record.serves)
    after = project.map_with(records)
    pinned = existing_gate_files(project, record)
    with Gates(project) as gates:
        result = gates.try_early(record)[record.name]
    if result.ok and not already_met:
        remedy = "Make it test what is missing. If the work really exists already, pass --already-met."
        raise Refusal(f'The gate of "{record.name}" already passes, so it would prove nothing.', remedy)
    tried, files = None, dict(records)
    if rough is not None:
        solution = Rough(project, rough)
        tried = try_gate(project, record, solution)
        files |= {rough_path(record.name): solution.patch()} if solution.changes else {}

    with project.locked() as current:
        draft_contract(current, contract)
        current.map_with(records)
        current.write(files)
    return Published(
        name=record.name,
        file=contract_path(record.name),
        serves=record.serves,
        gate=result,
        gate_files=pinned,
        similar=similar(project.map, record),
        warnings=[*draft_warnings(after, record.name), *_warnings(project.map, record, pinned, tried or result)],
        loaded=not could_not_load(result),
        tried=tried,
    )


def _warnings(map_: Map, contract: Contract, pinned: list[str], result: GateResult) -> Iterator[str]:
    if not pinned:
        yield f"Nothing freezes its tests. List them as `gate` in {contract_path(contract.name)}."
    if result.exit_code in (126, 127) or result.timed_out:
        yield "The gate is red because it timed out or could not run. Check that it can pass at all."
    if shared := holders(map_.live.values(), pinned):
        names = listed(
            sorted({other.name for others in shared.values() for other in others if isinstance(other, Contract)})
        )
        files = f"file {next(iter(shared))}" if len(shared) == 1 else f"files {listed(sorted(shared), 3)}"
        yield f"It shares the gate {files} with {names}: a change there takes a revision of each that has the file."
