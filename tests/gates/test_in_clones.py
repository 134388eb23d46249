"""What gates owe to running in one of several clones: taking turns, and a word on files that were left behind."""

import threading
from contextlib import closing

import pytest

from b2m.checkout.scratch import scratch_checkout
from b2m.core.project import Project
from b2m.gates.gates import Gates
from b2m.gates.locks import ExclusiveLock
from b2m.system import interrupts, progress
from b2m.system.git import GATE_LOCK


def in_a_clone(box):
    with (
        scratch_checkout(Project.open(box.root)) as scratch,
        Gates(project := scratch.ready(box.git("rev-parse", "HEAD"))) as gates,
    ):
        return gates.try_early(project.map.contracts["a"])["a"]


@pytest.mark.parametrize(
    ("held_alone", "exclusive", "waits"),
    [(True, "a", True), (False, "a", True), (True, "b", True), (False, "b", False), (True, "", False)],
)
def test_a_gate_waits_only_if_it_or_the_one_elsewhere_is_exclusive(box, held_alone, exclusive, waits):
    for name in "ab":
        box.contract(name, serves=None, exclusive=name == exclusive)
    box.commit()
    waited = []
    with closing(ExclusiveLock(box.root / ".git" / GATE_LOCK)) as other:
        other.take(held_alone)

        def give_way(running, *_):
            if any("waiting" in what for what in running):
                waited.append(True)
                other.close()

        with progress.listening(give_way):
            assert in_a_clone(box).ok
    assert bool(waited) == waits


def test_waiting_can_be_interrupted(tmp_path):
    with closing(ExclusiveLock(tmp_path)) as first, closing(ExclusiveLock(tmp_path)) as second:
        first.take(alone=True)
        (cancelled := threading.Event()).set()
        with interrupts.cancelled_by(cancelled), pytest.raises(KeyboardInterrupt):
            second.take(alone=False)


@pytest.mark.parametrize(
    ("gate", "named"),
    [
        ("test -f .env", ".env"),
        ("sh check.sh", ".env"),
        ('cat "$PWD/data/"rows', "data/rows"),
        ("cat untracked absent", None),
    ],
)
def test_a_failure_names_the_ignored_file_that_only_the_person_has(box, gate, named):
    box.put(".gitignore", ".env\ndata/\nabsent\n")
    box.put("check.sh", "test -f ./.env\n")
    box.contract("a", gate, serves=None)
    box.commit()
    for path in (".env", "data/rows", "untracked"):
        box.put(path)
    output = in_a_clone(box).output
    assert f'carry = ["/{named}"]' in output if named else "carry" not in output
