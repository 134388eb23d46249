"""A root whose gate is a script with many files of cases, and parts whose gates each run some of those."""

import pytest

from b2m.agents.frame import frame
from b2m.verbs.writing import publish

SCRIPT = "# Runs cases.\n" * 100 + "false # The last line.\n"
PART = {
    "name": "part",
    "title": "A part",
    "interface": "Some cases pass",
    "acceptance": "sh tests/run.sh tests/cases/11 tests/cases/12",
    "serves": "whole",
    "stated_by": "agent",
}


@pytest.fixture
def suite(box):
    box.put("tests/run.sh", SCRIPT)
    for number in range(10, 40):
        box.put(f"tests/cases/{number}", "a case\n" * 1000)
    box.contract("whole", "sh tests/run.sh tests/cases", serves=None)
    box.commit()
    return box


def test_the_frame_has_the_whole_script_and_a_few_long_samples(suite):
    text = frame(suite.root, name="whole").text
    assert "do not change them: tests/run.sh, tests/cases/10," in text
    assert SCRIPT in text
    assert 3 <= text.count("### The gate's file") <= 7


def test_shared_files_make_one_warning_and_are_not_the_parts_to_mend(suite):
    (warning,) = publish(suite.root, contract=PART).warnings
    assert "shares the gate files tests/cases/11, tests/cases/12, tests/run.sh with whole" in warning
    assert "also has tests/cases/11, tests/cases/12, tests/run.sh: leave" in frame(suite.root, name="part").text


def test_a_part_with_files_of_its_own_may_mend_them(suite):
    suite.put("tests/own.sh", "false")
    assert publish(suite.root, contract=PART | {"acceptance": "sh tests/own.sh"}).warnings == []
    text = frame(suite.root, name="part").text
    assert ("mend its files" in text, "also has" in text) == (True, False)
