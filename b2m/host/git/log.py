"""Reading from `git log` which of a project's files each commit changed."""

import os
from pathlib import Path

from b2m.host.git.porcelain import Porcelain
from b2m.kernel.reading.misalign import Commit

_LOG = ("-z", "--format=%H", "--name-status", "--find-renames", "--relative", "--no-merges", "--full-history")
_SETTINGS = ("log.follow=false", "log.showRoot=true", "log.showSignature=false", "i18n.logOutputEncoding=UTF-8")


def commits(root: Path, *selection: str) -> list[Commit]:
    """The commits that touch the folder `root`, children before parents, with paths relative to it."""
    log = Porcelain(root, *_SETTINGS).log(*_LOG, "--date-order", *selection, "--", ".", stdout_as_string=False)
    found: list[Commit] = []
    fields = iter(os.fsdecode(log).split("\0")[:-1])
    # Paths are taken from inside the loop, so each turn starts at a commit's id or at a file's status.
    for field in map(str.strip, fields):
        if len(field) > len("R100"):
            found.append(Commit(field, [], {}))
        elif field.startswith("R"):
            old, new = next(fields), next(fields)
            found[-1].renamed[old] = new
            if field != "R100":
                found[-1].changed.append(new)
        elif field:
            found[-1].changed.append(next(fields))
    return found
