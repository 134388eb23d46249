"""A run leaves part of the suite until its end. No pull request may be ahead of that."""

import shutil

import pytest
from test_cheap_tickets import BUILD, library, night  # noqa: F401 (a fixture)

from github_server import GitHubServer

COVER = "case $file in */test_a.py) grep() { true; };; esac"


@pytest.mark.parametrize(("names", "offered"), [("a", []), ("ab", ["a"])], ids=["its own", "another's"])
def test_work_that_a_drafted_test_covers_for_gets_no_branch(library, names, offered):  # noqa: F811
    """Only the draft of `a` has the cover, and the last ticket breaks an old test."""
    box, culprit = library, names[-1]
    work = f"{BUILD}; test $N != {culprit} || echo no > reply"
    report = night(box, names, also=COVER, work=work, flags=["--onto", "night", "--no-challenge"], exits=1)
    assert report["closed"] == list(names)
    published = box.data("pr", "--dry-run", exits=1)
    assert [each["ticket"] for each in published["pulls"]] == offered
    assert "test_reply" in published["errors"][0]


def test_nor_a_pull_request_for_its_issue_in_this_clone_or_another(library):  # noqa: F811
    box = library
    box.run("init")
    box.commit()
    with GitHubServer(box) as github:
        issue = github.file_issue("A")
        work = f"{BUILD}; echo no > reply"
        report = night(box, "", also=COVER, work=work, flags=["--github", "--no-challenge"], exits=1)
        assert report.get("closed") == ["a"], report
        assert "could not be made into a pull request" in github.comments_on(issue, by="runner")[0]["body"]
        shutil.rmtree(box.root / ".git/b2m-landing")  # Another clone has no notes of these landings.
        assert "test_reply" in box.data("pr", exits=1)["errors"][0]
        assert not github.pulls
