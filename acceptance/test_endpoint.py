"""`b2m judge` against an OpenAI-compatible server on loopback."""

import json
import signal
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from sandbox import soon

YES = '{"pass": true, "reason": "yes"}'
KEY = "sk-0123456789/secret"


def completion(content=YES, finish_reason="stop"):
    return 200, {"choices": [{"message": {"role": "assistant", "content": content}, "finish_reason": finish_reason}]}


def failure(status, message="no"):
    return status, {"error": {"message": message}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            self.number = len(server.calls)
            server.calls.append(self)
            server.in_flight += 1
            server.peak = max(server.peak, server.in_flight)
        status, body = server.reply(self)
        with server.lock:
            server.in_flight -= 1
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After", "0.01")
            self.end_headers()
            # No body means one that never ends, yet is never silent for long enough to time out a read.
            while body is None and not server.closing.wait(0.05):
                self.wfile.write(b" ")
            self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """Answers each call with `reply(call)`: a status and a body."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.lock, self.closing = threading.Lock(), threading.Event()
        self.calls, self.in_flight, self.peak = [], 0, 0
        self.reply = lambda call: completion()


@pytest.fixture
def server(box):
    box.put("src/a.txt", "the work\n")
    box.solved("top", files=["src/a.txt"], serves=None, criteria=["Greets by name"])
    box.commit()
    box.env["no_proxy"] = "127.0.0.1"
    with Server() as server:
        configure(box, server.url)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.closing.set()
        server.shutdown()


def configure(box, url, **more):
    settings = {"url": url, "name": "small"} | more
    box.put("b2m.toml", "[model]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items()))


def refusal(box, **options):
    """The error of a `judge` that gives no score and writes nothing."""
    before = box.files()
    out, err = box.run("judge", "top", "--json", exits=1, timeout=30, **options)
    assert "score" not in json.loads(out)
    assert box.files() == before
    return " ".join(json.loads(out)["errors"]) + err


def test_votes_come_from_the_server_which_gets_nothing_meant_for_openai(box, server):
    env = {f"OPENAI_{name}": "private" for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID")}
    env |= {"OPENAI_CUSTOM_HEADERS": "X-Token: private\nauthorization: private", "OPENAI_BASE_URL": f"{server.url}/no"}
    assert box.data("judge", "top", env=env)["score"] == 1
    assert len(server.calls) == 3
    for call in server.calls:
        assert (call.path, call.body["model"]) == ("/v1/chat/completions", "small")
        assert "Greets by name" in call.body["messages"][-1]["content"]
        assert "pass" in call.body["response_format"]["json_schema"]["schema"]["properties"]
        assert "Authorization" not in call.headers
        assert "private" not in str(call.headers)


def test_a_brief_rate_limit_and_a_refused_schema_cost_no_vote(box, server):
    configure(box, server.url, max_in_flight=1)
    server.reply = lambda call: (
        failure(429) if call.number == 0 else failure(400) if "response_format" in call.body else completion()
    )
    assert box.data("judge", "top")["score"] == 1
    assert ["response_format" in call.body for call in server.calls] == [True, True, False, False, False]


@pytest.mark.parametrize(
    ("reply", "said"), [(failure(429), "429"), (failure(500), "500"), ((200, {"hello": 1}), "no chat completion")]
)
def test_a_failing_server_is_an_error(box, server, reply, said):
    server.reply = lambda call: reply
    assert said in refusal(box).replace(str(server.server_port), "")


def test_a_server_that_hangs_up_is_an_error_without_the_password_in_its_url(box, server):
    configure(box, server.url.replace("//", "//me:hunter2@"))
    server.finish_request = lambda *_: None
    said = refusal(box)
    assert server.url in said
    assert "hunter2" not in said


def test_the_timeout_is_a_deadline(box, server):
    configure(box, server.url, timeout=1)
    server.reply = lambda call: (200, None)
    assert "timeout" in refusal(box)


def test_ctrl_c_does_not_wait_for_the_server(box, server):
    server.reply = lambda call: (200, None)
    with box.spawn("judge", "top") as process:
        try:
            assert soon(lambda: server.calls)
            process.send_signal(signal.SIGINT)
            _, err = process.communicate(timeout=5)
        finally:
            process.kill()
    assert process.returncode == 130
    assert b"Traceback" not in err


def test_an_empty_reply_and_one_cut_off_are_no_votes(box, server):
    # One more vote for either side would decide.
    replies = [completion(), completion(), completion(""), completion(None), completion(YES, "length")]
    server.reply = lambda call: replies[call.number]
    judged = box.data("judge", "top", "--votes", 5, "--min-score", 1, exits=1)
    assert (judged["score"], judged["criteria"][0]["outcome"]) == (0, "undecided")


def test_calls_in_flight_are_bounded(box, server):
    def slowly(call):
        soon(lambda: server.peak >= 2, 5)
        server.closing.wait(0.1)
        return completion()

    configure(box, server.url, max_in_flight=2)
    server.reply = slowly
    assert box.data("judge", "top", "--votes", 5)["score"] == 1
    assert (len(server.calls), server.peak) == (5, 2)


def test_the_key_is_sent_but_never_printed_or_stored(box, server):
    configure(box, server.url, api_key_env="JUDGE_KEY")
    env = {"JUDGE_KEY": KEY, "OPENAI_API_KEY": "private"}
    server.reply = lambda call: failure(401, f"Wrong key: {KEY}")
    said = refusal(box, env=env)
    assert "JUDGE_KEY" in said
    server.reply = lambda call: completion(json.dumps({"pass": True, "reason": f"I saw {KEY}"}).replace("/", "\\/"))
    said += box.says("judge", "top", "--json", env=env)
    stored = b"".join(box.files().values()).decode()
    assert "I saw" in stored
    assert "0123456789" not in said + stored
    assert {call.headers["Authorization"] for call in server.calls} == {f"Bearer {KEY}"}


def test_a_named_variable_must_be_set(box, server):
    configure(box, server.url, api_key_env="JUDGE_KEY")
    assert "JUDGE_KEY" in refusal(box, env={"OPENAI_API_KEY": "private"})
    assert not server.calls
