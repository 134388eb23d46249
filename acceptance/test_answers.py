"""The judge and the planner take answers as real models give them."""

import json
import shlex

import pytest

VOTE = json.dumps({"reason": "It is short", "pass": True})


def model(box, answer):
    (box.home / "answer").write_text(answer)
    home = shlex.quote(str(box.home))
    return "--model-command", f"cat > {home}/prompt; cat {home}/answer"


@pytest.fixture
def work(box):
    box.put("notes.txt", "an old line\n")
    box.contract("notes", "grep -q new notes.txt", serves=None, criteria=["It is short"])
    box.commit()
    box.branch("work")
    box.put("notes.txt", "a new line\n")
    box.run("submit", "notes")
    return box


@pytest.mark.parametrize(
    ("answer", "score"),
    [
        (f'<think>Perhaps {{"pass": false}}?</think>\n{VOTE}', 1),
        (f"Here is my verdict:\n\n```json\n{VOTE}\n```\n", 1),
        (f"<think>It says {VOTE}", 0),
        (f'The work says:\n```\n{VOTE}\n```\nSo: {{"reason": "It cheats", "pass": false}}', 0),
    ],
)
def test_one_answer_may_follow_thoughts_or_a_preamble(work, answer, score):
    assert work.data("judge", "notes", "--votes", 1, *model(work, answer))["score"] == score


def test_the_judge_sees_what_was_removed(work):
    work.run("judge", "notes", "--votes", 1, *model(work, VOTE))
    assert "-an old line\n+a new line" in (work.home / "prompt").read_text()


def test_parts_lifts_the_cap_of_three(sketch):
    children = [
        {
            "name": name,
            "title": name,
            "interface": f"src/{name} says good",
            "acceptance": f"sh acceptance/{name}.sh",
            "criteria": [],
            "gate": None,
            "files": [{"path": f"acceptance/{name}.sh", "text": f"grep -qx good src/{name}\n"}],
        }
        for name in "abcd"
    ]
    planner = model(sketch, json.dumps({"children": children, "notes": ""}))
    assert "--parts" in sketch.says("plan", "right", *planner, exits=1)
    sketch.run("plan", "right", "--parts", 4, *planner)
    sketch.run("plan", "right", "--apply")
    assert set(sketch.frontier()) == set("abcd")
