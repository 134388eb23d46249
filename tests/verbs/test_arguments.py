"""Arguments as people and scripts really write them."""

import pytest

import b2m


@pytest.mark.parametrize("arguments", [["land"], ["run", "--agent", "true"]], ids=["land", "run"])
def test_an_empty_onto_is_not_the_main_branch(sketch, arguments):
    sketch.branch("work")
    sketch.put("news")
    sketch.commit()
    before = sketch.git("rev-parse", "main")
    assert "cannot name a branch" in sketch.says(*arguments, "--onto", "", exits=1)
    assert sketch.git("rev-parse", "main") == before


@pytest.mark.parametrize("text", ['"csv parser"', "parser?", "(parser),", "`parser`", "«parser»", "C++", "?!"])
def test_a_search_looks_past_the_punctuation_around_a_word(sketch, text):
    sketch.contract("found", interface="A CSV parser for C++ files. Why ?!")
    assert [match["name"] for match in sketch.data("search", text)["contracts"]] == ["found"]


def test_a_revision_warns_of_a_gate_file_that_is_yet_to_be_written(sketch):
    changes = {"acceptance": "sh acceptance/new.sh"}
    [warning] = b2m.revise(sketch.root, name="left", reason="more", changes=changes).warnings
    assert "acceptance/new.sh" in warning
