"""Deleting stale Python bytecode before gates run.

Python trusts a .pyc while its source keeps its size and its mtime to the second. Agents edit faster than that.
"""

import glob
import os
from contextlib import suppress

from b2m.host.project.project import Project


def discard_misleading(project: Project) -> None:
    """Delete the bytecode that Python would take for current, though its source has changed since it was written."""
    if repository := project.repository:
        # In a scratch checkout, b2m has told git of every source before it runs a gate. That spares a search.
        untracked = () if project.isolation else ("--others", "--exclude-standard")
        sources = repository.fields("ls-files", "-z", "--cached", *untracked, "--", "*.py")
        top = repository.top
    else:
        top, sources = project.root, [path for path in project.files if path.endswith(".py")]
    for inside in {source.rpartition("/")[0] for source in sources}:
        folder = f"{top}/{inside}"
        has_any = os.access(f"{folder}/__pycache__", os.F_OK)
        for name in glob.glob("*.pyc", root_dir=f"{folder}/__pycache__") if has_any else ():
            with suppress(OSError):  # Its source is gone, so Python ignores it, or the folder is read-only.
                _discard_if_misleading(f"{folder}/__pycache__/{name}", f"{folder}/{name.partition('.')[0]}.py")


def _discard_if_misleading(bytecode: str, source: str) -> None:
    status = os.stat(source)
    if os.stat(bytecode).st_mtime_ns <= status.st_ctime_ns:
        with open(bytecode, "rb") as file:
            # PEP 552: the magic number, flags, then the source's mtime.
            claimed = int.from_bytes(file.read(12)[8:], "little")
        if claimed == int(status.st_mtime) & 0xFFFFFFFF:
            os.unlink(bytecode)
