"""`b2m serve`: a real server on loopback, driven over the wire."""

import json
import re
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import pytest

from sandbox import Sandbox, half_built, running, soon

TOKEN = "open-sesame"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
HANG = 'sleep 60 & echo $$ $! >> "$HOME/pids"; wait'


class Server:
    def __init__(self, process):
        self.process = process
        line = process.stderr.readline().decode()
        url = re.search(r"http://127\.0\.0\.1:(\d+)/", line)
        assert url, line
        self.port = int(url[1])

    def ask(self, method, path, body=None, headers=None):
        """The reply, with its body as `text`. A body that is an iterator goes in chunks."""
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=20)) as connection:
            connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers or {})
            reply = connection.getresponse()
            reply.text = reply.read().decode()
        return reply

    def get(self, path, status=200, headers=None):
        return checked(self.ask("GET", path, headers=headers), status)

    def post(self, path, body, status=201, headers=BEARER):
        return checked(self.ask("POST", path, body, headers), status)

    def statuses(self):
        return {contract["name"]: contract["status"] for contract in self.get("/api/contracts")["contracts"]}


def checked(reply, status):
    assert reply.status == status, reply.text
    data = json.loads(reply.text)
    if status >= 400:
        assert data["error"]
        assert data["remedy"]
    return data


@contextmanager
def serving(box, *arguments, token=TOKEN):
    with box.spawn("serve", "--port", 0, *arguments, env={"B2M_TOKEN": token} if token else {}) as process:
        try:
            yield Server(process)
        finally:
            process.terminate()
            try:
                rest = process.communicate(timeout=15)[1].decode()
            finally:
                process.kill()
        assert "Traceback" not in rest, rest
        assert TOKEN not in rest


def draft(name, acceptance="false", **fields):
    return {"name": name, "title": "New", "interface": "It works", "acceptance": acceptance, "serves": "top"} | fields


def work(name, **fields):
    return {"contract": name, "kind": "implementation"} | fields


def hanging(box):
    pids = box.home / "pids"
    return pids.read_text().split() if pids.exists() else []


def test_reads_say_what_the_commands_say_and_follow_the_files(sketch):
    sketch.amend("impl/left/first/meta.json", notes="Used a Zipper")
    with serving(sketch) as server:
        assert server.statuses() == {"left": "done", "right": "open", "top": "open"}
        top = server.get("/api/contracts/top/")
        assert top.items() >= (sketch.record("contracts/top.json") | {"status": "open"}).items()
        [submission] = top["submissions"]
        expected = {"key": "top/first", "id": "first", "notes": "", "verdict": "SKETCH_ACCEPTED"}
        assert submission.items() >= (sketch.record("impl/top/first/meta.json") | expected).items()
        assert server.get("/api/frontier") == sketch.data("frontier") | {"stale": False}
        assert server.get("/api/graph") == sketch.data("graph") | {"stale": False}
        assert [(row["key"], row["verdict"]) for row in server.get("/api/search?q=zipp")["submissions"]] == [
            ("left/first", "ACCEPTED")
        ]
        assert server.get("/api/search?q=RIGHT")["contracts"][0]["status"] == "open"

        sketch.put("src/left", "evil\n")
        assert server.statuses()["left"] == "open"
        sketch.put("src/left", "good\n")
        assert server.statuses()["left"] == "done"

        sketch.put("contracts/broken.json", "{")
        assert "contracts/broken.json" in server.get("/api/frontier", 500)["error"]
        assert server.statuses()["left"] == "done"


def test_the_page_the_atlas_and_the_api_manual(sketch):
    sketch.amend("contracts/left.json", title="</script><b>")
    with serving(sketch) as server:
        page = server.ask("GET", "/")
        assert (page.status, page.headers.get_content_type()) == (200, "text/html")
        assert "</script><b>" not in page.text

        seen = {"If-None-Match": server.ask("GET", "/api/atlas").headers["ETag"]}
        assert server.ask("GET", "/api/atlas", headers=seen).status == 304
        sketch.contract("newcomer")
        changed = server.ask("GET", "/api/atlas", headers=seen)
        assert (changed.status, changed.headers["X-B2M-Stale"]) == (200, None)
        assert "newcomer" in changed.text

        paths, manual = server.get("/openapi.json")["paths"], server.ask("GET", "/docs").text
        assert {"/api/contracts", "/api/contracts/{name}", "/api/submissions", "/api/search"} <= paths.keys()
        assert all(path in manual for path in paths)
        assert not re.search(r"""(src|href)=["']?(https?:)?//""", manual)


def test_writes_are_gated_and_show_at_once(sketch):
    with serving(sketch) as server:
        reply = server.ask("POST", "/api/contracts", draft("extra", 'echo "[$B2M_TOKEN]"; false'), BEARER)
        published = checked(reply, 201)
        assert (published["file"], published["gate"]["output"]) == ("contracts/extra.json", "[]\n")
        assert server.get(reply.headers["Location"])["status"] == "open"

        server.post("/api/contracts", draft("green", "true"), 400)
        server.post("/api/contracts?already_met=true", draft("green", "true"))
        server.post("/api/submissions", work("right"), 422)
        assert not (sketch.root / "impl/right").exists()

        sketch.put("src/right", "good\n")
        made = server.post("/api/submissions", work("right", files=["src/right"], id="mine"))
        assert (made["key"], made["verdict"], made["status"]) == ("right/mine", "ACCEPTED", "done")
        assert server.statuses()["top"] == "done"
        server.post("/api/submissions", work("right", id="mine"), 409)

        with ThreadPoolExecutor(20) as pool:
            replies = pool.map(lambda _: server.ask("POST", "/api/contracts", draft("prize"), BEARER), range(20))
            assert sorted(reply.status for reply in replies) == [201] + [409] * 19


def test_bad_input_is_explained_and_writes_nothing(sketch):
    before, huge = sketch.files(), json.dumps(draft("big", title="x" * 1_000_000)).encode()
    with serving(sketch) as server:
        for route in ("/api/contracts", "/api/submissions"):
            for body in (b"", b"{", b"[]", b"{}", b"\xff", b"[" * 100_000):
                server.post(route, body, 400)
            server.post(route, huge, 413)
            server.post(route, iter([huge[:600_000], huge[600_000:]]), 413)
            for headers in ({}, {"Authorization": "Bearer é"}):
                server.post(f"{route}?token={TOKEN}", draft("new"), 401, headers)
        for body in (draft("../x"), draft("x", " "), draft("x", colour="red"), draft("x", serves="nobody")):
            server.post("/api/contracts", body, 400)
        for fields in ({"id": "../x"}, {"id": 7}, {"kind": "wish"}, {"imports": ["nobody"]}, {"files": ["../x"]}):
            server.post("/api/submissions", work("left", **fields), 400)
        server.post("/api/submissions", work("nobody"), 404)
        server.post("/api/contracts", draft("LEFT"), 409)
        for path in ("/api/contracts/nobody", "/api/contracts/..%2Fx", "/nowhere"):
            server.get(path, 404)
        for path in ("/api/search", "/api/search?q=%20", "/api/frontier?limit=many"):
            server.get(path, 400)
        wrong = server.ask("DELETE", "/api/contracts", headers=BEARER)
        checked(wrong, 405)
        assert wrong.headers["Allow"] == "GET, POST"
        assert "--port" in sketch.says("serve", "--port", server.port, exits=1)
    assert sketch.files() == before


def test_no_foreign_page_runs_a_gate(box):
    box.solved("top", box.tally("top"), serves=None)
    with serving(box, "--allow-host", "map.example", token=None) as server:
        token = server.process.stderr.readline().decode().split()[-1]
        bearer = {"Authorization": f"Bearer {token}"}
        for headers in (
            {"Host": f"evil.example:{server.port}"},
            {"Origin": "http://evil.example"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
            {"Referer": "http://evil.example/page"},
            {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
            {"Sec-Fetch-Site": "same-site"},
        ):
            for path in ("/", "/api/contracts", "/api/atlas"):
                server.get(path, 403, headers)
            server.post("/api/contracts", draft("new", box.tally("top")), 403, headers | bearer)
        server.get("/api/contracts", 401, {"Host": "map.example"})
        assert box.count("top") == 0

        server.get("/api/contracts", headers={"Host": "map.example"} | bearer)
        server.get(f"/api/contracts?token={token}", headers={"Host": "map.example"})
        own = {"Origin": f"http://127.0.0.1:{server.port}", "Sec-Fetch-Site": "same-origin"}
        server.get("/api/contracts", headers=own)
        assert box.count("top") == 1


def test_a_long_gate_holds_up_no_read_and_earns_nothing_meanwhile(box):
    box.solved("top", serves=None)
    box.solved("worn")
    with serving(box) as server:
        assert server.statuses() == {"top": "done", "worn": "done"}
        box.amend("contracts/worn.json", acceptance=HANG, exclusive=True)
        box.law("patience", HANG)
        started = time.monotonic()
        worn = server.get("/api/contracts/worn")
        assert (worn["status"], worn["stale"], worn["submissions"][0]["verdict"]) == ("open", True, "PENDING")
        assert server.statuses()["top"] == "done"
        assert server.get("/api/frontier")["open"] == []
        assert server.ask("GET", "/api/atlas").headers["X-B2M-Stale"] == "1"
        assert time.monotonic() - started < 10

        box.amend("contracts/worn.json", acceptance="true")
        assert soon(lambda: server.statuses()["worn"] == "done")
        assert soon(lambda: not any(map(running, hanging(box)[:2])))

        assert server.ask("GET", "/").headers["X-B2M-Stale"] == "1"
        assert soon(lambda: any(map(running, hanging(box))))
        box.put("notes.txt")
        assert soon(lambda: not server.get("/api/contracts")["stale"])


def test_a_project_outside_git_is_followed_too(sketch, tmp_path_factory):
    plain = Sandbox(tmp_path_factory.mktemp("plain"), sketch.home)
    plain.commit = lambda: None
    with serving(half_built(plain)) as server:
        assert server.statuses()["left"] == "done"
        plain.put("src/left", "evil\n")
        assert server.statuses()["left"] == "open"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_server_and_its_gates(box, number):
    box.solved("top", HANG, serves=None)
    with serving(box) as server, ThreadPoolExecutor() as pool:
        pool.submit(server.ask, "GET", "/api/contracts")
        write = pool.submit(server.ask, "POST", "/api/contracts", draft("new", HANG), BEARER)
        assert soon(lambda: len(hanging(box)) == 4)
        server.process.send_signal(number)
        assert server.process.wait(15) == 130
        checked(write.result(), 503)
    assert not any(map(running, hanging(box)))
    assert not (box.root / "contracts/new.json").exists()


# Reads that arrive while the server is looking at the files

READS = 12


def slow_git(box):
    """Once `$HOME/slow` exists, listing the files takes a second, as in a large project, and is counted."""
    pause = f'case "$*" in *ls-files*) if test -e "$HOME/slow"; then {box.tally("looks")}; sleep 1; fi; esac'
    box.elsewhere(box.home).put("bin/git", f'#!/bin/sh\n{pause}\nexec {shutil.which("git")} "$@"\n').chmod(0o755)
    box.env["PATH"] = f"{box.home}/bin:{box.env['PATH']}"


def settle_and_slow_down(box, server):
    assert soon(lambda: not server.get("/api/contracts")["stale"])
    (box.home / "slow").touch()


def test_they_share_the_next_look(sketch):
    slow_git(sketch)
    with serving(sketch) as server, ThreadPoolExecutor(READS) as pool:
        settle_and_slow_down(sketch, server)
        assert all(each["left"] == "done" for each in pool.map(lambda _: server.statuses(), range(READS)))
        assert sketch.count("looks") < READS / 2


def test_they_do_not_trust_a_look_that_began_before_them(sketch):
    slow_git(sketch)
    with serving(sketch) as server, ThreadPoolExecutor() as pool:
        settle_and_slow_down(sketch, server)
        pool.submit(server.statuses)
        assert soon(lambda: sketch.count("looks"))
        sketch.put("src/left", "evil\n")
        assert server.statuses()["left"] == "open"
