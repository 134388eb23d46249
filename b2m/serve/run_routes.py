"""The routes that watch and steer a run. They run no gates. A route's docstring is its text at /docs."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from fastapi import APIRouter, Depends, Query, Request, Response
from msgspec import Struct, structs
from msgspec.structs import asdict

from b2m.backlog.add import add, set_priority
from b2m.backlog.review import review
from b2m.core.codec import Fields
from b2m.core.project import Project
from b2m.core.records import Priority
from b2m.run.jobs import is_drafting
from b2m.run.status import status
from b2m.serve.auth import MayWrite, not_for_readers
from b2m.serve.page_data import PageData
from b2m.serve.replies import reply
from b2m.serve.routes import aside, body, taking
from b2m.serve.steering import Steered, steer
from b2m.serve.watching import Show, Watcher, read_output
from b2m.system.errors import Refusal
from b2m.system.text import inline
from b2m.verbs.writing import tell

watching = APIRouter(prefix="/api")

RunId = Annotated[str | None, Query(description="An earlier run.")]
AttemptId = Annotated[str, Query(description="The `id` of one of the `attempts` of /api/run.")]
Offset = Annotated[int, Query(ge=0, description="The `offset` of the last reply.")]
Showing = Annotated[Show | None, Query(description="Default: a run's branch until the checkout has all of its work.")]

steering = APIRouter(prefix="/api")

Name = Annotated[str | None, Query(description="Keep to this contract.")]
_Body = TypeVar("_Body", bound=Struct)


def _watcher(request: Request) -> Watcher:
    watcher: Watcher = request.app.state.watcher
    return watcher


Watching = Annotated[Watcher, Depends(_watcher)]


def _watcher_of(watcher: Watching, run: RunId = None) -> Watcher:
    return watcher.of(run) if run else watcher


OfRun = Annotated[Watcher, Depends(_watcher_of)]


@dataclass(frozen=True)
class OnBranch:
    """The map of a run's branch, where the files would otherwise be shown. It never waits for a gate."""

    page_data: PageData = field(compare=False)
    version: int
    stale = False


def on_branch(watcher: Watcher, show: Show | None) -> OnBranch | None:
    page_data = watcher.page_data(show)
    return OnBranch(page_data, id(page_data)) if page_data else None


@watching.get("/status")
def get_status(request: Request, may_write: MayWrite, run: RunId = None) -> Response:
    """What `b2m status --json` prints. `held_out` is empty without the write token."""
    seen = status(request.app.state.live.root, run=run)
    return reply(seen if may_write else structs.replace(seen, held_out=[]))


@watching.get("/run")
def get_run(watcher: OfRun, may_write: MayWrite) -> Response:
    """All that the page shows of a run, and the list of all `runs`. `held_out` is empty without the write token."""
    seen = watcher.run_data()
    return reply(seen if may_write else structs.replace(seen, held_out=[]))


@watching.get("/output")
def get_output(
    request: Request, watcher: OfRun, may_write: MayWrite, attempt: AttemptId, offset: Offset = 0
) -> Response:
    """`{text, offset, skipped}`: what an attempt's agent has printed since `offset`, or else the last 64 kB of it. An
    agent that drafts may print held-out tests, so its output needs the write token."""
    entry = watcher.attempt(attempt)
    if is_drafting(entry.job) and not may_write:
        return not_for_readers(request, "The output of an agent that drafts")
    return reply(read_output(entry.log, offset))


class _Steering(Struct, kw_only=True):
    branch: str | None = None


class _Feedback(_Steering):
    contract: str
    text: str


class _Ticket(_Steering):
    title: str
    description: str | None = None
    name: str | None = None
    serves: str | None = None
    priority: Priority | None = None


class _Priority(_Steering):
    contract: str
    priority: Priority | None


class _Verdict(Struct):
    contract: str
    commit: str
    accept: bool = False
    reject: str | None = None
    digest: str | None = None


def _taking(kind: type[Struct]) -> Fields:
    return taking(msgspec.json.schema(kind)["$defs"][kind.__name__])


@steering.post("/words", status_code=201, openapi_extra=_taking(_Feedback))
async def give_word(request: Request) -> Response:
    """`b2m tell`, landed on `branch`: 201 with its report, and `{committed, branch, commit}`. The default is the
    newest run's branch, or the main one once that has merged it."""
    feedback = await _body(request, _Feedback)
    title, verb = f"Give feedback on {feedback.contract}", partial(tell, name=feedback.contract, text=feedback.text)
    return await aside(request, lambda live: _told(steer(live.root, title, verb, feedback.branch), 201))


@steering.post("/tickets", status_code=201, openapi_extra=_taking(_Ticket))
async def add_ticket(request: Request) -> Response:
    """`b2m add`, landed as feedback is. If the map has the ticket already, 200, and nothing is committed."""
    ticket = await _body(request, _Ticket)
    return await aside(request, lambda live: _add(live.root, ticket))


def _add(root: Path, ticket: _Ticket) -> Response:
    fields = asdict(ticket)
    branch = fields.pop("branch")
    steered = steer(root, f"Add a ticket: {inline(ticket.title)[:60]}", partial(add, **fields), branch)
    return _told(steered, 201) if steered.result.added else _told(Steered(steered.result, steered.branch))


@steering.post("/priorities", openapi_extra=_taking(_Priority))
async def change_priority(request: Request) -> Response:
    """Set a contract's priority, landed as feedback is. 0 is the most urgent, and null inherits one."""
    change = await _body(request, _Priority)
    title = f"Change the priority of {change.contract}"
    verb = partial(set_priority, name=change.contract, priority=change.priority)
    return await aside(request, lambda live: _told(steer(live.root, title, verb, change.branch)))


@steering.get("/reviews")
def list_held(request: Request, may_write: MayWrite, contract: Name = None) -> Response:
    """What `b2m review --json` prints. It needs the write token."""
    if not may_write:
        return not_for_readers(request, "Held work")
    return reply(review(request.app.state.live.root, names=[contract] if contract else []))


@steering.post("/reviews", openapi_extra=_taking(_Verdict))
async def answer_review(request: Request) -> Response:
    """`b2m review` with `accept`, or with a reason to `reject`. `commit` is that of the work that was read, or those of
    all the contract's held work with spaces between: 409 if other work is held by now. With their `digest` too,
    also if the same work is held for other reasons."""
    verdict = await _body(request, _Verdict)
    if verdict.accept == (verdict.reject is not None):
        raise Refusal("A review either accepts or rejects.", 'Give "accept": true, or a reason as "reject".')
    return await aside(request, lambda live: _answer(live.root, verdict))


def _answer(root: Path, verdict: _Verdict) -> Response:
    held = review(root, names=[verdict.contract]).held
    shown = (verdict.digest or verdict.commit).split()
    answered = review(root, names=[verdict.contract], accept=verdict.accept, reject=verdict.reject, shown=shown)
    if answered.errors:
        raise Refusal(answered.errors[0], "The work is still held.", details=answered.errors[1:])
    onto = held[0].onto
    commit = Project.open(root).require_repository().commit(f"refs/heads/{onto}")
    return _told(Steered(answered, onto, commit))


def _told(steered: Steered[Any], status: int = 200) -> Response:
    report = asdict(steered.result)
    where = {"committed": steered.commit is not None, "branch": steered.branch, "commit": steered.commit}
    return reply(report | where | {"warnings": [*report.get("warnings", ()), *steered.warnings]}, status)


async def _body(request: Request, kind: type[_Body]) -> _Body:
    try:
        return msgspec.convert(await body(request, kind.__struct_fields__), kind)
    except msgspec.ValidationError as error:
        raise Refusal(f"The body is wrong: {error}.", "/docs lists the fields.") from None
