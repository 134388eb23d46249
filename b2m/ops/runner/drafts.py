"""What a draft turn amounts to: a red gate for a ticket, with a model's read-back of it."""

from pathlib import Path

from msgspec import structs

from b2m.host.checkouts.workspace import Workspace
from b2m.host.gates.gates import Gates
from b2m.host.gates.holdout import unfiltered
from b2m.host.models import meter, models
from b2m.host.project import holdout
from b2m.host.project.base import diff_since
from b2m.host.project.project import Project
from b2m.kernel.agents import drafts
from b2m.kernel.agents.drafts import ReadBack
from b2m.kernel.gates.checks import check_of
from b2m.kernel.gates.gate_files import gate_files
from b2m.kernel.gates.holdout import named_paths
from b2m.kernel.gates.loading import could_not_load, found_no_test
from b2m.kernel.judging.judgement import ANSWER_SCHEMA, MAX_WORK_BYTES, vote
from b2m.kernel.messages.errors import Refusal, command, listed
from b2m.kernel.messages.quoting import inline, printable
from b2m.kernel.records import codec
from b2m.kernel.records.paths import contract_path
from b2m.kernel.records.types import HOLDOUT, Contract
from b2m.kernel.runs.jobs import Job, NeedsPerson, Ready, Result, rejection
from b2m.ops.check_immutability import compare

_UNLOADED = "Its gate fails before any test runs, which is fine if it only imports what is yet to be built."
_NO_HELD_OUT_TEST = (
    "Its held-out command finds no test to run, so no work could pass it. Run it yourself first:"
    f" a runner may have to be told to look in ${HOLDOUT}."
)


def private_folder(source: Project, job: Job) -> Path | None:
    """Where a draft's held-out tests go. It is an attempt's own, so its agent can neither read nor replace others."""
    top = holdout.folder_for(source)
    return top / _private_name(job) if top else None


def appraise_draft(space: Workspace, job: Job, commit: str, trusted: bool) -> Result | None:
    """None if the agent gave up, which is then taken as in any attempt."""
    scratch, name, path = space.scratch, job.contract, contract_path(job.contract)
    project = scratch.ready(commit)
    diff = diff_since(project, job.base, within=commit)
    if any(diff.changed("dead-end")):
        return None
    if errors := project.errors() or list(drafts.faults(diff, name)):
        return rejection(errors, commit)

    folder, ticket, changed = private_folder(scratch.source, job), diff.before.contracts[name], list(diff.changes)
    fields = drafts.merged(
        diff.base_records.fields(path), project.records.fields(path), _private_name(job) if folder else None
    )
    project.write({path: codec.encode(fields)})
    project = space.project()
    contract, diff = project.map.contract(name), diff_since(project, job.base, within=commit)
    if errors := compare(project, diff, job.base, allow_amendments=False, by_agent=True).errors or project.errors():
        return rejection(errors, commit)
    if (top := holdout.folder_for(scratch.source)) and (absent := _absent(top, contract)):
        return rejection(
            [f"Its held-out command names {listed(absent)}, which it did not write in ${HOLDOUT}."], commit
        )
    with Gates(project) as gates:
        result = gates.try_early(contract)[name]
    if result.ok:
        remedy = f"Make it test what is missing or, if nothing is, say so with {command('ask', name, '...')}."
        return rejection([f"The drafted gate already passes, so it would prove nothing. {remedy}"], commit)
    doubts = [_UNLOADED if could_not_load(result) else None]
    if top and folder and contract.holdout != ticket.holdout:
        # Nobody has read this command yet, so it sees no tests but its own.
        held_out = unfiltered(project, top, folder, {name: check_of(contract, project.map.settings)})[name]
        if found_no_test(held_out):
            return rejection([_NO_HELD_OUT_TEST], commit)
        doubts.append(drafts.held_out_doubt(str(contract.holdout), result, held_out))

    files = gate_files(contract).among(project.files)
    gate = {file: text for file in files if (text := project.text(file, MAX_WORK_BYTES)) is not None}
    settings = diff.before.settings.model
    read = (
        _read_back(scratch.ready(job.base), ticket, contract, gate) if settings.command or settings.url else ReadBack()
    )
    scratch.at(commit).write({path: codec.encode(fields)})
    commit = scratch.commit_files(job.base, f"Draft of {name}\n\n{printable(read.demands)}", changed)
    space.publish(commit)
    if trusted and not read.miss:
        return Ready(commit=commit, detail="it is stated", states=True)
    detail = " ".join(filter(None, ["Its draft is ready to read.", read.miss, *doubts]))
    return NeedsPerson(commit=commit, detail=detail)


def _private_name(job: Job) -> str:
    """An attempt that goes on from another shares its branch, and so this too."""
    return f"{drafts.PRIVATE}/{'-'.join(job.branch.split('/')[1:])}"


def _absent(top: Path, contract: Contract) -> list[str]:
    return [Path(path).name for path in named_paths(contract.holdout or "") if not (top / path).exists()]


def _read_back(base: Project, ticket: Contract, contract: Contract, gate: dict[str, str]) -> ReadBack:
    """The model is the base's. If it gives no clear answer, that counts as a miss, so that a person decides."""
    read = ReadBack()
    try:
        model = models.choose(base.map.settings.model, None, base)
        model.on_call = meter.about(ticket.name)
        [answer] = model.ask([drafts.blind_question(contract, gate)], drafts.DEMANDS_SCHEMA)
        if not (demanded := drafts.demands(answer)):
            return ReadBack(miss="The model gave no read-back.")
        read = ReadBack(demanded)
        [answer] = model.ask([drafts.match_question(ticket, demanded)], ANSWER_SCHEMA)
    except Refusal as refusal:
        return structs.replace(read, miss=f"The read-back failed: {inline(refusal.message)}")
    if (verdict := vote(answer)) and verdict.passed:
        return read
    why = inline(verdict.reason) if verdict else "the model gave no verdict."
    return structs.replace(read, miss=f"The read-back misses the ticket: {why}")
