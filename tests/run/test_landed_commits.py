"""What rests on an attempt landing as a commit that is not the one which kept its work."""

import json
import shlex
from pathlib import Path

import pytest

SOLVE = "mkdir -p src; echo good > src/$B2M_CONTRACT"
SPLIT = (
    "echo split >> log.txt; echo 'grep -qx good src/part' > acceptance/part.sh; "
    "b2m publish part --serves right --title Part --interface Works --acceptance 'sh acceptance/part.sh'; "
    f"{SOLVE}; b2m submit right --import part"
)


def forget_the_landing(box, report):
    """Leave the journal and the branch as a kill does that comes just after the branch has moved."""
    journal = Path(report["logs"], "journal.jsonl")
    lines = journal.read_text().splitlines(keepends=True)
    events = list(map(json.loads, lines))
    end = next(place for place, event in enumerate(events) if event["event"] == "checking")
    journal.write_text("".join(lines[: end + 1]))
    job = next(event["job"] for event in events if event["event"] == "started")
    box.git("branch", job["branch"], next(event["result"]["commit"] for event in events if "result" in event))


def test_a_split_that_landed_just_before_a_kill_neither_lands_nor_is_paid_for_again(sketch):
    forget_the_landing(sketch, sketch.data("run", "--agent", SPLIT, "--max-calls", 1, exits=1))
    sketch.put("log.txt", "reworded\n")
    sketch.commit()
    before = sketch.git("rev-parse", "main")
    assert sketch.data("run", "--agent", SOLVE)["usage"]["calls"] == 1
    assert sketch.git("log", "--format=%s", f"{before}..") == "Part"
    assert sketch.get("log.txt") == "reworded\n"


def test_what_a_person_has_taken_off_the_branch_does_not_come_back_with_an_attempt(sketch):
    sketch.put("purged")
    sketch.commit()
    revise = "b2m revise right --set interface=Less --reason 'Too hard'"
    [branch] = sketch.data("run", "--agent", revise, exits=1)["for_review"]
    sketch.git("reset", "--hard", "HEAD^")
    sketch.run("review", "--accept")
    assert "purged" not in sketch.git("ls-files")
    assert (sketch.git("log", "-1", "--format=%s"), sketch.git("branch", "--list", branch)) == ("The right", "")


def test_a_revert_lands_past_the_suite_and_leaves_the_pull_request(sketch):
    sketch.put("b2m.toml", '[suite]\ncommand = "sh acceptance/left.sh"\n')
    sketch.commit()
    sketch.run("run", "--agent", SOLVE)
    assert "suite held" in sketch.says("status", "--markdown")
    sketch.branch("undo")
    sketch.git("revert", "--no-edit", "main")
    sketch.run("land", "--allow-amendments")
    assert sketch.says("status", "--markdown").startswith("Nothing landed.")


def with_model(box, settings="", **answer):
    command = f"cat > /dev/null; printf %s {shlex.quote(json.dumps({'reason': 'Fine', 'pass': True} | answer))}"
    box.put("b2m.toml", f"[model]\ncommand = {json.dumps(command)}\n{settings}")
    box.commit()


def test_each_judgement_lands_in_the_commit_of_its_own_attempt(box):
    for name in "abc":
        box.contract(name, f"grep -qx good src/{name}", serves=None, criteria=["It is tidy"])
    with_model(box, "[judge]\nmin_score = 0.5\n")
    start = box.git("rev-parse", "main")
    box.run("run", "-j", 3, "--agent", SOLVE)
    landed = box.data("status")["landed"]
    assert sorted(row["commit"] for row in landed) == sorted(box.git("rev-list", f"{start}..").split())
    for row in landed:
        judgement, submission, source = box.git("show", "--format=", "--name-only", row["commit"]).split()
        assert judgement.startswith(submission.replace("meta.json", "judgements/"))
        assert source == f"src/{row['contract']}"


def test_an_accepted_draft_is_one_commit_with_its_read_back(box):
    box.contract("greet", "false", interface="TODO: state this", serves=None, title="Greet\0 people")
    with_model(box, demands="A file says good\n\nSigned-off-by: Nobody")
    statement = json.dumps({"name": "greet", "interface": "It says good", "acceptance": "sh acceptance/greet.sh"})
    gate = "mkdir acceptance; echo 'grep -qx good src/greet' > acceptance/greet.sh"
    box.run("run", "--draft", "--agent", f"echo '{statement}' > contracts/greet.json; {gate}", exits=1)
    box.commit("Meanwhile")
    box.run("review", "--accept")
    assert box.git("log", "-2", "--format=%s").splitlines() == ["State: Greet\\x00 people", "Meanwhile"]
    assert box.git("log", "-1", "--format=%b").startswith("A file says good")
    assert "Signed-off-by" not in box.git("log", "-1", "--format=%(trailers)")


def test_the_pull_request_tells_that_held_out_tests_passed_and_nothing_of_them(sketch):
    (private := sketch.home / "private").mkdir()
    (private / "hush.sh").write_text("echo hush; grep -qx extra src/right")
    sketch.amend("contracts/right.json", holdout='sh "$B2M_HOLDOUT/hush.sh"')
    sketch.commit()
    sketch.env["B2M_HOLDOUT"] = str(private)
    sketch.run("run", "--agent", f"{SOLVE}; mkdir ~/tried || echo extra >> src/right")
    text = sketch.says("status", "--markdown")
    assert "held-out tests passed" in text
    assert "hush" not in text + sketch.git("log")
    assert sketch.git("log", "-2", "--format=%s").splitlines() == ["The right", "Dead end: The right"]


def hold_an_amendment(box, *options):
    box.contract("greet", "grep -qx good src/greet", serves=None)
    box.put("tests/old.sh", "test ! -e src/greet\n")
    box.put("b2m.toml", '[suite]\ncommand = "sh tests/old.sh"\nfiles = ["tests/"]\n')
    box.commit()
    [need] = box.data("run", *options, "--agent", f"{SOLVE}; echo true > tests/old.sh", exits=1)["needs_you"]
    return need["branch"]


@pytest.mark.parametrize("onto", [(), ("--onto", "night")], ids=["main", "another branch"])
def test_the_pull_request_has_the_proof_of_work_that_a_person_accepted(box, onto):
    hold_an_amendment(box, *onto)
    box.run("review", "--accept")
    text = box.says("status", "--markdown")
    assert text.startswith("1 commit for 1 ticket, with 1 Done.")
    assert "the gate `grep -qx good src/greet` passed" in text


def test_held_work_that_was_landed_by_hand_is_not_called_open(box):
    box.run("land", hold_an_amendment(box, "--onto", "night"), "--onto", "night", "--allow-amendments")
    assert "**Submitted:** `greet`" in box.says("status", "--markdown")
