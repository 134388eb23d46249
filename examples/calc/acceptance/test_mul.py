from mul import mul


def test_multiplies():
    assert mul(6, 7) == 42


def test_keeps_the_sign():
    assert mul(-3, 5) == -15
