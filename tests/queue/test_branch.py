"""Moving the branch that work lands on, and bringing it up to date with the main one."""

import os
import re
import shutil
import signal
import subprocess

import pytest

from b2m.checkout.scratch import scratch_checkout
from b2m.core.project import Project
from b2m.queue.branch import Branch, caught_up
from b2m.queue.occupant import Busy, swap
from b2m.system.errors import Refusal

from sandbox import soon


def shell(box, script):
    subprocess.run(["sh", "-c", script], cwd=box.root, env=box.env, capture_output=True)


def commit(box, branch, files):
    box.git("switch", "--quiet", branch)
    for path, text in files.items():
        box.put(path, text)
    box.commit()
    return box.git("rev-parse", "HEAD")


@pytest.fixture
def move(box):
    """Where `main` is, and a commit to move it to. The branch `clash` conflicts with it."""
    box.put("f", "0\n")
    box.put("edited")
    box.contract("top")
    box.commit()
    box.git("branch", "clash")
    commit(box, "clash", {"f": "1\n"})
    old = commit(box, "main", {"f": "2\n"})
    box.branch("work")
    new = commit(box, "work", {"new/file": "new\n", "edited": "new\n"})
    box.git("switch", "--quiet", "main")
    return old, new


def branch(box, name=None):
    return Branch(Project.open(box.root), name)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("git rebase clash", "git rebase"),
        ("git rebase --apply clash", "git rebase"),
        ("git switch clash; git worktree add ../other main; cd ../other; git rebase clash", "git rebase"),
        ("git format-patch -1 --stdout clash | git am", "git am"),
        ("git bisect start; git checkout --detach", "git bisect"),
        ("git merge clash", "git merge"),
        ("git cherry-pick clash", "git cherry-pick"),
        ("git revert --no-commit HEAD", "git revert"),
        ("touch .git/index.lock", "index.lock"),
        ("echo mine > edited; git add edited", ": edited"),
        ("echo new > .git/info/exclude; touch new", "new/file"),
        ("echo new > .git/info/exclude; mkdir -p new/file; touch new/file/mine", "new/file"),
    ],
)
def test_a_busy_checkout_is_not_moved(box, move, script, cause):
    shell(box, script)
    before = box.files()
    with pytest.raises(Busy, match=cause):
        branch(box).advance(*move)
    assert (box.git("rev-parse", "main"), box.files()) == (move[0], before)


@pytest.mark.parametrize(
    ("script", "start", "checkout"),
    [
        ("git config branch.main.mergeOptions --squash; git config merge.verifySignatures true", ".", "."),
        ("git init --separate-git-dir ../apart", ".", "."),
        ("git worktree add ../other clash", "../other", "."),
        (
            'git init ../super; here=$PWD; cd ../super; git -c protocol.file.allow=always submodule add "$here" p;'
            "git -C p worktree add ../../other clash",
            "../other",
            "../super/p",
        ),
        ("git clone --bare . ../bare; git -C ../bare worktree add ../other clash", "../other", None),
    ],
)
def test_the_checkout_follows_wherever_it_is(box, move, script, start, checkout):
    shell(box, script)
    os.utime(box.root / "edited", (1, 1))
    start = box.elsewhere(box.root / start)
    assert branch(start).advance(*move)
    assert start.git("rev-parse", "main") == move[1]
    if checkout:
        there = box.elsewhere(box.root / checkout)
        assert (there.get("new/file"), there.git("status", "--porcelain")) == ("new\n", "")


def test_a_branch_that_was_rewound_at_the_last_moment_keeps_its_files(box, move):
    box.git("reset", "--hard", "HEAD^")
    before = box.files()
    with pytest.raises(Refusal, match="expected"):
        swap(Project.open(box.root).repository, "refs/heads/main", *move)
    assert (branch(box).advance(*move), box.files()) == (False, before)


def test_another_failure_is_no_busy_checkout(box, move):
    box.put(".git/refs/heads/main.lock")
    with pytest.raises(Refusal, match=r"main\.lock") as refusal:
        branch(box).advance(*move)
    assert not isinstance(refusal.value, Busy)
    assert box.git("status", "--porcelain") == ""


def test_names_that_are_no_plain_branch_are_refused(box, move):
    shell(box, "git tag v1; git remote add origin nowhere; git branch team/one")
    names = ["HEAD", "@", "FETCH_HEAD", "refs/heads/x", "origin/main", "v1", "attempts/x", "team", "work/x", "main~1"]
    for name in (*names, move[0], move[0][:8]):
        with pytest.raises(Refusal, match="cannot name a branch"):
            branch(box, name)
    assert [branch(box, name).tip() for name in ("team/two", "work")] == list(move)


def catch_up(box):
    night, main = box.git("rev-parse", "night", "main").split()
    with scratch_checkout(Project.open(box.root)) as scratch:
        return caught_up(scratch, "night", night, "main", main)


def landing(box, name, files):
    return commit(box, "night", {f"impl/{name}/1/meta.json": "{}", **files})


def squash(box):
    box.git("switch", "--quiet", "main")
    box.git("merge", "--squash", "night")
    box.commit()


@pytest.fixture
def night(box):
    box.contract("top")
    box.commit()
    box.git("branch", "night")
    return box


def test_work_after_a_squash_is_kept_on_both_sides(night):
    landing(night, "a", {"a": "1\n", "b": "1\n"})
    commit(night, "night", {"c": "1\n"})
    squash(night)
    commit(night, "main", {"a": "main\n", "c": "main\n"})
    commit(night, "night", {"notes": "mine\n"})
    landing(night, "b", {"b": "night\n"})
    merged = catch_up(night)
    files = [night.git("show", f"{merged}:{path}") for path in ("a", "b", "c", "notes")]
    assert files == ["main", "night", "main", "mine"]


def test_one_picked_landing_does_not_pass_for_a_squash(night):
    commit(night, "night", {"notes": "mine\n"})
    picked = landing(night, "a", {"a": "1\n"})
    night.git("switch", "--quiet", "main")
    night.git("cherry-pick", picked)
    assert night.git("show", f"{catch_up(night)}:notes") == "mine"


def test_a_real_conflict_is_refused_with_commands_that_mend_it(night):
    landing(night, "a", {"a": "1\n", "b": "1\n"})
    squash(night)
    commit(night, "night", {"a": "night\n"})
    commit(night, "main", {"a": "main\n", "b": "main\n"})
    with pytest.raises(Refusal, match=r"conflict in a\.") as refusal:
        catch_up(night)
    shell(night, re.search("`(git switch.*?)`", str(refusal.value))[1])
    night.put("a", "both\n")
    night.commit()
    assert (catch_up(night), night.get("b")) == (night.git("rev-parse", "night"), "main\n")


def test_a_run_starts_from_what_main_gained_though_the_branch_is_busy(sketch):
    sketch.git("branch", "night")
    sketch.contract("more", "grep -qx good src/more", serves=None)
    sketch.commit()
    sketch.git("switch", "--quiet", "night")
    lock = sketch.put(".git/index.lock")
    run = ("run", "--onto", "night", "--agent", f"{sketch.tally('agent')}; echo good > src/$B2M_CONTRACT")
    [need] = sketch.data(*run, exits=1)["needs_you"]
    assert sketch.git("show", f"{need['branch']}:src/more") == "good"
    lock.unlink()
    assert (sketch.data(*run)["closed"], sketch.count("agent")) == (["more", "right", "top"], 2)


def test_a_kill_while_the_files_change_leaves_the_branch_and_its_checkout_together(box, move):
    box.put(".git/info/attributes", "new/file filter=slow\n")
    wait = "touch ~/begun; until test -e ~/go; do sleep 0.05; done"
    # Clones, which have a lender's objects, are not held up.
    box.git("config", "filter.slow.smudge", f"if ! test -e .git/objects/info/alternates; then {wait}; fi; cat")
    with box.spawn("land", "work", start_new_session=True) as process:
        assert soon((box.home / "begun").exists, 60)
        os.killpg(process.pid, signal.SIGKILL)
    (box.home / "go").touch()
    assert soon(lambda: box.git("rev-parse", "main") == move[1])
    assert box.git("status", "--porcelain") == ""


def test_a_git_call_that_fails_is_not_taken_for_a_branch_with_no_checkout(box, move):
    failing = f'#!/bin/sh\ncase "$*" in *--git-dir=*--show-current) exit 128;; esac\nexec {shutil.which("git")} "$@"\n'
    box.put("../home/bin/git", failing).chmod(0o755)
    box.run("land", "work", exits=1, env={"PATH": f"{box.home / 'bin'}{os.pathsep}{box.env['PATH']}"})
    assert (box.git("rev-parse", "main"), box.git("status", "--porcelain")) == (move[0], "")
