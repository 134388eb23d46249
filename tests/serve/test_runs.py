"""What the routes of a run keep from a reader, and what they refuse."""

import pytest
from test_holdout import CASES, HARD_CODED, HOLDOUT, SECRET, writes
from test_http_api import BEARER, serving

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
    with serving(box) as server:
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
    with serving(box) as server:
        [attempt] = server.get("/api/run")["attempts"]
        server.get(path := f"/api/output?attempt={attempt['id']}", 401)
        assert server.get(path, headers=BEARER)["text"] == f"{SECRET}\n"
        assert SECRET not in server.ask("GET", "/").text
        server.get("/api/output?attempt=../journal.jsonl", 404)


@pytest.fixture
def unchanged(sketch):
    """A server, whose project must be as it was when the test is over."""
    before = sketch.files(), sketch.git("for-each-ref")
    with serving(sketch) as server:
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
    with serving(sketch) as server:
        first, second = (server.post("/api/priorities", WRITES["/api/priorities"], 200) for _ in range(2))
    assert (first["committed"], second["committed"]) == (True, True)
    assert first["commit"] == second["commit"] == sketch.git("rev-parse", "main")
