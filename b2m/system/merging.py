"""Merging two versions of a file that both add to it."""

from b2m.system.files import temporary_folder
from b2m.system.git import Call


def united(old: bytes, ours: bytes, theirs: bytes) -> bytes:
    """Both changes to `old`. Where they clash, all of ours comes first, and then all of theirs."""
    versions = {"ours": ours, "old": old, "theirs": theirs}
    with temporary_folder("merge") as folder:
        for name, data in versions.items():
            (folder / name).write_bytes(data)
        # Without --diff3, git keeps only once the lines that two new tests have in common.
        paths = [str(folder / name) for name in versions]
        return Call(folder, ["merge-file", "--stdout", "--union", "--diff3", *paths]).output()
