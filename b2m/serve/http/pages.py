"""The routes for a browser. A route's docstring is its text at /docs."""

from functools import lru_cache
from hashlib import sha256
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import HTMLResponse
from msgspec import structs

from b2m.kernel.reading.page_data import PageData
from b2m.ops.page import page_data_from
from b2m.serve.http.live import Live, LiveState
from b2m.serve.http.manual import manual
from b2m.serve.http.replies import HEADERS
from b2m.serve.http.runs import OnBranch, Showing, Watching, on_branch
from b2m.views.html import page
from b2m.views.json import as_json

router = APIRouter()

Again = Annotated[bool, Query(description="Run the checkout's gates and laws anew, whatever the cache holds.")]


def _shown(request: Request, watcher: Watching, show: Showing = None, again: Again = False) -> LiveState | OnBranch:
    live: Live = request.app.state.live
    return on_branch(watcher, show) or live.read(laws=True, again=again)


Shown = Annotated[LiveState | OnBranch, Depends(_shown)]


@router.get("/", response_class=HTMLResponse)
def show_map(now: Shown, watcher: Watching) -> Response:
    """The live map."""
    text = page(_page_data(now), live=True, run_data=structs.replace(watcher.run_data(), held_out=[]))
    return HTMLResponse(text.encode(errors="replace"), headers=_headers(now))


@router.get("/api/atlas")
def get_atlas(request: Request, now: Shown) -> Response:
    """All that the map shows. With its ETag in `If-None-Match`, 304 until it changes. The header `X-B2M-Stale: 1`
    says that a pass is still running."""
    body, tag = _tagged(now)
    headers = _headers(now) | {"ETag": tag}
    if tag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    return Response(body, headers=headers, media_type="application/json")


@router.get("/docs", include_in_schema=False)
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
