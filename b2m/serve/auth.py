"""Who may ask. Even a read runs gates, so every request passes here before it reaches a route."""

import secrets
import socket
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from html import escape
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Annotated, Literal
from urllib.parse import quote, unquote, urlsplit

from fastapi import Depends, Request, Response
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from b2m.serve.replies import failure

_TOKEN_FORM = """<form><input name="token" type="password" aria-label="Token" placeholder="Token" required autofocus>
<button>Open</button></form>"""

Access = Literal["read", "write"]


@dataclass(frozen=True)
class Tokens:
    write: str
    read: str

    def access(self, offered: list[bytes]) -> Access | None:
        """The most that any of the offered tokens allows."""
        if _is_among(self.write, offered):
            return "write"
        return "read" if _is_among(self.read, offered) else None


class AccessCheck:
    """Refuses requests that lack a token or come from a foreign page, and tells the rest what they may do.

    `names` are those that the server goes by. `exposed` says that it listens off loopback.
    """

    def __init__(self, app: ASGIApp, tokens: Tokens, names: Iterable[str], exposed: bool) -> None:
        self._app, self._tokens, self._exposed = app, tokens, exposed
        self._names = {name.lower() for name in (*names, *([socket.gethostname()] if exposed else []))}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # HEAD is answered as GET is. Uvicorn has the scope as it came, and so leaves the body out.
        method = "GET" if scope["method"] == "HEAD" else scope["method"]
        request = Request({**scope, "method": method, "path": scope["path"].rstrip("/") or "/"})
        access = self._tokens.access(_offered(request))
        if refusal := self._refusal(request, access):
            await refusal(request.scope, receive, send)
            return

        async def send_with_access(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["X-B2M-Access"] = access or "read"
                if "token" in request.query_params and not self._is_open_to(request):
                    headers.append("Set-Cookie", self._cookie(request))
            await send(message)

        await self._app({**request.scope, "state": {"may_write": access == "write"}}, receive, send_with_access)

    def _refusal(self, request: Request, access: Access | None) -> Response | None:
        host = _hostname(request)
        # Another site can point its own name at this machine, but it cannot do that with an address.
        if not (is_loopback(host) or host in self._names or (self._exposed and _address(host))):
            return _wrong_host(request, host)
        if _is_from_foreign_page(request):
            return _foreign_page(request)
        if access == "write" or (request.method == "GET" and (access or self._is_open_to(request))):
            return None
        return _only_reads(request) if access else _no_token(request)

    def _is_open_to(self, request: Request) -> bool:
        """Whether the request may read without a token."""
        return is_loopback(_hostname(request)) and not self._exposed

    def _cookie(self, request: Request) -> str:
        """What lets a browser come back without the token in the address.

        It holds only the read token, as a browser sends a cookie unasked, and to every port of the host.
        """
        value = quote(self._tokens.read, safe="", errors="surrogateescape")
        return f"{_cookie_name(request)}={value}; Path=/; HttpOnly; SameSite=Strict"


def _may_write(request: Request) -> bool:
    return bool(request.state.may_write)


# A route's parameter: whether the request holds the write token. Any method but GET gets to a route only if it does.
MayWrite = Annotated[bool, Depends(_may_write)]


def not_for_readers(request: Request, what: str) -> Response:
    error = f"{what} may hold held-out tests, so it needs the write token."
    return failure(
        request, 401, error, "Open the page with it, or send it as a bearer.", {"WWW-Authenticate": "Bearer"}
    )


def is_loopback(host: str) -> bool:
    return address.is_loopback if (address := _address(host)) else host == "localhost"


def _wrong_host(request: Request, host: str) -> Response:
    remedy = "If it is, start it with `b2m serve --allow-host NAME`."
    return failure(request, 403, f'The host "{host}" is not this server.', remedy)


def _foreign_page(request: Request) -> Response:
    """The button asks again, from this server's own page.

    A form keeps the address's `#contract`. Its query is made to differ, or the browser would only scroll to that.
    """
    fields = [*request.query_params.multi_items(), ("by", "link")]
    kept = "".join(f'<input type="hidden" name="{escape(name)}" value="{escape(value)}">' for name, value in fields)
    remedy = "Reading can run gates, so no other site may do it for you. Open the address yourself."
    form = f"<form>{kept}<button>Open it</button></form>"
    return failure(request, 403, "This request came from another site's page.", remedy, form=form)


def _no_token(request: Request) -> Response:
    remedy = "`b2m serve` prints it at the start, unless it was given one."
    remedy += " A program sends it as `Authorization: Bearer TOKEN`."
    return failure(request, 401, "The token is missing or wrong.", remedy, {"WWW-Authenticate": "Bearer"}, _TOKEN_FORM)


def _only_reads(request: Request) -> Response:
    return failure(request, 403, "This token can only read.", "Send the write token as `Authorization: Bearer TOKEN`.")


def _offered(request: Request) -> list[bytes]:
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    offered = [unquote(request.cookies.get(_cookie_name(request), ""), "latin-1").encode("latin-1")]
    if scheme.lower() == "bearer":
        offered.append(bearer.strip().encode("latin-1"))
    if request.method == "GET":
        offered.append(request.query_params.get("token", "").strip().encode())
    return offered


def _is_among(token: str, offered: list[bytes]) -> bool:
    return any(secrets.compare_digest(each, token.encode(errors="surrogateescape")) for each in offered)


def _cookie_name(request: Request) -> str:
    """A name for each port, or two servers on one machine would overwrite each other's cookie."""
    return f"b2m-{sha256(request.headers.get('host', '').lower().encode()).hexdigest()[:8]}"


def _is_from_foreign_page(request: Request) -> bool:
    """Whether another site's page made the request.

    An img tag sends no Origin, and another port of this machine counts as `same-site`.
    """
    headers = request.headers
    own = tuple(f"{scheme}://{headers.get('host', '').lower()}/" for scheme in ("http", "https"))
    sources = (f"{headers[name].lower()}/" for name in ("origin", "referer") if name in headers)
    site = headers.get("sec-fetch-site", "none")
    return site not in ("none", "same-origin") or not all(source.startswith(own) for source in sources)


def _hostname(request: Request) -> str:
    try:
        return urlsplit(f"//{request.headers.get('host', '')}").hostname or ""
    except ValueError:
        return ""


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None
