"""till.show.show(cents) puts the minus of a negative amount before the dollar sign."""

from till.show import show


def test_a_refund_leads_with_its_sign():
    assert [show(-5), show(-100), show(-1205)] == ["-$0.05", "-$1.00", "-$12.05"]


def test_zero_has_no_sign():
    assert show(0) == "$0.00"
