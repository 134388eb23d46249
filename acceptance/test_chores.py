"""A chore has no red test. It lands once its criteria have been ruled on, and leaves no gate behind."""

import json
import shlex

import pytest

CRITERIA = ["The pin says why it is there"]


@pytest.fixture
def pinned(box):
    box.put("pin", "1\n")
    box.contract("bump", "false", interface="TODO", serves=None)
    box.commit()
    return box


def chore(box, settings="", **fields):
    box.contract("bump", None, chore=True, criteria=CRITERIA, serves=None, **fields)
    box.put("b2m.toml", settings)
    box.commit()
    return box


def test_both_its_draft_and_its_work_wait_for_a_person(pinned):
    record = json.dumps({"name": "bump", "interface": "The pin is 2", "chore": True, "criteria": CRITERIA})
    agent = f"case $B2M_TURN in draft) echo {shlex.quote(record)} > contracts/bump.json;; work) echo 2 > pin;; esac"
    for kind in ("draft", "amendment"):
        pinned.run("run", "--draft", "--trust-drafts", "--agent", agent, exits=1)
        [held] = pinned.data("review")["held"]
        assert (held["kind"], pinned.data("verify")["status"]) == (kind, {"bump": "open"})
        pinned.run("review", "bump", "--accept")
    assert "+2" in held["diff"]
    assert CRITERIA[0] in held["reason"]
    assert (pinned.data("verify")["status"], pinned.get("pin")) == ({"bump": "done"}, "2\n")


def test_a_submission_alone_closes_nothing(pinned):
    box = chore(pinned)
    box.branch("work")
    assert box.data("submit", "bump")["verdict"] == "PENDING"
    assert box.data("verify", "--structural")["status"] == {"bump": "open"}
    assert list(box.frontier()) == ["bump"]
    box.commit()
    assert "changes nothing" in box.says("land", "--allow-amendments", exits=1)


@pytest.mark.parametrize("passes", [True, False])
def test_a_judge_must_pass_every_criterion(pinned, passes):
    answer = f"cat > /dev/null; echo {shlex.quote(json.dumps({'reason': 'So it is', 'pass': passes}))}"
    box = chore(pinned, f"[model]\ncommand = {json.dumps(answer)}\n[judge]\nmin_score = 0\n")
    report = box.data("run", "--attempts", 1, "--agent", "echo 2 > pin", exits=int(not passes))
    assert report["closed"] == (["bump"] if passes else [])


def test_its_command_must_pass_when_it_lands_and_never_again(pinned):
    box = chore(pinned)
    box.amend("contracts/bump.json", acceptance="grep -qx 2 pin")
    box.commit()
    box.branch("work")
    box.put("pin", "3\n")
    box.run("submit", "bump", exits=1)
    box.put("pin", "2\n")
    box.run("submit", "bump")
    box.commit()
    box.run("land", "--allow-amendments")
    box.git("switch", "--quiet", "main")
    box.put("pin", "3\n")
    assert box.data("verify")["status"] == {"bump": "done"}


def test_an_agent_cannot_write_its_completion(pinned):
    work = "echo 2 > pin; b2m submit bump; echo '{}' > impl/bump/completion.json"
    assert chore(pinned).data("run", "--attempts", 1, "--agent", work, exits=1)["closed"] == []


def test_a_gate_that_stands_against_newer_work_comes_with_the_way_to_retire_it(box):
    box.put("pin", "1\n")
    box.solved("one", "grep -qx 1 pin", files=["pin"], serves=None)
    box.contract("two", "grep -qx 2 pin", serves=None)
    box.commit()
    assert "b2m deprecate one --reason" in box.says("run", "--attempts", 1, "--agent", "echo 2 > pin", exits=1)
