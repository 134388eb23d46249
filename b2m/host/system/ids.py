"""Names for new files, folders and branches."""

import os
from datetime import UTC, datetime


def new_id(time: datetime | None = None) -> str:
    """An id that sorts by time, and that no other branch or process will choose."""
    return f"{time or datetime.now(UTC):%Y%m%d-%H%M%S}-{os.urandom(4).hex()}"
