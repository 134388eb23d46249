"""Listed files that are missing: those that moved are followed, and the others get a warning."""

from itertools import pairwise

import pytest

from b2m.core.project import Project


@pytest.mark.parametrize("flags", [(), ("--no-cache",), ("--structural",)])
@pytest.mark.parametrize("kind", ["tracked", "untracked", "ignored"])
def test_a_listed_file_is_missed_once_it_is_gone(box, kind, flags):
    box.solved("top", files=["src/code"], serves=None)
    box.put(".gitignore", "src/\n" if kind == "ignored" else "")
    box.commit()
    code = box.put("src/code")
    if kind == "tracked":
        box.commit()
    assert box.data("verify", *flags)["warnings"] == []
    code.unlink()
    for _ in range(2):
        [warning] = box.data("verify", *flags)["warnings"]
        assert "a listed file is gone: src/code" in warning


def text(name):
    return "".join(f"{name} {number} {name * 5}\n" for number in range(20))


def start(box, listed, *others):
    for path in others or [listed]:
        box.put(path, text(path))
    box.solved("top", files=[listed], serves=None)
    box.commit()


def move(box, old, new, commit=True):
    (box.root / new).parent.mkdir(parents=True, exist_ok=True)
    (box.root / old).rename(box.root / new)
    if commit:
        box.commit()


def today(box):
    return list(Project(box.root).followed_map.in_play["top"][-1].files)


@pytest.mark.parametrize("folder", [".", "sub [x]/project"])
def test_a_chain_is_followed_as_it_grows_and_turns_back(box, folder):
    box = box.elsewhere(box.root / folder)
    start(box, "a")
    for old, new in pairwise(["a", "b\nc", "d/é", "a", "e"]):
        move(box, old, new, commit=False)
        assert today(box) == [new]
        box.commit()
        assert today(box) == [new]
    box.git("reset", "--hard", "HEAD~2")
    assert today(box) == ["d/é"]


def test_a_name_that_is_used_again_leads_each_submission_to_its_own_file(box):
    start(box, "a")
    move(box, "a", "b")
    box.put("a", text("second"))
    box.submission("top", files=["a"], id="second")
    box.commit()
    move(box, "a", "c")
    assert [attempt.files for attempt in Project(box.root).followed_map.in_play["top"]] == [("b",), ("c",)]
    box.put("a", text("third"))
    box.submission("top", files=["a"], id="third")
    box.commit()
    box.git("rm", "a")
    box.commit()
    assert today(box) == ["a"]


@pytest.mark.parametrize("where", ["main", "side", "the merge"])
def test_a_rename_is_followed_through_a_merge(box, where):
    box.put("a", text("a"))
    box.contract("top", serves=None)
    box.commit()
    box.branch("side")
    for branch in ("side", "main"):
        box.git("switch", branch)
        if branch == where:
            move(box, "a", "b")
        else:
            box.submission("top", files=["a"], id=branch)
            box.commit()
    box.git("merge", "--no-commit", "side")
    if where == "the merge":
        move(box, "a", "b")
    box.commit()
    assert today(box) == ["b"]


@pytest.mark.parametrize("commit", [True, False])
@pytest.mark.parametrize(("target", "expected"), [("new", ["new", "z"]), ("lib", ["lib/x", "lib/y", "z"])])
def test_a_folder_claims_no_new_neighbours(box, commit, target, expected):
    box.put(".gitignore", "*.pyc\n")
    start(box, "src", "src/x", "src/y", "src/z", "lib/other")
    box.put("src/left.pyc")
    for old, new in (("src/x", f"{target}/x"), ("src/y", f"{target}/y"), ("src/z", "z")):
        move(box, old, new, commit)
    assert today(box) == expected


def test_a_file_that_leaves_the_project_is_gone(box):
    box = box.elsewhere(box.root / "project")
    start(box, "a")
    move(box, "a", "../a")
    assert today(box) == ["a"]


def test_a_shallow_clone_follows_a_move_once_it_has_the_history(box):
    start(box, "a")
    move(box, "a", "b")
    clone = box.elsewhere(box.home / "clone")
    clone.git("clone", "--depth=1", box.root.as_uri(), ".")
    assert today(clone) == ["a"]
    clone.git("fetch", "--unshallow")
    assert today(clone) == ["b"]


def test_an_unstaged_move_leaves_the_index_and_the_objects_alone(box):
    start(box, "a")
    move(box, "a", "b", commit=False)
    box.git("init", "empty")
    before = (box.root / ".git/index").read_bytes(), box.git("count-objects")
    assert today(box) == ["b"]
    assert ((box.root / ".git/index").read_bytes(), box.git("count-objects")) == before


@pytest.mark.parametrize("fate", [("status",), ("rm", "a"), ("mv", "a", "b")])
def test_history_is_read_at_most_once(box, fate):
    start(box, "a")
    box.git(*fate)
    box.commit()
    if fate != ("status",):
        box.run("verify")
    box.run("verify", env={"GIT_TRACE": str(box.home / "trace")})
    trace = (box.home / "trace").read_text()
    assert "ls-files" in trace
    assert "diff-" not in trace


def test_the_inputs_of_a_parent_follow_the_move_of_its_import(box):
    for path in ("src/part", "src/data"):
        box.put(path, text(path))
    box.solved("part", files=["src/part"], inputs=["src/part"])
    box.solved("top", "! grep -rqs broken src lib", imports=["part"], serves=None, inputs=["src/"])
    box.commit()
    move(box, "src", "lib")
    box.run("verify")
    box.put("lib/data", "broken\n")
    report = box.data("verify", exits=1)
    assert (report["failed"], report["gates"]["part"]["cached"]) == (["top"], True)
