"""The parts that till.share.share(cents, people) gives add up to the amount, and differ by at most a cent."""

from till.share import share


def test_no_cent_is_lost_and_nobody_pays_much_more():
    for cents, people in [(1000, 3), (5, 7), (1999, 4)]:
        parts = share(cents, people)
        assert (sum(parts), len(parts)) == (cents, people)
        assert max(parts) - min(parts) <= 1
