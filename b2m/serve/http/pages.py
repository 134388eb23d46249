"""The routes for a browser. A route's docstring is its text at /docs."""

from functools import lru_cache
from hashlib import sha256

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from b2m.kernel.reading.page_data import PageData
from b2m.ops.page import page_data_from
from b2m.serve.http.live import LiveState, NowWithLaws
from b2m.serve.http.manual import manual
from b2m.serve.http.replies import HEADERS
from b2m.views.html import page
from b2m.views.json import as_json

router = APIRouter()


@router.get("/", response_class=HTMLResponse)
def show_map(now: NowWithLaws) -> Response:
    """The live map."""
    return HTMLResponse(page(_page_data(now), live=True).encode(errors="replace"), headers=_headers(now))


@router.get("/api/atlas")
def get_atlas(request: Request, now: NowWithLaws) -> Response:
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
def _tagged(now: LiveState) -> tuple[bytes, str]:
    """The page's data as JSON, and its ETag. They are kept because every open page asks again each second."""
    body = as_json(_page_data(now))
    return body, f'"{sha256(body).hexdigest()[:32]}"'


@lru_cache(maxsize=1)
def _page_data(now: LiveState) -> PageData:
    return page_data_from(now.source)


def _headers(now: LiveState) -> dict[str, str]:
    return HEADERS | ({"X-B2M-Stale": "1"} if now.stale else {})
