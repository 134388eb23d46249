"""The HTTP server: it puts the routes together, and listens on a port until a signal comes."""

import errno
import os
import socket
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import uvicorn
from fastapi import FastAPI

from b2m.host.project.environment import refuse_reentry
from b2m.host.project.project import Project, Where
from b2m.host.system import interrupts
from b2m.kernel.messages.errors import Refusal
from b2m.ops.watching.watcher import Watcher
from b2m.serve.http import pages, reads, replies, runs, steering, writes
from b2m.serve.http.auth import AccessCheck, Tokens, is_loopback
from b2m.serve.http.live import Live
from b2m.version import VERSION

_MOST_WRITES = 32
_GRACE_SECONDS = 5
_ABOUT = (
    "Reads follow the project's files, and say `stale` while gates still run. A write needs the header "
    "`Authorization: Bearer TOKEN`. Off loopback a read needs it too, or the read token. An error is `{error, remedy}`."
)


def serve(
    dir: Where, *, host: str, port: int, aliases: Collection[str], tokens: Tokens, announce: Callable[[str, bool], None]
) -> None:
    """Answer requests until a signal comes, which also ends the gates that still run.

    `announce` is told the URL, and whether even a read needs a token.
    """
    project = Project.open(dir)
    refuse_reentry(project)
    interrupts.listen()
    with (
        _listen(host, port) as listener,
        closing(Live(project.root)) as live,
        ThreadPoolExecutor(_MOST_WRITES) as writers,
        ThreadPoolExecutor(1) as background,
    ):
        # FastAPI's own documentation pages load their scripts from other hosts.
        app = FastAPI(title="b2m", version=VERSION, description=_ABOUT, docs_url=None, redoc_url=None)
        app.state.live, app.state.writers, app.state.watcher = live, writers, Watcher(project)
        for module in (pages, reads, runs, writes, steering):
            app.include_router(module.router)
        replies.explain_failures(app)

        address, port, *_ = listener.getsockname()
        exposed = not is_loopback(address)
        checked = AccessCheck(app, tokens, names=[host, *aliases], exposed=exposed)
        config = uvicorn.Config(
            checked, ws="none", lifespan="off", log_level="critical", timeout_graceful_shutdown=_GRACE_SECONDS
        )
        server = uvicorn.Server(config)
        try:
            # On the main thread uvicorn would take the signals for itself, and no gate would be stopped.
            running = background.submit(server.run, [listener])
            announce(_url(address, port), exposed)
            running.result()
        finally:
            server.should_exit = True


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        remedy = "Give --host an address of this machine."
        if error.errno in (errno.EADDRINUSE, errno.EACCES):
            remedy = "Choose another with --port, or a free one with --port 0."
        raise Refusal(f"Cannot listen on port {port} of {host}: {cause}.", remedy) from None


def _url(address: str, port: int) -> str:
    host = socket.gethostname() if address in ("0.0.0.0", "::") else f"[{address}]" if ":" in address else address
    return f"http://{host}:{port}"
