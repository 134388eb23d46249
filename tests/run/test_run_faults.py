"""Correct work lands at the first call, whatever else goes wrong around it."""

import os
import shlex
import shutil

import pytest

SOLVE = "echo good > src/$B2M_CONTRACT"


def assert_lands_at_once(box, agent, **options):
    report = box.data("run", "--agent", f"{box.tally('calls')}; {SOLVE}; {agent}", "--attempts", 1, **options)
    assert (report["open"], report["dead_ends"], box.count("calls")) == ([], 0, 1)


@pytest.mark.parametrize(
    "mishap",
    [
        "rm .git",
        "rm .git; git init -q",
        'echo junk > "$(git rev-parse --git-path index)"',
        "touch \"$(printf 'caf\\351')\" \"$(printf 'two\\nlines')\" ./-rf ':(top)x'; printf '\\377'",
    ],
    ids=["no .git", "a new .git", "a corrupt index", "odd names"],
)
def test_an_agents_mishap_does_not_cost_its_work(sketch, mishap):
    assert_lands_at_once(sketch, mishap)


@pytest.mark.parametrize("call", ["write-tree", "diff-tree"])
def test_one_failing_git_call_does_not_cost_the_work(sketch, call):
    script = f"""#!/bin/sh
case "$*" in *"{call}"*) if [ -e ~/armed ] && rm ~/armed; then echo 'fatal: Input/output error' >&2; exit 128; fi;; esac
exec {shlex.quote(shutil.which("git"))} "$@"
"""
    git = sketch.elsewhere(sketch.home).put("bin/git", script)
    git.chmod(0o755)
    env = {"PATH": f"{git.parent}{os.pathsep}{sketch.env['PATH']}", "REAL_B2M": "1"}
    assert_lands_at_once(sketch, "touch ~/armed", env=env)
    assert not (sketch.home / "armed").exists()


def test_the_report_names_no_branch_whose_work_has_landed(sketch):
    said = sketch.says("run", "--agent", f"mkdir ~/once && touch half && exit 75; {SOLVE}")
    assert "limited" in said
    assert "did not land" not in said
