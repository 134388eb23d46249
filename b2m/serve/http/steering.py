"""The routes that steer a run. What they write is landed on its branch. A route's docstring is its text at /docs."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from fastapi import APIRouter, Query, Request, Response
from msgspec import Struct
from msgspec.structs import asdict

from b2m.host.project.project import Project
from b2m.kernel.messages.errors import Refusal
from b2m.kernel.messages.quoting import inline
from b2m.kernel.records.codec import Fields
from b2m.kernel.records.types import Priority
from b2m.ops.review import review
from b2m.ops.tell import tell
from b2m.ops.tickets.add import add
from b2m.ops.tickets.priority import set_priority
from b2m.ops.watching.steer import Steered, steer
from b2m.serve.http import denials
from b2m.serve.http.auth import MayWrite
from b2m.serve.http.replies import Outdated, reply
from b2m.serve.http.writes import aside, body, taking

router = APIRouter(prefix="/api")

Name = Annotated[str | None, Query(description="Keep to this contract.")]
_Body = TypeVar("_Body", bound=Struct)


class _Word(Struct):
    contract: str
    text: str


class _Ticket(Struct):
    title: str
    description: str | None = None
    name: str | None = None
    serves: str | None = None
    priority: Priority | None = None


class _Priority(Struct):
    contract: str
    priority: Priority | None


class _Verdict(Struct):
    contract: str
    commit: str
    accept: bool = False
    reject: str | None = None


def _taking(kind: type[Struct]) -> Fields:
    return taking(msgspec.json.schema(kind)["$defs"][kind.__name__])


@router.post("/words", status_code=201, openapi_extra=_taking(_Word))
async def give_word(request: Request) -> Response:
    """`b2m tell`, landed on the run's branch: 201 with its report, and `{committed, branch, commit}`."""
    word = await _body(request, _Word)
    op = partial(tell, name=word.contract, text=word.text)
    return await aside(request, lambda live: _told(steer(live.root, f"Give a word on {word.contract}", op), 201))


@router.post("/tickets", status_code=201, openapi_extra=_taking(_Ticket))
async def add_ticket(request: Request) -> Response:
    """`b2m add`, landed on the run's branch: 201 with its report, and `{committed, branch, commit}`."""
    ticket = await _body(request, _Ticket)
    title, op = f"Add a ticket: {inline(ticket.title)[:60]}", partial(add, **asdict(ticket))
    return await aside(request, lambda live: _told(steer(live.root, title, op), 201))


@router.post("/priorities", openapi_extra=_taking(_Priority))
async def change_priority(request: Request) -> Response:
    """Set a contract's priority on the run's branch. 0 is the most urgent, and null inherits one."""
    change = await _body(request, _Priority)
    title = f"Change the priority of {change.contract}"
    op = partial(set_priority, name=change.contract, priority=change.priority)
    return await aside(request, lambda live: _told(steer(live.root, title, op)))


@router.get("/reviews")
def list_held(request: Request, may_write: MayWrite, contract: Name = None) -> Response:
    """What `b2m review --json` prints. It needs the write token."""
    if not may_write:
        return denials.not_for_readers(request, "Held work")
    return reply(review(request.app.state.live.root, names=[contract] if contract else []))


@router.post("/reviews", openapi_extra=_taking(_Verdict))
async def answer_review(request: Request) -> Response:
    """`b2m review` with `accept`, or with a reason to `reject`. `commit` is that of the work that was read, or those of
    all the contract's held work with spaces between: 409 if other work is held by now."""
    verdict = await _body(request, _Verdict)
    if verdict.accept == (verdict.reject is not None):
        raise Refusal("A review either accepts or rejects.", 'Give "accept": true, or a reason as "reject".')
    return await aside(request, lambda live: _answer(live.root, verdict))


def _answer(root: Path, verdict: _Verdict) -> Response:
    held = review(root, names=[verdict.contract]).held
    if {each.commit for each in held} != set(verdict.commit.split()):
        raise Outdated(f'The work that is held for "{verdict.contract}" is not what you read.', "Read it again.")
    answered = review(root, names=[verdict.contract], accept=verdict.accept, reject=verdict.reject)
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
