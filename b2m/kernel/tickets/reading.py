"""From the bytes of a backlog to its items. The content says which kind it is."""

import json
import re
from collections.abc import Iterator
from typing import Any

from b2m.kernel.records.codec import Malformed, syntax_fault
from b2m.kernel.tickets import markdown, trackers
from b2m.kernel.tickets.items import Item

MAX_BYTES = 50_000_000

_SPACE = re.compile(r"\s*")
_JSON_START = re.compile(r'^[^\S\n]*(\{\s*["}]|\[\s*[{\]])', re.MULTILINE)


def read_backlog(data: bytes, file: str) -> list[Item]:
    """The items of a backlog, finished ones too. One that has none is refused, with the cause."""
    try:
        text = _text(data)
        if file.lower().endswith((".json", ".jsonl")) or _JSON_START.match(text.lstrip()):
            return trackers.items(list(_json_values(text)))
        return _markdown_items(text, file)
    except Malformed as error:
        raise Malformed(*error.faults, source="The input" if file == "-" else file) from None


def _markdown_items(text: str, file: str) -> list[Item]:
    try:
        return markdown.items(text, file)
    except Malformed:
        if not (found := _JSON_START.search(text)):
            raise
        line = text.count("\n", 0, found.start()) + 1
        raise Malformed(f"has other text before its JSON, which starts at line {line}. Keep only the JSON.") from None


def _text(data: bytes) -> str:
    if len(data) > MAX_BYTES:
        raise Malformed(f"is over {MAX_BYTES // 1_000_000} MB, the limit for a backlog. Split it.")
    try:
        # PowerShell's `>` writes UTF-16.
        text = re.sub(r"\r\n?", "\n", data.decode(json.detect_encoding(data)))
    except UnicodeDecodeError:
        raise Malformed("is not UTF-8 text (a Windows code page, perhaps). Save it as UTF-8.") from None
    if not text.strip():
        raise Malformed("is empty, so it holds no ticket.")
    if conflict := re.search(r"(?m)^<{7} ", text):
        line = text.count("\n", 0, conflict.start()) + 1
        raise Malformed(f"holds git conflict markers at line {line}. Finish the merge.")
    return text


def _json_values(text: str) -> Iterator[Any]:
    """The one value of a JSON file, or each of a JSON Lines file."""
    decoder, end = json.JSONDecoder(), 0
    try:
        while (space := _SPACE.match(text, end)) and space.end() < len(text):
            value, end = decoder.raw_decode(text, space.end())
            yield value
    except json.JSONDecodeError as error:
        raise Malformed(syntax_fault(error)) from None
    except (ValueError, RecursionError):
        raise Malformed("is nested too deeply, or holds a number that is too large. Export it again.") from None
