from till.share import share
from till.show import show


def test_show():
    assert show(1205) == "$12.05"


def test_share():
    assert share(900, 3) == [300, 300, 300]
