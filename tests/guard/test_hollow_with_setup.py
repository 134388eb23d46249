"""Work that acts only through `setup` is not hollow, and to touch what `setup` reads excuses no gate."""

import pytest

SETUP = 'setup = "mkdir -p deps; cp lock deps/version"\n'


def bump(box, gate, settings):
    box.put(".gitignore", "deps/\n")
    box.put("lock", "1\n")
    box.put("b2m.toml", settings)
    box.contract("a", gate, serves=None)
    box.commit()
    box.git("tag", "before")
    box.branch("bump")
    box.put("lock", "2\n")
    box.submission("a", files=["lock"])
    box.commit()


def kinds(box, *flags, **options):
    return {found["kind"] for found in box.data("audit", *flags, **options)["findings"]} - {"unpinned", "name-only"}


def test_a_new_version_in_a_lock_file_lands(box):
    bump(box, "grep -qx 2 deps/version", SETUP + 'setup_inputs = ["lock"]\n')
    assert kinds(box, "--base", "before") == set()
    assert kinds(box) == {"inconclusive"}
    assert box.data("land")["closed"] == ["a"]


@pytest.mark.parametrize("settings", [SETUP, 'setup = "grep 2 lock"\n'], ids=["it works", "it fails at the base"])
def test_a_gate_that_needs_no_version_stays_hollow(box, settings):
    bump(box, "true", settings)
    assert kinds(box, "--base", "before", exits=1) == {"hollow"}
    assert "is hollow" in box.says("land", exits=1)
