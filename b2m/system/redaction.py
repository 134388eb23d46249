"""Telling secrets from ordinary values, and taking them out of text.

This guards against carelessness. A secret that is encoded, or has no telling name or form, gets past.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile
from typing import Any, TypeVar
from urllib.parse import quote, unquote

from msgspec import Struct, structs

from b2m.system.blocks import as_json

_Data = TypeVar("_Data")

_SECRET_NAME = re.compile(r"token|secret|passw|passphrase|credential|webhook|(_|api)key(_|\d*$)|_(pat|pass|pwd|auth)$")
_ABOUT_A_SECRET = re.compile(
    r"_(id|name|file|path|dir|env|type|header|helper|(token|key|secret)_ur[il]|endpoint|arn|config_key_\d+)$"
    r"|_(public|publishable|cache|project|sort|partition|primary)_key"
)
_WORDS = re.compile(r"[A-Za-z][a-z_.-]*|[A-Z_]+|\d+")
_PATH = re.compile(r"(~|\.{0,2})(/[a-z.][\w.@-]*)+/?")
_RANDOM = re.compile(r"([\w-]*[_-])?(?=[^\W_]*[a-z])(?=[^\W_]*[A-Z])(?=[^\W_]*\d)[^\W_]{24}[\w-]*")
_LOGIN = re.compile(r"://([^\s/:@]*)(?::([^\s/]+))?@([^\s/:@\"']*)")
_PARAMETER = re.compile(r"[?&; ]([\w-]+)=([^\s&;\"']+)")
# A setting in dotenv, shell, INI, TOML, YAML or JSON, or a password in a `.netrc`.
_SETTING = re.compile(
    r"""(?<![\w.-])([\w.-]+)["']?(?:[ \t]*[=:](?!//)[ \t]*|(?<=password) +)"""
    r"""(?:"([^"\n]*)"|'([^'\n]*)'|([^\s"'{\[$]\S*))"""
)
_PRIVATE_KEY = re.compile(r"PRIVATE KEY(?: BLOCK)?-----(.+?)-----END", re.DOTALL)
# A test runner shortens a long value to about so many characters from each end.
_END = 12


def in_variables(variables: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Each secret among some names and values, with its name."""
    for name, value in variables:
        is_random = name.isupper() and _RANDOM.fullmatch(value)
        if "PRIVATE KEY" in value:
            yield from _key_lines(name, value)
        elif is_random or (_names_a_secret(name) and not _is_ordinary(value.strip())):
            yield name, value.strip()
        yield from _passwords(name, value)


def in_file(path: str, text: str) -> Iterator[tuple[str, str]]:
    """Each secret in a file of settings, or of one key."""
    yield from _key_lines(path, text)
    yield from _passwords(path, text)
    yield from in_variables((name, "".join(value)) for name, *value in _SETTING.findall(text))
    if re.fullmatch(r"\s*[\w+/.-]+=*\s*", text):
        yield from in_variables([(path, text)])


def _passwords(name: str, text: str) -> Iterator[tuple[str, str]]:
    """Those inside URLs and connection strings."""
    for user, password, host in _LOGIN.findall(text):
        if not password:
            if _RANDOM.fullmatch(user) or re.fullmatch("[0-9a-f]{32,}", user):
                yield name, user
        elif not _is_ordinary(password):
            yield from ((name, password), (name, unquote(password)))
        elif "." in host and host != "127.0.0.1":
            yield name, f"{user}:{password}@{host}"  # By itself, it could be any word.
    for key, value in _PARAMETER.findall(text):
        if _names_a_secret(key) and not _is_ordinary(value):
            yield name, value


def _key_lines(name: str, text: str) -> Iterator[tuple[str, str]]:
    for body in _PRIVATE_KEY.findall(text):
        yield from ((name, line) for line in re.findall(r"[A-Za-z0-9+/]{40,}", body.replace("\\n", "\n")))


def _names_a_secret(name: str) -> bool:
    words = "_" + re.sub(r"\W|(?<=[a-z])(?=[A-Z])", "_", name).lower()
    return words != "_pwd" and bool(_SECRET_NAME.search(words)) and not _ABOUT_A_SECRET.search(words)


def _is_ordinary(value: str) -> bool:
    """Whether honest text may well hold it, as with `postgres` or `/run/secrets/key`."""
    is_word = len(value) < 12 and _WORDS.fullmatch(value)
    return len(value) < 8 or bool(is_word or _PATH.fullmatch(value) or value.startswith(("${", "{{")))


class Secrets:
    """Some secrets. `names` has the name of each, by every way in which it may be spelt."""

    def __init__(self, named: Iterable[tuple[str, str]] = ()) -> None:
        self.names: Mapping[str, str] = {
            spelling: re.sub(r"[^\w./-]", "_", name)
            for name, value in named
            for spelling in (value, json.dumps(value)[1:-1], quote(value, safe="", errors="replace"))
        }
        # What gives a secret away: the whole of it, or an end that is no word and no part of an address.
        self._signs = [
            (secret, sign, offset)
            for secret in self.names
            for sign, offset in {(secret, 0), (secret[:_END], 0), (secret[-_END:], max(0, len(secret) - _END))}
            if sign == secret or not (_WORDS.fullmatch(sign) or "://" in sign or "@" in secret)
        ]

    def redact(self, data: _Data) -> _Data:
        """A text, or a report with all its texts, with `[redacted NAME]` in place of each secret."""
        redacted: _Data = self._redact(data) if self._signs and self.may_be_in(as_json(data)) else data
        return redacted

    def may_be_in(self, document: bytes) -> bool:
        """A quick look at some JSON."""
        return any(as_json(sign)[1:-1] in document for _, sign, _ in self._signs)

    def _redact(self, data: Any) -> Any:
        match data:
            case str():
                return self._redact_text(data)
            case Struct():
                return structs.replace(data, **self._redact(structs.asdict(data)))
            case dict():
                return {key: self._redact(value) for key, value in data.items()}
            case list() | tuple():
                return type(data)(map(self._redact, data))
        return data

    def _redact_text(self, text: str) -> str:
        pieces, done = [], 0
        for start, end, name in sorted(self._places(text), key=lambda place: (place[0], -place[1])):
            if start >= done:
                pieces += [text[done:start], f"[redacted {name}]"]
            done = max(done, end)
        return "".join([*pieces, text[done:]])

    def _places(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Where each secret stands, or as much of it as a cut has left."""
        for secret, sign, offset in self._signs:
            at = -1
            while (at := text.find(sign, at + 1)) >= 0:
                before = _alike(text[max(0, at - offset) : at][::-1], secret[:offset][::-1])
                after = _alike(text[at : at + len(secret)], secret[offset:])
                yield at - before, at + after, self.names[secret]


def _alike(one: str, other: str) -> int:
    """For how many characters two texts begin alike."""
    return sum(takewhile(bool, map(str.__eq__, one, other)))
