"""A new contract's gate files are no way to bring in what an older gate reads."""

import pytest


@pytest.fixture
def change(box):
    """The gate of `a` reads its runner's settings, if there are any. The change also states a part."""
    box.put("tests/a.sh", 'wanted=right; test ! -e tests/settings || . tests/settings; test "$(cat a)" = $wanted\n')
    box.contract("a", f"{box.tally('a')}; sh tests/a.sh", serves=None)
    box.commit()
    box.branch("work")
    box.submission("a", files=["a"])
    box.put("tests/part.sh", "test -e part\n")
    return box


@pytest.mark.parametrize(("work", "exits"), [("wrong", 1), ("right", 0)])
def test_what_an_older_gate_reads_is_put_back_whoever_lists_it(change, work, exits):
    change.put("a", work)
    change.put("tests/settings", f"wanted={work}\n")
    change.contract("part", "sh tests/part.sh", serves="a", gate=["tests/part.sh", "tests/settings"])
    change.commit()
    for command in (["verify", "--base", "main"], ["land"]):
        errors = change.data(*command, exits=exits)["errors"]
        assert ["only with this change to its checks (tests/settings)" in error for error in errors] == [True] * exits


def test_a_new_contracts_own_test_costs_an_older_gate_no_run(change):
    change.put("a", "right")
    change.contract("part", "sh tests/part.sh", serves="a")
    change.commit()
    change.run("land")
    assert change.count("a") == 3
