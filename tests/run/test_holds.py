"""A hold is stored on its own branch."""

import shlex
import shutil

import pytest
from msgspec import structs

from b2m.core.findings import Finding
from b2m.core.project import Project
from b2m.queue.history import NOTICE
from b2m.run import holds

REVISE = "b2m revise right --set interface=Less --reason Hard"


@pytest.fixture
def branch(sketch):
    [branch] = sketch.data("run", "--agent", REVISE, exits=1)["for_review"]
    return branch


def waiting(box, remote=None):
    return holds.waiting(Project(box.root).require_repository(), "main", remote)


def test_it_outlasts_its_logs_and_keeps_what_a_person_adds(sketch, branch):
    shutil.rmtree(sketch.root / ".git/b2m-runs")
    [hold] = waiting(sketch)
    assert (hold.commit, hold.origin.contract) == (sketch.git("rev-parse", f"{branch}^"), "right")
    sketch.git("switch", branch)
    for how in (["--amend", "--no-edit"], ["-m", "More"]):
        sketch.put("mine", how[0])
        sketch.git("add", "mine")
        sketch.git("commit", *how)
        assert [(each.commit, each.origin) for each in waiting(sketch)] == [(sketch.git("rev-parse", "HEAD"), None)]


def test_new_findings_replace_the_old_here_and_on_a_remote_and_all_are_shown(sketch, branch):
    repository = Project(sketch.root).require_repository()
    many = [Finding("suite", "amendment", f"test_{n}", "It is gone. " * 20, output="private") for n in range(700)]
    sketch.git("init", "--bare", hub := str(sketch.home / "hub.git"))
    sketch.git("remote", "add", "origin", hub)
    holds.hold_again(Project.open(repository.top), *waiting(sketch), many)
    [hold] = waiting(sketch)
    assert [each.key for each in hold.findings] == [each.key for each in many]
    assert "private" not in sketch.git("log", "-1", branch)
    holds.push(Project.open(repository.top), structs.replace(hold, remote="origin"))
    holds.hold_again(Project.open(repository.top), *waiting(sketch, "origin"), many[-1:])
    assert (waiting(sketch), [len(each.findings) for each in waiting(sketch, "origin")]) == ([], [1])
    assert "suite (test_699)" in sketch.says("review")


@pytest.mark.parametrize("release", ["0.1", "0.2"])
def test_what_an_earlier_release_held_in_its_logs_can_be_accepted(sketch, branch, release):
    sketch.git("branch", "--force", branch, f"{branch}^")
    if release == "0.1":
        next(sketch.root.glob(".git/b2m-runs/*/journal.jsonl")).unlink()
    [hold] = waiting(sketch)
    assert (hold.findings, hold.origin is None) == ((), release == "0.1")
    # It names no findings, so the first acceptance may only bring them up.
    sketch.finish("review", branch, "--accept")
    assert sketch.data("review", branch, "--accept")["held"] == waiting(sketch) == []
    assert "right-v2" in sketch.frontier()


def test_an_agent_cannot_leave_a_notice(sketch):
    agent = f"echo bad > src/right; git add -A; git commit -qm {shlex.quote(NOTICE)}"
    [trial] = sketch.data("run", "--attempts", 1, "--agent", f"mkdir -p src; {agent}", exits=1)["history"]
    assert NOTICE not in sketch.git("log", trial["branch"])
