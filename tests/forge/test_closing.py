"""`b2m run --github`, when people close and reopen issues."""

from test_github import comment, github, prompt, pull_for, words  # noqa: F401


def test_a_closed_issue_stops_its_rework_until_it_is_reopened(box, github):  # noqa: F811
    issue, run = github.file_issue("Greet"), words(box, "--trust-drafts")
    box.run(*run)
    github.review(pull_for(github, issue), "writer", "Say it twice")
    box.run(*run, "--max-calls", 0)
    github.edit_issue(issue, "owner", state="closed")
    assert box.data(*run)["usage"]["calls"] == 0
    github.edit_issue(issue, "owner", state="open")
    assert box.data(*run)["usage"]["calls"] == 1
    assert github.git("show", "b2m-pr/greet:src/greet") == "good\ngood"


def test_a_closed_issue_holds_up_no_other_and_only_a_writer_revives_it(box, github):  # noqa: F811
    greet, run = github.file_issue("Greet"), words(box, "--trust-drafts")
    report = github.file_issue("Report", blocked_by=[greet])
    box.run(*run, "--max-calls", 0, exits=1)
    github.edit_issue(greet, "stranger", state="closed")
    done = box.data(*run)
    assert (done["closed"], done["warnings"], list(github.pulls)) == (["report"], [], [pull_for(github, report)])

    github.edit_issue(greet, "stranger", state="open")
    assert box.data(*run)["usage"]["calls"] == 0
    assert "without write access" in comment(github, greet)
    github.edit_issue(greet, "owner", state="closed")
    github.edit_issue(greet, "owner", state="open")
    assert box.data(*run)["closed"] == ["greet-2"]
    assert f"/pull/{pull_for(github, greet)}" in comment(github, greet)
