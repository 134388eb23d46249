"""The manual's `notify` commands, and the notice of a run that a fault ends."""

import json
import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from test_notices import KEEP, notices, notify

from sandbox import REPOSITORY

QUESTION = '-u <b>@/etc/passwd</b> "$(touch ~/ran)" \\n 100%'
needs_tools = pytest.mark.skipif(not all(map(shutil.which, ("jq", "curl"))), reason="jq or curl is not on PATH")


def ask_with_the_manuals(box, program, **env):
    manual = "".join(page.read_text() for page in (REPOSITORY / "docs").rglob("*.md"))
    notify(box, re.search(rf"notify = '(.*{program}.*)'", manual)[1])
    (box.home / "question").write_text(QUESTION)
    assert box.data("run", "--agent", 'b2m ask -- right "$(cat ~/question)"', exits=1, env=env)["warnings"] == []
    assert not (box.home / "ran").exists()


@needs_tools
def test_notify_send_gets_the_text_as_its_one_argument(sketch):
    sketch.put(sketch.home / "bin/notify-send", '#!/bin/sh\nprintf "%s\\n" "$@" >> ~/shown\n').chmod(0o755)
    ask_with_the_manuals(sketch, "notify-send", PATH=f"{sketch.home / 'bin'}:{sketch.env['PATH']}")
    shown = (sketch.home / "shown").read_text().splitlines()
    assert shown[:3] == ["--", f"b2m in my café: right needs you (question): {QUESTION}", "--"]


@needs_tools
def test_ntfy_gets_the_text_as_a_body(sketch):
    bodies = []

    class Topic(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Topic) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/topic"
        ask_with_the_manuals(sketch, "curl", NTFY_WEBHOOK=address, no_proxy="127.0.0.1")
        server.shutdown()
    assert bodies == [
        f"b2m in my café: right needs you (question): {QUESTION}\n",
        "b2m in my café: The run ended: 0 closed, 2 open, 1 thing for you.\n",
    ]


def test_a_run_that_a_fault_ends_says_why(sketch):
    sketch.put("b2m.toml", f"setup = 'echo No compiler; exit 3'\n[run]\nnotify = {json.dumps(KEEP)}\n")
    sketch.commit()
    sketch.run("run", "--agent", "true", exits=1)
    ended = notices(sketch)[-1]
    assert (ended["event"], ended["interrupted"], ended["report"]["ok"]) == ("ended", False, False)
    assert "No compiler" in ended["text"]


def test_a_need_that_still_stands_is_not_told_again(sketch):
    notify(sketch, KEEP)
    for _ in range(3):
        sketch.run("run", "--agent", "b2m ask right Why", exits=1)
    assert [each["event"] for each in notices(sketch)] == ["needed", "ended", "ended", "ended"]
