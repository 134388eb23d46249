"""A drafted ticket's tests wait among the records. Until they are unpacked, its gate can pass with no work at all."""

import json

import pytest

OLD, DRAFTED = "true\n", "test -e work\n"


@pytest.fixture
def ticket(box):
    box.put("tests/all.sh", OLD)
    box.contract("a", "sh tests/all.sh", serves=None)
    box.put("impl/a/waiting-tests.json", json.dumps({"files": {"tests/all.sh": [f" {OLD}", f"+{DRAFTED}"]}}))
    box.put("races/a.md", "Prefer the shorter.\n")
    box.commit()
    return box


def test_a_rival_must_pass_them_as_they_were_drafted(ticket):
    rivals = {
        "honest": {"work": "", "tests/all.sh": OLD + DRAFTED},
        "idle": {"other": ""},
        "weakening": {"tests/all.sh": f"{OLD}test -e work || true\n"},
    }
    for name, files in rivals.items():
        ticket.branch(name)
        for path, text in files.items():
            ticket.put(path, text)
        ticket.commit()
        ticket.git("switch", "--quiet", "main")
    report = ticket.data("race", "a", *rivals, "--model-command", "false")
    assert report["ranking"] == [["honest"]]
    assert [out["reason"].partition("\n")[0] for out in report["out"]] == ["It fails the gate."] * 2


def test_a_split_is_published_only_with_them(ticket):
    part = {"title": "A part", "interface": "It is built", "acceptance": "false", "criteria": ["It is plain"]}
    draft = ticket.home / "draft.json"
    draft.write_text(json.dumps({"children": [part | {"name": name} for name in ("one", "two")]}))
    assert "b2m unpack a" in ticket.says("plan", "a", "--apply", "--file", draft, exits=1)
    ticket.run("unpack", "a")
    assert ticket.data("plan", "a", "--apply", "--file", draft)["key"]
    assert ticket.get("tests/all.sh") == OLD + DRAFTED


def test_a_frame_shows_them_among_the_lines_around_them(ticket):
    assert f" {OLD}+{DRAFTED}" in ticket.data("frame", "a")["text"]
