"""The command that serves HTTP."""

import os
import secrets

import click

from b2m.cli.shared import options
from b2m.kernel.messages.errors import Refusal


@click.command(epilog="\b\nExample:\n  b2m serve --port 0")
@click.option("--host", metavar="HOST", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8787, show_default=True, metavar="N", help="0 picks a free one."
)
@click.option("--allow-host", "aliases", multiple=True, metavar="NAME", help="Another name that clients reach it by.")
@options.where
def serve(dir: str | None, host: str, port: int, aliases: tuple[str, ...]) -> None:
    """Serve a live page of the map and the run, and an HTTP API.

    The page is at / and the API is described at /docs. A write needs the write token, B2M_TOKEN. Off loopback a
    read needs that or the read token, B2M_READ_TOKEN. A token that is not set is made and printed.
    """
    from b2m.host.system.extras import require

    require("fastapi", "serve")
    require("uvicorn", "serve")
    from b2m.serve.http import server
    from b2m.serve.http.auth import Tokens

    # Taken out of the environment, which gates inherit.
    write, read = (os.environ.pop(name, "").strip() for name in ("B2M_TOKEN", "B2M_READ_TOKEN"))
    if read and read == write:
        raise Refusal("B2M_READ_TOKEN is the same as B2M_TOKEN, so a reader could write.", "Change it, or unset it.")
    tokens = Tokens(write or secrets.token_urlsafe(24), read or secrets.token_urlsafe(24))

    def announce(url: str, needs_token: bool) -> None:
        click.echo(f"listening on {url}")
        click.echo(f"Serving the map at {url}/{'?token=TOKEN' if needs_token else ''}", err=True)
        if not write:
            click.echo(f"Token: {tokens.write}", err=True)
        if not read and (needs_token or aliases):
            click.echo(f"Read token, to share: {tokens.read}", err=True)

    server.serve(dir, host=host, port=port, aliases=aliases, tokens=tokens, announce=announce)
