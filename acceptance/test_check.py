"""One set of rules judges a change, whichever command asks. Consent covers what a person saw, and skips no rule."""

import pytest

RIGHT = "echo 42 > answer"


@pytest.fixture
def quiz(box):
    box.put("tests/helper.sh", 'same() { test "$1" = "$2"; }\n')
    box.put("examine.sh", '. tests/helper.sh; given=$(cat answer) && same "$given" 42\n')
    box.put("old", "7\n")
    box.put("tests/old.sh", "grep -qx 7 old\n")
    box.put("everything.sh", "sh tests/old.sh\n")
    box.put("b2m.toml", '[suite]\ncommand = "sh everything.sh"\n')
    box.contract("quiz", "sh examine.sh", serves=None)
    box.contract("spare", "false", serves="quiz")
    box.commit()
    return box


def work(box, answer):
    box.branch("work")
    box.put("answer", f"{answer}\n")
    box.submission("quiz", files=["answer"])


def found(report):
    return {(each["rule"], each["level"], each["subject"]) for each in report["findings"]}


def test_it_judges_the_working_tree_and_moves_nothing(quiz):
    work(quiz, 42)
    before = quiz.git("for-each-ref"), quiz.files()
    report = quiz.data("check")
    assert (report["ok"], report["closed"], report["findings"]) == (True, ["quiz"], [])
    assert (quiz.git("for-each-ref"), quiz.files()) == before
    quiz.put("answer", "41\n")
    assert found(quiz.data("check", "main", exits=1)) == {("gate", "error", "quiz")}


def test_a_person_is_told_every_amendment_and_the_flag(quiz):
    work(quiz, 42)
    quiz.put("examine.sh", "grep -qx 42 answer\n")
    quiz.put("everything.sh", "true\n")
    both = {("gate-file", "amendment", "examine.sh"), ("suite-script", "amendment", "everything.sh")}
    assert found(quiz.data("check", exits=1)) == both
    quiz.commit()
    said = quiz.says("land", exits=1)
    assert ("--allow-amendments" in said, "ask a person" in said) == (True, False)
    assert found(quiz.data("land", "--allow-amendments")) == both


def test_an_agent_is_not_told_the_flag(quiz):
    work(quiz, 42)
    quiz.put("examine.sh", "grep -qx 42 answer\n")
    said = quiz.says("check", exits=1, env={"B2M_CONTRACT": "quiz"})
    assert ("--allow-amendments" in said, "ask a person" in said) == (False, True)


def test_work_is_held_only_if_it_is_sound_and_with_all_its_reasons(quiz):
    retire = "b2m submit quiz; b2m deprecate spare --reason unused"
    run = ("run", "--under", "quiz", "--attempts", 1, "--agent")
    quiz.run(*run, f"echo 41 > answer; echo 'same() {{ true; }}' > tests/helper.sh; {retire}", exits=1)
    [held] = quiz.data("review")["held"]
    assert {each["rule"] for each in held["findings"]} == {"revision", "edited-checks"}
    quiz.run("review", "quiz", "--reject", "No")
    assert quiz.data(*run, f"git checkout .; {RIGHT}; echo 0 > old; {retire}", exits=1)["for_review"] == []


def test_accepting_allows_only_what_was_shown(quiz):
    agent = f"{RIGHT}; echo note > notes; b2m submit quiz; b2m deprecate spare --reason unused"
    quiz.run("run", "--under", "quiz", "--attempts", 1, "--agent", agent, exits=1)
    quiz.put("b2m.toml", 'protected = ["notes"]\n')
    quiz.commit()
    assert "notes" in quiz.data("review", "quiz", "--accept", exits=1)["errors"][0]
    assert "notes" in quiz.data("review")["held"][0]["reason"]
    assert quiz.data("review", "quiz", "--accept")["closed"] == ["quiz"]
