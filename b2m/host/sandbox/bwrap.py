"""The bubblewrap command for one script. Nothing here looks at the disk."""

import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec import Struct

PRIVATE_TMP = Path("/run/b2m-tmp")

# Run as root, bwrap would leave the power to mount things anew. With a shell as process 1, it returns only when every
# process inside has ended.
_APART = ("--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--as-pid-1")
_MACHINE = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")
_FIRST_PROCESS = 'echo began >&3; exec 3>&- 4>&-; /bin/sh -c "$0"; exit'
# bwrap fails if a socket that it is to cover has just gone. So it is tried again, unless the script began.
_LAUNCH = """exec 4>&1
for b2m_try in 1 2 3; do
  set --
  for b2m_socket in {sockets}; do [ ! -S "$b2m_socket" ] || set -- "$@" --ro-bind /dev/null "$b2m_socket"; done
  b2m_began=$({options} "$@" {command} 3>&1 >&4) && exit
  b2m_code=$?
  [ -z "$b2m_began" ] || break
done
exit $b2m_code"""


class Mount(Struct, frozen=True):
    """What a command finds at a path: the file or folder `source`, or without one an empty folder."""

    source: Path | None
    writable: bool = False


def script(
    program: str, inner: str, folder: Path, mounts: Mapping[Path, Mount], sockets: Iterable[Path], network: bool
) -> str:
    """A shell script that runs `inner` in `folder`, on a machine that is read-only but for `mounts`.

    Of two mounts, the deeper one counts. A read-only mount does not stop a connection, so `sockets` are covered.
    """
    options = [program, *_APART, *(["--share-net"] if network else []), *_MACHINE]
    for path, mount in sorted(mounts.items()):
        if mount.source is None:
            options += ["--tmpfs", str(path)]
        else:
            options += ["--bind" if mount.writable else "--ro-bind", str(mount.source), str(path)]
    for path, mount in mounts.items():
        if mount == Mount(None):
            options += ["--remount-ro", str(path)]
    in_sight = (str(socket) for socket in sockets if _is_in_sight(socket, mounts))
    command = ["--chdir", str(folder), "--", "/bin/sh", "-c", _FIRST_PROCESS, inner]
    return _LAUNCH.format(sockets=shlex.join(in_sight), options=shlex.join(options), command=shlex.join(command))


def _is_in_sight(path: Path, mounts: Mapping[Path, Mount]) -> bool:
    """Whether a file of the machine shows inside, though no mount names it."""
    nearest = next((folder for folder in path.parents if folder in mounts), None)
    return path not in mounts and (nearest is None or mounts[nearest].source == nearest)
