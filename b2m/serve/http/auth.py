"""Who may ask. Even a read runs gates, so every request passes here before it reaches a route."""

import secrets
import socket
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

from fastapi import Request, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from b2m.serve.http.replies import failure


class AccessCheck:
    """Refuses requests that lack the token or come from a foreign page.

    `names` are those that the server goes by. `exposed` says that it listens off loopback.
    """

    def __init__(self, app: ASGIApp, token: str, names: Iterable[str], exposed: bool) -> None:
        self._app, self._token, self._exposed = app, token.encode(errors="surrogateescape"), exposed
        self._names = {name.lower() for name in (*names, *([socket.gethostname()] if exposed else []))}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._refusal(Request(scope)) or self._app
        await answer({**scope, "path": scope["path"].rstrip("/") or "/"}, receive, send)

    def _refusal(self, request: Request) -> Response | None:
        host = _hostname(request.headers.get("host", ""))
        # Another site can point its own name at this machine, but it cannot do that with an address.
        if not (is_loopback(host) or host in self._names or (self._exposed and _address(host))):
            return failure(403, f'The host "{host}" is not this server.', "If it is, start it with --allow-host NAME.")
        if _is_from_foreign_page(request):
            return failure(403, "This request came from another site's page.", "Paste the URL into the address bar.")
        is_read = request.method == "GET"
        if (is_read and is_loopback(host) and not self._exposed) or self._has_token(request, is_read):
            return None
        remedy = "Send `Authorization: Bearer TOKEN`, with B2M_TOKEN or the token that was printed at the start."
        remedy += " In a browser, open /?token=TOKEN." * is_read
        return failure(401, "The token is missing or wrong.", remedy, {"WWW-Authenticate": "Bearer"})

    def _has_token(self, request: Request, is_read: bool) -> bool:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        offered = [bearer.strip().encode("latin-1")] if scheme.lower() == "bearer" else []
        offered += [request.query_params.get("token", "").encode()] if is_read else []
        return any(secrets.compare_digest(token, self._token) for token in offered)


def is_loopback(host: str) -> bool:
    return address.is_loopback if (address := _address(host)) else host == "localhost"


def _is_from_foreign_page(request: Request) -> bool:
    """Whether another site's page made the request.

    An img tag sends no Origin, and another port of this machine counts as `same-site`.
    """
    headers = request.headers
    own = tuple(f"{scheme}://{headers.get('host', '').lower()}/" for scheme in ("http", "https"))
    sources = (f"{headers[name].lower()}/" for name in ("origin", "referer") if name in headers)
    site = headers.get("sec-fetch-site", "none")
    return site not in ("none", "same-origin") or not all(source.startswith(own) for source in sources)


def _hostname(authority: str) -> str:
    try:
        return urlsplit(f"//{authority}").hostname or ""
    except ValueError:
        return ""


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None
