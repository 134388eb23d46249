"""The routes that watch a run. They run no gates. A route's docstring is its text at /docs."""

from dataclasses import dataclass, field
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from msgspec import structs

from b2m.kernel.reading.page_data import PageData
from b2m.ops.status import status
from b2m.ops.watching.output import output
from b2m.ops.watching.watcher import Show, Watcher
from b2m.serve.http import denials
from b2m.serve.http.auth import MayWrite
from b2m.serve.http.replies import reply

router = APIRouter(prefix="/api")

RunId = Annotated[str | None, Query(description="An earlier run.")]
AttemptId = Annotated[str, Query(description="The `id` of one of the `attempts` of /api/run.")]
Offset = Annotated[int, Query(ge=0, description="The `offset` of the last reply.")]
Showing = Annotated[Show | None, Query(description="Default: a run's branch until the checkout has all of its work.")]


def _watcher(request: Request) -> Watcher:
    watcher: Watcher = request.app.state.watcher
    return watcher


Watching = Annotated[Watcher, Depends(_watcher)]


@dataclass(frozen=True)
class OnBranch:
    """The map of a run's branch, where the files would otherwise be shown. It never waits for a gate."""

    page_data: PageData = field(compare=False)
    version: int
    stale = False


def on_branch(watcher: Watcher, show: Show | None) -> OnBranch | None:
    page_data = watcher.page_data(show)
    return OnBranch(page_data, id(page_data)) if page_data else None


@router.get("/status")
def get_status(request: Request, may_write: MayWrite, run: RunId = None) -> Response:
    """What `b2m status --json` prints. `held_out` is empty without the write token."""
    seen = status(request.app.state.live.root, run=run)
    return reply(seen if may_write else structs.replace(seen, held_out=[]))


@router.get("/run")
def get_run(watcher: Watching, may_write: MayWrite) -> Response:
    """All that the page shows of the newest run. `held_out` is empty without the write token."""
    seen = watcher.run_data()
    return reply(seen if may_write else structs.replace(seen, held_out=[]))


@router.get("/output")
def get_output(
    request: Request, watcher: Watching, may_write: MayWrite, attempt: AttemptId, offset: Offset = 0
) -> Response:
    """`{text, offset, skipped}`: what an attempt's agent has printed since `offset`, or else the last 64 kB of it. An
    agent that drafts may print held-out tests, so its output needs the write token."""
    entry = watcher.attempt(attempt)
    if entry.job.drafts and not may_write:
        return denials.not_for_readers(request, "The output of an agent that drafts")
    return reply(output(entry.log, offset))
