"""Blocks of free ports, so that gates which run at once can each start a server."""

import errno
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from zlib import crc32

PORTS = 10
# Below the ports that Linux hands out by itself. Each block has one port more, which is kept bound to claim it.
_BLOCKS = range(20_000, 32_000, PORTS + 1)


@contextmanager
def free_ports(owner: str) -> Iterator[int | None]:
    """The first of ten free ports, or None if there are none. One `owner` gets the same ones whenever it can."""
    start = crc32(owner.encode(errors="replace")) % len(_BLOCKS)
    for first in (*_BLOCKS[start:], *_BLOCKS[:start]):
        with ExitStack() as claim:
            try:
                _bind(first + PORTS, claim)
                with ExitStack() as probes:
                    for port in range(first, first + PORTS):
                        _bind(port, probes)
            except OSError as error:
                if error.errno == errno.EADDRINUSE:
                    continue
                break  # There is no loopback here, or it is forbidden, so no gate could use a port anyway.
            yield first
            return
    yield None


def _bind(port: int, stack: ExitStack) -> None:
    stack.enter_context(socket.socket()).bind(("127.0.0.1", port))
