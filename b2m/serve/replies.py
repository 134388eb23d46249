"""Replies: JSON with no secret in it, each failure as `{error, remedy}` or as a page, and the manual at /docs."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from html import escape

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from b2m.core.codec import Fields
from b2m.core.project import Project
from b2m.system.blocks import as_json
from b2m.system.errors import NameTaken, NotFound, Outdated, Refusal, failure_of
from b2m.verbs.submit import GateFailed

_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width"><link rel="icon" href="data:,">
<style>
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
body { max-width: 48rem; margin: 2rem auto; padding: 0 1rem }
h2 { font: 600 1.1rem ui-monospace, monospace; border-top: 1px solid #8885; padding-top: 1rem }
th, td { text-align: left; vertical-align: top; padding: 0 1.5rem 0 0 }
input, button { font: inherit; padding: .4rem .8rem }
</style>"""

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
            _notice(error, remedy, form).encode(errors="replace"), status, {**HEADERS, **(headers or {})}
        )
    return reply({"error": error, "remedy": remedy}, status, headers)


def manual(document: Fields) -> str:
    info = document["info"]
    parts = [
        _HEAD,
        f"<title>b2m API</title><h1>b2m API {escape(info['version'])}</h1>",
        f"<p>{_prose(info['description'])}",
    ]
    parts.append('<p>For programs: <a href="openapi.json">openapi.json</a>.')
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            parts += [f"<h2>{method.upper()} {escape(path)}</h2>", f"<p>{_prose(operation['description'])}"]
            if rows := "".join(_rows(operation)):
                parts.append(f"<table><tr><th>Name<th>In<th>Type<th>{rows}</table>")
    return "\n".join(parts)


def redacting(app: ASGIApp, project: Project) -> ASGIApp:
    """The same app, with no secret in its JSON. Each reply of the app's is sent in one piece."""

    def redacted(body: bytes) -> bytes:
        secrets = project.secrets()
        return as_json(secrets.redact(json.loads(body))) if secrets.may_be_in(body) else body

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        start: Message = {}

        async def send_redacted(message: Message) -> None:
            if message["type"] == "http.response.start":
                start.update(message)
                return
            if (headers := MutableHeaders(scope=start)).get("content-type") == "application/json":
                message["body"] = await run_in_threadpool(redacted, message["body"])
                headers["content-length"] = str(len(message["body"]))
            await send(start)
            await send(message)

        await app(scope, receive, send_redacted)

    return answer


def without_flags(advice: str) -> str:
    """A verb's advice, with each flag of the command line named as the parameter or field that stands for it here."""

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


def _notice(error: str, remedy: str, form: str) -> str:
    return f"{_HEAD}<title>b2m</title><h1>b2m</h1><p><strong>{_prose(error)}</strong><p>{_prose(remedy)}</p>{form}"


def _rows(operation: Fields) -> Iterator[str]:
    for each in operation.get("parameters", ()):
        yield _row(each["name"], each["in"], each["schema"], each["required"])
    if "requestBody" in operation:
        body = operation["requestBody"]["content"]["application/json"]["schema"]
        yield from (_row(name, "body", schema, name in body["required"]) for name, schema in body["properties"].items())


def _row(name: str, place: str, schema: Fields, required: bool) -> str:
    note = "Required. " * required + schema.get("description", "")
    return f"<tr><td><code>{escape(name)}</code><td>{place}<td>{escape(_type(schema))}<td>{_prose(note)}"


def _type(schema: Fields) -> str:
    if "anyOf" in schema:
        return " or ".join(_type(option) for option in schema["anyOf"] if option.get("type") != "null")
    return " or ".join(schema.get("enum") or [schema["type"]])


def _prose(text: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))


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
            return failure(request, 422, error.message, f"Mend the work and submit again.\n{error.result.output}")
    found = failure_of(error)
    if isinstance(error, Refusal):
        status, remedy = _STATUSES.get(type(error), 400), "Correct the request, and send it again."
    else:
        status, remedy = 500, "Mend that on the server, and try again."
    return failure(request, status, "\n".join([found.message, *found.details]), without_flags(found.remedy) or remedy)
