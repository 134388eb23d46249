from calc import calc


def test_a_number_is_itself():
    assert calc("7") == 7


def test_products_bind_tighter_than_sums():
    assert calc("2 + 3 * 4 + 1") == 15
