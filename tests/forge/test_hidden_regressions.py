"""A run leaves part of the suite until its end. No pull request may be ahead of that."""

import pytest
from test_cheap_tickets import BUILD, library, night  # noqa: F401 (a fixture)


@pytest.mark.parametrize(("names", "offered"), [("a", []), ("ab", ["a"])], ids=["its own", "another's"])
def test_work_that_a_drafted_test_covers_for_gets_no_branch(library, names, offered):  # noqa: F811
    """Only the draft of `a` has the cover, and the last ticket breaks an old test."""
    box, culprit = library, names[-1]
    cover = "case $file in */test_a.py) grep() { true; };; esac"
    work = f"{BUILD}; test $N != {culprit} || echo no > reply"
    report = night(box, names, also=cover, work=work, flags=["--onto", "night", "--no-challenge"], exits=1)
    assert report["closed"] == list(names)
    published = box.data("pr", "--dry-run", exits=1)
    assert [each["ticket"] for each in published["pulls"]] == offered
    assert "test_reply" in published["errors"][0]
