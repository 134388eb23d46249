"""Whether a command failed because the disk is full."""

import re
import shutil
import tempfile
from pathlib import Path

from b2m.system.errors import DiskFull

_NO_ROOM = re.compile("no space left on device|ENOSPC|disk is full", re.IGNORECASE)
_NOTHING = 100_000
# A build that ran out of room may have deleted this much on its way out.
_LITTLE = 2_000_000_000


def require_room(folder: Path, output: str) -> None:
    """Refuse if a command that failed in `folder` with this `output` lacked room. Its word alone is not taken."""
    least = _LITTLE if _NO_ROOM.search(output) else _NOTHING
    for place in (folder, Path(tempfile.gettempdir())):
        usage = shutil.disk_usage(place)
        if usage.total and usage.free < least:  # Some file systems tell no size at all.
            cause = f"A check failed while the disk of {place} had {usage.free / 1e6:,.1f} MB of space left."
            raise DiskFull(cause, "Make room, and try again.")
