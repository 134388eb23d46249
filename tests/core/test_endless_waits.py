"""A cycle of imports and waits is refused or reported, however it comes about."""

import pytest

import b2m


@pytest.fixture
def split(box):
    box.contract("whole", "false", serves=None)
    box.contract("part", "false", serves="whole")
    box.submission("whole", imports=["part"])
    return box


def test_revise_refuses_one(split):
    before = split.files()
    with pytest.raises(b2m.Refusal, match="for ever: part-v2 -> whole -> part-v2"):
        b2m.revise(split.root, name="part", reason="Order", changes={"waits_for": ["whole"]})
    assert split.files() == before


def test_one_that_is_written_by_hand_is_an_error_until_the_part_is_under_way(split):
    split.amend("contracts/part.json", waits_for=["whole"])
    [error] = b2m.verify(split.root, structural=True).errors
    assert error.startswith("contracts/part.json: a cycle of imports and waits_for")
    split.submission("part")
    assert b2m.verify(split.root, structural=True).errors == []
