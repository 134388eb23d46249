"""One attempt at one contract, from a job to its result."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal

from msgspec import Struct, field, structs

from b2m.host.agents.agent import Agent
from b2m.host.agents.journal import attempt_folder
from b2m.host.checkouts.workspace import Workspace, workspace
from b2m.host.clones.keeping import SUBMODULE_WORK, Unsaved
from b2m.host.project.project import Project
from b2m.kernel.agents import drafts
from b2m.kernel.messages.failures import failure_of
from b2m.kernel.programs.presets import Profile
from b2m.kernel.runs import events
from b2m.kernel.runs.jobs import Exit, Fault, Job, Limits, Rejected, Result, rejection
from b2m.ops.frame import frame, skills
from b2m.ops.runner import prompts
from b2m.ops.runner.appraisal import appraise, bare_submit, is_stray
from b2m.ops.runner.desks import Desks
from b2m.ops.runner.drafts import appraise_draft, private_folder
from b2m.ops.runner.questions import question_in
from b2m.ops.runner.resuming import refresh_records


class Crew(Struct, frozen=True):
    """What all the attempts of one run share. `logs` is the run's folder, and `tell` brings news to its loop.

    `building` has the contract of each attempt under way, by its job's id.
    """

    project: Project
    agents: Mapping[str, Profile]
    limits: Limits
    logs: Path
    tell: Callable[[events.Event], None]
    building: dict[str, str] = {}
    desks: Desks = field(default_factory=Desks)


def attempt(crew: Crew, job: Job) -> Result:
    """Whatever goes wrong in it is this attempt's result, and no other's concern."""
    logs = attempt_folder(crew.logs, job)
    crew.building[job.id] = job.contract
    try:
        crew.desks.take()
        with workspace(crew.project, job.base, job.branch, logs) as space:
            return _work(crew, job, space, logs)
    except Exception as error:
        kept = crew.project.require_repository().commit(f"refs/heads/{job.branch}")
        cause: Literal["unsaved", "error"] = "unsaved" if isinstance(error, Unsaved) else "error"
        return Fault(cause=cause, detail="\n".join(failure_of(error).errors), commit=kept)
    finally:
        crew.desks.leave()
        del crew.building[job.id]


def _work(crew: Crew, job: Job, space: Workspace, logs: Path) -> Result:
    if job.try_bare and (ready := bare_submit(space, job)):
        return ready
    if not job.calls and not job.exit:
        return Fault(cause="no-call")
    logs.mkdir(parents=True, exist_ok=True)
    notes = list(prompts.earlier_work(space.resume(job.resume), job.note)) if job.resume else []
    if job.resume and not job.exit:
        refresh_records(space, job)
    before = space.tree() if job.resume and not job.exit else None
    preset = None if job.exit else crew.agents[job.agent].preset
    with space.keeping(f"Work on {job.contract}", but=preset.leaves if preset else ()):
        exit = job.exit or _call(crew, job, space, logs, notes)
        crew.desks.take()
    commit = space.kept
    if commit and (question := question_in(space, job, commit)):
        return question
    if exit.is_limit:
        return Fault(cause="limit", detail=f"the agent says to try later: {exit.words}", commit=commit)
    if exit.is_turned_away:
        return Fault(cause="key", detail=f"the agent's key was refused: {exit.words}", commit=commit)
    if not commit:
        return _without_work(crew, exit, space, logs)
    unchanged = before is not None and space.tree_of(commit) == before
    drafted = appraise_draft(space, job, commit, crew.limits.trust_drafts) if job.drafts else None
    result = drafted or appraise(space, job, commit, crew.limits.allow_revise)
    if not isinstance(result, Rejected) or result.outcome == "gave-up":
        return result
    if not exit.is_crash:
        return structs.replace(result, doubt="idle") if unchanged or job.may_be_idle else result
    if unchanged or is_stray(space, job, commit):
        return Fault(cause="crash", detail=f"the agent exited {exit.code}: {exit.words}", commit=commit)
    return structs.replace(result, doubt="crash")


def _call(crew: Crew, job: Job, space: Workspace, logs: Path, notes: list[str]) -> Exit:
    project = space.project() if job.resume else space.untouched
    agent = Agent(crew.agents[job.agent], crew.limits.agent_timeout, project, job, logs, crew.tell)
    if job.drafts:
        return _draft(crew, job, project, agent, notes)
    others = set(crew.building.copy().values()) - {job.contract}
    failing = prompts.failing_gate(project.map, job.contract, job.failure) if job.reason == "gate-failed" else ()
    notes = [*failing, *notes, *prompts.others_at_work(project.map, others)]
    framed, exit = frame(project, name=job.contract), None
    crew.desks.leave()
    if job.calls > 1 and not job.conversation and (crew.limits.read_turn or "ask" in framed.moves):
        exit, answer = agent.turn("read", prompts.for_reading(framed.text))
        notes = [*prompts.readings(space.project(), answer), *notes]
    if not (exit and exit.is_turned_away):
        exit, _ = agent.turn("work", prompts.for_work(framed.text, notes), job.conversation)
    crew.tell(events.Returned(job.id, exit, time=time.time()))
    return exit


def _draft(crew: Crew, job: Job, project: Project, agent: Agent, notes: list[str]) -> Exit:
    ticket = project.map.contract(job.contract)
    if folder := None if ticket.holdout else private_folder(crew.project, job):
        folder.mkdir(parents=True, exist_ok=True)
        agent.lend(folder)
    prompt = drafts.brief(project.followed_map, ticket, skills(project, ticket), folder is not None)
    crew.desks.leave()
    exit, _ = agent.turn("draft", "\n".join([prompt, *notes]), job.conversation)
    crew.tell(events.Returned(job.id, exit, time=time.time()))
    return exit


def _without_work(crew: Crew, exit: Exit, space: Workspace, logs: Path) -> Result:
    if not space.has_files():
        return Fault(cause="crash", detail="the agent deleted its own checkout")
    if (logs / SUBMODULE_WORK).exists():
        return rejection([f"Work inside a submodule cannot land. The run's logs keep it as {SUBMODULE_WORK}."], None)
    if exit.is_crash:
        return Fault(cause="crash", detail=f"the agent exited {exit.code} and changed nothing: {exit.words}")
    how = f" in {crew.limits.agent_timeout:g} s, and was stopped" if exit.timed_out else ", or nothing that git can see"
    return structs.replace(rejection([f"The agent changed nothing{how}."], None), doubt="idle")
