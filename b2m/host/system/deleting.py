"""Deleting whatever is at a path."""

import os
import shutil
import subprocess
from pathlib import Path


def delete(path: Path | str) -> None:
    """A file, a link or a whole folder, if there is one. Some build tools leave their folders read-only."""
    if not os.path.isdir(path) or os.path.islink(path):
        if os.path.lexists(path):
            os.unlink(path)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        subprocess.run(["chmod", "-R", "u+rwx", path], stderr=subprocess.DEVNULL)
        shutil.rmtree(path)
