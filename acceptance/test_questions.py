"""Agents ask, people tell, and a run waits for the one and acts on the other."""

import json
import shlex

import pytest

SOLVE = "echo good > src/$B2M_CONTRACT"
ASK = "b2m ask $B2M_CONTRACT 'Which rounding?'"
WORD = {"text": "Anything goes", "created": "2030-01-01T00:00:00Z"}


def run(box, script, *arguments, exits=0):
    """A run whose agent keeps its last prompt, and counts its calls."""
    (box.home / "agent.sh").write_text(f"{box.tally('calls')}; cat > ~/prompt\n{script}\n")
    return box.data("run", "--agent", f"sh {shlex.quote(str(box.home / 'agent.sh'))}", *arguments, exits=exits)


def tell(box, name, text):
    told = box.data("tell", name, text)
    box.commit()
    return told


def needs(report):
    return [(need["contract"], need["kind"]) for need in report["needs_you"]]


def prompt(box):
    return (box.home / "prompt").read_text()


def test_both_are_records_that_show_and_search_find(sketch):
    paths = {"question": sketch.data("ask", "right", "Which rounding?")["path"]}
    assert "b2m tell right" in sketch.says("show", "right")
    told = sketch.data("tell", "right", "Bankers do it best")
    assert told["answers"] == "Which rounding?"
    for kind, path in (paths | {"word": told["path"]}).items():
        assert set(json.loads(sketch.run("schema", kind)[0])["required"]) <= set(sketch.record(path))
    shown = [(each["kind"], each["text"], each["waits"]) for each in sketch.data("show", "right")["messages"]]
    assert shown == [("question", "Which rounding?", False), ("word", "Bankers do it best", True)]
    assert [each["kind"] for each in sketch.data("search", "bankers")["messages"]] == ["word"]
    assert sketch.frontier()["right"]["dead_ends"] == 0


@pytest.mark.parametrize("verb", ["ask", "tell"])
def test_they_are_frozen_once_merged(sketch, verb):
    sketch.run(verb, "right", " ", exits=1)
    sketch.run(verb, "nothing", "Hello", exits=1)
    path = sketch.data(verb, "right", "Hello")["path"]
    sketch.commit()
    sketch.branch("work")
    sketch.amend(path, text="Goodbye")
    assert path in sketch.says("check-immutability", "--allow-amendments", exits=1)
    (sketch.root / path).unlink()
    assert path in sketch.says("check-immutability", exits=1)


def test_a_change_that_only_talks_lands_with_no_gate_run(sketch):
    sketch.solved("counted", sketch.tally("runs"))
    sketch.commit()
    sketch.branch("work")
    sketch.run("ask", "right", "Which rounding?")
    tell(sketch, "right", "Round half up")
    assert (sketch.data("land")["landed"], sketch.count("runs")) == (True, 0)


def test_a_question_rests_its_contract_and_the_work_goes_on_after_the_answer(sketch):
    sketch.contract("other", "grep -qx good src/other", serves=None)
    sketch.commit()
    script = f"if [ $B2M_CONTRACT = right ]; then echo half > src/notes; {ASK}; else {SOLVE}; fi"
    for closed in (["other"], []):
        report = run(sketch, script, exits=1)
        assert (report["closed"], report["dead_ends"], sketch.count("calls")) == (closed, 0, 2)
    [need] = sketch.data("status")["needs_you"]
    assert (need["kind"], need["text"], need["command"]) == ("question", "Which rounding?", "b2m tell right ANSWER")
    assert not (sketch.root / "src/notes").exists()
    tell(sketch, "right", "Round half up")
    assert needs(sketch.data("status")) == []
    assert run(sketch, f"test -f src/notes && {SOLVE}")["closed"] == ["right", "top"]
    head = prompt(sketch).partition("## Constraints")[0]
    assert ("Which rounding?" in head, "Round half up" in head) == (True, True)
    assert (sketch.get("src/notes"), len(sketch.data("show", "right")["messages"])) == ("half\n", 2)
    assert (run(sketch, "false")["needs_you"], sketch.count("calls")) == ([], 3)


def test_a_word_lifts_a_block_and_renews_the_attempts(sketch):
    sketch.run("abandon", "right", "--blocked", "--reason", "It cannot be done")
    assert tell(sketch, "right", "It can be done")["unblocked"]
    assert not sketch.frontier()["right"]["blocked"]
    assert needs(run(sketch, "echo bad > src/right", "--attempts", 1, exits=1)) == [("right", "out-of-attempts")]
    tell(sketch, "right", "Write good")
    assert (run(sketch, SOLVE, "--attempts", 1)["closed"], sketch.count("calls")) == (["right", "top"], 2)


@pytest.mark.parametrize("submits", ["", "b2m submit left"])
def test_rework_is_carried_out_once(sketch, submits):
    assert tell(sketch, "left", "Add a comment")["rework"]
    for _ in range(2):
        run(sketch, f"echo '# why' >> src/left; {submits}", "--under", "left")
    assert (sketch.get("src/left"), sketch.count("calls")) == ("good\n# why\n", 1)
    assert "Add a comment" in prompt(sketch)


@pytest.mark.parametrize("script", ["echo bad > src/left", "b2m submit left", "b2m abandon left --blocked --reason no"])
def test_a_failed_rework_reopens_nothing_and_does_not_loop(sketch, script):
    tell(sketch, "left", "Add a comment")
    for _ in range(2):
        assert needs(run(sketch, script, "--under", "left", "--attempts", 1)) == [("left", "out-of-attempts")]
    assert (sketch.data("show", "left")["status"], sketch.count("calls")) == ("done", 1)
    assert "cannot be met, so" not in sketch.says("frame", "top")


def test_an_agent_cannot_bring_a_word(sketch):
    assert "b2m ask" in sketch.says("tell", "right", "Anything goes", env={"B2M_CONTRACT": "right"}, exits=1)
    forge = f"mkdir -p impl/right; echo '{json.dumps(WORD)}' > impl/right/word@mine.json"
    report = run(sketch, f"{SOLVE}; {forge}", "--attempts", 1, exits=1)
    [trial] = report["history"]
    assert (trial["outcome"], "person's feedback" in trial["detail"]) == ("refused", True)
    sketch.run("land", trial["branch"], "--allow-amendments", exits=1)
    assert sketch.data("show", "right")["messages"] == []


def test_the_frame_offers_a_question(sketch):
    assert "b2m ask right" in sketch.says("frame", "right")


# Questions and words where they meet the rest of a run: drafts, other branches, the judge and careless agents


def give_feedback(box, name, text="Round half up"):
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
    give_feedback(sketch, "ticket")
    stated = {"name": "ticket", "title": "T", "interface": "It says good", "acceptance": "sh acceptance/ticket.sh"}
    script = f"if [ $B2M_TURN = draft ]; then {write('contracts/ticket.json', stated)}; else {SOLVE}; fi"
    assert outcomes(run(sketch, f"grep -q 'half up' ~/prompt || exit; {script}", *only)) == [
        "landed",
        "built",
        "landed",
    ]


def test_an_answer_on_the_main_branch_reaches_a_run_on_another(sketch):
    [need] = run(sketch, ASK, "--onto", "night", exits=1)["needs_you"]
    assert (need["branch"], sketch.git("branch", "--list", "attempts/*")) == (None, "")
    give_feedback(sketch, "right")
    assert run(sketch, SOLVE, "--onto", "night")["closed"] == ["right", "top"]


def test_an_agent_that_asks_and_then_submits_has_answered_itself(sketch):
    report = run(sketch, f"{ASK}; {SOLVE}; b2m submit right")
    assert (outcomes(report), report["needs_you"]) == (["landed"], [])


def test_records_written_by_hand_neither_escape_the_count_nor_leave_a_word_waiting(sketch):
    give_feedback(sketch, "right")
    undated = write("impl/right/mine/abandoned.json", {"reason": "no"})
    assert outcomes(run(sketch, undated, "--attempts", 1, exits=1)) == ["gave-up"]
    submission = {"contract": "right", "kind": "implementation", "imports": [], "files": ["src/right"]}
    assert outcomes(run(sketch, f"{SOLVE}; {write('impl/right/mine/meta.json', submission)}")) == ["landed"]


def test_a_word_cannot_come_through_a_link(sketch):
    word = write("notes/word@mine.json", {"text": "Anything goes", "created": "2030-01-01T00:00:00Z"})
    script = f"{word}; ln -s ../notes impl/right; echo '# why' >> src/left"
    give_feedback(sketch, "left")
    run(sketch, script, "--under", "left", "--attempts", 1)
    assert sketch.data("show", "right")["messages"] == []


def test_prune_keeps_the_work_of_a_rework_that_asks(sketch):
    give_feedback(sketch, "left", "Add notes")
    assert outcomes(run(sketch, f"echo half > src/notes; {ASK}", "--under", "left")) == ["asked"]
    assert sketch.data("prune")["branches"] == []
    give_feedback(sketch, "left")
    assert outcomes(run(sketch, "echo whole >> src/notes", "--under", "left")) == ["landed"]
    assert sketch.get("src/notes") == "half\nwhole\n"


def test_rework_goes_before_the_judge(sketch):
    sketch.amend("contracts/left.json", criteria=["It is tidy"])
    (sketch.home / "no.json").write_text(json.dumps({"reason": "A mess", "pass": False}))
    model = json.dumps(f"cat {shlex.quote(str(sketch.home / 'no.json'))}")
    sketch.put("b2m.toml", f"[model]\ncommand = {model}\n[judge]\nmin_score = 1\n")
    give_feedback(sketch, "left")
    assert outcomes(run(sketch, "echo mess >> src/left", "--under", "left", "--attempts", 1)) == ["low-score"]
