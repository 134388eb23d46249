"""`b2m serve` tells of a run and steers it, and `status --html` keeps it as a page."""

import json
import re
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from test_holdout import CASES, HARD_CODED, HOLDOUT, SECRET, writes
from test_http_api import BEARER
from test_http_api import serving as serving_http

from sandbox import soon

TOKEN = "open-sesame"
SOLVE = "echo good > src/$B2M_CONTRACT"
ASK = "b2m ask right 'Which </script> rounding?'"
REVISE = "b2m revise right --set 'interface=something easier' --reason 'too hard'"


@contextmanager
def serving(box):
    """A function that asks the server, checks the status, and gives the reply."""

    def ask(path, body=None, status=200, token=TOKEN, headers=()):
        headers = dict(headers) | ({"Authorization": f"Bearer {token}"} if token else {})
        request = Request(home + path, None if body is None else json.dumps(body).encode(), headers)
        try:
            reply = build_opener(ProxyHandler({})).open(request, timeout=60)
        except HTTPError as error:
            reply = error
        with reply:
            text = reply.read().decode()
        assert reply.status == status, text
        return json.loads(text)

    with box.spawn("serve", "--port", 0, env={"B2M_TOKEN": TOKEN}) as server:
        try:
            home = re.search(r"http://[\d.:]+", server.stdout.readline().decode())[0]
            yield ask
        finally:
            server.terminate()


def states(page):
    return {contract["name"]: contract["state"] for contract in page["contracts"]}


def test_the_map_follows_the_branch_of_the_run(sketch):
    sketch.run("run", "--onto", "agents", "--agent", SOLVE)
    with serving(sketch) as ask:
        assert ask("/api/status") == sketch.data("status")
        page = ask("/api/atlas")
        assert (page["branch"], set(states(page).values())) == ("agents", {"done"})
        assert states(ask("/api/atlas?show=files"))["right"] == "frontier"


def test_an_agents_output_is_followed_by_offset_and_bounded(sketch):
    agent = f"echo first; until test -e {sketch.home}/go; do sleep 0.05; done; {SOLVE}"
    with serving(sketch) as ask, sketch.spawn("run", "--no-sandbox", "--agent", agent) as run:
        try:
            [attempt] = soon(lambda: [each for each in ask("/api/run")["attempts"] if each["stage"] == "working"])
            path = f"/api/output?attempt={attempt['id']}"
            assert soon(lambda: ask(path)["text"]) == "first\n"
        finally:
            (sketch.home / "go").touch()
        assert run.wait(60) == 0
        [log] = sketch.root.glob(".git/b2m-runs/*/*/output.log")
        offset = ask(path)["offset"]
        with log.open("ab") as file:
            file.write(b"second\n")
        assert ask(f"{path}&offset={offset}")["text"] == "second\n"
        with log.open("ab") as file:
            file.truncate(100_000_000)
            file.write(b"last\n")
        tail = ask(f"{path}&offset={offset}")
        assert tail["skipped"]
        assert tail["text"].endswith("last\n")
        assert len(tail["text"]) < 200_000


def test_steering_lands_its_records_and_nothing_else(sketch):
    sketch.run("run", "--agent", ASK, exits=1)
    sketch.put("src/left", "unfinished\n")
    sketch.put("notes", "private\n")
    word = {"contract": "right", "text": "Half to even"}
    with serving(sketch) as ask:
        ask("/api/words", word, 401, token=None)
        ask("/api/words", word, 403, headers={"Origin": "http://elsewhere.example"})
        assert ask("/api/status")["needs_you"]
        told = ask("/api/words", word, 201)
        assert (told["committed"], told["branch"], told["commit"]) == (True, "main", sketch.git("rev-parse", "main"))
        assert ask("/api/status")["needs_you"] == []
        [name] = ask("/api/tickets", {"title": "Greet people"}, 201)["added"]
        assert ask("/api/priorities", {"contract": name, "priority": 0})["committed"]
    assert sketch.record(f"contracts/{name}.json")["priority"] == 0
    assert sketch.git("status", "--porcelain").split() == ["M", "src/left", "??", "notes"]


def test_held_work_is_read_and_accepted_with_the_write_token(sketch):
    sketch.run("run", "--agent", REVISE, exits=1)
    with serving(sketch) as ask:
        ask("/api/reviews?contract=right", status=401, token=None)
        [held] = ask("/api/reviews?contract=right")["held"]
        assert "something easier" in held["diff"]
        ask("/api/reviews", {"contract": "right", "commit": "0" * 40, "accept": True}, 409)
        assert ask("/api/reviews", {"contract": "right", "commit": held["commit"], "accept": True})["committed"]
    assert "right-v2" in sketch.frontier()


def test_status_writes_the_run_as_one_page(sketch):
    sketch.run("run", "--agent", ASK, exits=1)
    sketch.run("status", "--html", sketch.home / "night.html")
    page = (sketch.home / "night.html").read_text()
    assert "rounding?" in page
    assert "</script> rounding" not in page
    assert "connect-src 'none'" in page


# What the routes of a run keep from a reader, and what they refuse

WRITES = {
    "/api/words": {"contract": "right", "text": "Lean"},
    "/api/tickets": {"title": "Greet"},
    "/api/priorities": {"contract": "right", "priority": 0},
    "/api/reviews": {"contract": "right", "commit": "0" * 40, "accept": True},
}


def test_held_out_output_is_only_for_the_write_token(box):
    box.env["B2M_HOLDOUT"] = str(box.elsewhere(box.home).put("private/double.sh", CASES).parent)
    box.put("tests/double.sh", 'test "$(sh double.sh 1)" = 2\n')
    box.contract("double", "sh tests/double.sh", serves=None, holdout=f'{HOLDOUT} "$B2M_REPORT"')
    box.commit()
    box.run("run", "--attempts", 1, "--agent", writes(HARD_CODED), exits=1)
    box.run("status", "--html", box.home / "night.html")
    assert SECRET not in (box.home / "night.html").read_text()
    box.put("double.sh", HARD_CODED)
    box.submission("double", files=["double.sh"])
    with serving_http(box) as server:
        while server.ask("GET", "/api/atlas?show=files").headers["X-B2M-Stale"]:
            pass
        for path in ("/", "/api/atlas?show=files", "/api/atlas?show=branch", "/api/status", "/api/run"):
            reply = server.ask("GET", path)
            assert (path, reply.status, SECRET in reply.text) == (path, 200, False)
        for path in ("/api/status", "/api/run"):
            assert SECRET in server.get(path, headers=BEARER)["held_out"][0]["output"]


def test_the_output_of_an_agent_that_drafts_is_only_for_the_write_token(box):
    box.contract("greet", "false", interface="TODO: state this", serves=None)
    box.commit()
    box.run("run", "--draft", "--attempts", 1, "--agent", f"echo {SECRET}; echo early > code", exits=1)
    with serving_http(box) as server:
        [attempt] = server.get("/api/run")["attempts"]
        server.get(path := f"/api/output?attempt={attempt['id']}", 401)
        assert server.get(path, headers=BEARER)["text"] == f"{SECRET}\n"
        assert SECRET not in server.ask("GET", "/").text
        server.get("/api/output?attempt=../journal.jsonl", 404)


@pytest.fixture
def unchanged(sketch):
    """A server, whose project must be as it was when the test is over."""
    before = sketch.files(), sketch.git("for-each-ref")
    with serving_http(sketch) as server:
        yield server
    assert (sketch.files(), sketch.git("for-each-ref")) == before


def test_a_foreign_page_or_a_bad_body_changes_nothing(unchanged):
    for path, body in WRITES.items():
        unchanged.post(path, body, 401, {})
        for foreign in ({"Origin": "http://elsewhere.example"}, {"Sec-Fetch-Site": "same-site"}):
            unchanged.post(path, body, 403, BEARER | foreign)
        for bad in ({}, body | {"more": 1}, dict.fromkeys(body, 0.5)):
            unchanged.post(path, bad, 400)
    unchanged.post("/api/words", {"contract": "right", "text": " "}, 400)
    unchanged.post("/api/words", {"contract": "wrong", "text": "Lean"}, 404)
    unchanged.post("/api/tickets", {"title": ""}, 400)
    unchanged.post("/api/priorities", {"contract": "right", "priority": 5}, 400)
    unchanged.post("/api/priorities", {"contract": "../b2m", "priority": 0}, 404)


def test_a_priority_that_is_set_already_is_no_fault(sketch):
    with serving_http(sketch) as server:
        first, second = (server.post("/api/priorities", WRITES["/api/priorities"], 200) for _ in range(2))
    assert (first["committed"], second["committed"]) == (True, True)
    assert first["commit"] == second["commit"] == sketch.git("rev-parse", "main")
