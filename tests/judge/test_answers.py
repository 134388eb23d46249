"""What counts as one JSON object, bare or fenced."""

import pytest

from b2m.judge.models import json_object


@pytest.mark.parametrize(
    "form", ["%s", "```%s```", "```json\r\n%s\r\n```\r\n", "``` json\n%s\n```", "~~~json\n%s\n~~~"]
)
def test_any_markdown_fence_will_do(form):
    assert json_object(form % '{"a": 1}') == {"a": 1}


@pytest.mark.parametrize("text", ["```\n{}\n~~~", "```\n{}", "```\n{}\n```\n```\n{}\n```", "```\nSure {}\n```", "```"])
def test_a_fence_holds_the_object_and_nothing_else(text):
    assert json_object(text) is None


@pytest.mark.parametrize(
    "form",
    ["<think>\n```\n{}\n```\n</think>%s", "<think></think>So:\n```json\n%s\n```", "It sets {x}.\n````\n%s\n````"],
)
def test_thoughts_and_a_preamble_are_passed_over(form):
    assert json_object(form % '{"a": "```"}') == {"a": "```"}


@pytest.mark.parametrize(
    "text",
    ["<think>{}", "Sure: {}", '{"a": 1} or\n```\n{}\n```', "```\n{}\n```\nBut no.", "<think></think>{}</think>{}"],
)
def test_what_could_be_read_two_ways_is_no_answer(text):
    assert json_object(text) is None
