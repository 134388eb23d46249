"""What `judge` and `race` show to the model, and what they store."""

import json

import pytest

YES, NO = (json.dumps({"pass": verdict, "reason": "so I find"}) for verdict in (True, False))


def model(box, answer=YES):
    """A command that counts its calls and keeps its last prompt."""
    return f"{box.tally('model')}; cat > ~/prompt; echo '{answer}'"


def prompt(box):
    return (box.home / "prompt").read_text()


def judge(box, answer=YES, **options):
    return box.data("judge", "left", "--votes", 1, "--model-command", model(box, answer), **options)


@pytest.fixture
def work(sketch):
    sketch.amend("contracts/left.json", criteria=["Reads well"])
    return sketch


@pytest.mark.parametrize("folder", [".", "impl/left"])
def test_a_stored_judgement_is_no_part_of_the_work(work, folder):
    work.submission("left", files=["src/left", folder])
    judge(work)
    assert judge(work, NO)["reused"]
    work.run("judge", "left", "--again", "--votes", 1, "--model-command", model(work))
    assert "so I find" not in prompt(work)


def test_bytecode_that_a_file_check_leaves_is_no_part_of_the_work(work):
    work.put("b2m.toml", '[file_checks]\n"*.py" = "python -m py_compile {file}"\n')
    work.put("src/left.py", "answer = 42\n")
    work.submission("left", files=["src"])
    judge(work)
    assert list(work.root.glob("src/__pycache__/*.pyc"))
    assert judge(work, NO)["reused"]


def test_work_that_returns_to_an_earlier_state_has_that_score_everywhere(work):
    judge(work)
    work.put("src/left", "bad\n")
    assert judge(work)["score"] == 0
    work.put("src/left", "good\n")
    assert (judge(work, NO)["score"], work.count("model")) == (1, 1)
    assert (work.data("show", "left")["score"], work.data("stats")["pass_rate"]) == (1, 1)
    assert "found wanting" not in work.data("frame", "left")["text"]
    before = work.files()
    assert judge(work)["reused"]
    assert work.files() == before


def test_the_check_that_is_reported_is_the_one_that_fails_now(work):
    work.put("b2m.toml", '[file_checks]\n"left" = "grep -q one {file}"\n')
    judge(work)
    work.put("b2m.toml", '[file_checks]\n"left" = "grep -q two {file}"\n')
    assert judge(work)["failed_checks"] == ["src/left fails `grep -q two {file}`."]


def test_a_split_with_no_files_of_its_own_is_judged_by_its_parts(sketch):
    sketch.put(
        "b2m.toml", f"[model]\ncommand = {json.dumps(model(sketch))}\nmax_in_flight = 1\n[judge]\nmin_score = 1\n"
    )
    sketch.amend("contracts/right.json", criteria=["Reads well"], acceptance="grep -q inner src/part")
    sketch.put("acceptance/part.sh", "grep -q inner src/part\n")
    sketch.contract("part", "sh acceptance/part.sh", serves="right")
    sketch.submission("right", ["part"])
    sketch.commit()
    sketch.branch("work")
    sketch.put("src/part", "the inner workings\n")
    sketch.run("submit", "part")
    sketch.commit()
    assert "right" in sketch.data("land")["closed"]
    assert "the inner workings" in prompt(sketch)


def test_faulty_settings_are_refused_though_the_work_was_judged(work):
    judge(work, NO)
    work.put("b2m.toml", '[judge]\nmin_score = "high"\n')
    assert "b2m.toml" in judge(work, exits=1)["errors"][0]


@pytest.mark.parametrize("text", ["", "{}", '{"score": 1, "criteria": [], "created": "today"}'])
def test_a_damaged_judgement_is_named_with_its_fault(work, text):
    work.put("impl/left/first/judgements/bad.json", text)
    [warning] = work.data("plan", "right", "--brief")["warnings"]
    assert warning.startswith("Skipped impl/left/first/judgements/bad.json: ")


@pytest.fixture
def rivals(sketch):
    sketch.put("races/right.md", "Prefer the plainer.\n")
    sketch.commit()
    for name in ("heron", "otter"):
        sketch.branch(name)
        sketch.put("src/right", "good\n")
        sketch.put("src/logo.png", b"\x89PNG\0" + name.encode() * 20_000)
        sketch.commit()
    sketch.git("switch", "--quiet", "main")
    return sketch


def test_a_rivals_binary_file_is_shown_by_name_only(rivals):
    report = rivals.data("race", "right", "heron", "otter", "--model-command", model(rivals))
    assert "src/logo.png" in prompt(rivals)
    assert ("\0" in prompt(rivals), report["cut"]) == (False, {})


def test_a_race_says_where_it_looked_for_a_model(rivals):
    rivals.put("b2m.toml", '[model]\ncommand = "true"\n')
    [error] = rivals.data("race", "right", "heron", "otter", exits=1)["errors"]
    assert "common ancestor" in error
    assert "--model-command" in error
