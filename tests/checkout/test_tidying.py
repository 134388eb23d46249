"""What is deleted after a check, and what stays."""

import os
import subprocess

import pytest

from b2m.checkout import clone
from b2m.checkout.scratch import scratch_checkout
from b2m.checkout.tidying import tidy
from b2m.core.project import Project
from b2m.system import stamps


@pytest.fixture(params=["new folders", "settled folders"])
def project(request, box, monkeypatch):
    if request.param == "settled folders":
        monkeypatch.setattr(stamps, "SETTLE_NS", 0)
    box.put(".gitignore", "*.o\n")
    box.put("src/deep/in/a.c")
    box.contract("a", serves=None)
    box.commit()
    with scratch_checkout(Project.open(box.root)) as scratch:
        yield scratch.ready(box.git("rev-parse", "HEAD"))


def sh(project, script):
    return subprocess.run(["sh", "-ec", script], cwd=project.root, check=True, capture_output=True, text=True).stdout


def found(project):
    return sorted(sh(project, "find . -path ./.git -prune -o -print").splitlines())


@pytest.mark.parametrize(
    "script",
    [
        "touch built src/built src/deep/built src/deep/in/a.o",
        "mkdir -p out/a src/deep/empty; touch out/a/b; chmod 555 out/a",
        "ln -s src link; ln -s nowhere src/dangling",
        "git init -q src/nested",
        "rm -r src/deep; mkdir -p src/deep/in; touch src/deep/in/a.c src/deep/in/a.o",
        "touch \"$(printf 'src/a\\nb\\377')\"",
    ],
)
def test_what_a_check_adds_is_deleted_each_time(project, script):
    before = found(project)
    for _ in range(2):
        with tidy(project):
            sh(project, script)
        assert found(project) == before


@pytest.mark.parametrize(
    ("script", "path"),
    [
        ("rm -r src/deep; ln -s . src/deep", "src/deep"),
        ("rm -r src/deep; touch src/deep", "src/deep"),
        ("rm src/deep/in/a.c; mkdir src/deep/in/a.c", "src/deep/in/a.c"),
        ("rm src/deep/in/a.c; ln -s /dev/null src/deep/in/a.c", "src/deep/in/a.c"),
    ],
)
def test_what_takes_the_place_of_something_tracked_is_deleted(project, script, path):
    with tidy(project):
        sh(project, script)
    assert not os.path.lexists(project.root / path)


def test_a_folder_that_a_check_empties_stays(project):
    with tidy(project):
        sh(project, "rm src/deep/in/a.c")
    assert (project.root / "src/deep/in").is_dir()


@pytest.mark.parametrize("mode", ["000", "311", "555"])
def test_a_folder_that_a_check_locks_is_opened_and_tidied(project, mode):
    before, unlocked = found(project), (project.root / "src/deep").stat().st_mode
    with tidy(project):
        sh(project, f"touch src/built src/deep/built; chmod {mode} src/deep src")
    assert (found(project), (project.root / "src/deep").stat().st_mode) == (before, unlocked)


def test_what_was_there_before_stays_with_all_that_it_gains(project):
    sh(project, "mkdir installed; touch src/made.o")
    before = found(project)
    with tidy(project):
        sh(project, "touch installed/cache src/built; echo more > src/made.o")
    assert found(project) == sorted([*before, "./installed/cache"])


def test_nothing_is_deleted_through_a_link(project, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    (outside / "in").mkdir()
    theirs = [outside / "notes", outside / "in/notes"]
    for file in theirs:
        file.touch()
    with tidy(project):
        sh(project, f"rm -r src/deep; ln -s {outside} src/deep")
    assert all(file.exists() for file in theirs)


def test_a_large_checkout_is_older_than_its_index_so_git_sees_any_edit(box, monkeypatch):
    monkeypatch.setattr(clone, "_MANY_FILES", 1)
    box.put("file", "old\n")
    box.contract("a", serves=None)
    box.commit()
    with scratch_checkout(Project.open(box.root)) as scratch:
        project = scratch.ready(box.git("rev-parse", "HEAD"))
        written = (project.root / "file").stat()
        assert int(written.st_mtime) < int((project.root / ".git/index").stat().st_mtime)
        (project.root / "file").write_text("new\n")
        os.utime(project.root / "file", ns=(written.st_atime_ns, written.st_mtime_ns))
        assert sh(project, "git diff --name-only") == "file\n"
