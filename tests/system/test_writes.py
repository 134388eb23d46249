import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from b2m.system.errors import Refusal
from b2m.system.files import STAGING, write_all, write_lock

CHANGE = {"new/deep/a": b"a", "old": b"changed", "new/b": b"b"}


def tree(root):
    return {str(path.relative_to(root)): path.is_file() and path.read_bytes() for path in root.rglob("*")}


@pytest.mark.parametrize(
    ("owner", "call", "nth"),
    [(os, "fsync", 0), (os, "fsync", 3), (Path, "mkdir", 1), *((Path, "replace", nth) for nth in range(3))],
)
def test_a_failure_at_any_step_changes_nothing(tmp_path, monkeypatch, owner, call, nth):
    (tmp_path / "old").write_bytes(b"old")
    real, calls = getattr(owner, call), iter(range(100))

    def failing(*arguments):
        if next(calls) == nth:
            raise OSError(errno.ENOSPC, "No space left")
        return real(*arguments)

    monkeypatch.setattr(owner, call, failing)
    with pytest.raises(Refusal, match="No space left"):
        write_all(tmp_path, CHANGE)
    assert tree(tmp_path) == {"old": b"old"}


def test_a_file_in_the_way_of_a_folder(tmp_path):
    (tmp_path / "new").write_bytes(b"file")
    with pytest.raises(Refusal, match="new/deep/a"):
        write_all(tmp_path, CHANGE)
    assert tree(tmp_path) == {"new": b"file"}


def test_modes_and_links_are_kept(tmp_path):
    (tmp_path / "real").touch(0o700)
    (tmp_path / "link").symlink_to("real")
    write_all(tmp_path, {"link": b"text"})
    assert tree(tmp_path) == {"link": b"text", "real": b"text"}
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o700


def test_the_next_writer_clears_what_a_killed_one_left(tmp_path):
    (tmp_path / f"{STAGING}left").touch()
    with write_lock(tmp_path):
        assert tree(tmp_path) == {}


@pytest.mark.parametrize("nth", range(3))
def test_a_writer_that_is_killed_among_its_renames_is_finished_before_the_next_one_starts(tmp_path, nth):
    (tmp_path / "old").write_bytes(b"old")
    script = f"""
import itertools, os, pathlib, sys
from b2m.system.files import write_all, write_lock
renames, root = itertools.count(), pathlib.Path.cwd()
sys.addaudithook(lambda event, _: event == "os.rename" and next(renames) == {nth} and os.killpg(0, 9))
with write_lock(root):
    write_all(root, {CHANGE})
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path, start_new_session=True).returncode == -9
    with write_lock(tmp_path):
        assert tree(tmp_path) == CHANGE | {"new": False, "new/deep": False}
