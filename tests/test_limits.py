"""Input past a limit of `docs/limits.md` is refused before anything is run or written."""

import pytest

import b2m

CONTRACT = ["--title", "Long", "--interface", "It works", "--acceptance", "touch ran", "--root"]
RATCHET = ["--dimension", "size", "--statement", "Be small", "--check", "touch ran; echo 1", "--ratchet", "at_most"]


@pytest.mark.parametrize(
    ("arguments", "exits", "limit"),
    [
        (["publish", "a" * 201, *CONTRACT], 1, "200"),
        (["publish", "--file", "big.json"], 1, "1 MB"),
        (["search", "word " * 25 + " ".join(map(str, range(50)))], 1, "50"),
        (["verify", "-j", 201], 1, "200"),
        (["judge", "judged", "--votes", 26], 1, "25"),
        (["judge", "judged", "--min-score", "nan"], 1, "0 to 1"),
        (["audit", "--repeat", 1001], 2, "1000"),
        (["run", "-j", 257], 2, "256"),
        (["run", "--agent", "touch ran", "--agent-timeout", "nan"], 2, "finite"),
        (["run", "--agent", "touch ran", "--agent-timeout", "inf"], 2, "finite"),
        (["law", "add", "a", *RATCHET, "--slack", "nan"], 1, "finite"),
        (["law", "add", "a", *RATCHET, "--slack", "1e999"], 1, "finite"),
        (["law", "add", "a", *RATCHET, "--slack", "-1"], 1, "slack"),
        (["publish", "a", *CONTRACT, "--set", "timeout=NaN"], 1, "finite"),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else None,
)
def test_an_argument(box, arguments, exits, limit):
    box.solved("judged", "touch ran", criteria=["Is good"])
    box.put("big.json", {"name": "big", "interface": "x" * 1_000_000, "acceptance": "touch ran"})
    before = box.files()
    assert limit in box.says(*arguments, exits=exits)
    assert box.files() == before


def test_the_log_is_not_made_too_long_to_read(sketch, monkeypatch):
    monkeypatch.setattr("b2m.verbs.writing.MAX_LOG_BYTES", 10)
    with pytest.raises(b2m.Refusal, match="the limit"):
        b2m.deprecate(sketch.root, name="left", reason="unwanted")
    assert "laws/deprecations.log" not in sketch.files()


@pytest.mark.parametrize("number", ["nan", "inf", "-inf"])
@pytest.mark.parametrize("setting", ["timeout", "model.timeout", "model.max_in_flight", "judge.min_score"])
def test_a_setting_must_be_finite(box, setting, number):
    box.contract("top", serves=None)
    box.put("b2m.toml", f"{setting} = {number}\n")
    error = b2m.verify(box.root, structural=True).errors[0]
    assert error.startswith("b2m.toml: ")
    assert setting in error
