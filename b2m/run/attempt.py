"""One attempt at one contract, from a job to its result."""

import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal, TypeVar

from msgspec import Struct, field, structs

from b2m.agents.frame import BUDGET, frame
from b2m.agents.presets import Profile
from b2m.agents.prompts import render
from b2m.checkout.commits import LeftOut
from b2m.checkout.keeping import SUBMODULE_WORK, Unsaved
from b2m.checkout.workspace import Workspace, workspace
from b2m.core import codec
from b2m.core.challenge import FINDINGS
from b2m.core.project import Project
from b2m.core.records import HOLDOUT, moment
from b2m.queue.history import recent_subjects
from b2m.run import challenge, drafts, events, unpacking
from b2m.run.appraisal import appraise, bare_submit, is_stray, standing_consent
from b2m.run.call import Agent
from b2m.run.cpu_limiter import CpuLimiter
from b2m.run.drafts import appraise_draft, private_folder
from b2m.run.jobs import (
    Asks,
    Build,
    Challenge,
    Draft,
    Exit,
    Fault,
    Job,
    Limits,
    Ready,
    Recheck,
    Rejected,
    Result,
    Submit,
    is_drafting,
    rejection,
    step_of,
)
from b2m.run.journal import attempt_folder
from b2m.system.errors import failure_of, listed
from b2m.system.text import clipped


def refresh_records(space: Workspace, job: Job) -> None:
    """A question goes, with the records that it overruled, so that it is not asked again.

    A submission stops listing the files that newer work has removed, as it would be refused for them.
    """
    own, project = new_records(space, job, space.tree()), space.project()
    if any(project.layout.kind_at(path) == "question" for path in own):
        for path in own:
            (project.root / path).unlink()
        return
    for path in project.records.submissions.keys() & own:
        files = project.records.submissions[path].files
        if len(present := [file for file in files if os.path.lexists(project.root / file)]) < len(files):
            project.write({path: codec.encode(project.records.fields(path) | {"files": present})})


def new_records(space: Workspace, job: Job, tree: str) -> list[str]:
    """The paths of the records that a tree adds to the contract's folder."""
    project = space.project()
    added = project.require_repository().added(job.base, tree, f"{project.layout.impl}/{job.contract}")
    return list(filter(project.layout.kind_at, added))


def question_in(space: Workspace, job: Job, commit: str) -> Asks | None:
    """What the agent asked about its contract, unless it went on to submit. `commit` holds the workspace's files."""
    own, layout = new_records(space, job, commit), space.project().layout
    if not any(layout.kind_at(path) == "question" for path in own):
        return None
    project = space.project()
    records = project.records
    changed = project.require_repository().changed(job.base, commit)
    submitted = [moment(records.submissions[path].created) for path in own if path in records.submissions]
    asked = (records.questions[path] for path in own if path in records.questions)
    texts = [each.text for each in asked if all(time <= moment(each.created) for time in submitted)]
    return Asks(detail="\n\n".join(texts), commit=commit, has_work=len(changed) > len(own)) if texts else None


_MOST_READINGS = 20


class EarlierWork(Struct, frozen=True):
    """What an attempt goes on from: what of it clashed, and why it did not pass."""

    left_out: LeftOut | None
    note: str


class Reading(Struct, frozen=True):
    """The text of a file, or the interface of a contract."""

    name: str
    text: str
    is_contract: bool


def readings(project: Project, answer: str) -> Iterator[Reading]:
    """What a reading turn asked for, of the project's own files and contracts."""
    files = set(project.files)
    lines = [line.strip(" \t-*`\"'") for line in answer.splitlines()]
    words = dict.fromkeys(word.removeprefix("./") for line in lines for word in (line, *re.split(r"[\s,`\"']+", line)))
    for word in [word for word in words if word in files or word in project.map.contracts][:_MOST_READINGS]:
        if contract := project.map.contracts.get(word):
            yield Reading(word, clipped(contract.interface, BUDGET), is_contract=True)
        if word in files and (text := project.text(word, BUDGET)) is not None:
            yield Reading(word, clipped(text, BUDGET), is_contract=False)


class Crew(Struct, frozen=True):
    """What all the attempts of one run share. `logs` is the run's folder, and `tell` brings news to its loop.

    `building` has the contract of each attempt under way, by its job's id. `found_tests` has the contract of each
    file of tests that a challenge has added.
    """

    project: Project
    agents: Mapping[str, Profile]
    limits: Limits
    logs: Path
    tell: Callable[[events.Event], None]
    building: dict[str, str] = {}
    found_tests: dict[str, str] = {}
    cpu: CpuLimiter = field(default_factory=CpuLimiter)


def attempt(crew: Crew, job: Job) -> Result:
    """Whatever goes wrong in it is this attempt's result, and no other's concern."""
    logs = attempt_folder(crew.logs, job)
    crew.building[job.id] = job.contract
    try:
        crew.cpu.take_first()
        with workspace(crew.project, job.base, job.branch, logs) as space:
            return _work_to_challenge(crew, job, space, logs)
    except Exception as error:
        kept = crew.project.require_repository().commit(f"refs/heads/{job.branch}")
        cause: Literal["unsaved", "error"] = "unsaved" if isinstance(error, Unsaved) else "error"
        return Fault(cause=cause, detail="\n".join(failure_of(error).errors), commit=kept)
    finally:
        crew.cpu.leave()
        del crew.building[job.id]


def _work_to_challenge(crew: Crew, job: Job, space: Workspace, logs: Path) -> Result:
    """The job's work, and what it means for the challenge."""
    if step_of(job) or is_drafting(job):
        return _work(crew, job, space, logs)
    # This is read first, as the agent can edit any record.
    agent = crew.agents.get(job.agent) or Profile(job.agent, "")
    wanted = challenge.subjects(space.untouched.map, job.contract, agent, crew.limits.challenge)
    result = _work(crew, job, space, logs)
    if not isinstance(result, Ready) or result.bare or result.gives_up or not (wanted or job.challenge):
        return result
    with _examiner(crew, job, space) as examiner:
        return examiner.again(result, job.challenge) if job.challenge else examiner.after_build(result, wanted)


def _examiner(crew: Crew, job: Job, space: Workspace) -> AbstractContextManager[challenge.Examiner]:
    return challenge.examiner(space, job, standing_consent(crew.limits.allow_revise), crew.found_tests)


def _work(crew: Crew, job: Job, space: Workspace, logs: Path) -> Result:
    match job:
        case Submit():
            return bare_submit(space, job) or Fault(cause="no-call")
        case Recheck():
            return _recheck(crew, job, space, logs)
        case Build():
            return (bare_submit(space, job) if job.try_bare else None) or _with_agent(crew, job, space, logs, _build)
        case Draft():
            return _with_agent(crew, job, space, logs, _draft)
        case Challenge():
            return _challenge(crew, job, space, logs)


def _recheck(crew: Crew, job: Recheck, space: Workspace, logs: Path) -> Result:
    logs.mkdir(parents=True, exist_ok=True)
    space.resume(job.resume)
    if is_drafting(job):
        unpacking.reopen_draft(space, job.contract)
    with space.keeping(f"Work on {job.contract}"):
        crew.cpu.take()
    return _result(crew, job, space, logs, job.exit, before=None)


_Kind = TypeVar("_Kind", Build, Draft)


def _with_agent(
    crew: Crew,
    job: _Kind,
    space: Workspace,
    logs: Path,
    turns: Callable[[Crew, _Kind, Workspace, Project, Agent, EarlierWork | None], Exit],
) -> Result:
    """`turns` has the agent do what this kind of job is for."""
    logs.mkdir(parents=True, exist_ok=True)
    earlier = before = None
    tests = unpacking.tests_for(space.untouched, job.contract)
    if job.resume:
        earlier = EarlierWork(space.resume(job.resume), job.note)
        refresh_records(space, job)
        if is_drafting(job):
            unpacking.reopen_draft(space, job.contract)
    unpacking.write_tests(space, job.contract, tests, over_earlier_work=bool(job.resume))
    if job.resume:
        before = space.tree()
    profile = crew.agents[job.agent]
    with space.keeping(f"Work on {job.contract}", but=profile.preset.leaves if profile.preset else ()):
        project = space.project() if job.resume else space.untouched
        agent = Agent(profile, crew.limits, project, job, logs, crew.tell)
        exit = turns(crew, job, space, project, agent, earlier)
        crew.tell(events.Returned(job.id, exit, time=time.time()))
        crew.cpu.take()
        unpacking.take_out_if_idle(space, job.contract, tests)
    return _result(crew, job, space, logs, exit, before)


def _result(crew: Crew, job: Job, space: Workspace, logs: Path, exit: Exit, before: str | None) -> Result:
    """What the work that was kept amounts to. `before` is the tree of the earlier work that its agent was handed."""
    commit = space.kept
    if space.side_branches:
        text = f"The agent of {job.contract} set work aside, which does not land: {listed(space.side_branches)}."
        crew.tell(events.Warned(text, time=time.time()))
    if step_of(job) == "mend":
        return _turned_away(exit, commit) or _mended(crew, job, space, exit, before)
    if commit and (question := question_in(space, job, commit)):
        return question
    if fault := _turned_away(exit, commit):
        return fault
    if not commit:
        return _cut_short(exit, None) or _without_work(crew, exit, space, logs)
    unchanged = before is not None and space.tree_of(commit) == before
    drafted = appraise_draft(space, job, commit, crew.limits.trust_drafts) if is_drafting(job) else None
    result = drafted or appraise(space, job, commit, crew.limits.allow_revise)
    if not isinstance(result, Rejected) or result.outcome == "gave-up":
        return result
    if fault := _cut_short(exit, commit):
        return fault
    if not exit.is_crash:
        may_be_idle = unchanged or (isinstance(job, Recheck) and job.may_be_idle)
        return structs.replace(result, doubt="idle") if may_be_idle else result
    if unchanged or is_stray(space, job, commit):
        return Fault(cause="crash", detail=f"the agent exited {exit.code}: {exit.words}", commit=commit)
    return structs.replace(result, doubt="crash")


def _cut_short(exit: Exit, commit: str | None) -> Fault | None:
    """Work that does not pass is only unfinished, if its call ended in one of these ways."""
    if exit.trouble == "overflow":
        return Fault(cause="overflow", detail=f"the agent's context is full: {exit.words}", commit=commit)
    if exit.trouble == "silence":
        return Fault(cause="crash", detail=f"the agent was stopped. {exit.words}", commit=commit)
    return None


def _turned_away(exit: Exit, commit: str | None) -> Fault | None:
    if exit.is_limit:
        return Fault(cause="limit", detail=f"the agent says to try later: {exit.words}", commit=commit)
    if exit.is_turned_away:
        return Fault(cause="key", detail=f"the agent's key was refused: {exit.words}", commit=commit)
    return None


def _challenge(crew: Crew, job: Challenge, space: Workspace, logs: Path) -> Result:
    state = job.challenge
    assert state
    if crew.limits.challenge is False and state.due == "challenge":
        return Ready(commit=job.resume, challenge=structs.replace(state, due=None, skipped="--no-challenge was given"))
    project = challenge.without_notes(space, job)
    agent = Agent(crew.agents[job.agent], crew.limits, project, job, logs, crew.tell)
    agent.lend(FINDINGS, logs / "challenge", "findings.json")
    prompt = render(str(state.due), **challenge.brief(project, job, state))
    crew.cpu.leave()
    exit, _ = agent.turn("challenge", prompt)
    crew.tell(events.Returned(job.id, exit, time=time.time()))
    crew.cpu.take()
    if fault := _turned_away(exit, job.resume):
        return fault
    try:
        report = challenge.read_report(logs / "challenge/findings.json")
    except ValueError as error:
        if exit.is_broken_off:
            return Fault(cause="crash", detail=f"the challenger exited {exit.code}: {exit.words}", commit=job.resume)
        return Ready(commit=job.resume, challenge=challenge.without_report(state, exit, str(error)))
    if state.due == "ruling":
        return Ready(commit=job.resume, challenge=challenge.after_ruling(state, report))
    with _examiner(crew, job, space) as examiner:
        return examiner.after_report(state, report, project.root)


def _mended(crew: Crew, job: Job, space: Workspace, exit: Exit, before: str | None) -> Result:
    """A question or a dead end of the agent's is its dispute. It goes to a person with the work, and is no record."""
    assert job.challenge
    commit = space.kept
    if exit.is_crash and commit and space.tree_of(commit) == before:
        return Fault(cause="crash", detail=f"the agent exited {exit.code}: {exit.words}", commit=commit)
    result: Result = rejection(["It undid all of the work."], None)
    said: dict[str, str] = {}
    if commit:
        own, project = new_records(space, job, commit), space.project()
        said |= {path: project.records.questions[path].text for path in own if path in project.records.questions}
        said |= {path: project.records.dead_ends[path].reason for path in own if path in project.records.dead_ends}
        if said:
            project.write(dict.fromkeys(said))
            commit = space.scratch.commit_files(commit, "Take out the dispute", said)
        result = appraise(space, job, commit, crew.limits.allow_revise)
    with _examiner(crew, job, space) as examiner:
        return examiner.after_mend(result, job.challenge, "\n".join(said.values()))


def _build(
    crew: Crew, job: Build, space: Workspace, project: Project, agent: Agent, earlier: EarlierWork | None
) -> Exit:
    others = set(crew.building.copy().values()) - {job.contract}
    framed, exit, answer = frame(project, name=job.contract), None, ""
    crew.cpu.leave()
    if job.calls > 1 and not job.conversation and (crew.limits.read_turn or "ask" in framed.moves):
        exit, answer = agent.turn("read", render("read", frame=framed.text))
    if not (exit and exit.is_turned_away):
        prompt = render(
            "work",
            frame=framed.text,
            contract=project.map.contracts[job.contract],
            imports=project.map.imports.get(job.contract),
            readings=readings(space.project(), answer) if answer else (),
            failure=job.failure if job.reason == "gate-failed" and not step_of(job) else None,
            earlier=earlier,
            subjects=recent_subjects(crew.project.require_repository(), job.base, project.layout.tops),
            challenge=job.challenge if step_of(job) == "mend" else None,
            others=[project.map.contracts[name] for name in sorted(others) if name in project.map.contracts],
        )
        exit, _ = agent.turn("work", prompt, job.conversation)
    return exit


def _draft(
    crew: Crew, job: Draft, space: Workspace, project: Project, agent: Agent, earlier: EarlierWork | None
) -> Exit:
    ticket = project.map.contract(job.contract)
    if folder := None if ticket.holdout else private_folder(crew.project, job):
        agent.lend(HOLDOUT, folder)
    prompt = render("draft", **drafts.brief(project, ticket), holds_out=folder is not None, earlier=earlier)
    crew.cpu.leave()
    exit, _ = agent.turn("draft", prompt, job.conversation)
    return exit


def _without_work(crew: Crew, exit: Exit, space: Workspace, logs: Path) -> Result:
    if not space.has_files():
        return Fault(cause="crash", detail="the agent deleted its own checkout")
    if (logs / SUBMODULE_WORK).exists():
        return rejection([f"Work inside a submodule cannot land. The run's logs keep it as {SUBMODULE_WORK}."], None)
    if exit.is_crash:
        return Fault(cause="crash", detail=f"the agent exited {exit.code} and changed nothing: {exit.words}")
    how = f" in {crew.limits.agent_timeout:g} s, and was stopped" if exit.timed_out else ", or nothing that git can see"
    aside = [f"What it had set aside is on {listed(space.side_branches)}."] if space.side_branches else []
    return structs.replace(rejection([f"The agent changed nothing{how}.", *aside], None), doubt="idle")
