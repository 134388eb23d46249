"""The routes that read and write records. They keep build2me's keys. A route's docstring is its text at /docs."""

import asyncio
import sys
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Query, Request, Response
from msgspec.structs import asdict

from b2m.core import codec
from b2m.core.codec import Fields
from b2m.core.project import Project
from b2m.core.records import Contract, Submission
from b2m.core.results import AttemptDetail, Frontier, Graph, attempts
from b2m.core.status import Standing
from b2m.serve.live import Live, LiveState, Now
from b2m.serve.replies import TooLarge, interruptible, reply, without_flags
from b2m.system.errors import NotFound, Refusal, listed, suggestion
from b2m.verbs.reading import frontier_from, graph_from, show_from
from b2m.verbs.search import search
from b2m.verbs.submit import submit
from b2m.verbs.writing import publish

reading = APIRouter(prefix="/api")

Under = Annotated[str | None, Query(description="Keep to this contract and what it imports.")]
Limit = Annotated[int | None, Query(ge=1, description="List at most this many.")]
Agent = Annotated[str | None, Query(description="An id, which gets a stable order of its own.")]
Words = Annotated[str, Query(description="The words to look for.")]

writing = APIRouter(prefix="/api")

AlreadyMet = Annotated[bool, Query(description="Accept a gate that passes today.")]

_CONTRACT = codec.schema(Contract)
_SUBMISSION: Fields = codec.schema(Submission) | {"required": ["contract", "kind"]}
_SUBMISSION["properties"]["id"] = {"type": "string"}


@reading.get("/contracts")
def list_contracts(now: Now) -> Response:
    """`{dir, contracts}`: every contract in name order, each with its `status`."""
    standing = now.source.statuses().standing
    return _answer(now, {"contracts": [_contract(now.source.project, standing, name) for name in standing.status]})


@reading.get("/contracts/{name}")
def show_contract(now: Now, name: str) -> Response:
    """One contract, with its `status` and `submissions`. `detail` holds what `b2m show` prints."""
    detail = show_from(now.source, name)
    added = {"status": detail.status, "submissions": list(map(_submission, detail.attempts)), "detail": detail}
    return reply({"serves": None} | detail.contract | added | {"stale": now.stale})


@reading.get("/frontier")
def list_frontier(now: Now, under: Under = None, agent: Agent = None, limit: Limit = None) -> Response:
    """What `b2m frontier --json` prints: the Open contracts that can be worked on now, best first."""
    return _report(now, frontier_from(now.source, under, agent, limit))


@reading.get("/graph")
def draw_graph(now: Now, under: Under = None) -> Response:
    """What `b2m graph --format json` prints: `{nodes, edges, laws}`."""
    return _report(now, graph_from(now.source, under))


@reading.get("/search")
def search_map(now: Now, q: Words, limit: Limit = None) -> Response:
    """`{dir, q, contracts, submissions}`: all that holds any of the words, best first."""
    project = now.source.project
    found = search(project, text=q, limit=limit or sys.maxsize)
    standing = now.source.statuses().standing
    names = {match.key.partition("/")[0] for match in found.submissions}
    details = {detail.key: detail for name in names for detail in attempts(project.map, standing, name)}
    contracts = [asdict(match) | _contract(project, standing, match.name) for match in found.contracts]
    submissions = [asdict(match) | _submission(details[match.key]) for match in found.submissions]
    return _answer(now, {"q": q, "contracts": contracts, "submissions": submissions})


def _contract(project: Project, standing: Standing, name: str) -> Fields:
    return (
        {"serves": None}
        | project.records.fields(project.layout.contract_path(name))
        | {"status": standing.status[name]}
    )


def _submission(detail: AttemptDetail) -> Fields:
    contract, _, id = detail.key.partition("/")
    return {"contract": contract, "id": id} | asdict(detail)


def _report(now: LiveState, report: Frontier | Graph) -> Response:
    """A command's report as a reply. If the map has an error, where the command would exit 1, the status is 500."""
    if not report.errors:
        return _answer(now, asdict(report))
    failure = {"error": report.errors[0], "remedy": "Mend the records that `errors` lists."}
    return _answer(now, asdict(report) | failure, 500)


def _answer(now: LiveState, data: Fields, status: int = 200) -> Response:
    return reply({"dir": str(now.source.project.root)} | data | {"stale": now.stale}, status)


def taking(schema: Fields) -> Fields:
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


@writing.post("/contracts", status_code=201, openapi_extra=taking(_CONTRACT))
async def publish_contract(request: Request, already_met: AlreadyMet = False) -> Response:
    """Publish a contract, whose gate must be red: 201 with `{name, file}`, or 409 if the name is taken."""
    fields = await body(request, _CONTRACT["properties"])
    return await aside(request, lambda live: _publish(live, fields, already_met))


@writing.post("/submissions", status_code=201, openapi_extra=taking(_SUBMISSION))
async def submit_work(request: Request) -> Response:
    """Record a submission: 201 with its `key`, `verdict` and what it `closed`. 404 for an unknown contract, 409 if
    the `id` is taken, 422 if its gate fails."""
    fields = await body(request, _SUBMISSION["properties"])
    return await aside(request, lambda live: _submit(live, fields))


def _publish(live: Live, fields: Fields, already_met: bool) -> Response:
    with _named_in_body():
        published = publish(live.root, contract=fields, already_met=already_met)
    return reply(published, 201, {"Location": f"/api/contracts/{published.name}"})


def _submit(live: Live, fields: Fields) -> Response:
    if not isinstance(id := fields.get("id"), str | None):
        raise Refusal('The field "id" is not text.', "Give a name, or leave it out.")
    draft = codec.build(Submission, {"imports": [], "files": []} | fields, "The submission")
    name, project = draft.contract, Project.open(live.root)
    project.map.contract(name)
    with _named_in_body():
        made = submit(
            project, name=name, imports=draft.imports, files=draft.files, notes=draft.notes, kind=draft.kind, id=id
        )
    stated = {"contract": name, "id": made.key.partition("/")[2], "kind": draft.kind, "notes": draft.notes}
    outcome = {"warnings": list(map(without_flags, made.warnings)), "errors": project.errors()}
    return reply(stated | asdict(made) | outcome, 201, {"Location": f"/api/contracts/{quote(name)}"})


@contextmanager
def _named_in_body() -> Iterator[None]:
    """Answer 400, and not 404, when the body names an unknown parent or import."""
    try:
        yield
    except NotFound as error:
        raise Refusal(error.message, error.remedy) from None


async def body(request: Request, known: Collection[str]) -> Fields:
    """The fields of a JSON body. Its size is counted as it comes in, because a chunked body declares no length."""
    data = bytearray()
    async for chunk in request.stream():
        data += chunk
        if len(data) > codec.MAX_BYTES:
            raise TooLarge("The body is over 1 MB, the limit for a record.", "Move the long text to a file of its own.")
    try:
        fields = codec.parse_json(bytes(data))
    except codec.Malformed as error:
        raise codec.Malformed(*error.faults, source="The body") from None
    if (unknown := next((key for key in fields if key not in known), None)) is not None:
        remedy = suggestion(unknown, known).strip() or f"The fields are {listed(known, len(known))}."
        raise Refusal(f'The field "{unknown[:200]}" is unknown.', remedy)
    return fields


async def aside(request: Request, write: Callable[[Live], Response]) -> Response:
    """Run a write on a thread kept for writes, so that its gates use up none that a read needs."""
    writers: Executor = request.app.state.writers
    return await asyncio.wrap_future(writers.submit(interruptible()(write), request.app.state.live))
