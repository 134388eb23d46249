"""A git call that fails is never taken for an answer."""

import os
import shutil
import subprocess

import pytest

from b2m.checkout.submodules import declared
from b2m.core import base
from b2m.system.git import GitFailed, Repository
from b2m.system.porcelain import is_ancestor

SHIM = """#!/bin/sh
read -r n < "$0.count"; echo $((n + 1)) > "$0.count"
[ "$n" != "$FAIL_AT" ] || eval "$FAILURE"
exec {git} "$@"
"""
FAILURES = ["kill -9 $$", "echo 'fatal: Out of memory' >&2; exit 128", "echo 'error: inflate: bad data' >&2; exit 1"]


@pytest.fixture
def top(tmp_path):
    top = tmp_path / "project"
    top.mkdir()
    script = """
        git init -qb main; git config user.name P; git config user.email p@example.org; git config commit.gpgsign false
        echo junk > .gitignore; echo one > a; ln -s . link; printf '[submodule "s"]\\npath = lib\\n' > .gitmodules
        git add -A; git commit -qm one; git commit -q --allow-empty -m two
        git update-index --assume-unchanged a; echo two > a
    """
    subprocess.run(["sh", "-ec", script], cwd=top, check=True)
    return top


def answers(top):
    repository = Repository.find(top)
    return [
        Repository.find(top / ".git"),
        repository.branch(),
        repository.commit("no-such"),
        [repository.file_at("HEAD", path) for path in ("a", "no-such")],
        [repository.ignored(paths) for paths in (["junk", "a", "link/junk"], ["a"])],
        [is_ancestor(repository, *pair) for pair in (("HEAD^", "HEAD"), ("HEAD", "HEAD^"))],
        declared(repository, "HEAD"),
        list(base.changes_since(repository, base.find_base(repository, None, None))),
    ]


@pytest.mark.parametrize("failure", FAILURES)
def test_whichever_call_fails_the_failure_is_raised(top, tmp_path, monkeypatch, failure):
    shim, count = tmp_path / "git", tmp_path / "git.count"
    shim.write_text(SHIM.format(git=shutil.which("git")))
    shim.chmod(0o755)
    count.write_text("0\n")
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("FAILURE", failure)
    # One call at a time, so that the shim's count is exact.
    start = Repository.start
    monkeypatch.setattr(Repository, "start", lambda *arguments: finished(start(*arguments)))
    assert answers(top) == [None, "main", None, [b"one\n", b""], [["junk"], []], [True, False], {"lib": "s"}, ["a"]]
    for n in range(int(count.read_text())):
        count.write_text("0\n")
        monkeypatch.setenv("FAIL_AT", str(n))
        with pytest.raises(GitFailed):
            answers(top)


def finished(call):
    if "--stdin" not in call._words:
        os.waitid(os.P_PID, call._process.pid, os.WEXITED | os.WNOWAIT)
    return call


def test_a_corrupt_ref_is_not_a_missing_one(top):
    (top / ".git/refs/heads/main").write_text("nonsense\n")
    with pytest.raises(GitFailed, match="broken ref"):
        Repository.find(top).commit("refs/heads/main")
