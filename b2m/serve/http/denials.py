"""What is said to a request that may not pass. A person gets a page, with a way on where there is one."""

from html import escape

from fastapi import Request, Response

from b2m.serve.http.replies import failure

_TOKEN_FORM = """<form><input name="token" type="password" aria-label="Token" placeholder="Token" required autofocus>
<button>Open</button></form>"""


def wrong_host(request: Request, host: str) -> Response:
    remedy = "If it is, start it with `b2m serve --allow-host NAME`."
    return failure(request, 403, f'The host "{host}" is not this server.', remedy)


def foreign_page(request: Request) -> Response:
    """The button asks again, from this server's own page.

    A form keeps the address's `#contract`. Its query is made to differ, or the browser would only scroll to that.
    """
    fields = [*request.query_params.multi_items(), ("by", "link")]
    kept = "".join(f'<input type="hidden" name="{escape(name)}" value="{escape(value)}">' for name, value in fields)
    remedy = "Reading can run gates, so no other site may do it for you. Open the address yourself."
    form = f"<form>{kept}<button>Open it</button></form>"
    return failure(request, 403, "This request came from another site's page.", remedy, form=form)


def no_token(request: Request) -> Response:
    remedy = "`b2m serve` prints it at the start, unless it was given one."
    remedy += " A program sends it as `Authorization: Bearer TOKEN`."
    return failure(request, 401, "The token is missing or wrong.", remedy, {"WWW-Authenticate": "Bearer"}, _TOKEN_FORM)


def only_reads(request: Request) -> Response:
    return failure(request, 403, "This token can only read.", "Send the write token as `Authorization: Bearer TOKEN`.")


def not_for_readers(request: Request, what: str) -> Response:
    error = f"{what} may hold held-out tests, so it needs the write token."
    return failure(
        request, 401, error, "Open the page with it, or send it as a bearer.", {"WWW-Authenticate": "Bearer"}
    )
