"""What rests on an attempt landing as a commit that is not the one which kept its work."""

import json
from pathlib import Path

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
