"""`b2m pr` against the stand-in for GitHub."""

import json
import shlex

import pytest
from test_pull_requests import SOLVE, A, B, bases, night, tickets
from test_ticket_tests import BUILD, NEW, gate, library, source_of  # noqa: F401

from b2m.core.project import Project
from b2m.forge.offers import offered

from github_server import GitHubServer


@pytest.fixture
def github(box):
    """`b` needs `a`, and both are Done on the branch `night`."""
    tickets(box, a={"backlog_item": "github#1"}, b={"waits_for": ["a"], "nl_description": "Long. " * 20_000})
    with GitHubServer(box) as server:
        server.file_issue("The a")
        night(box)
        yield server


def rework(box, name):
    box.git("switch", "--quiet", "night")
    box.run("tell", name, "Say it twice")
    box.commit()
    box.git("switch", "--quiet", "main")
    night(box)


def test_a_stack_is_opened_once_reworked_and_merged_with_no_push_to_main(box, github):
    main = github.tip("main")
    assert box.data("pr")["changed"] == ["a", "b"]
    assert [(pull["head"], pull["base"], pull["title"]) for pull in github.pulls.values()] == [
        (A, "main", "The a"),
        (B, A, "The b"),
    ]
    assert github.pulls[3]["body"] == box.run("status", "--markdown", "b")[0]
    assert offered(Project.open(box.root).repository)["b"].url.endswith("/pull/3")
    before = github.git("for-each-ref"), box.git("for-each-ref"), list(github.writes)
    assert box.data("pr")["changed"] == []
    assert (github.git("for-each-ref"), box.git("for-each-ref"), github.writes) == before

    rework(box, "a")
    assert box.data("pr", "a")["changed"] == ["a", "b"]
    assert github.git("show", f"{B}:src/a") == "good\ngood"
    assert (github.git("rev-list", "--count", f"main..{B}"), github.tip("main")) == ("2", main)

    github.merge(2)
    assert github.issues[1]["shown"]["state"] == "closed"
    assert [(each["number"], each["base"]) for each in box.data("pr")["pulls"]] == [(3, "main")]
    assert github.git("rev-parse", f"{B}^") == github.tip("main")
    github.merge(3, squash=False)
    assert box.data("pr")["pulls"] == []
    assert not box.git("branch", "--list", "b2m-pr/*")
    assert {each.state for each in offered(Project.open(box.root).repository).values()} == {"merged"}

    box.git("merge", "--ff-only", "origin/main")
    rework(box, "a")
    assert box.data("pr")["pulls"][0]["number"] == 4
    assert github.git("diff", "--numstat", "main", A, "src") == "1\t0\tsrc/a"


def test_a_closed_pull_request_stays_closed_and_a_persons_commit_stays_put(box, github):
    box.run("pr")
    github.pulls[3] |= {"state": "closed"}
    theirs = github.git("commit-tree", f"{A}^{{tree}}", "-p", A, "-m", "Mine")
    github.git("update-ref", f"refs/heads/{A}", theirs)
    before = github.git("for-each-ref"), list(github.writes)
    assert "closed" in box.data("pr")["warnings"][0]
    rework(box, "a")
    assert "cherry-pick" in box.says("pr", exits=1)
    assert (github.git("for-each-ref"), github.writes) == before


def test_a_commit_that_arrives_after_the_look_is_not_overwritten(box, github):
    box.run("pr")
    theirs = github.git("commit-tree", f"{B}^{{tree}}", "-p", B, "-m", "Mine")
    rework(box, "a")
    hook = github.bare / "hooks/post-receive"
    hook.write_text(f"#!/bin/sh\ngit update-ref refs/heads/{B} {theirs}\n")
    hook.chmod(0o755)
    assert '"b" was not sent' in box.says("pr", exits=1)
    assert github.tip(B) == theirs


def test_an_issue_of_another_repository_is_named_in_full(box):
    tickets(box, a={"backlog_item": "github#1", "nl_description": "https://github.localhost/up/stream/issues/1"})
    with GitHubServer(box) as github:
        night(box)
        box.run("pr")
        assert "Closes up/stream#1" in github.pulls[1]["body"]


def test_a_conflict_with_main_that_was_mended_on_the_runs_branch_is_mended_on_the_tickets(box):
    box.put("src/a", "start\n")
    tickets(box, a={})
    hook = box.put(".git/hooks/commit-msg", "#!/bin/sh\ngrep -Eq '^(chore: |Change|Merge)' \"$1\"\n")
    hook.chmod(0o755)
    box.git("config", "format.signOff", "true")
    night(box)
    bases(box)
    box.put("src/a", "start\nmain's\n")
    box.commit()
    assert "conflict in src/a" in box.says("pr", "--dry-run", exits=1)
    box.git("switch", "--quiet", "night")
    box.git("merge", "--no-commit", "--strategy=ours", "main")
    box.put("src/a", "start\nmain's\ngood\n")
    box.commit()
    assert bases(box) == {"a": "main"}
    assert box.git("diff", "--numstat", "main", A, "src") == "1\t0\tsrc/a"
    message = box.git("log", "--format=%B", f"main..{A}")
    assert (message.partition("\n")[0], message.count("Signed-off-by")) == ("chore: the a", 1)


def test_a_ticket_whose_tests_join_the_suite_passes_with_its_draft_and_work_as_one_commit(library):  # noqa: F811
    box = library
    tickets(box, a={"acceptance": "false", "interface": "TODO"})
    record = json.dumps({"name": "a", "title": "Give X", "interface": "a.X is 1", "acceptance": gate(NEW)})
    draft = f"printf %s {shlex.quote(source_of('a'))} > {NEW}; echo {shlex.quote(record)} > contracts/a.json"
    agent = f'if [ "$B2M_TURN" = draft ]; then {draft}; else {BUILD}; fi'
    box.run("run", "--onto", "night", "--trust-drafts", "--no-challenge", "--agent", agent)
    assert box.data("pr", "--dry-run")["pulls"][0]["amendments"] == []
    assert box.git("diff", "night", A) == ""
    assert {NEW, "impl/a/completion.json"} <= set(box.git("diff", "--name-only", "main", A).split())


def test_a_gate_gets_no_token_and_a_commit_no_hidden_character(box):
    tickets(box, a={"acceptance": "echo $GH_TOKEN >> ~/tokens; grep -qx good src/a"})
    night(box, f"{SOLVE}; b2m submit a --subject 'Use @property' --notes 'Fixes #3'")
    box.run("pr", "--dry-run", env={"GH_TOKEN": "dummy"})
    assert not (box.home / "tokens").read_text().strip()
    assert box.git("log", "-1", "--format=%B", A) == "Use @property\n\nFixes ticket #3\n\nB2M-Contract: a"


def test_a_branch_has_only_its_own_line_of_the_changelog(box):
    box.put("CHANGELOG.md", "# Changes\n\n- old\n")
    tickets(box, a={}, b={})
    night(box, f'{SOLVE}; sed -i "3i - $B2M_CONTRACT" CHANGELOG.md')
    assert bases(box) == {"a": "main", "b": "main"}
    assert box.git("show", f"{B}:CHANGELOG.md") == "# Changes\n\n- b\n- old"
    box.git("merge", "--squash", B)
    box.commit()
    assert bases(box) == {"a": "main"}
    box.git("merge", A)
    assert sorted(box.get("CHANGELOG.md").splitlines()[2:]) == ["- a", "- b", "- old"]


def test_a_kept_branch_that_a_person_mends_and_lands_is_its_tickets_work(box):
    tickets(box, a={}, b={})
    agent = f"{SOLVE}; test $B2M_CONTRACT = b || echo '[tox]' > tox.ini; b2m submit $B2M_CONTRACT --subject 'Add it'"
    run = box.data("run", "--onto", "night", "--attempts", 1, "--agent", agent, exits=1)
    [kept] = [each["branch"] for each in run["history"] if each["contract"] == "a"]
    box.git("switch", "--quiet", kept)
    box.put("NEWS", "By hand\n")
    box.commit()
    box.git("switch", "--quiet", "main")
    box.run("land", kept, "--onto", "night", "--allow-amendments")
    assert "`NEWS`, `src/a`, `tox.ini`" in box.run("status", "--markdown", "a")[0]
    offer = box.data("pr", "--dry-run")
    assert ([each["ticket"] for each in offer["pulls"]], offer["warnings"]) == (["b", "a"], [])
    assert box.git("log", "--format=%s", f"main..{A}") == "Add it"
    assert box.git("diff", "--name-only", "main", A, "--", ":!impl").split() == ["NEWS", "src/a", "tox.ini"]


def test_so_is_one_that_a_person_has_only_rebased(box):
    tickets(box, a={})
    agent = f"{SOLVE}; echo '[tox]' > tox.ini; b2m submit a"
    run = box.data("run", "--onto", "night", "--attempts", 1, "--agent", agent, exits=1)
    kept = run["history"][0]["branch"]
    box.git("rebase", "night", kept)
    box.git("switch", "--quiet", "main")
    box.run("land", kept, "--onto", "night", "--allow-amendments")
    assert box.git("rev-parse", "night^2") == box.git("rev-parse", kept)
    offer = box.data("pr", "--dry-run")
    assert ([each["ticket"] for each in offer["pulls"]], offer["warnings"]) == (["a"], [])


def test_an_edit_to_a_workflow_goes_from_its_ticket_through_review_to_a_branch(box):
    tickets(box, a={"interface": "Test 3.15 in .github/workflows/test.yml"})
    agent = f"{SOLVE}; mkdir -p .github/workflows; echo 3.15 > .github/workflows/test.yml"
    box.run("run", "--onto", "night", "--agent", agent, exits=1)
    box.run("review", "a", "--accept")
    [pull] = box.data("pr", "--dry-run")["pulls"]
    assert pull["amendments"] == [".github/workflows/test.yml: this protected path was added."]
    assert box.git("show", f"{A}:.github/workflows/test.yml") == "3.15"


def test_a_reviewer_reads_the_problem_and_the_fix_first_and_the_commit_is_wrapped(box):
    tickets(box, a={"nl_description": "It is not good"})
    night(box, f"{SOLVE}; b2m submit a --notes '{'It was bad. ' * 9}It is good.'")
    bases(box)
    shown, _, folded = box.run("status", "--markdown", "a")[0].partition("<details>")
    assert shown.index("It is not good") < shown.index("It was bad.") < shown.index("Not checked")
    assert all(words in folded and words not in shown for words in ("Cost", "grep -qx", "by itself"))
    assert [len(line) for line in box.git("log", "-1", "--format=%b", A).split("\n")[:2]] == [71, 47]


def test_a_ticket_whose_revision_a_person_accepted_is_offered(box):
    tickets(box, a={})
    revise = "b2m revise a --set interface=Better --reason 'It was vague'"
    agent = f"mkdir -p src; echo good > src/a; test $B2M_CONTRACT != a || {revise}"
    box.run("run", "--onto", "night", "--agent", agent, exits=1)
    box.run("review", "a", "--accept")
    night(box, agent)
    [pull] = box.data("pr", "--dry-run")["pulls"]
    assert pull["ticket"] == "a-v2"
    assert 'the root "a" was revised' in pull["amendments"][0]


@pytest.mark.parametrize("nights", [1, 2])
def test_status_calls_accepted_work_closed_whichever_run_held_it(box, nights):
    tickets(box, a={"interface": "Test 3.15 in .github/workflows/test.yml"})
    agent = f"{SOLVE}; mkdir -p .github/workflows; echo 3.15 > .github/workflows/test.yml"
    for _ in range(nights):
        box.run("run", "--onto", "night", "--agent", agent, exits=1)
    before = box.data("status")
    box.run("review", "a", "--accept")
    assert [(each["open"], each["closed"]) for each in (before, box.data("status"))] == [(["a"], []), ([], ["a"])]


def test_the_text_of_a_branch_is_found_after_a_run_on_another(box):
    tickets(box, a={})
    night(box)
    assert "`b2m status --markdown NAME` is its text" in box.says("pr", "--dry-run")
    text = box.says("status", "--markdown", "a")
    tickets(box, b={})
    box.run("run", "--under", "b", "--agent", SOLVE)
    later = box.data("status")["run"]
    assert box.says("status", "--markdown", "a") == text
    assert 'no work on "a"' in box.says("status", "--markdown", "a", "--run", later, exits=1)
