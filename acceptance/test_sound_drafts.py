"""A draft with a faulty gate is refused unread. A sound one takes a few lines to review."""

import json
import shlex

import pytest

PYTEST = 'python -m pytest -q acceptance/test_double.py --junitxml="$B2M_REPORT"'
TESTS = """\
from double import double

def test_two():
    assert double(2) == 4

class TestEdges:
    def test_zero(self):
        assert double(0) == 0
"""
NEW_NAME = TESTS.replace("import double", "import twice as double")
SCRIPT = 'test "$(sh double.sh 2)" = 4'
CHOICE = {"input": "double('a')", "chosen": "raises TypeError", "other": "gives 'aa'"}


def draft(box, acceptance, gate, **fields):
    """How the one attempt ended."""
    box.contract("double", "false", interface="TODO", serves=None, title="Double a number")
    box.put("double.py", "def double(number):\n    return number\n")
    box.put(".gitignore", "__pycache__/\n")
    box.commit()
    path = "acceptance/double.sh" if "double.sh" in acceptance else "acceptance/test_double.py"
    record = json.dumps({"name": "double", "interface": "It gives twice as much", "acceptance": acceptance} | fields)
    agent = f"mkdir acceptance; echo {shlex.quote(gate)} > {path}; echo {shlex.quote(record)} > contracts/double.json"
    [trial] = box.data("run", "--draft", "--attempts", 1, "--agent", agent, exits=1)["history"]
    return trial


@pytest.mark.parametrize(
    ("acceptance", "gate", "cause"),
    [
        ("no-such-runner acceptance/double.sh", SCRIPT, "cannot start"),
        (f"{PYTEST} --no-such-option", TESTS, "cannot start"),
        (PYTEST, TESTS + "def test_(:", "syntax error"),
        (PYTEST, "from double import twice\ndef check_it(): assert twice(2) == 4", "collects no test"),
        (f"{PYTEST} -k two", TESTS, "own tests: test_zero."),
        (f"{PYTEST} -k two", NEW_NAME, "own tests: test_zero."),
        (f"({PYTEST}) || exit 0", TESTS, "exit code"),
        ("sh -n double.sh && sh acceptance/double.sh 2>&1 | tail", SCRIPT, "exit code"),
    ],
    ids=["runner", "option", "syntax", "none", "filter", "filter-unloaded", "exit-0", "pipe"],
)
def test_a_faulty_gate_is_refused(box, acceptance, gate, cause):
    trial = draft(box, acceptance, gate)
    assert (trial["outcome"], cause in trial["detail"]) == ("refused", True), trial["detail"]


@pytest.mark.parametrize(
    ("acceptance", "gate", "shown"),
    [
        (PYTEST, NEW_NAME, "ImportError: cannot import name 'twice'"),
        ("sh acceptance/double.sh", "./twice 2", "./twice"),
        ("./build && sh acceptance/double.sh && echo fine", SCRIPT, "./build"),
    ],
    ids=["import", "program", "step"],
)
def test_a_gate_that_only_lacks_the_work_is_offered_with_why_it_fails(box, acceptance, gate, shown):
    assert draft(box, acceptance, gate)["outcome"] == "held"
    assert shown in "".join(box.data("review")["held"][0]["tests"].values())


def test_a_bare_review_has_the_choices_and_the_tests_and_a_name_adds_the_code(box):
    draft(box, PYTEST, TESTS, choices=[CHOICE])
    short = box.says("review")
    told = ("Double a number", "twice as much", *CHOICE.values(), "test_two: assert 2 == 4", "test_zero: passes today")
    assert [text for text in told if text not in short] == []
    assert "from double import" not in short
    assert "from double import" in box.says("review", "double")
    box.run("review", "--accept")
    assert box.record("contracts/double.json")["choices"] == [CHOICE]


def test_a_draft_has_at_most_three_choices(box):
    trial = draft(box, PYTEST, TESTS, choices=[CHOICE] * 4)
    assert (trial["outcome"], "choices" in trial["detail"]) == ("refused", True)
