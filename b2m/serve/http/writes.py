"""The routes that write. A route's docstring is its text at /docs."""

import asyncio
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Query, Request, Response
from msgspec.structs import asdict

from b2m.host.project.project import Project
from b2m.kernel.messages.errors import NotFound, Refusal, listed, suggestion
from b2m.kernel.records import codec
from b2m.kernel.records.codec import Fields
from b2m.kernel.records.types import Contract, Submission
from b2m.ops.publish import publish
from b2m.ops.submit import submit
from b2m.serve.http.live import Live
from b2m.serve.http.replies import TooLarge, interruptible, reply, without_flags

router = APIRouter(prefix="/api")

AlreadyMet = Annotated[bool, Query(description="Accept a gate that passes today.")]

_CONTRACT = codec.schema(Contract)
_SUBMISSION: Fields = codec.schema(Submission) | {"required": ["contract", "kind"]}
_SUBMISSION["properties"]["id"] = {"type": "string"}


def taking(schema: Fields) -> Fields:
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


@router.post("/contracts", status_code=201, openapi_extra=taking(_CONTRACT))
async def publish_contract(request: Request, already_met: AlreadyMet = False) -> Response:
    """Publish a contract, whose gate must be red: 201 with `{name, file}`, or 409 if the name is taken."""
    fields = await body(request, _CONTRACT["properties"])
    return await aside(request, lambda live: _publish(live, fields, already_met))


@router.post("/submissions", status_code=201, openapi_extra=taking(_SUBMISSION))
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
