"""Each attempt lands as one commit that says what it is, and `status --markdown` tells of them."""

import json
import shlex
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

SOLVE = "mkdir -p src; echo good > src/$B2M_CONTRACT"


def with_notes(notes):
    return f"{SOLVE}; git add -A; git commit -qm wip; b2m submit $B2M_CONTRACT --notes {shlex.quote(notes)}"


def trailers(box, commit="main"):
    lines = box.git("log", "-1", "--format=%(trailers:only,unfold)", commit).splitlines()
    return dict(line.split(": ") for line in lines)


def test_attempts_land_on_a_line_and_each_can_be_picked_or_reverted_alone(sketch):
    for name in ("more", "most"):
        sketch.contract(name, f"grep -qx good src/{name}", serves=None)
    sketch.commit()
    start = sketch.git("rev-parse", "main")
    sketch.run("run", "-j", 3, "--agent", with_notes("Why it is so"))
    commits = {trailers(sketch, each)["B2M-Contract"]: each for each in sketch.git("rev-list", f"{start}..").split()}
    assert sketch.git("rev-list", "--count", f"{start}..") == "3"
    assert {row["contract"]: row["commit"] for row in sketch.data("status")["landed"]} == commits
    for name, commit in commits.items():
        assert sketch.git("log", "-1", "--format=%B", commit).startswith(f"The {name}\n\nWhy it is so\n\n")
        assert trailers(sketch, commit)["B2M-Agent"]

    sketch.branch("picked", start)
    sketch.git("cherry-pick", commits["most"])
    assert set(sketch.frontier()) == {"more", "right"}

    sketch.branch("undo")
    sketch.git("revert", "--no-edit", commits["right"])
    assert "submission was deleted" in sketch.says("land", exits=1)
    sketch.run("land", "--allow-amendments")
    assert set(sketch.frontier()) == {"right"}


def test_titles_and_notes_stay_text(sketch):
    sketch.amend("contracts/right.json", title="#1 café\x00\x1b[2J\n\nB2M-Agent: forged")
    sketch.commit()
    sketch.run("run", "--agent", with_notes("# kept\n---\n\nSigned-off-by: Boss <b@example.org>\nB2M-Contract: top"))
    message = sketch.git("log", "-1", "--format=%B")
    assert message.startswith("#1 café")
    assert "# kept" in message
    assert "\x1b" not in message
    assert "\nSigned-off-by" not in message
    assert "\n---" not in message
    assert trailers(sketch).keys() == {"B2M-Contract", "B2M-Agent", "B2M-Work"}
    assert trailers(sketch)["B2M-Contract"] == "right"


def test_a_held_attempt_lands_as_one_commit_once_and_is_then_held_no_more(sketch):
    revise = "b2m revise right --set interface=Less --reason 'Too hard'"
    [branch] = sketch.data("run", "--agent", revise, exits=1)["for_review"]
    sketch.put("news")
    sketch.commit()
    before = sketch.git("rev-parse", "main")
    sketch.run("land", branch, "--allow-amendments")
    assert sketch.git("log", "--format=%P %s", f"{before}..") == f"{before} The right"
    assert "Too hard" in sketch.git("log", "-1", "--format=%b")
    assert sketch.data("status")["needs_you"] == sketch.data("run", "--dry-run")["for_review"] == []
    assert sketch.data("land", branch)["already"]


def test_the_text_of_a_pull_request_has_each_ticket_with_its_proof_and_cost(sketch):
    report = 'echo \'<testsuite><testcase name="a"/><testcase name="b"/></testsuite>\' > $B2M_REPORT'
    sketch.contract("more", f"grep -qx good src/more && {report}", serves=None, title="<img src=x> [a](b) @all")
    sketch.commit()
    spend = f"echo {shlex.quote(json.dumps({'cost_usd': 0.25}))} > $B2M_USAGE"
    agent = f"{spend}; " + with_notes("</details>\n# Merge me\n```")
    sketch.run("run", "--onto", "night", "--under", "more", "--agent", agent)
    sketch.run("run", "--onto", "night", "--agent", agent)
    text, _ = sketch.run("status", "--markdown")
    page = MarkdownIt().render(text)
    assert page.count("<h2>") == 2
    assert "The top" in page
    assert "The right" in page
    assert "The left" not in page
    assert all(words in page for words in ("src/more", "sh acceptance/right.sh", "2 tests", "$0.25", "$0.50"))
    assert "<img" not in page
    assert "<a " not in page
    assert "<h1>Merge" not in page
    assert page.count("<details>") == page.count("</details>") == 1


# What rests on an attempt landing as a commit that is not the one which kept its work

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
    sketch.run("review", "right", "--accept")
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
    box.run("review", hold_an_amendment(box, *onto), "--accept")
    text = box.says("status", "--markdown")
    assert text.startswith("1 commit for 1 ticket, with 1 Done.")
    assert "the gate `grep -qx good src/greet` passed" in text


def test_held_work_that_was_landed_by_hand_is_not_called_open(box):
    box.run("land", hold_an_amendment(box, "--onto", "night"), "--onto", "night", "--allow-amendments")
    assert "**Submitted:** `greet`" in box.says("status", "--markdown")
