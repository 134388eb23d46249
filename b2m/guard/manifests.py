"""Files that hold both work and checks: manifests, and sources with tests inside.

Putting a whole one back would undo honest work, such as a new dependency. So only its checks are put back.
"""

from collections.abc import Iterable

import msgspec

from b2m.runners import any_of, known

_MIXERS = {name: mixer for runner in known() for name, mixer in runner.manifests.items()}


def is_manifest(path: str) -> bool:
    return path.rpartition("/")[2] in _MIXERS


def with_old_tests(path: str, old: bytes | None, new: bytes) -> bytes | None:
    """The manifest `new` with its part about tests as in `old`. It is `new` itself if that part is the same."""
    try:
        texts = (old.decode("utf-8-sig") if old else ""), new.decode("utf-8-sig")
        mixed = _MIXERS[path.rpartition("/")[2]](*texts)
    except (ValueError, TypeError, AttributeError, SyntaxError, RecursionError, msgspec.MsgspecError):
        return old  # The parts of a malformed one cannot be told apart, so all of it goes back.
    return new if mixed is None else mixed


def may_hold_tests(path: str) -> bool:
    return bool(any_of("file_with_inline_tests").search(path))


def with_old_inline_tests(old: str, new: str, others: Iterable[str] = ()) -> str:
    """The source `new`, with each test and module of tests that `old` had.

    Those that have moved, within the file or to one of the `others`, stay where they are now.
    """
    sources = list(others)
    for runner in known():
        new = runner.with_old_inline_tests(old, new, sources)
    return new
