"""`--set` reads a value as the type of its field says."""

import pytest

from b2m.core.revision import parse_assignments


@pytest.mark.parametrize("name", ["name", "title", "interface", "acceptance", "nl_description", "env"])
def test_text_is_taken_as_it_is(name):
    assert parse_assignments([f"{name}=null"]) == {name: "null"}


@pytest.mark.parametrize("name", ["serves", "workdir", "holdout", "backlog_item"])
def test_optional_text_can_be_unset(name):
    assert parse_assignments([f"{name}=3"]) == {name: "3"}
    assert parse_assignments([f"{name}=null"]) == {name: None}


def test_all_else_is_json():
    given = ["timeout=3", 'gate=["a"]', "chore=true", "inputs=null", 'drafted="trusted"']
    assert parse_assignments(given) == {
        "timeout": 3,
        "gate": ["a"],
        "chore": True,
        "inputs": None,
        "drafted": "trusted",
    }
