"""Telling from a failed command's output whether the sandbox was the cause."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from b2m.checkout import needs
from b2m.checkout.bwrap import Mount, is_hidden

_WRITE = re.compile(r"(?i:read-only file ?system)|\bEROFS\b")
_NO_ROUTE = re.compile(
    r"(?i:network is unreachable|name resolution|(could not|couldn't|failed to) resolve host|name or service not known)"
    r"|UnknownHost|\b(ENETUNREACH|EAI_AGAIN|ENOTFOUND)\b"
)
_REFUSED = re.compile(r"(?i:connection refused|(could not|couldn't|failed to) connect)|\bECONNREFUSED\b")
_ABSENT = re.compile(
    r"no such file|not found|ENOENT|(cannot|can't|could not|unable to) (open|find|read|access|load)|not exist"
    r"|nonexistent",
    re.IGNORECASE,
)
_PATH = re.compile(r"""(?<=['"`])~?/[^'"`\n\0]+|(?<![\w./])~?/[^\s'"`:,;()\0]+|(?<=: )/[^:\n\0]+(?=: )""")
_LISTENING = "0A"


def hints(script: str, output: str, mounts: Callable[[], Mapping[Path, Mount]], has_network: bool) -> Iterator[str]:
    """The settings that would allow what a command was denied."""
    if _WRITE.search(output):
        yield "the sandbox denied a write. Use $TMPDIR, or add the folder to `writable` under [run] in b2m.toml."
    missed = list(_missed(output))
    if missed and (path := next(filter(partial(is_hidden, mounts=mounts()), missed), None)):
        yield f"the sandbox hides {path}. Add it to `readable` or `writable` under [run] in b2m.toml."
    if not has_network and (_NO_ROUTE.search(output) or (_REFUSED.search(output) and _names_server(script + output))):
        yield "the sandbox keeps gates off the network, unless you set `network = true` under [run] in b2m.toml."


def _missed(output: str) -> Iterator[Path]:
    """The paths that a command did not find, though the machine has them. For one that it would make, the folder."""
    for line in filter(_ABSENT.search, output.splitlines()):
        for word in _PATH.findall(line):
            path = Path(os.path.expanduser(word.rstrip(".")))
            if os.path.exists(path):
                yield path.resolve()
            elif re.search("touch|creat|mkdir", line) and os.path.isdir(path.parent) and path.parent != needs.home():
                yield path.parent.resolve()


def _names_server(text: str) -> bool:
    """Whether a text holds a port on which the machine listens. Any other would refuse outside the sandbox too."""
    ports = set()
    for table in ("tcp", "tcp6"):
        with suppress(FileNotFoundError):  # The kernel lacks that protocol.
            rows = map(str.split, Path("/proc/net", table).read_text().splitlines())
            ports |= {str(int(row[1].rpartition(":")[2], 16)) for row in rows if row[3] == _LISTENING}
    return not ports.isdisjoint(re.findall(r"(?<!line )\b\d{2,5}\b", text))
