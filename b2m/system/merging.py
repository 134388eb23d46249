"""Merging two versions of a file that both add to it."""

from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher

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


def with_only(edit: tuple[bytes, bytes], old: bytes, new: bytes) -> bytes:
    """`new`, less the lines that it adds to `old` and that an `edit`, a before and an after, does not add."""
    added = Counter(line for line, is_new in _lines(*edit) if is_new)
    kept = []
    for line, is_new in _lines(old, new):
        if not is_new or added[line] > 0:
            kept.append(line)
            added[line] -= is_new
    return b"".join(kept)


def _lines(old: bytes, new: bytes) -> Iterator[tuple[bytes, bool]]:
    """The lines of `new`, each with whether it was added."""
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    for kind, _, _, start, end in SequenceMatcher(None, before, after).get_opcodes():
        yield from ((line, kind != "equal") for line in after[start:end])
