"""The routes that read. They keep build2me's keys, and add to them. A route's docstring is its text at /docs."""

import sys
from typing import Annotated

from fastapi import APIRouter, Query, Response
from msgspec.structs import asdict

from b2m.host.project.project import Project
from b2m.kernel.reading.describe import attempts
from b2m.kernel.records.codec import Fields
from b2m.kernel.records.paths import contract_path
from b2m.kernel.results import AttemptDetail, Frontier, Graph
from b2m.kernel.status import Standing
from b2m.ops.frontier import frontier_from
from b2m.ops.graph import graph_from
from b2m.ops.search import search
from b2m.ops.show import show_from
from b2m.serve.http.live import LiveState, Now
from b2m.serve.http.replies import reply

router = APIRouter(prefix="/api")

Under = Annotated[str | None, Query(description="Keep to this contract and what it imports.")]
Limit = Annotated[int | None, Query(ge=1, description="List at most this many.")]
Agent = Annotated[str | None, Query(description="An id, which gets a stable order of its own.")]
Words = Annotated[str, Query(description="The words to look for.")]


@router.get("/contracts")
def list_contracts(now: Now) -> Response:
    """`{dir, contracts}`: every contract in name order, each with its `status`."""
    standing = now.source.statuses().standing
    return _answer(now, {"contracts": [_contract(now.source.project, standing, name) for name in standing.status]})


@router.get("/contracts/{name}")
def show_contract(now: Now, name: str) -> Response:
    """One contract, with its `status` and `submissions`. `detail` holds what `b2m show` prints."""
    detail = show_from(now.source, name)
    added = {"status": detail.status, "submissions": list(map(_submission, detail.attempts)), "detail": detail}
    return reply({"serves": None} | detail.contract | added | {"stale": now.stale})


@router.get("/frontier")
def list_frontier(now: Now, under: Under = None, agent: Agent = None, limit: Limit = None) -> Response:
    """What `b2m frontier --json` prints: the Open contracts that can be worked on now, best first."""
    return _report(now, frontier_from(now.source, under, agent, limit))


@router.get("/graph")
def draw_graph(now: Now, under: Under = None) -> Response:
    """What `b2m graph --format json` prints: `{nodes, edges, laws}`."""
    return _report(now, graph_from(now.source, under))


@router.get("/search")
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
    return {"serves": None} | project.records.fields(contract_path(name)) | {"status": standing.status[name]}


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
