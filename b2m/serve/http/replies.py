"""JSON replies, and whatever goes wrong as `{error, remedy}`, or as a page for a person."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from starlette.exceptions import HTTPException

from b2m.kernel.messages.errors import NameTaken, NotFound, Refusal
from b2m.kernel.messages.failures import failure_of
from b2m.ops.submit import GateFailed
from b2m.serve.http.manual import notice
from b2m.views.json import as_json

HEADERS = {
    "Cache-Control": "private, no-cache",
    "X-Content-Type-Options": "nosniff",
    # The address that opens the page may hold a token.
    "Referrer-Policy": "same-origin",
    # In another site's frame, a person could be led to click a button unawares.
    "X-Frame-Options": "SAMEORIGIN",
}

# A flag is matched with what holds it, if that is a whole command or the user's own text. Those stay as they are.
_FLAG = re.compile(r"""`[^`]*`|"[^"]*"|(?<= )--([a-z][a-z-]*)""")
_PARAMETERS = {"already-met": "?already_met=true", "file": "files", "import": "imports"}


class TooLarge(Refusal):
    """The body is over the limit for a record."""


class Outdated(Refusal):
    """The request rests on something that has changed since."""


class Unavailable(Refusal):
    """The server can answer nothing at present."""


_STATUSES = {NotFound: 404, NameTaken: 409, Outdated: 409, TooLarge: 413, Unavailable: 503}


def reply(data: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(as_json(data), status, {**HEADERS, **(headers or {})}, "application/json")


def failure(
    request: Request, status: int, error: str, remedy: str, headers: Mapping[str, str] | None = None, form: str = ""
) -> Response:
    """An error, as JSON unless a browser is going to show it. `form` is the HTML of what a person can do about it."""
    if request.method == "GET" and "text/html" in request.headers.get("accept", ""):
        return HTMLResponse(
            notice(error, remedy, form).encode(errors="replace"), status, {**HEADERS, **(headers or {})}
        )
    return reply({"error": error, "remedy": remedy}, status, headers)


def without_flags(advice: str) -> str:
    """An op's advice, with each flag of the command line named as the parameter or field that stands for it here."""

    def renamed(found: re.Match[str]) -> str:
        return f"`{_PARAMETERS.get(flag, flag.replace('-', '_'))}`" if (flag := found[1]) else found[0]

    return _FLAG.sub(renamed, advice)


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
            return failure(request, 400, " ".join(faults), "/docs lists the parameters.")
        case HTTPException(status_code=405):
            # Starlette names only the methods of the first route that has the path.
            allowed = ", ".join(request.app.openapi()["paths"].get(path, ["get"])).upper()
            message = f"{path} does not take {request.method}."
            return failure(request, 405, message, f"It takes {allowed}.", {"Allow": allowed})
        case HTTPException():
            return failure(request, error.status_code, f"{path}: {error.detail}.", "/docs lists the routes.")
        case GateFailed():
            return failure(request, 422, error.message, f"Mend the work and submit again.\n{error.output}")
    found = failure_of(error)
    if isinstance(error, Refusal):
        status, remedy = _STATUSES.get(type(error), 400), "Correct the request, and send it again."
    else:
        status, remedy = 500, "Mend that on the server, and try again."
    return failure(request, status, "\n".join([found.message, *found.details]), without_flags(found.remedy) or remedy)
