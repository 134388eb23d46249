"""What b2m commits reads like the project's own log, and what it suggests goes on as the last run did."""

import shlex

import pytest

from sandbox import half_built

SOLVE = "echo good > src/right"
CONVENTIONAL = "head -1 \"$1\" | grep -qE '^(feat|chore): [a-z]' || { echo 'Start with a type.'; exit 1; }"


@pytest.fixture
def project(box):
    half_built(box)
    return box


def hook(box, script):
    box.put(".git/hooks/commit-msg", f"#!/bin/sh\n{script}\n")
    (box.root / ".git/hooks/commit-msg").chmod(0o755)


def newest(box, part):
    return box.git("log", "-1", f"--format={part}", "main")


def test_a_builder_is_shown_the_log_and_words_its_subject(project):
    project.put("README", "Shop\n")
    project.commit("docs(readme): say what this is")
    work = f"grep -q 'docs(readme): say' && {SOLVE} && b2m submit right --subject 'feat: add the right'"
    project.run("run", "--agent", work)
    assert newest(project, "%s") == "feat: add the right"


def test_commits_are_signed_off_and_pass_through_the_hook(project):
    project.git("config", "format.signOff", "true")
    hook(project, 'git interpret-trailers --in-place --trailer "Change-Id: I1" "$1"')
    project.run("run", "--agent", SOLVE)
    trailers = newest(project, "%(trailers)").splitlines()
    assert {"B2M-Contract: right", newest(project, "Signed-off-by: %cn <%ce>"), "Change-Id: I1"} <= set(trailers)


def test_a_subject_of_b2ms_own_becomes_a_chore_if_the_hook_wants_a_type(project):
    hook(project, CONVENTIONAL)
    project.run("run", "--attempts", "1", "--agent", "echo bad > src/right", exits=1)
    assert newest(project, "%s") == "chore: dead end: The right"


def test_nothing_lands_that_the_hook_refuses_and_the_work_is_not_paid_for_again(project):
    hook(project, "echo 'Name a ticket.'; exit 1")
    before = newest(project, "%H")
    assert "Name a ticket." in project.says("run", "--agent", SOLVE, exits=1)
    assert newest(project, "%H") == before
    hook(project, "true")
    project.run("run", "--agent", "false")


def test_to_submit_again_in_an_attempt_replaces_the_submission(project):
    again = "b2m submit right --notes Mine; b2m submit right | grep -q DUPLICATE && touch told; true"
    project.run("run", "--agent", f"{SOLVE}; {again}")
    [record] = (path for path in project.files() if path.startswith("impl/right/"))
    assert project.record(record)["notes"] == "Mine"
    assert "told" not in project.files()


def test_a_suggested_run_keeps_the_last_ones_branch_drafts_and_sandbox(project):
    options = ["--onto", "night", "--draft", "--no-sandbox"]
    report = project.data("run", *options, "--attempts", "1", "--agent", "echo bad > src/right", exits=1)
    hints = [project.says(*words).split("`")[-2] for words in (("tell", "right", "Try again"), ("add", "More"))]
    for command in (report["needs_you"][0]["command"], *hints):
        assert set(options) <= set(shlex.split(command))
