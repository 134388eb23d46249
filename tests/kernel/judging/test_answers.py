"""What counts as one JSON object, bare or fenced."""

import pytest

from b2m.kernel.judging.answers import json_object


@pytest.mark.parametrize(
    "form", ["%s", "```%s```", "```json\r\n%s\r\n```\r\n", "``` json\n%s\n```", "~~~json\n%s\n~~~"]
)
def test_any_markdown_fence_will_do(form):
    assert json_object(form % '{"a": 1}') == {"a": 1}


@pytest.mark.parametrize("text", ["```\n{}\n~~~", "```\n{}", "```\n{}\n```\n```\n{}\n```", "```\nSure {}\n```", "```"])
def test_a_fence_holds_the_object_and_nothing_else(text):
    assert json_object(text) is None
