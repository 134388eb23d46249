"""The ops behind `b2m add` and priorities."""

import pytest

from b2m.backlog.add import add, set_priority
from b2m.system.errors import Refusal
from b2m.verbs.init import init
from b2m.verbs.reading import frontier

from sandbox import half_built


def test_a_priority_is_set_on_a_merged_contract_and_taken_off_again(box):
    half_built(box)
    before = box.files()
    assert set_priority(box.root, name="top", priority=0).priority == 0
    assert box.data("check-immutability")["amendments"] == []
    assert set_priority(box.root, name="right", priority=None).priority == 0
    with pytest.raises(Refusal, match="priority"):
        set_priority(box.root, name="top", priority=5)
    assert set_priority(box.root, name="top", priority=None).priority == 2
    assert box.files() == before


def test_a_shared_part_is_as_urgent_as_its_most_urgent_parent(box):
    box.solved("idle", imports=["shared", "own"], serves=None, priority=4)
    box.solved("plain", imports=["shared"], serves=None)
    box.contract("shared", serves="idle")
    box.contract("own", serves="idle")
    assert [(task.name, task.priority) for task in frontier(box.root, structural=True).open] == [
        ("shared", 2),
        ("own", 4),
    ]


@pytest.mark.parametrize("marker", ["pyproject.toml", "package.json", "go.mod", "Cargo.toml"])
def test_each_languages_starter_gives_way(box, marker):
    box.put(marker, "{}" if marker.endswith("json") else "")
    created = init(box.root, no_suite=True, records=".").created
    removed = add(box.root, title="Say hello").removed
    assert sorted(removed) == sorted(path for path in created if "cafe" in path)
    assert len(removed) == 2
    assert not set(removed) & set(box.files())


def test_a_starter_that_is_served_stays_and_a_title_is_added_once(box):
    init(box.root, no_suite=True)
    assert add(box.root, title="Say hello", serves="my-cafe").removed == []
    assert [item.name for item in add(box.root, title="say hello").skipped] == ["say-hello"]
    assert add(box.root, title="Say hello", name="again").added == ["again"]
