"""`b2m serve` while a page is open: who may do what, what a person is told, and how its passes share a checkout."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from test_http_api import BEARER, TOKEN, checked, draft, serving, work

from sandbox import soon

REMOTE = {"Host": "map.example"}
BROWSER = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"}
UNTIL_GO = 'until test -e "$HOME/go"; do sleep 0.05; done'


def settled(server, path="/api/atlas"):
    """The state of each contract on the page, once no pass runs."""
    reply = server.ask("GET", path)
    while reply.headers["X-B2M-Stale"]:
        reply = server.ask("GET", "/api/atlas")
    return {contract["name"]: contract["state"] for contract in checked(reply, 200)["contracts"]}


def test_a_reader_cannot_write(sketch):
    sketch.env["B2M_READ_TOKEN"] = "look-only"
    reader = REMOTE | {"Authorization": "Bearer look-only"}
    with serving(sketch, "--allow-host", "map.example") as server:
        assert server.ask("GET", "/api/frontier", headers=reader).headers["X-B2M-Access"] == "read"
        assert server.ask("GET", "/api/frontier", headers=REMOTE | BEARER).headers["X-B2M-Access"] == "write"
        server.post("/api/contracts", draft("new"), 403, reader)

        opened = server.ask("GET", f"/?token={TOKEN}", headers=REMOTE | BROWSER)
        assert opened.status == 200
        assert TOKEN not in opened.text + str(opened.headers)
        cookie = REMOTE | {"Cookie": opened.headers["Set-Cookie"].partition(";")[0]}
        assert server.ask("GET", "/", headers=cookie).status == 200
        server.post("/api/contracts", draft("new"), 403, cookie)

        assert (
            server.post("/api/contracts", draft("new", 'echo "[$B2M_READ_TOKEN]"; false'))["gate"]["output"] == "[]\n"
        )


def test_a_person_gets_a_page_and_a_program_gets_json(sketch):
    with serving(sketch, "--allow-host", "map.example") as server:
        for status, headers in (
            (401, REMOTE),
            (403, {"Sec-Fetch-Site": "cross-site"}),
            (403, {"Host": "evil.example"}),
        ):
            server.get("/", status, headers)
            page = server.ask("GET", '/?x="><b>', headers=headers | BROWSER)
            assert (page.status, page.headers.get_content_type()) == (status, "text/html")
            assert "<b>" not in page.text
        head = server.ask("HEAD", "/")
        assert (head.status, head.headers.get_content_type(), head.text) == (200, "text/html", "")
        assert server.ask("HEAD", "/", headers=REMOTE).status == 401


def test_replies_name_no_flag(sketch):
    with serving(sketch) as server:
        green = server.post("/api/contracts", draft("green", "true"), 400)
        failed = server.post("/api/submissions", work("right"), 422)
        bare = server.post("/api/submissions", work("left"))
        assert "already_met" in green["remedy"]
        assert not re.search(r"--[a-z]", json.dumps([green, failed, bare["warnings"]]))


def test_of_equal_submissions_at_once_only_one_is_accepted(box):
    box.contract("top", "sleep 0.3", serves=None)
    with serving(box) as server, ThreadPoolExecutor(4) as pool:
        made = list(pool.map(lambda _: server.post("/api/submissions", work("top")), range(4)))
        assert sorted(each["verdict"] for each in made) == ["ACCEPTED", *["DUPLICATE"] * 3]
        assert sorted(each["closed"] for each in made) == [[], [], [], ["top"]]
        stored = server.get("/api/contracts/top")["submissions"]
        assert {each["key"]: each["verdict"] for each in stored} == {each["key"]: each["verdict"] for each in made}


@pytest.mark.parametrize("second", ["verify", "post"])
def test_two_passes_take_turns_and_the_second_uses_the_results_of_the_first(box, second):
    box.solved("top", f'mkdir "$HOME/db" || exit; {box.tally("top")}; {UNTIL_GO}; rmdir "$HOME/db"', serves=None)
    with serving(box) as server, ThreadPoolExecutor() as pool:
        assert server.get("/api/contracts")["stale"]
        assert soon(lambda: box.count("top"))
        if second == "verify":
            other = pool.submit(box.run, "verify")
        else:
            other = pool.submit(server.post, "/api/submissions", work("top"))
        assert not soon(other.done, 2)
        (box.home / "go").touch()
        other.result()
        assert box.count("top") == 1


def test_the_page_follows_installed_packages_and_can_check_again(box):
    package = ".venv/lib/python3/site-packages/tool-1.dist-info"
    box.put(".gitignore", ".venv/\n")
    box.solved("top", f'test -d {package} && ! test -e "$HOME/broken"', serves=None)
    with serving(box) as server:
        assert settled(server) == {"top": "failed"}
        (box.root / package).mkdir(parents=True)
        assert settled(server) == {"top": "done"}
        (box.root / package).rmdir()
        assert settled(server) == {"top": "failed"}
        (box.root / package).mkdir()
        assert settled(server) == {"top": "done"}

        (box.home / "broken").touch()
        assert settled(server) == {"top": "done"}
        assert settled(server, "/api/atlas?again=true") == {"top": "failed"}
