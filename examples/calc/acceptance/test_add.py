from add import add


def test_adds():
    assert add(2, 3) == 5


def test_keeps_the_sign():
    assert add(2, -7) == -5
