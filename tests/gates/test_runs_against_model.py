"""On random maps, a pass from the cache and a pass on a cluster must agree with the model."""

import json
import os
import random
from unittest.mock import patch

import msgspec
import pytest
from distributed import LocalCluster

import b2m

import model
from seeds import seeds


def check(report, want):
    assert (report["status"], report["verdicts"]) == (want["status"], want["verdicts"])
    assert (set(report["gates"]), set(report["failed"])) == (want["gates"], want["failed"])
    assert len(report["errors"]) == len(want["cycles"]) + len(want["wait_cycles"]) + len(want["endless"])


@pytest.fixture(scope="module")
def address():
    """Other settings listen on, or probe, addresses beyond this machine.

    Dask leaves its workers' variables in this process, where they would keep later tests from forking b2m.
    """
    with (
        patch.dict(os.environ),
        LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            processes=True,
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
    ):
        yield cluster.scheduler_address


@pytest.mark.parametrize("seed", seeds(range(20), quick=4))
def test_with_the_cache(box, seed):
    """Gates turn red and green, one at a time. On odd seeds the contracts have `inputs`."""
    world, journal, dice = model.random_world(seed, size=12), box.home / "journal", random.Random(seed)
    if seed % 2:
        for name, contract in world["contracts"].items():
            contract["inputs"] = [f"/pass/{name}"]
    for _ in range(4):
        model.write(world, box.root, journal)
        want = model.expected(world)
        for _ in range(2):
            journal.write_text("")
            check(json.loads(msgspec.json.encode(b2m.verify(box.root))), want)
        assert sorted(journal.read_text().split()) == sorted(want["failed"])
        name = dice.choice(sorted(want["gates"] or world["contracts"]))
        world["passing"] ^= {name}
        (box.root / "pass" / name).unlink(missing_ok=True)


@pytest.mark.parametrize("seed", seeds(range(6), quick=2))
def test_on_a_cluster(address, box, seed):
    world, journal = model.random_world(seed, size=20), box.home / "journal"
    want = model.expected(world)
    model.write(world, box.root, journal)
    journal.write_text("")
    red = want["failed"] or want["cycles"] or want["wait_cycles"] or want["endless"]
    check(box.data("verify", "--cluster", address, exits=int(bool(red))), want)
    assert sorted(journal.read_text().split()) == sorted(want["gates"])
