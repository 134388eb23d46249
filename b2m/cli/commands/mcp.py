"""The command that serves MCP."""

import click

from b2m.cli.shared import options


@click.command(epilog="\b\nExample:\n  b2m mcp --dir ~/shop")
@options.where
def mcp(dir: str | None) -> None:
    """Offer the agent's loop to an MCP client, on stdio.

    The tools are frontier, frame, search, verify, publish, submit, abandon, ask and revise. Each takes a `dir`, for
    which --dir is the default.
    """
    from b2m.host.system.extras import require

    require("mcp", "mcp")
    from b2m.serve.mcp import serve

    serve(dir)
