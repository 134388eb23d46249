"""Questions and words where they meet the rest of a run: drafts, other branches, the judge and careless agents."""

import json
import shlex

SOLVE = "echo good > src/$B2M_CONTRACT"
ASK = "b2m ask $B2M_CONTRACT 'Which rounding?'"


def run(box, script, *arguments, exits=0):
    (box.home / "agent.sh").write_text(f"cat > ~/prompt\n{script}\n")
    return box.data("run", "--agent", f"sh {shlex.quote(str(box.home / 'agent.sh'))}", *arguments, exits=exits)


def tell(box, name, text="Round half up"):
    box.run("tell", name, text)
    box.commit()


def outcomes(report):
    return [trial["outcome"] for trial in report["history"]]


def write(path, record):
    return f"mkdir -p $(dirname {path}); echo '{json.dumps(record)}' > {path}"


def test_a_drafter_asks_and_goes_on_after_the_answer(sketch):
    sketch.run("add", "Say good", "--name", "ticket")
    sketch.commit()
    only = ("--trust-drafts", "--under", "ticket")
    report = run(sketch, f"echo 'grep -qx good src/ticket' > acceptance/ticket.sh; {ASK}", *only, exits=1)
    assert (outcomes(report), "b2m ask ticket" in (sketch.home / "prompt").read_text()) == (["asked"], True)
    tell(sketch, "ticket")
    stated = {"name": "ticket", "title": "T", "interface": "It says good", "acceptance": "sh acceptance/ticket.sh"}
    script = f"if [ $B2M_TURN = draft ]; then {write('contracts/ticket.json', stated)}; else {SOLVE}; fi"
    assert outcomes(run(sketch, f"grep -q 'half up' ~/prompt || exit; {script}", *only)) == ["landed", "landed"]


def test_an_answer_on_the_main_branch_reaches_a_run_on_another(sketch):
    [need] = run(sketch, ASK, "--onto", "night", exits=1)["needs_you"]
    assert (need["branch"], sketch.git("branch", "--list", "attempts/*")) == (None, "")
    tell(sketch, "right")
    assert run(sketch, SOLVE, "--onto", "night")["closed"] == ["right", "top"]


def test_an_agent_that_asks_and_then_submits_has_answered_itself(sketch):
    report = run(sketch, f"{ASK}; {SOLVE}; b2m submit right")
    assert (outcomes(report), report["needs_you"]) == (["landed"], [])


def test_records_written_by_hand_neither_escape_the_count_nor_leave_a_word_waiting(sketch):
    tell(sketch, "right")
    undated = write("impl/right/mine/abandoned.json", {"reason": "no"})
    assert outcomes(run(sketch, undated, "--attempts", 1, exits=1)) == ["gave-up"]
    submission = {"contract": "right", "kind": "implementation", "imports": [], "files": ["src/right"]}
    assert outcomes(run(sketch, f"{SOLVE}; {write('impl/right/mine/meta.json', submission)}")) == ["landed"]


def test_a_word_cannot_come_through_a_link(sketch):
    word = write("notes/word@mine.json", {"text": "Anything goes", "created": "2030-01-01T00:00:00Z"})
    script = f"{word}; ln -s ../notes impl/right; echo '# why' >> src/left"
    tell(sketch, "left")
    run(sketch, script, "--under", "left", "--attempts", 1)
    assert sketch.data("show", "right")["messages"] == []


def test_prune_keeps_the_work_of_a_rework_that_asks(sketch):
    tell(sketch, "left", "Add notes")
    assert outcomes(run(sketch, f"echo half > src/notes; {ASK}", "--under", "left")) == ["asked"]
    assert sketch.data("prune")["branches"] == []
    tell(sketch, "left")
    assert outcomes(run(sketch, "echo whole >> src/notes", "--under", "left")) == ["landed"]
    assert sketch.get("src/notes") == "half\nwhole\n"


def test_rework_goes_before_the_judge(sketch):
    sketch.amend("contracts/left.json", criteria=["It is tidy"])
    (sketch.home / "no.json").write_text(json.dumps({"reason": "A mess", "pass": False}))
    model = json.dumps(f"cat {shlex.quote(str(sketch.home / 'no.json'))}")
    sketch.put("b2m.toml", f"[model]\ncommand = {model}\n[judge]\nmin_score = 1\n")
    tell(sketch, "left")
    assert outcomes(run(sketch, "echo mess >> src/left", "--under", "left", "--attempts", 1)) == ["low-score"]
