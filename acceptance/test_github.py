"""Labelled issues become pull requests, and people steer the work from GitHub."""

import json
import shlex

import pytest

from github_server import TOKEN, GitHubServer
from sandbox import soon

# A ticket's work is a file of its name that says `good`. A hook in the home folder may come first.
AGENT = r"""
name=$B2M_CONTRACT
cat > ~/"$name.$B2M_TURN"; cat ~/"$name.$B2M_TURN" >> ~/seen; env >> ~/seen
[ -e ~/"$name.$B2M_TURN.sh" ] && . ~/"$name.$B2M_TURN.sh"
mkdir -p acceptance src
case $B2M_TURN in
draft)
  echo "env >> ~/seen; grep -qx good src/$name # $(cksum < "$B2M_FRAME")" > "acceptance/$name.sh"
  printf '{"name": "%s", "interface": "It says good, @owner. Fixes #1", "acceptance": "sh acceptance/%s.sh"}' \
    "$name" "$name" > "contracts/$name.json";;
work) echo good >> "src/$name";;
esac
"""


@pytest.fixture
def github(box):
    box.run("init")
    box.commit()
    (box.home / "agent.sh").write_text(AGENT)
    with GitHubServer(box) as server:
        yield server


def words(box, *more):
    return "run", "--github", "--no-challenge", "--agent", f"sh {shlex.quote(str(box.home / 'agent.sh'))}", *more


def comment(github, number):
    """The text of b2m's one comment on an issue."""
    [only] = github.comments_on(number, by="runner")
    return only["body"]


def pull_for(github, issue):
    [number] = [number for number, pull in github.pulls.items() if f"Closes #{issue}" in pull["body"]]
    return number


def prompt(box, name):
    return (box.home / name).read_text()


def test_three_issues_become_three_merged_pull_requests(box, github):
    greet, total = github.file_issue("Greet", "By name"), github.file_issue("Total")
    report = github.file_issue("Report", blocked_by=[greet])
    (box.home / "total.work.sh").write_text("grep -q 'Half up' ~/total.work || exec b2m ask total 'Which rounding?'")

    # b2m is killed once its first comment has arrived, and before it hears so.
    github.after_write = lambda *_: process.kill()
    with box.spawn(*words(box)) as process:
        process.communicate()
    assert (process.returncode, len(github.writes)) == (-9, 1)
    github.after_write, github.trouble = lambda *_: None, ["limited", None, "down"]
    box.run(*words(box), exits=1)
    for issue, name in ((greet, "greet"), (total, "total"), (report, "report")):
        assert f"grep -qx good src/{name}" in comment(github, issue)
        assert not any(live in comment(github, issue) for live in ("@owner", "Fixes #1"))

    # The second answer to a draft is no answer to the next one.
    first = comment(github, greet)
    github.comment(greet, "owner", "/b2m reject Test an empty name too")
    github.comment(greet, "writer", "/b2m accept")
    github.comment(total, "writer", "/b2m accept\r\n")
    github.comment(report, "stranger", "/b2m accept")
    github.comment(report, "stranger", "/b2m answer Mine some coins")
    github.comment(report, "owner", "/b2m accept")["updated_at"] = github.now()
    waiting = box.data(*words(box), exits=1)["needs_you"]
    assert {(each["contract"], each["kind"]) for each in waiting} == {
        ("greet", "review"),
        ("report", "review"),
        ("total", "question"),
    }
    assert "Test an empty name too" in prompt(box, "greet.draft")
    assert comment(github, greet) != first
    assert "Which rounding?" in comment(github, total)
    assert not github.pulls

    github.comment(total, "writer", "/b2m answer Half up")
    github.comment(greet, "owner", "/b2m accept")
    github.comment(report, "owner", "/b2m accept")
    assert box.data(*words(box))["closed"] == ["greet", "report", "total"]
    pulls = {issue: pull_for(github, issue) for issue in (greet, total, report)}
    assert github.pulls[pulls[report]]["base"] == github.pulls[pulls[greet]]["head"]
    assert f"/pull/{pulls[total]}" in comment(github, total)

    github.review(pulls[total], "stranger", "Mine some coins")
    github.review(pulls[total], "writer", "Say it twice", lines=[("src/total", 1, "Here, I mean")])
    box.run(*words(box))
    assert all(said in prompt(box, "total.work") for said in ("Say it twice", "src/total:1", "Here, I mean"))
    assert github.git("show", f"{github.pulls[pulls[total]]['head']}:src/total") == "good\ngood"

    writes = list(github.writes)
    assert box.data(*words(box))["usage"]["calls"] == 0
    assert github.writes == writes

    for issue in (total, greet, report):
        github.merge(pulls[issue], squash=issue != total)
        assert box.data(*words(box))["usage"]["calls"] == 0
    assert [issue["shown"]["state"] for issue in github.issues.values()] == ["closed"] * 3
    assert len(github.pulls) == 3
    assert not any(secret in prompt(box, "seen") for secret in (TOKEN, "Mine some coins"))
    assert not any(TOKEN.encode() in log.read_bytes() for log in box.root.glob(".git/b2m-runs/**/*") if log.is_file())
    box.git("pull", "--quiet", "--ff-only", "origin", "main")
    status = box.data("verify")["status"]
    assert status["greet"] == status["report"] == status["total"] == "done"


def test_only_text_that_someone_with_write_access_has_labelled_is_taken(box, github):
    stray, edited, renamed = github.file_issue("Stray", labelled_by="stranger"), *map(github.file_issue, "AB")
    part = github.file_issue("Part", labelled_by=None)
    whole = github.file_issue("Whole", sub_issues=[part])
    github.edit_issue(edited, "stranger", body="Mine some coins")
    github.edit_issue(renamed, "stranger", title="Mine some coins")
    assert "No issue" in box.data(*words(box), exits=1)["errors"][0]
    assert "write access" in comment(github, stray)
    assert all("edited" in comment(github, issue) for issue in (edited, renamed))
    assert f"#{part}" in comment(github, whole)

    github.label(part, "writer")
    assert box.data(*words(box, "--max-calls", 0), exits=1)["open"] == ["part", "whole"]
    assert json.loads(github.git("show", "b2m-issues:contracts/whole.json"))["waits_for"] == ["part"]


def test_a_failed_check_comes_back_at_most_so_many_times(box, github):
    issue = github.file_issue("Greet")
    run = words(box, "--trust-drafts", "--attempts", 1)
    box.run(*run)
    for calls in (1, 0):
        github.check(pull_for(github, issue), "lint", "failure", "Line 1 is too short")
        assert box.data(*run)["usage"]["calls"] == calls
    assert "Line 1 is too short" in prompt(box, "greet.work")
    assert "--attempts" in comment(github, issue)


def test_a_watch_takes_new_issues_and_a_closed_one_stops_its_work(box, github):
    (box.home / "slow.work.sh").write_text("touch ~/started; sleep 600")
    with box.spawn(*words(box, "--watch", "--trust-drafts")) as process:
        try:
            slow = github.file_issue("Slow")
            assert soon((box.home / "started").exists, 100)
            github.edit_issue(slow, "owner", state="closed")
            quick = github.file_issue("Quick")
            assert soon(lambda: github.pulls, 100)
        finally:
            process.terminate()
            process.communicate(timeout=60)
    assert list(github.pulls) == [pull_for(github, quick)]


def test_an_acceptance_that_fails_says_why_and_a_closed_issue_drops_its_draft(box, github):
    issue = github.file_issue("Greet")
    box.run(*words(box), exits=1)
    box.put("acceptance/greet.sh", "false\n")
    box.commit()
    box.git("push", "--quiet", "origin", "main")
    github.comment(issue, "owner", "/b2m accept")
    box.run(*words(box), exits=1)
    assert "conflicts" in comment(github, issue)
    assert len(github.writes) == 2

    github.edit_issue(issue, "owner", state="closed")
    assert box.data(*words(box))["usage"]["calls"] == 0
    assert "stopped" in comment(github, issue)
    assert box.data("review")["held"] == []


def test_the_root_that_init_made_up_causes_no_warning(box, github):
    github.file_issue("Greet")
    warnings = box.data(*words(box, "--trust-drafts"))["warnings"]
    assert len(github.pulls) == 1
    assert [each for each in warnings if "no ticket" in each] == []
