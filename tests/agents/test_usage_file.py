"""What a command may leave at $B2M_USAGE."""

import os

import pytest

from b2m.agents.usage import Spent, read


@pytest.mark.parametrize(
    "content",
    [
        b'\xef\xbb\xbf{\r\n  "cost_usd": 0.3,\r\n  "input_tokens": 5,\r\n  "model": "m"\r\n}\r\n',
        b'{"cost_usd": 0.1, "input_tokens": 5}\n{"cost_usd": 0.2, "output_tokens": null}\n',
    ],
)
def test_its_objects_are_added_up(tmp_path, content):
    (tmp_path / "usage").write_bytes(content)
    assert read(tmp_path / "usage") == Spent(input_tokens=5, cost_usd=0.3)


@pytest.mark.parametrize("content", [b'{"cost_usd": -1}', b'{"cost_usd": NaN}', b'{"cost_usd": "1"}', b"{", b"\xff"])
def test_anything_else_is_refused(tmp_path, content):
    (tmp_path / "usage").write_bytes(content)
    with pytest.raises(ValueError, match=r"Expected|JSON|truncated"):
        read(tmp_path / "usage")


def test_a_pipe_is_not_waited_on(tmp_path):
    os.mkfifo(tmp_path / "usage")
    assert read(tmp_path / "usage") == read(tmp_path / "missing") == Spent()
