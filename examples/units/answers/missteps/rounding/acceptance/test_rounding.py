from rounding import rounded


def test_gives_some_text():
    assert rounded(1.5)
