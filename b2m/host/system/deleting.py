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
        open_up(path)
        shutil.rmtree(path)


def open_up(folder: Path | str) -> None:
    """Let the owner read and change all that is in a folder. Where that fails, the next use of it says so."""
    subprocess.run(["chmod", "-R", "u+rwX", folder], stderr=subprocess.DEVNULL)
