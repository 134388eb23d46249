"""till.tip.tip(cents, percent) gives the tip in whole cents, and rounds half a cent up."""


def test_a_tip_is_rounded_to_the_nearest_cent():
    from till.tip import tip

    assert [tip(2000, 15), tip(1001, 10), tip(1005, 10), tip(1025, 10)] == [300, 100, 101, 103]
