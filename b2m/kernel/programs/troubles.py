"""What a program's failure means for a run, and when to try again."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct

# `limit` passes by itself. `key` does not, until a person mends a key, a login or an account. `error` is any other.
Kind = Literal["limit", "key", "error"]

_STATUS = re.compile(r"\b(?:status|code)\\*\"?:? ?([45]\d\d)\b", re.IGNORECASE)
# The status does not tell these: OpenAI answers 429 for an empty account, and Google 400 for a wrong key.
_KEY = re.compile(
    r"api[ _-]?key|authenticat|unauthorized|not logged in|(log|sign) in again|missing environment variable"
    r"|credit balance|insufficient[ _](quota|credits)|quota exceeded\. check your plan",
    re.IGNORECASE,
)
_EMPTY_ACCOUNT = re.compile(r"insufficient_quota|OpenAIException - You exceeded your current quota")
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
    if status in (401, 402, 403) or _EMPTY_ACCOUNT.search(message):
        return Trouble("key", message)
    is_limit = until or status == 429 or status >= 500 or re.search(r"rate ?limit", message, re.IGNORECASE)
    if not is_limit and _KEY.search(message):
        return Trouble("key", message)
    if is_limit or _LIMIT.search(message):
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
