"""A draft: an agent's statement of a ticket. What the agent is told, what it may change, and the read-back."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct, structs

from b2m.agents.frame import BUDGET, clipped_skills, discussion, earlier_attempts, fitted, skills, surroundings
from b2m.agents.prompts import render
from b2m.agents.usage import about
from b2m.checkout.workspace import Workspace
from b2m.core import codec, holdout, waiting_tests
from b2m.core.checks import GateResult, check_of, could_not_load, found_no_test
from b2m.core.codec import Fields
from b2m.core.gate_files import gate_files
from b2m.core.holdout import named_paths
from b2m.core.project import Project
from b2m.core.records import FROZEN_FIELDS, HOLDOUT, NO_GATE, REPORT, UNSTATED, Contract, WaitingTests
from b2m.gates.holdout import unfiltered
from b2m.guard.change import Change
from b2m.guard.decide import READING, Consent, decide
from b2m.guard.diff import Diff, diff_since
from b2m.guard.rules import drafts
from b2m.guard.rules.authors import of_a_draft
from b2m.guard.test_side import steers_a_runner
from b2m.judge import models
from b2m.judge.judge import ANSWER_SCHEMA, MAX_WORK_BYTES, vote, work_text
from b2m.run.jobs import Job, NeedsPerson, Ready, Result, rejection
from b2m.system.errors import Refusal, listed
from b2m.system.text import clipped, inline, printable

# The fields that a draft gives. The rest are the ticket's, and stay as they are.
STATED = (*(name for name in FROZEN_FIELDS if name != "name"), "timeout", "exclusive", "choices")
# Where drafts' held-out tests lie in the private folder.
PRIVATE = "drafts"
DEMANDS_SCHEMA = {
    "type": "object",
    "properties": {"demands": {"type": "string"}},
    "required": ["demands"],
    "additionalProperties": False,
}
_MOST_DEMANDS_BYTES = 4000
_IN_PRIVATE = re.compile(rf"(\${HOLDOUT}\b|\$\{{{HOLDOUT}\}})(/{PRIVATE}/[\w.-]+)?")


class ReadBack(Struct, frozen=True):
    """What a model, shown only a gate, says that it `demands`. `miss` says how that falls short of the ticket."""

    demands: str = ""
    miss: str | None = None


def brief(project: Project, ticket: Contract) -> dict[str, object]:
    """What the drafter's template tells of a ticket."""
    map_, name = project.followed_map, ticket.name
    passages = [*surroundings(map_, ticket), *earlier_attempts(map_, name, ())]
    return {
        "name": name,
        "path": project.layout.contract_path(name),
        "ticket": ticket_text(ticket),
        "discussion": discussion(map_, name),
        "passages": fitted(passages, BUDGET),
        "skills": clipped_skills(skills(project, ticket)),
        "protected": map_.settings.protected,
        "suite": map_.settings.suite,
        "joins_the_suite": map_.settings.suite_names_tests,
    }


def ticket_text(ticket: Contract) -> str:
    """All that a person wrote. A placeholder that was written by hand may have some of it after its TODO."""
    parts = (ticket.title, ticket.nl_description, _after_todo(ticket.interface), *ticket.criteria)
    return "\n\n".join(dict.fromkeys(part.strip() for part in parts if part.strip()))


def _after_todo(interface: str) -> str:
    return interface.removeprefix(UNSTATED).removeprefix("TODO").lstrip(": ")


def merged(ticket: Fields, drafted: Fields, private: str | None) -> Fields:
    """The ticket's record with a draft's statement in it.

    The agent's `private` folder is one inside the person's, so its held-out command is made to lead there.
    A held-out command that the ticket had is a person's, and stays.
    """
    fields = ticket | {name: drafted[name] for name in STATED if name in drafted and name != "holdout"}
    if not ticket.get("nl_description") and (said := _after_todo(str(ticket.get("interface", "")))):
        # The builder and the challenger hold the person's own words above the statement that replaces them.
        fields["nl_description"] = said
    if fields.get("chore"):
        # An agent that gives no command may well leave the ticket's, which never passes.
        return fields | ({"acceptance": NO_GATE} if fields["acceptance"] == "false" else {})
    if private and not ticket.get("holdout") and (held_out := drafted.get("holdout")):
        fields["holdout"] = _IN_PRIVATE.sub(lambda found: f"{found[1]}/{private}", held_out)
    return fields


def files_that_wait(project: Project, diff: Diff, name: str) -> list[str]:
    """A draft's files, if they lie among the project's own tests. The suite may then come to answer for them.

    Otherwise there are none, and its gate lands with its statement.
    """
    contract = diff.after.contracts.get(name)
    if not (contract and diff.before.settings.suite_names_tests and REPORT in contract.acceptance) or contract.chore:
        return []

    def is_among_them(path: str) -> bool:
        file = project.root / path
        is_plain = (
            file.is_file() and not file.is_symlink() and (diff.changes[path].blob or not os.access(file, os.X_OK))
        )
        is_apart = path.startswith(("acceptance/", "../")) or steers_a_runner(path)
        return bool(is_plain) and path in diff.test_side and not is_apart

    paths = sorted(diff.changes.keys() - {diff.layout.contract_path(name)})
    return paths if all(map(is_among_them, paths)) and gate_files(contract).among(paths) else []


def faults(diff: Diff, name: str, has_waiting_tests: bool) -> Iterator[str]:
    """Why a change is not a draft of one ticket."""
    path, contract = diff.layout.contract_path(name), diff.after.contracts.get(name)
    if not contract or contract.is_placeholder:
        yield f"{path} is gone, or its interface still says TODO. State the ticket there."
        return
    if contract.chore and not contract.criteria:
        yield "A chore has nothing but its `criteria` to be judged by. Add some."
    if has_waiting_tests:
        return
    added = [each for each, change in diff.changes.items() if change.blob is None]
    gate = [] if contract.chore else gate_files(contract).among(added)
    if not (gate or contract.chore):
        yield "The draft adds no gate file, so nothing would freeze its tests. Name one in `acceptance` or in `gate`."
        if diff.before.settings.suite_names_tests:
            yield f"To add to an older file of tests, name it so, change only tests, and write a report to ${REPORT}."
    elif others := sorted(diff.changes.keys() - {path, *gate}):
        allowed = "A chore's draft may only" if contract.chore else "A draft may only add its gate's files and"
        yield f"{allowed} state its contract. This one also changes {listed(others)}."


def held_out_doubt(command: str, gate: GateResult, held_out: GateResult) -> str | None:
    """What a person should know of how a draft's held-out tests end before the work. It quotes none of them."""
    if held_out.ok:
        return "Its held-out tests pass already, so they would not catch hard-coded answers."
    ran_none = could_not_load(held_out) or (REPORT in command and not held_out.tests)
    if ran_none and not could_not_load(gate):
        return "Its held-out command fails before any test runs, and no builder can mend that command."
    return None


def demands(answer: str) -> str | None:
    match models.json_object(answer):
        case {"demands": str(text)} if text.strip():
            return clipped(inline(text.replace("\0", "")), _MOST_DEMANDS_BYTES)
    return None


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
    scratch, name = space.scratch, job.contract
    project = scratch.at(commit)
    path = project.layout.contract_path(name)
    diff = diff_since(project, job.base, within=commit)
    if any(diff.changed("dead-end")):
        return None
    waiting = files_that_wait(project, diff, name)
    if errors := project.errors() or list(faults(diff, name, bool(waiting))):
        return rejection(errors, commit)
    try:
        tests = _packed(project, job.base, commit, waiting)
        records = {project.layout.waiting_tests_path(name): codec.encode(tests)} if tests else {}
    except (UnicodeError, codec.Malformed):
        return rejection([f"A draft's tests must be UTF-8 text, of under 1 MB in all: {listed(waiting)}."], commit)

    top, ticket = holdout.folder_for(scratch.source), diff.before.contracts[name]
    fields = merged(diff.base_records.fields(path), project.records.fields(path), _private_name(job) if top else None)
    records[path] = codec.encode(fields)
    project.write({path: records[path]})
    project = space.project()
    contract, change = project.map.contract(name), Change(project, job.base, by_agents=True, within=commit)
    if errors := decide(change, Consent(of_a_draft(diff.layout, name)), READING).errors(for_an_agent=True):
        return rejection(errors, commit)
    if top and (absent := _absent(top, contract)):
        return rejection(
            [f"Its held-out command names {listed(absent)}, which it did not write in ${HOLDOUT}."], commit
        )

    def keep(message: str, is_held: bool = True) -> str:
        # A draft that is held can land only once a person has accepted it.
        records[path] = codec.encode(fields | {"drafted": "reviewed" if is_held else "trusted"})
        scratch.at(commit).write(records)
        kept = scratch.commit_files(job.base, f"Draft of {name}\n\n{message}", records if tests else diff.changes)
        space.publish(kept)
        return kept

    if contract.chore:
        return NeedsPerson(
            commit=keep(""), detail="Its draft is ready to read. It is a chore, so no test will check it."
        )
    tried = Change(project, job.base, commit, by_agents=True, scratch=lambda: scratch)
    if errors := decide(tried, rules=drafts.RULES).errors():
        return rejection(errors, commit)
    result, today = tried.drafted_gates[name], drafts.as_of_today(tried, name)
    project = scratch.project()
    doubts = [_UNLOADED if could_not_load(result) else None]
    if top and contract.holdout != ticket.holdout:
        # Nobody has read this command yet, so it sees no tests but its own.
        checks = {name: check_of(contract, project.map.settings)}
        held_out = unfiltered(project, top, top / _private_name(job), checks)[name]
        if found_no_test(held_out):
            return rejection([_NO_HELD_OUT_TEST], commit)
        doubts.append(held_out_doubt(str(contract.holdout), result, held_out))

    files = gate_files(contract).among(project.files)
    whole = {file: text for file in files if (text := project.text(file, MAX_WORK_BYTES)) is not None}
    gate = waiting_tests.added(tests) if tests else whole
    settings = diff.before.settings.model
    read = (
        _read_back(scratch.ready(job.base), ticket, contract, gate) if settings.command or settings.url else ReadBack()
    )
    commit = keep(printable(read.demands), is_held=bool(read.miss or not trusted))
    if trusted and not read.miss:
        return Ready(commit=commit, detail="it is stated", states=True)
    detail = " ".join(filter(None, ["Its draft is ready to read.", read.miss, *doubts]))
    return NeedsPerson(commit=commit, detail=detail, tests=today)


def _packed(project: Project, base: str, commit: str, paths: list[str]) -> WaitingTests | None:
    repository = project.require_repository()
    old, new = ({path: repository.file_at(each, path).decode() for path in paths} for each in (base, commit))
    return waiting_tests.packed(old, new) if paths else None


def _private_name(job: Job) -> str:
    """An attempt that goes on from another shares its branch, and so this too."""
    return f"{PRIVATE}/{'-'.join(job.branch.split('/')[1:])}"


def _absent(top: Path, contract: Contract) -> list[str]:
    return [Path(path).name for path in named_paths(contract.holdout or "") if not (top / path).exists()]


def _read_back(base: Project, ticket: Contract, contract: Contract, gate: dict[str, str]) -> ReadBack:
    """The model is the base's. If it gives no clear answer, that counts as a miss, so that a person decides."""
    read = ReadBack()
    try:
        model = models.choose(base.map.settings.model, None, base)
        model.on_call = about(ticket.name)
        files, _ = work_text(gate, MAX_WORK_BYTES)
        [answer] = model.ask([render("read_back", acceptance=contract.acceptance, files=files)], DEMANDS_SCHEMA)
        if not (demanded := demands(answer)):
            return ReadBack(miss="The model gave no read-back.")
        read = ReadBack(demanded)
        [answer] = model.ask([render("read_back_match", ticket=ticket_text(ticket), demands=demanded)], ANSWER_SCHEMA)
    except Refusal as refusal:
        return structs.replace(read, miss=f"The read-back failed: {inline(refusal.message)}")
    if (verdict := vote(answer)) and verdict.passed:
        return read
    why = inline(verdict.reason) if verdict else "the model gave no verdict."
    return structs.replace(read, miss=f"The read-back misses the ticket: {why}")
