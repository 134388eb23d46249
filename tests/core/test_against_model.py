"""On random maps, b2m must agree with the model, in whatever order files are read and gates finish."""

import random
import re

import pytest

import b2m
from b2m.core.frontier import frontier_of
from b2m.core.link import link
from b2m.core.record_set import RecordSet
from b2m.core.status import Cascade

import model
from seeds import seeds


def check_errors(errors, want):
    """One error for each knot, which names a cycle inside it."""
    assert len(errors) == len(want["cycles"]) + len(want["wait_cycles"]) + len(want["endless"])
    for label, knots in (("dependency cycle", want["cycles"]), ("cycle in waits_for", want["wait_cycles"])):
        paths = [path.split(" -> ") for path in re.findall(rf"{label}: (.*?)\.", "\n".join(map(str, errors)))]
        assert all(path[0] == path[-1] for path in paths)
        assert {knot for knot in knots for path in paths if knot >= set(path)} == knots


def check_frontier(tasks, waiting, want):
    rows = [
        {key: getattr(task, key) for key in ("name", "closability", "reason", "dead_ends", "blocked")}
        | {"repairs": {repair.deprecated: repair.successor for repair in task.repairs}}
        for task in tasks
    ]
    assert rows == want["open"]
    assert {held.name: set(held.waits_for) for held in waiting} == want["waiting"]


def check_runs(ran, world, want):
    """Each gate that was due ran once, and none before the gates that made it due."""
    assert sorted(ran) == sorted(want["gates"])
    _, world = model.without_cycles(world)
    for place, name in enumerate(ran):
        assert model.is_due(world, name, set(ran[:place]) & world["passing"])


def check_in_memory(seed):
    world, dice = model.random_world(seed, size=30 if seed % 100 == 0 else None), random.Random(seed)
    want, files, records = model.expected(world), list(model.files(world).items()), RecordSet()
    for path, data in dice.sample(files, len(files)):
        records.put(path, data)
    map_ = link(records)
    cascade, running, ran = Cascade(map_), [], []
    while running := [*running, *cascade.due()]:
        ran.append(running.pop(dice.randrange(len(running))))
        cascade.settle(ran[-1], ran[-1] in world["passing"])
    standing = cascade.standing()
    try:
        assert (standing.status, standing.verdicts) == (want["status"], want["verdicts"])
        assert standing.failed == want["failed"]
        check_errors(map_.errors, want)
        check_runs(ran, world, want)
        check_frontier(*frontier_of(map_, standing), want)
    except AssertionError as error:
        error.add_note(f"seed {seed}: {world}")
        raise


@pytest.mark.parametrize("first", seeds(range(0, 3000, 500), quick=1))
def test_in_memory(first):
    for seed in range(first, first + 500):
        check_in_memory(seed)


@pytest.mark.parametrize("seed", seeds(range(30), quick=6))
def test_on_disk(box, seed):
    world, journal = model.random_world(seed, size=12), box.home / "journal"
    want = model.expected(world)
    model.write(world, box.root, journal)
    for jobs in (1, 4):
        journal.write_text("")
        report = b2m.verify(box.root, jobs=jobs, cache=False)
        assert (report.status, report.verdicts) == (want["status"], want["verdicts"])
        assert set(report.failed) == want["failed"]
        assert report.ok == (not (want["failed"] or want["cycles"] or want["wait_cycles"]))
        check_errors(report.errors, want)
        check_runs(journal.read_text().split(), world, want)
    for structural in (False, True):
        journal.write_text("")
        listing = b2m.frontier(box.root, structural=structural)
        check_frontier(listing.open, listing.waiting, model.expected(world, structural))
    assert not journal.read_text()


def test_the_random_maps_reach_every_case():
    wants = [model.expected(model.random_world(seed)) for seed in range(300)]
    tasks = [task for want in wants for task in want["open"]]
    assert len({verdict for want in wants for verdict in want["verdicts"].values()}) == 6
    assert len({task["reason"] for task in tasks}) == 4
    assert all(any(want[key] for want in wants) for key in ("cycles", "wait_cycles", "waiting"))
    assert all(any(task[key] for task in tasks) for key in ("blocked", "repairs"))
    assert max(task["closability"] for task in tasks) >= 4
