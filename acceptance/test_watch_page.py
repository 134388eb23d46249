"""`b2m serve` tells of a run and steers it, and `status --html` keeps it as a page."""

import json
import re
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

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
