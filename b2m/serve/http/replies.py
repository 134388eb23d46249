"""JSON replies, and whatever goes wrong as `{error, remedy}`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from b2m.kernel.messages.errors import NameTaken, NotFound, Refusal
from b2m.kernel.messages.failures import failure_of
from b2m.ops.submit import GateFailed
from b2m.views.json import as_json

# The page's URL may hold the token.
HEADERS = {"Cache-Control": "no-cache", "X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin"}


class TooLarge(Refusal):
    """The body is over the limit for a record."""


class Unavailable(Refusal):
    """The server can answer nothing at present."""


_STATUSES = {NotFound: 404, NameTaken: 409, TooLarge: 413, GateFailed: 422, Unavailable: 503}


def reply(data: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(as_json(data), status, {**HEADERS, **(headers or {})}, "application/json")


def failure(status: int, error: str, remedy: str, headers: Mapping[str, str] | None = None) -> Response:
    return reply({"error": error, "remedy": remedy}, status, headers)


@contextmanager
def interruptible() -> Iterator[None]:
    """Turn an interruption into a 503. A KeyboardInterrupt from another thread would tear down the event loop."""
    try:
        yield
    except KeyboardInterrupt:
        raise Unavailable("The server is stopping.", "Try again once it is back.") from None


def explain_failures(app: FastAPI) -> None:
    for kind in (Refusal, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, _explain)


async def _explain(request: Request, error: Exception) -> Response:
    path = request.scope["path"]
    match error:
        case RequestValidationError():
            faults = (f'The parameter "{fault["loc"][-1]}" is wrong: {fault["msg"]}.' for fault in error.errors())
            return failure(400, " ".join(faults), "/docs lists the parameters.")
        case HTTPException(status_code=405):
            # Starlette names only the methods of the first route that has the path.
            allowed = ", ".join(request.app.openapi()["paths"].get(path, ["get"])).upper()
            return failure(405, f"{path} does not take {request.method}.", f"It takes {allowed}.", {"Allow": allowed})
        case HTTPException():
            return failure(error.status_code, f"{path}: {error.detail}.", "/docs lists the routes.")
    found = failure_of(error)
    if isinstance(error, Refusal):
        status, remedy = _STATUSES.get(type(error), 400), "Correct the request, and send it again."
    else:
        status, remedy = 500, "Mend that on the server, and try again."
    return failure(status, "\n".join([found.message, *found.details]), found.remedy or remedy)
