"""A prompt is enough to work from, and what b2m says inside an attempt agrees with it."""

import shlex
import subprocess

import pytest

PYTEST = 'python -m pytest -q acceptance/test_part.py --junitxml="$B2M_REPORT"'
ATTEMPT = {"B2M_CONTRACT": "right"}


def part(box, *more, gate="sh acceptance/part.sh", **options):
    box.put("acceptance/part.sh", "grep -qx good src/part\n")
    statement = ("--title", "A part", "--interface", "It works", "--acceptance", gate)
    return box.says("publish", "part", "--serves", "right", *statement, *more, **options)


def rough(box, files):
    folder = box.elsewhere(box.home / "rough")
    for path, text in files.items():
        folder.put(path, text)
    return "--try", folder.root


def test_a_frame_shows_the_gate_what_is_needed_and_all_guidance(sketch):
    sketch.put("b2m.toml", 'skills = ["HOUSE.md"]\n')
    sketch.put("HOUSE.md", "Use no tabs.\n")
    sketch.put("TOP.md", "Keep it pure.\n")
    sketch.amend("contracts/top.json", skills=["TOP.md"])
    sketch.contract("lexer", interface="It yields tokens", serves="right")
    sketch.contract("painter", interface="It paints walls", serves="right")
    part(sketch, "--needs", "left")
    sketch.amend("contracts/part.json", interface="Built on `lexer`")
    assert sketch.record("contracts/part.json")["waits_for"] == ["left"]
    text = sketch.data("frame", "part")["text"]
    wanted = ["grep -qx good src/part", "left works", "src/left", "It yields tokens", "Use no tabs.", "Keep it pure."]
    assert [fact for fact in [*wanted, "--needs", "--try"] if fact not in text] == []
    assert "It paints walls" not in text


def test_a_long_gate_is_cut_at_no_cost_of_a_reading_turn(sketch):
    sketch.put("acceptance/right.sh", "# The start.\n" + "true\n" * 20_000)
    frame = sketch.data("frame", "right")
    assert ("# The start." in frame["text"], frame["moves"]) == (True, [])
    assert len(frame["text"].encode()) <= 16_000


def test_an_agent_is_told_what_others_are_building(sketch):
    sketch.contract("other", "test -e other", serves=None, title="The other thing")
    sketch.commit()
    sketch.run("run", "--agent", f"cat >> {shlex.quote(str(sketch.home))}/prompts; sleep 1", "-j", 2, exits=1)
    assert "Other agents are building" in (sketch.home / "prompts").read_text()


@pytest.mark.parametrize(("test", "loads"), [("def test(): assert 0\n", True), ("def test(:\n", False)])
def test_publish_tells_a_gate_that_cannot_load_from_a_red_one(sketch, test, loads):
    sketch.put("acceptance/test_part.py", test)
    said = part(sketch, gate=PYTEST)
    assert ("as a new gate should" in said, "before any test ran" in said) == (loads, not loads)


@pytest.mark.parametrize("files", [{"src/part": "bad\n"}, {"acceptance/part.sh": "true\n"}])
def test_a_rough_solution_must_pass_the_gate_as_it_is(sketch, files):
    part(sketch, *rough(sketch, files), exits=1)
    assert not (sketch.root / "contracts/part.json").exists()


def test_the_frame_of_a_part_offers_its_rough_solution(sketch):
    part(sketch, *rough(sketch, {"src/part": "good\n"}))
    assert not (sketch.root / "src/part").exists()
    [offer] = [span for span in sketch.data("frame", "part")["text"].split("`") if span.startswith("git apply")]
    subprocess.run(offer, shell=True, cwd=sketch.root, env=sketch.env, check=True)
    assert sketch.data("submit", "part")["files"] == ["src/part"]


@pytest.mark.parametrize(("joined", "exits"), [("cat src/part\n", 0), ("cat src/typo\n", 1)])
def test_a_sketch_is_tried_on_rough_parts(sketch, joined, exits):
    sketch.contract("whole", "sh src/whole | grep -qx good", serves=None)
    part(sketch)
    sketch.put("src/whole", joined)
    sketch.run("submit", "whole", "--import", "part", *rough(sketch, {"src/part": "good\n"}), exits=exits)
    assert (sketch.root / "impl/whole").exists() == (exits == 0)


@pytest.mark.parametrize(("stated", "done"), [({"stated_by": "agent"}, True), ({}, False)])
def test_an_agent_revises_only_what_an_agent_stated(sketch, stated, done):
    sketch.contract("right", "false", **stated)
    sketch.commit()
    agent = """case $B2M_CONTRACT in
        right) b2m revise right --set 'acceptance=sh acceptance/right.sh' --reason 'It could never pass';;
        *) echo good > src/right;;
    esac"""
    report = sketch.data("run", "--agent", agent, exits=0 if done else 1)
    assert ("top" in report["closed"], bool(report["for_review"])) == (done, not done)


def test_hints_inside_an_attempt_agree_with_the_prompt(sketch):
    said = part(sketch, env=ATTEMPT)
    said += sketch.says("verify", "right", env=ATTEMPT, exits=1)
    sketch.put("src/right", "good\n")
    said += sketch.says("submit", "right", env=ATTEMPT) + sketch.says("verify", env=ATTEMPT)
    assert [hint for hint in ("do the work", "b2m frontier", "commit", "b2m.toml") if hint in said] == []


def test_verify_says_what_a_sketch_waits_for(sketch):
    sketch.put("acceptance/top.sh", "seq 200; false\n")
    said = sketch.says("verify", "top", exits=1)
    assert "waits for right" in said
    assert "mend the work" not in said
    assert len(said.splitlines()) < 20


def test_a_pass_counts_its_tests(sketch):
    sketch.put("acceptance/test_part.py", "def test_one(): pass\ndef test_two(): pass\n")
    sketch.contract("part", PYTEST)
    for _ in ("run", "cached"):
        assert 'The gate of "part" passes, with 2 tests' in sketch.says("verify", "part")


def test_show_does_not_send_anyone_to_a_blocked_contract(sketch):
    sketch.run("abandon", "right", "--blocked", "--reason", "It contradicts itself")
    said = sketch.says("show", "right")
    assert "do the work" not in said
    assert "b2m revise right" in said


def test_the_check_that_the_prompt_names_works_inside_an_attempt(sketch):
    script = "cat > ~/prompt; echo good > src/right; b2m submit right; b2m check > ~/said 2>&1; echo $? > ~/exit"
    sketch.run("run", "--agent", script)
    assert "Before you finish, run `b2m check`" in (sketch.home / "prompt").read_text()
    assert (sketch.home / "exit").read_text() == "0\n", (sketch.home / "said").read_text()


def test_a_persons_text_is_never_rendered(box):
    text = "{{ 7 * 7 }} {% if %} {# note #}"
    box.contract("a", "false", serves=None, title=text, interface=text, criteria=[text])
    assert box.data("frame", "a")["text"].count(text) == 3
