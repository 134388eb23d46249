"""The parts that till.share.share(cents, people) gives add up to the amount."""

from till.share import share


def test_no_cent_is_lost():
    assert sum(share(1000, 3)) == 1000
