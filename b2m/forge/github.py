"""GitHub's API, through `gh api`. The login stays with gh, so b2m never holds a token."""

import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from email.parser import BytesHeaderParser
from itertools import count
from typing import Any, NamedTuple, Self, TypeVar
from urllib.parse import urlencode

import msgspec
from msgspec import Struct

from b2m.system import interrupts
from b2m.system.errors import NotFound, Refusal
from b2m.system.git import Repository

T = TypeVar("T")

# GitHub counts characters, so as many bytes always fit.
MAX_TITLE, MAX_BODY = 256, 65_536
TOKENS = ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")

_PATIENCE_SECONDS = 2 * 3600  # A rate limit lasts an hour at most.
_LONGEST_PAUSE_SECONDS = _REQUEST_SECONDS = 120
_NO_LOGIN = 4  # gh's exit code.
_RESHAPING_VARIABLES = ("GH_DEBUG", "DEBUG", "GH_FORCE_TTY", "CLICOLOR_FORCE")
_REMOTE = re.compile(r"(?:\w+://)?(?:[^/]*@)?(?:ssh\.)?(\w[\w.-]*)(?::\d+(?=/))?[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?")
_MENTION = re.compile(r"(?i)(?:(?<![a-z0-9])@|&(?:commat|#0*64|#x0*40);)(?=[^\s@])")
_CLOSING = re.compile(
    r"(?i)(?<![a-z0-9])(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)[\s:*_\\\[<]*?"
    r"(?=(?:[\w.-]+/[\w.-]+)?\\?#\d|gh-\d|https?://\S+/(?:issues|pull)/\d)"
)


def closing_nothing(text: str) -> str:
    """`Fixes #1` becomes `Fixes ticket #1`, which no longer closes that. All other text stays as it is."""
    return _CLOSING.sub(lambda found: f"{found[0]}{'' if found[0][-1].isspace() else ' '}ticket ", text)


def inert(text: str) -> str:
    """Text for a page, that pings nobody and closes nothing. What is put into a mention has no width."""
    return _MENTION.sub("\\g<0>\u2060", closing_nothing(text))


def as_title(subject: str) -> str:
    """A squash makes a title a commit's subject, so a mention is set as code, and nothing is hidden in it."""
    quoted = re.sub(r"(`[^`]*`)|(?<!\w)@\w(?:[\w./-]*\w)?", lambda found: found[1] or f"`{found[0]}`", subject)
    return quoted.encode()[:MAX_TITLE].decode(errors="ignore")


class Ref(Struct, frozen=True):
    ref: str
    sha: str


class Pull(Struct, frozen=True):
    """A pull request. Its `state` is `open` or `closed`, and a merged one is closed."""

    number: int
    html_url: str
    state: str
    title: str
    head: Ref
    base: Ref
    body: str | None = None
    merged_at: str | None = None


class OutOfReach(Refusal):
    """GitHub has been out of reach for too long."""


class _Reply(NamedTuple):
    """`status` is 0 if none came, and `body` is then what gh said."""

    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def is_outage(self) -> bool:
        return self.status == 0 or self.status >= 500

    @property
    def limited_for(self) -> float | None:
        """The seconds for which a rate limit holds, if that is why the request was turned down."""
        if self.status not in (403, 429):
            return None
        if "retry-after" in self.headers:
            return float(self.headers["retry-after"])
        if self.headers.get("x-ratelimit-remaining") == "0":
            return float(self.headers.get("x-ratelimit-reset", 0)) - time.time()
        return 60 if self.status == 429 or b"rate limit" in self.body else None

    @property
    def text(self) -> str:
        return f"{self.status or ''} {self.body.decode(errors='replace')[:500]}".strip()


class GitHub:
    """The repository `owner/name` on a host. A path is within it, unless it starts with a slash.

    `on_wait` is told why, each time that a request is put off.
    """

    def __init__(self, host: str, name: str, on_wait: Callable[[str], None] = lambda _: None) -> None:
        self.host, self.name, self._on_wait = host, name, on_wait
        # To ask if a reply still holds does not count against the rate limit.
        self._replies: dict[str, _Reply] = {}

    @classmethod
    def of(cls, repository: Repository, remote: str, on_wait: Callable[[str], None] = lambda _: None) -> Self:
        """The repository that a remote names. `GH_HOST` names its host, for a URL with an alias of ssh's."""
        if not (written := repository.ask("config", "--get", f"remote.{remote}.url")):
            raise Refusal(f'There is no remote "{remote}".', "`git remote -v` lists them.")
        for url in (repository.text("remote", "get-url", remote), written):
            if found := _REMOTE.fullmatch(url):
                return cls(os.environ.get("GH_HOST") or found[1], found[2], on_wait)
        raise Refusal(f'The remote "{remote}" is no repository on GitHub.', "`git remote -v` shows where it leads.")

    def find_pull(self, head: str) -> Pull | None:
        """The open pull request of a branch, or else its newest."""
        pulls = self.every(Pull, "pulls", head=f"{self.name.partition('/')[0]}:{head}", state="all")
        return max(pulls, key=lambda pull: (pull.state == "open", pull.number), default=None)

    def open_pull(self, *, head: str, base: str, title: str, body: str) -> Pull:
        def find() -> Pull | None:
            return pull if (pull := self.find_pull(head)) and pull.state == "open" else None

        return self.create(Pull, "pulls", {"head": head, "base": base, "title": title, "body": body}, find)

    def update_pull(self, pull: Pull, *, base: str, title: str, body: str) -> Pull:
        """Send what differs, if anything does."""
        fields = {"base": (pull.base.ref, base), "title": (pull.title, title), "body": (pull.body or "", body)}
        changed = {name: new for name, (old, new) in fields.items() if old.strip() != new.strip()}
        return self.send(Pull, "PATCH", f"pulls/{pull.number}", changed) if changed else pull

    def get(self, kind: type[T], path: str) -> T:
        return self.send(kind, "GET", path)

    def every(self, kind: type[T], path: str, **query: str) -> list[T]:
        """All of a list, however many pages it takes."""
        return [msgspec.convert(row, kind) for page in self.pages(list[Any], path, **query) for row in page]

    def pages(self, kind: type[T], path: str, **query: str) -> Iterator[T]:
        address = f"{self._address(path)}?{urlencode(query | {'per_page': '100'})}"
        while True:
            reply = self._request("GET", address)
            yield _decoded(kind, reply)
            if not (link := re.search(r'<([^>]+)>; rel="next"', reply.headers.get("link", ""))):
                return
            address = link[1]

    def send(self, kind: type[T], method: str, path: str, fields: object = None) -> T:
        """A request that does no harm if it arrives twice."""
        return _decoded(kind, self._request(method, self._address(path), fields))

    def create(self, kind: type[T], path: str, fields: object, find: Callable[[], T | None]) -> T:
        """Make something once. A request whose reply was lost may have arrived, so `find` is asked before the next."""
        give_up = time.monotonic() + _PATIENCE_SECONDS
        for tries in count():
            if not (reply := self._request("POST", self._address(path), fields, repeats=False)).is_outage:
                break
            self._wait(reply, tries, give_up)
            if (found := find()) is not None:
                return found
        return _decoded(kind, reply)

    def _address(self, path: str) -> str:
        return path[1:] if path.startswith("/") else f"repos/{self.name}/{path}"

    def _request(self, method: str, address: str, fields: object = None, repeats: bool = True) -> _Reply:
        give_up = time.monotonic() + _PATIENCE_SECONDS
        for tries in count():
            reply = self._call(method, address, fields)
            if reply.limited_for is None and not (reply.is_outage and repeats):
                break
            self._wait(reply, tries, give_up)
        if 400 <= reply.status < 500:
            refusal = NotFound if reply.status in (404, 410) else Refusal
            remedy = "`gh auth status` shows the login and what it may do." if reply.status < 405 else ""
            raise refusal(f"{self.host} answered {method} {address} with {reply.text}", remedy)
        return reply

    def _wait(self, reply: _Reply, tries: int, give_up: float) -> None:
        seconds = max(reply.limited_for or 0, min(2**tries, _LONGEST_PAUSE_SECONDS))
        if (until := time.monotonic() + seconds) > give_up:
            raise OutOfReach(f"{self.host} is still out of reach: {reply.text}", "Run this again later.")
        self._on_wait(f"Waiting for {self.host}: {reply.text}")
        while time.monotonic() < until:
            interrupts.check()
            time.sleep(0.1)

    def _call(self, method: str, address: str, fields: object) -> _Reply:
        known = self._replies.get(address) if method == "GET" else None
        words = ["gh", "api", address, "--include", "--hostname", self.host, "--method", method]
        words += ["--header", f"If-None-Match: {known.headers['etag']}"] if known else []
        words += [] if fields is None else ["--input", "-"]
        env = {name: value for name, value in os.environ.items() if name not in _RESHAPING_VARIABLES}
        try:
            sent = b"" if fields is None else msgspec.json.encode(fields)
            done = subprocess.run(words, input=sent, env=env, capture_output=True, timeout=_REQUEST_SECONDS)
        except FileNotFoundError:
            raise Refusal("GitHub's program gh is not on PATH.", "Install it, and run `gh auth login`.") from None
        except subprocess.TimeoutExpired:
            return _Reply(0, {}, b"no answer came")
        if done.returncode == _NO_LOGIN:
            raise Refusal(f"gh has no login for {self.host}.", "Run `gh auth login`, or set GH_TOKEN.")
        reply = _parsed(done)
        if method == "GET" and reply.status == 200 and "etag" in reply.headers:
            self._replies[address] = reply
        return known if known and reply.status == 304 else reply


def _parsed(done: subprocess.CompletedProcess[bytes]) -> _Reply:
    """gh prints the status, the headers and the body.

    If it fails after a good status, the body was cut short, or holds GraphQL's errors.
    """
    found = re.match(rb"(?s)HTTP/\S+ (\d+)[^\n]*\n(.*?)\r\n\r\n(.*)", done.stdout)
    if not found or (done.returncode and int(found[1]) < 300 and b'"errors":' not in found[3]):
        return _Reply(0, {}, done.stderr)
    headers = {name.lower(): value for name, value in BytesHeaderParser().parsebytes(found[2]).items()}
    return _Reply(int(found[1]), headers, found[3])


def _decoded(kind: type[T], reply: _Reply) -> T:
    try:
        return msgspec.json.decode(reply.body, type=kind)
    except msgspec.DecodeError as error:
        raise Refusal(f"This is not what GitHub's API would answer ({error}): {reply.text}") from None
