"""Which words in backticks make a frame offer `ask`, for which `run` pays a reading turn."""

import pytest

from b2m.agents.frame import frame


@pytest.mark.parametrize(
    ("interface", "criterion", "asks"),
    [
        ("Checks that an address is valid", "Uses `add`", True),
        ("Checks that an address is valid", "Keeps the `id`", True),
        ("Has parse(text)", "Calls `lex(text)` once", True),
        ("Has parse(text)", "Reads `docs/grammar.md`", True),
        ("Has parse(text)", '`parse()` is pure, and `parse("")` fails', False),
        ("Has parse(text)", 'Gives `4` for `2 + 2`, and `[]` for `""`', False),
        ("Writes report.json", "The `.json` file is sorted", False),
        ("Takes --strict.", "Honours `--strict`", False),
        ("提供parse函数", "`parse` 很短", False),
    ],
)
def test_only_a_whole_name_that_nothing_explains(sketch, interface, criterion, asks):
    sketch.amend("contracts/right.json", interface=interface, criteria=[criterion])
    assert ("ask" in frame(sketch.root, name="right").moves) == asks


def test_a_revised_contract_is_told_where_its_code_is(sketch):
    sketch.run("revise", "left", "--set", "interface=left works harder", "--reason", "too weak")
    assert "The work so far is in src/left" in sketch.data("frame", "left-v2")["text"]
    assert "The work so far" not in sketch.data("frame", "right")["text"]


def test_a_builder_is_told_the_choices_that_the_person_is_shown(sketch):
    choice = {"input": "mean([])", "chosen": "raises ValueError", "other": "gives 0"}
    sketch.amend("contracts/right.json", drafted="trusted", choices=[choice])
    assert "- mean([]): raises ValueError (turned down: gives 0)" in frame(sketch.root, name="right").text
