"""The HTTP server: it puts the routes together, and listens on a port until a signal comes."""

import errno
import os
import socket
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from functools import lru_cache
from hashlib import sha256
from typing import Annotated

import uvicorn
from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.responses import HTMLResponse
from msgspec import structs

from b2m.core.environment import refuse_reentry
from b2m.core.project import Project, Where
from b2m.serve import replies
from b2m.serve.auth import AccessCheck, Tokens, is_loopback
from b2m.serve.live import Live, LiveState
from b2m.serve.page import page
from b2m.serve.page_data import PageData, page_data_from
from b2m.serve.replies import HEADERS, manual, reply
from b2m.serve.routes import reading, writing
from b2m.serve.run_routes import OfRun, OnBranch, RunId, Showing, Watching, on_branch, steering, watching
from b2m.serve.watching import Watcher
from b2m.serve.work_data import landed_diff, work_data
from b2m.system import interrupts
from b2m.system.blocks import as_json
from b2m.system.errors import Refusal
from b2m.version import VERSION

pages = APIRouter()

Again = Annotated[bool, Query(description="Run the checkout's gates and laws anew, whatever the cache holds.")]
CommitId = Annotated[str, Query(description="A commit's whole id.")]

_MOST_WRITES = 32
_GRACE_SECONDS = 5
_WAKE_SECONDS = 0.2
_ABOUT = (
    "Reads follow the project's files, and say `stale` while gates still run. A write needs the header "
    "`Authorization: Bearer TOKEN`. Off loopback a read needs it too, or the read token. An error is `{error, remedy}`."
)


def serve(
    dir: Where, *, host: str, port: int, aliases: Collection[str], tokens: Tokens, announce: Callable[[str, bool], None]
) -> None:
    """Answer requests until a signal comes, which also ends the gates that still run.

    `announce` is told the URL, and whether even a read needs a token.
    """
    project = Project.open(dir)
    refuse_reentry(project)
    interrupts.listen()
    with (
        _listen(host, port) as listener,
        closing(Live(project.root)) as live,
        ThreadPoolExecutor(_MOST_WRITES) as writers,
        ThreadPoolExecutor(1) as background,
    ):
        # FastAPI's own documentation pages load their scripts from other hosts.
        app = FastAPI(title="b2m", version=VERSION, description=_ABOUT, docs_url=None, redoc_url=None)
        app.state.live, app.state.writers, app.state.watcher = live, writers, Watcher(project)
        for router in (pages, reading, watching, writing, steering):
            app.include_router(router)
        replies.explain_failures(app)

        address, port, *_ = listener.getsockname()
        exposed = not is_loopback(address)
        checked = AccessCheck(replies.redacting(app, project), tokens, names=[host, *aliases], exposed=exposed)
        config = uvicorn.Config(
            checked, ws="none", lifespan="off", log_level="critical", timeout_graceful_shutdown=_GRACE_SECONDS
        )
        server = uvicorn.Server(config)
        try:
            # On the main thread uvicorn would take the signals for itself, and no gate would be stopped.
            running = background.submit(server.run, [listener])
            announce(_url(address, port), exposed)
            # The kernel may give a signal to any thread, and Python acts on it only once the main one wakes.
            while not wait([running], _WAKE_SECONDS).done:
                pass
            running.result()
        finally:
            server.should_exit = True


def _shown(request: Request, watcher: Watching, show: Showing = None, again: Again = False) -> LiveState | OnBranch:
    live: Live = request.app.state.live
    return on_branch(watcher, show) or live.read(laws=True, again=again)


Shown = Annotated[LiveState | OnBranch, Depends(_shown)]


@pages.get("/", response_class=HTMLResponse)
def show_map(now: Shown, watcher: OfRun) -> Response:
    """The live map."""
    text = page(_page_data(now), live=True, run_data=structs.replace(watcher.run_data(), held_out=[]))
    return HTMLResponse(text.encode(errors="replace"), headers=_headers(now))


@pages.get("/api/atlas")
def get_atlas(request: Request, now: Shown) -> Response:
    """All that the map shows. With its ETag in `If-None-Match`, 304 until it changes. The header `X-B2M-Stale: 1`
    says that a pass is still running."""
    body, tag = _tagged(now)
    headers = _headers(now) | {"ETag": tag}
    if tag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    return Response(body, headers=headers, media_type="application/json")


@pages.get("/api/work")
def get_work(request: Request, run: RunId = None) -> Response:
    """For each contract that a run's branch has work on: its commits, what was checked and what was not, and its cost.
    `merge` says whether the branch merges cleanly into the main one."""
    return reply(work_data(request.app.state.live.root, run))


@pages.get("/api/diff")
def get_diff(request: Request, commit: CommitId, run: RunId = None) -> Response:
    """`{files}`: what one of the `commits` of /api/work changes, without b2m's bookkeeping."""
    return reply({"files": landed_diff(request.app.state.live.root, run, commit)})


@pages.get("/docs", include_in_schema=False)
def show_manual(request: Request) -> Response:
    return HTMLResponse(manual(request.app.openapi()), headers=HEADERS)


@lru_cache(maxsize=1)
def _tagged(now: LiveState | OnBranch) -> tuple[bytes, str]:
    """The page's data as JSON, and its ETag. They are kept because every open page asks again each second."""
    body = as_json(_page_data(now))
    return body, f'"{sha256(body).hexdigest()[:32]}"'


@lru_cache(maxsize=1)
def _page_data(now: LiveState | OnBranch) -> PageData:
    return now.page_data if isinstance(now, OnBranch) else page_data_from(now.source)


def _headers(now: LiveState | OnBranch) -> dict[str, str]:
    return HEADERS | ({"X-B2M-Stale": "1"} if now.stale else {})


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        remedy = "Give --host an address of this machine."
        if error.errno in (errno.EADDRINUSE, errno.EACCES):
            remedy = "Choose another with --port, or a free one with --port 0."
        raise Refusal(f"Cannot listen on port {port} of {host}: {cause}.", remedy) from None


def _url(address: str, port: int) -> str:
    host = socket.gethostname() if address in ("0.0.0.0", "::") else f"[{address}]" if ":" in address else address
    return f"http://{host}:{port}"
