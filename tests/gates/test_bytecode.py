"""Stale bytecode that stays where it is gives no pass."""

import os
import py_compile

import pytest

from b2m.core.project import Project
from b2m.gates.executor import discard_misleading
from b2m.system.errors import Refusal


def test_stale_bytecode_that_cannot_be_deleted_is_refused(tmp_path, monkeypatch):
    source = tmp_path / "m.py"
    source.write_text("X = 1\n")
    bytecode = tmp_path / "__pycache__/m.cpython-311.pyc"
    py_compile.compile(source, bytecode, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    os.utime(bytecode, (0, 0))

    def deny(path):
        raise PermissionError(13, "Permission denied", path)

    monkeypatch.setattr(os, "unlink", deny)
    with pytest.raises(Refusal, match=r"cannot be deleted.*m\.cpython-311\.pyc"):
        discard_misleading(Project(tmp_path))
