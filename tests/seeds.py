"""Shares the seeds of a random test between `tools/test` and `tools/stress`."""

import pytest


def seeds(every, quick):
    """Parameters for `every` seed. The first `quick` of them always run, and the rest under `pytest -m stress`."""
    return [*every[:quick], *(pytest.param(seed, marks=pytest.mark.stress) for seed in every[quick:])]
