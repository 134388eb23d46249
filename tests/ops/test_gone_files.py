"""The warning about a listed file that is gone does not depend on the cache."""

import pytest


@pytest.mark.parametrize("flags", [(), ("--no-cache",), ("--structural",)])
@pytest.mark.parametrize("kind", ["tracked", "untracked", "ignored"])
def test_a_listed_file_is_missed_once_it_is_gone(box, kind, flags):
    box.solved("top", files=["src/code"], serves=None)
    box.put(".gitignore", "src/\n" if kind == "ignored" else "")
    box.commit()
    code = box.put("src/code")
    if kind == "tracked":
        box.commit()
    assert box.data("verify", *flags)["warnings"] == []
    code.unlink()
    for _ in range(2):
        [warning] = box.data("verify", *flags)["warnings"]
        assert "a listed file is gone: src/code" in warning
