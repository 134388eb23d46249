"""A submission's file that git shows as renamed is followed, and the submission stays as it was written."""

import pytest

from sandbox import new_repository

CODE = "".join(f"line {number} of the work\n" for number in range(20))
FINDS_CODE = "grep -rqs 'line 3 of' src lib"


@pytest.fixture
def box(tmp_path):
    box = new_repository(tmp_path)
    box.put("src/code", CODE)
    box.put("src/helper", "a helper\n")
    box.put("notes", "unrelated\n")
    return box


def move(box, old, new):
    (box.root / new).parent.mkdir(parents=True, exist_ok=True)
    (box.root / old).rename(box.root / new)


def submitted(box, gate=FINDS_CODE, files=("src/code",), **fields):
    box.solved("top", gate, files=files, serves=None, **fields)
    box.commit()


def test_a_move_is_followed_before_and_after_its_commit_and_a_deletion_is_not(box):
    submitted(box)
    record = box.get("impl/top/first/meta.json")
    move(box, "src/code", "lib/code")
    for step in (("status",), ("add", "--all"), ("commit", "--message", "Move"), ("mv", "lib/code", "lib/again")):
        box.git(*step)
        assert box.data("verify")["warnings"] == []
    assert "lib/again" in box.says("frame", "top")
    assert box.get("impl/top/first/meta.json") == record
    (box.root / "lib/again").unlink()
    assert "a listed file is gone: src/code" in box.says("verify", "--structural")


@pytest.mark.parametrize(("old", "new"), [("src/code", "lib/code"), ("src", "lib")])
def test_a_bare_submit_lists_the_new_place(box, old, new):
    submitted(box, files=[old])
    move(box, old, new)
    box.commit()
    assert box.data("submit", "top")["files"] == [new]


@pytest.mark.parametrize(("gate", "kinds"), [(FINDS_CODE, []), ("true", ["hollow"])])
def test_the_audit_removes_the_moved_file(box, gate, kinds):
    submitted(box, gate)
    move(box, "src/code", "lib/code")
    findings = box.data("audit", exits=len(kinds))["findings"]
    assert [found["kind"] for found in findings if found["kind"] != "unpinned"] == kinds


def test_moving_the_work_of_an_import_does_not_get_a_hollow_split_landed(box):
    box.contract("top", serves=None)
    box.solved("part", FINDS_CODE, files=["src/code"])
    box.commit()
    box.branch("work")
    move(box, "src/code", "lib/code")
    box.submission("top", ["part"])
    box.commit()
    box.git("switch", "--quiet", "main")
    said = box.says("land", "work", exits=1)
    assert "hollow" in said
    assert "lib/code" in said


def test_the_judge_reads_the_moved_file(box):
    submitted(box, criteria=["It has twenty lines"])
    move(box, "src/code", "lib/code")
    box.commit()
    model = """cat > ~/prompt; echo '{"pass": true, "reason": "it does"}'"""
    box.run("judge", "top", "--votes", "1", "--model-command", model)
    assert "line 19 of the work" in (box.home / "prompt").read_text()


def test_the_cache_follows_both_the_files_and_the_inputs(box):
    submitted(box, box.tally("top"), inputs=["src/"])
    move(box, "src", "lib")
    box.commit()
    box.run("verify")
    for edited, runs in (("notes", 1), ("lib/code", 2), ("lib/helper", 3), ("lib/new", 4)):
        box.put(edited, CODE + edited)
        box.run("verify")
        assert box.count("top") == runs, edited
