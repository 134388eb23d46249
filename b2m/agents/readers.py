"""Reading what each program prints on stdout, line by line as it comes.

Only a program's own events count. What a model or a tool says is inside those, and is never searched. An event of an
unknown shape is passed over, so a new release costs some figures at worst.
"""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, Literal

import msgspec
from msgspec import Struct

from b2m.agents.usage import Spent

# `limit` passes by itself, as an outage does. `key` does not, until a person mends a key, a login or an account.
# `overflow`: the model's context is full. `silence`: b2m stopped a call that showed no sign of life.
Kind = Literal["limit", "key", "overflow", "silence", "error"]

_STATUS = re.compile(r"\b(?:status|code)\\*\"?:? ?([45]\d\d)\b", re.IGNORECASE)
# The status does not tell these: OpenAI answers 429 for an empty account, and Google 400 for a wrong key.
_KEY = re.compile(
    r"api[ _-]?key|authenticat|unauthorized|not logged in|(log|sign) in again|missing environment variable"
    r"|credit balance|insufficient[ _](quota|credits)|quota exceeded\. check your plan|to use codex with your",
    re.IGNORECASE,
)
_EMPTY_ACCOUNT = re.compile(
    r"insufficient_quota|OpenAIException - You exceeded your current quota|is out of credits|hit your spend cap"
)
# Claude Code says so of a failed refresh of its login, and still advises to sign in again.
_TRANSIENT = re.compile(r"usually transient|temporary network issue")
_OVERFLOW = re.compile(
    r"(prompt|input) is too long|context[ _]window|context[ _]length|input token count.* exceeds|hit a token limit",
    re.IGNORECASE,
)
# A certificate stays bad, and a filter would cut the same answer short again.
_LOST_CONNECTION = re.compile(
    r"(unable to|cannot) connect(?!.*certificate)|can.t reach the API|no internet route|no response from API"
    r"|connection (error|failed|refused|reset|lost|closed|dropped)|socket connection was closed|fetch failed"
    r"|(request|operation) timed out|litellm\.Timeout|mid-response|response (stalled|stopped arriving)"
    r"|stream disconnected(?!.*incomplete response)|error while reading the server response"
    r"|\bE(CONNRESET|CONNREFUSED|TIMEDOUT|NOTFOUND|AI_AGAIN|NETUNREACH|HOSTUNREACH)\b",
    re.IGNORECASE,
)
_LIMIT = re.compile(
    r"rate_limit|usage[ _]limit|quota|resource[ _]exhausted|overloaded|high demand|capacity"
    r"|ServiceUnavailableError|InternalServerError|BadGatewayError",
    re.IGNORECASE,
)
_DELAY = re.compile(r"(?:again in|retry in|reset after) ((?:\d+(?:\.\d+)? ?(?:ms|[dhms])[a-z]*,? ?)+)", re.IGNORECASE)
_SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_MOMENT = re.compile(r"again at (?:(\w{3} \d+)\w\w(, \d{4}) )?(\d+:\d\d [AP]M)", re.IGNORECASE)


class Trouble(Struct, frozen=True):
    """A failure that a program reported. `until` is when it said that a limit ends, in Unix seconds."""

    kind: Kind
    message: str
    until: float | None = None


def trouble(message: str, now: float, status: object = None, until: float | None = None) -> Trouble:
    """`message` must be the program's own report of a failure, as any model's text may hold the same words."""
    if not isinstance(status, int):
        status = int(found[1]) if (found := _STATUS.search(message)) else 0
    if _TRANSIENT.search(message):
        return Trouble("limit", message)
    if status in (401, 402, 403) or _EMPTY_ACCOUNT.search(message):
        return Trouble("key", message)
    is_limit = until or status == 429 or status >= 500 or re.search(r"rate ?limit", message, re.IGNORECASE)
    if not is_limit and _OVERFLOW.search(message):
        return Trouble("overflow", message)
    if not is_limit and _KEY.search(message):
        return Trouble("key", message)
    if is_limit or _LIMIT.search(message) or _LOST_CONNECTION.search(message):
        return Trouble("limit", message, until or _stated_time(message, now))
    return Trouble("error", message)


def _stated_time(message: str, now: float) -> float | None:
    if delay := _DELAY.search(message):
        parts = re.findall(r"(\d+(?:\.\d+)?) ?(ms|[dhms])", delay[1].lower())
        return now + sum(float(count) * _SECONDS[unit] for count, unit in parts)
    if moment := _MOMENT.search(message):
        # Codex gives the local time to the minute, and the day unless that is today.
        day = f"{moment[1]}{moment[2]}" if moment[1] else datetime.fromtimestamp(now).strftime("%b %d, %Y")
        with suppress(ValueError):  # A limit with no time is waited out all the same.
            return (datetime.strptime(f"{day} {moment[3]}", "%b %d, %Y %I:%M %p") + timedelta(minutes=1)).timestamp()
    return None


Event = dict[str, Any]

_SURROGATES = re.compile(r"(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\ud[89a-f][0-9a-f]{2}", re.IGNORECASE)


class Reader:
    """What one call has told so far. `answer` is the model's last text, and `trouble` why the call failed.

    `earlier` is what was counted for the conversation before this call, as some programs tell only its total.
    """

    def __init__(self, earlier: Spent = Spent()) -> None:  # noqa: B008 (frozen)
        self._earlier = earlier
        self.conversation: str | None = None
        self.spent = Spent()
        self.trouble: Trouble | None = None
        self.answer = ""

    def read(self, line: str, now: float) -> None:
        with suppress(msgspec.DecodeError, RecursionError):  # Each program prints other lines too.
            self._take(event_of(line), now)

    def _take(self, event: Event, now: float) -> None:
        """A command of the user's own has no events."""


class Claude(Reader):
    def __init__(self, earlier: Spent = Spent()) -> None:  # noqa: B008 (frozen)
        super().__init__(earlier)
        self._message: str | None = None
        self._resets_at: float | None = None

    def _take(self, event: Event, now: float) -> None:
        self.conversation = _id(event.get("session_id")) or self.conversation
        match event:
            # These stand until the result comes, which a killed call never prints. Each block repeats its message.
            case {"type": "assistant", "message": {"id": str(id), "usage": usage}} if id != self._message:
                self._message, self.spent = id, self.spent + self._tokens(usage)
            case {
                "type": "rate_limit_event",
                "rate_limit_info": {"status": "rejected", "resetsAt": int(at) | float(at)} as info,
            }:
                # The plan's share is used up, but calls go on while extra usage is paid for.
                extra = info.get("overageStatus") or ("allowed" if info.get("isUsingOverage") else "rejected")
                self._resets_at = at if extra == "rejected" else None
            case {"type": "rate_limit_event"}:
                self._resets_at = None
            case {"type": "result"}:
                self.spent, self.answer, self.trouble = self._total(event), str(event.get("result") or ""), None
                if event.get("is_error"):
                    message = self.answer or str(event.get("errors") or event.get("subtype") or "")
                    self.trouble = trouble(message, now, event.get("api_error_status"), self._resets_at)

    def _total(self, result: Event) -> Spent:
        """`usage` leaves out subagents. `modelUsage` has them, but it and the cost cover the whole conversation."""
        whole = Spent(cost_usd=_dollars(result.get("total_cost_usd")))
        for usage in models.values() if isinstance(models := result.get("modelUsage"), dict) else ():
            inputs = _count(usage, "inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
            whole += Spent(inputs, _count(usage, "outputTokens"), None, _count(usage, "cacheReadInputTokens"))
        gained, own = whole.since(self._earlier), self._tokens(result.get("usage"))
        return gained.completed_by(own) if (gained.tokens or 0) > (own.tokens or 0) else own.completed_by(gained)

    @staticmethod
    def _tokens(usage: object) -> Spent:
        inputs = _count(usage, "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        return Spent(inputs, _count(usage, "output_tokens"), None, _count(usage, "cache_read_input_tokens"))


class Codex(Reader):
    def _take(self, event: Event, now: float) -> None:
        match event:
            case {"type": "thread.started", "thread_id": id}:
                self.conversation = _id(id)
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                self.answer = text
            case {"type": "turn.completed", "usage": usage}:
                inputs, cached = _count(usage, "input_tokens"), _count(usage, "cached_input_tokens")
                self.spent = Spent(inputs, _count(usage, "output_tokens"), None, cached).since(self._earlier)
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                self.trouble = trouble(message, now)


class Gemini(Reader):
    def _take(self, event: Event, now: float) -> None:
        match event:
            case {"type": "init", "session_id": id}:
                self.conversation = _id(id)
            case {"type": "message", "role": "assistant", "content": str(text)}:
                self.answer += text
            case {"type": "tool_use"}:
                self.answer = ""
            case {"type": "result"}:
                stats = event.get("stats")
                inputs, total = _count(stats, "input_tokens"), _count(stats, "total_tokens")
                # Thinking is paid for as output, and only the total has it.
                outputs = total - inputs if inputs and total and total > inputs else _count(stats, "output_tokens")
                self.spent = Spent(inputs, outputs, None, _count(stats, "cached"))
                if isinstance(error := event.get("error"), dict):
                    self.trouble = trouble(str(error.get("message")), now)


class OpenCode(Reader):
    def _take(self, event: Event, now: float) -> None:
        self.conversation = self.conversation or _id(event.get("sessionID"))
        match event:
            case {"type": "text", "part": {"text": str(text)}}:
                self.answer = text
            case {"type": "step_finish", "part": {"tokens": dict(tokens)} as part}:
                cache = tokens.get("cache")
                inputs = (_count(tokens, "input") or 0) + (_count(cache, "read", "write") or 0)
                # It says 0 for a model whose prices it does not know.
                cost = _dollars(part.get("cost")) or None
                self.spent += Spent(inputs, _count(tokens, "output", "reasoning"), cost, _count(cache, "read"))
            case {"type": "error", "error": {"name": "ContextOverflowError", "data": {"message": str(message)}}}:
                self.trouble = Trouble("overflow", message)
            case {"type": "error", "error": {"name": name, "data": dict(data)}}:
                headers = data.get("responseHeaders")
                wait = str(headers.get("retry-after")) if isinstance(headers, dict) else ""
                until = now + int(wait) if re.fullmatch(r"[0-9]{1,9}", wait) else None
                status = 401 if name == "ProviderAuthError" else data.get("statusCode")
                self.trouble = trouble(str(data.get("message") or name), now, status, until)


class Aider(Reader):
    """It has no events, and prints the model's text as it is.

    But a line of figures follows each text of the model, so an error that none follows is aider's own.
    """

    _NUMBER = r"(\d{1,12}(?:\.\d+)?k?)"
    _TOKENS = re.compile(rf"Tokens: {_NUMBER} sent(?:, \S+ cache write)?(?:, {_NUMBER} cache hit)?, {_NUMBER} received")
    _COST = re.compile(r"(?:Tokens: .*)?Cost: \$[\d.]+ message, \$(\d{1,9}\.\d+) session")
    _figures = ""

    def read(self, line: str, now: float) -> None:
        self.answer = f"{self.answer[-100_000:]}{line}\n"
        if re.match(r"litellm\.\w+: |Model \S+ has hit a token limit!", line):
            self.trouble = trouble(line, now)
        # After an error, it repeats the figures of the message before.
        elif (tokens := self._TOKENS.match(line)) and line != self._figures:
            sent, cached, received = (round(float(count.replace("k", "e3"))) for count in tokens.groups("0"))
            self._figures, self.trouble = line, None
            self.spent += Spent(sent, received, None, cached)
        if cost := self._COST.match(line):
            self.spent = Spent(cost_usd=float(cost[1])).completed_by(self.spent)


def of_completion(body: bytes) -> Spent:
    """What a reply of an OpenAI-compatible server says that it cost. Some, such as OpenRouter, tell the money too."""
    with suppress(msgspec.DecodeError, RecursionError):  # Whoever reads the answer reports that.
        if isinstance(usage := event_of(body.decode(errors="replace")).get("usage"), dict):
            tokens = _count(usage, "prompt_tokens"), _count(usage, "completion_tokens")
            cached = _count(usage.get("prompt_tokens_details"), "cached_tokens")
            return Spent(*tokens, _dollars(usage.get("cost")), cached)
    return Spent()


def event_of(text: str) -> Event:
    """JavaScript prints half of an emoji where it has cut a text short. That must not cost the event's figures."""
    return msgspec.json.decode(_SURROGATES.sub(lambda found: found[1] or r"\ufffd", text), type=Event)


def _count(table: object, *keys: str) -> int | None:
    """The sum of those keys that hold a count."""
    values = [table.get(key) for key in keys] if isinstance(table, dict) else []
    counts = [value for value in values if type(value) is int and 0 <= value < 10**12]
    return sum(counts) if counts else None


def _dollars(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and 0 <= value < 10**9 else None


def _id(value: object) -> str | None:
    """It goes on a command line, where it must not pass for an option."""
    return value if isinstance(value, str) and re.fullmatch(r"\w[\w.-]{0,199}", value) else None
