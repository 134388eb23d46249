"""A scripted model on loopback, which speaks the APIs of Anthropic, OpenAI (Responses and Chat) and Gemini.

Offered a shell tool, it calls that once with `Mock.script`, and then says that it is done. Offered none, it answers
with `Mock.text`. Each answer counts the same tokens, so that a reader's sums can be checked against `Mock.answers`.
"""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Literal

INPUT, CACHED, OUTPUT, REASONING = 1000, 300, 50, 10  # The second is part of the first, and the fourth of the third.
RESETS_IN = 2 * 3600


@dataclass
class Mock:
    """`trouble` befalls each request after the first `spared` that were offered tools."""

    script: str = "true"
    text: str = "Done."
    trouble: Literal["limit", "quota", "bad-key"] | None = None
    spared: int = 0
    call_id: str = "call_of_the_mock"
    url: str = ""
    answers: int = 0
    requests: list[str] = field(default_factory=list)


def anthropic(mock: Mock, request: dict, calls_tool: bool) -> list[dict]:
    if calls_tool:
        block = {"type": "tool_use", "id": mock.call_id, "name": "Bash", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": mock.script})}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": mock.text}
    usage = {"input_tokens": INPUT - CACHED, "cache_read_input_tokens": CACHED, "output_tokens": 1}
    message = {"id": f"msg_{mock.answers}", "type": "message", "role": "assistant", "model": request["model"]}
    end = {"stop_reason": "tool_use" if calls_tool else "end_turn"}
    return [
        {"type": "message_start", "message": message | {"content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": end, "usage": {"output_tokens": OUTPUT}},
        {"type": "message_stop"},
    ]


def responses(mock: Mock, request: dict, calls_tool: bool) -> list[dict]:
    if calls_tool:
        # Codex offers one tool, which runs JavaScript that calls the others.
        arguments = json.dumps({"cmd": mock.script, "login": False, "yield_time_ms": 30_000})
        code = f"text(await tools.exec_command({arguments}))"
        item = {"type": "custom_tool_call", "call_id": mock.call_id, "name": "exec", "input": code}
    else:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": mock.text}]}
    usage = {
        "input_tokens": INPUT,
        "input_tokens_details": {"cached_tokens": CACHED},
        "output_tokens": OUTPUT,
        "output_tokens_details": {"reasoning_tokens": REASONING},
        "total_tokens": INPUT + OUTPUT,
    }
    id = f"resp_{mock.answers}"
    return [
        {"type": "response.created", "response": {"id": id}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": id, "usage": usage}},
    ]


def chat(mock: Mock, request: dict, calls_tool: bool) -> list[dict]:
    delta: dict = {"role": "assistant", "content": mock.text}
    if calls_tool:
        function = {"name": "bash", "arguments": json.dumps({"command": mock.script, "description": "The work"})}
        call = {"index": 0, "id": mock.call_id, "type": "function", "function": function}
        delta = {"role": "assistant", "tool_calls": [call]}
    usage = {
        "prompt_tokens": INPUT,
        "prompt_tokens_details": {"cached_tokens": CACHED},
        "completion_tokens": OUTPUT,
        "completion_tokens_details": {"reasoning_tokens": REASONING},
        "total_tokens": INPUT + OUTPUT,
    }
    head = {"id": f"chat_{mock.answers}", "created": 1, "model": request["model"]}
    end = {"index": 0, "finish_reason": "tool_calls" if calls_tool else "stop"}
    if not request.get("stream"):
        return [head | {"object": "chat.completion", "choices": [end | {"message": delta}], "usage": usage}]
    head["object"] = "chat.completion.chunk"
    return [
        head | {"choices": [{"index": 0, "delta": delta}]},
        head | {"choices": [end | {"delta": {}}], "usage": usage},
    ]


def gemini(mock: Mock, request: dict, calls_tool: bool) -> list[dict]:
    if calls_tool:
        part: dict = {"functionCall": {"name": "run_shell_command", "args": {"command": mock.script}}}
    elif request.get("tools"):
        part = {"text": mock.text}
    else:  # Gemini CLI asks a small model which large one to use.
        part = {"text": json.dumps({"complexity_reasoning": "It is easy.", "complexity_score": 1})}
    usage = {
        "promptTokenCount": INPUT,
        "cachedContentTokenCount": CACHED,
        "candidatesTokenCount": OUTPUT - REASONING,
        "thoughtsTokenCount": REASONING,
        "totalTokenCount": INPUT + OUTPUT,
    }
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": usage}]


APIS = {"/messages": anthropic, "/responses": responses, "/chat/completions": chat, "enerateContent": gemini}


def refusal(trouble: str, is_codex: bool) -> tuple[int, dict, dict[str, str]]:
    """A status, a body and headers. Most bodies have the keys of every API, as each client ignores the others'."""
    if trouble == "bad-key":
        error = {"code": 401, "type": "authentication_error", "status": "UNAUTHENTICATED", "message": "invalid api key"}
        return 401, {"type": "error", "error": error}, {}
    error = {"code": 429, "type": "rate_limit_error", "status": "RESOURCE_EXHAUSTED", "message": "rate limited"}
    if trouble == "limit":
        return 429, {"type": "error", "error": error}, {"retry-after": "1"}
    resets = int(time.time()) + RESETS_IN
    if is_codex:
        return 429, {"error": {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": resets}}, {}
    daily = {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": "RequestsPerDay"}]}
    error |= {"type": "usage_limit_reached", "message": "quota used up", "details": [daily]}
    headers = {"anthropic-ratelimit-unified-status": "rejected", "anthropic-ratelimit-unified-reset": str(resets)}
    return 429, {"type": "error", "error": error}, headers


class Handler(BaseHTTPRequestHandler):
    mock: Mock

    def do_POST(self) -> None:
        mock, text = self.mock, self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        path = self.path.partition("?")[0]
        if not (api := next((api for end, api in APIS.items() if path.endswith(end)), None)):
            return self._send(404, "{}")
        mock.requests.append(text)
        request = json.loads(text)
        if mock.trouble and not mock.spared:
            status, body, headers = refusal(mock.trouble, api is responses)
            return self._send(status, json.dumps(body), headers)
        has_tools = bool(request.get("tools")) or '"additional_tools"' in text
        mock.answers, mock.spared = mock.answers + 1, max(mock.spared - has_tools, 0)
        events = api(mock, request, has_tools and mock.call_id not in text and '"functionResponse"' not in text)
        if not (request.get("stream") or ":stream" in path):
            return self._send(200, json.dumps(events[0]))
        names = [f"event: {event['type']}\n" if "type" in event else "" for event in events]
        stream = "".join(f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(names, events, strict=True))
        return self._send(200, stream + ("data: [DONE]\n\n" if api is chat else ""), kind="text/event-stream")

    def _send(self, status: int, body: str, headers: dict | None = None, kind: str = "application/json") -> None:
        self.send_response(status)
        for name, value in {"content-type": kind, "content-length": len(body.encode()), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def serving(mock: Mock) -> Iterator[Mock]:
    """Within the block, `mock.url` answers."""
    with ThreadingHTTPServer(("127.0.0.1", 0), type("Bound", (Handler,), {"mock": mock})) as server:
        mock.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield mock
        finally:
            server.shutdown()
