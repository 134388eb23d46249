"""A failure is put down to the disk only if that is short of room."""

import shutil
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from b2m.system.disk import require_room
from b2m.system.errors import DiskFull


@pytest.mark.parametrize(
    ("free", "output", "is_full"),
    [
        (0, "1 failed", True),
        (10**8, "1 failed", False),
        (10**8, "write build.out: no space left on device", True),
        (10**11, "FAILED test_says_No space left on device", False),
    ],
)
def test_a_commands_word_alone_is_not_taken(monkeypatch, tmp_path, free, output, is_full):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=10**12, free=free))
    with pytest.raises(DiskFull) if is_full else nullcontext():
        require_room(tmp_path, output)
