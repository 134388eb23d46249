"""The command that serves HTTP."""

import os
import secrets

import click

from b2m.cli.shared import options


@click.command(epilog="\b\nExample:\n  b2m serve --port 0")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8787, show_default=True, help="0 picks a free one.")
@click.option("--allow-host", "aliases", multiple=True, metavar="NAME", help="Another name that clients reach it by.")
@options.where
def serve(dir: str | None, host: str, port: int, aliases: tuple[str, ...]) -> None:
    """Serve the live map, and an HTTP API.

    The map is at / and the API is described at /docs. A write needs the token, as does every request off loopback.
    It is B2M_TOKEN, or else one is made and printed.
    """
    from b2m.host.system.extras import require

    require("fastapi", "serve")
    require("uvicorn", "serve")
    from b2m.serve.http import server

    # Taken out of the environment, which gates inherit.
    given = os.environ.pop("B2M_TOKEN", "").strip()
    token = given or secrets.token_urlsafe(24)

    def announce(url: str, needs_token: bool) -> None:
        click.echo(f"listening on {url}")
        click.echo(f"Serving the map at {url}/{'?token=TOKEN' if needs_token else ''}", err=True)
        if not given:
            click.echo(f"Token: {token}", err=True)

    server.serve(dir, host=host, port=port, aliases=aliases, token=token, announce=announce)
