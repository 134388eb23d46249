"""`b2m law`: laws that hold when they are added, and bounds that only tighten."""

import pytest

INDEX = "laws/laws.md"


def add(box, *options, id="size", check="cat level", statement="Stay small", exits=0):
    return box.data(
        "law", "add", id, "--dimension", "d", "--statement", statement, "--check", check, *options, exits=exits
    )


def test_a_law_that_holds_is_written_listed_and_enforced(sketch):
    add(sketch, check="test ! -e junk")
    law = {"id": "size", "dimension": "d", "statement": "Stay small", "check": "test ! -e junk"}
    assert sketch.record("laws/size.json") == law
    assert "Stay small" in sketch.says("law", "list")
    sketch.put("junk")
    assert sketch.data("verify", exits=1)["laws"]["size"]["ok"] is False


@pytest.mark.parametrize(
    ("options", "law"),
    [
        pytest.param([], {"check": "false"}, id="violated today"),
        pytest.param(["--ratchet", "at_most"], {"check": "echo 3; false"}, id="a failing measure"),
        pytest.param(["--ratchet", "at_most"], {"check": "echo 3; echo files"}, id="no number last"),
        pytest.param(["--ratchet", "at_least"], {"check": "echo nan"}, id="not finite"),
        pytest.param(["--ratchet", "at_most", "--slack", "inf"], {"check": "echo 0"}, id="endless slack"),
        pytest.param(["--slack", "5"], {"check": "echo 3"}, id="slack without a bound"),
        pytest.param([], {"check": "true", "id": "Taken"}, id="a taken id"),
        pytest.param([], {"check": "true", "id": "../out"}, id="a path for an id"),
    ],
)
def test_a_refused_law_writes_nothing(sketch, options, law):
    sketch.law("taken", "true")
    before = sketch.files()
    assert add(sketch, *options, **law, exits=1)["errors"]
    assert sketch.files() == before


@pytest.mark.parametrize(
    ("side", "level", "slack", "bound"),
    [("at_most", 0, 0, 0), ("at_most", 10, 10, 11), ("at_least", 80.5, 10, 72.45), ("at_most", -10, 10, -9)],
)
def test_a_ratchet_starts_at_todays_level_with_room_for_its_slack(sketch, side, level, slack, bound):
    add(sketch, "--ratchet", side, "--slack", slack, check=f"echo counting; echo {level}; echo 99 >&2")
    assert sketch.record("laws/size.json")[side] == bound


@pytest.mark.parametrize(
    ("bound", "level", "holds"), [({"at_most": 0}, 0, True), ({"at_most": 0}, 1, False), ({"at_least": 5}, 4.9, False)]
)
def test_verify_holds_a_level_to_its_bound(sketch, bound, level, holds):
    sketch.law("size", f"echo {level}", **bound)
    assert sketch.data("verify", exits=int(not holds))["laws"]["size"] == {"ok": holds, "value": level}


def test_tightening_moves_every_bound_less_slack_never_loosens_and_needs_no_amendment(sketch):
    sketch.law("fewer", "echo 50", at_most=100, slack=10, owner="me")
    sketch.law("more", "echo 90", at_least=80)
    sketch.law("within-slack", "echo 99", at_most=100, slack=10)
    sketch.law("plain", sketch.tally("plain"))
    sketch.commit()
    before = {id: sketch.record(f"laws/{id}.json") for id in ("fewer", "more", "within-slack", "plain")}
    sketch.run("law", "tighten")
    before["fewer"]["at_most"], before["more"]["at_least"] = 55, 90
    assert {id: sketch.record(f"laws/{id}.json") for id in before} == before
    assert "55" in sketch.get(INDEX)
    sketch.run("check-immutability")


def test_tightening_one_law_leaves_the_others(sketch):
    for id in ("one", "other"):
        sketch.law(id, "echo 1", at_most=9)
    sketch.run("law", "tighten", "one")
    assert [sketch.record(f"laws/{id}.json")["at_most"] for id in ("one", "other")] == [1, 9]


@pytest.mark.parametrize("id", [[], ["worse"], ["plain"], ["unknown"]], ids=str)
def test_a_refused_tightening_writes_nothing(sketch, id):
    sketch.law("better", "echo 1", at_most=9)
    sketch.law("worse", "echo 10", at_most=9)
    sketch.law("plain", "true")
    before = sketch.files()
    assert sketch.data("law", "tighten", *id, exits=1)["errors"]
    assert sketch.files() == before


def test_the_index_lists_each_law_once_as_text_and_keeps_the_prose_around_it(sketch):
    sketch.put(INDEX, "# Our rules\n\nBefore.\n")
    add(sketch, id="first-law", check="true", statement="a | b\n<script> <!-- b2m:laws:end -->")
    sketch.put(INDEX, sketch.get(INDEX) + "\nAfter.\n")
    add(sketch, id="second-law", check="true")
    page = sketch.get(INDEX)
    assert page.startswith("# Our rules\n\nBefore.\n")
    assert page.endswith("\nAfter.\n")
    assert [page.count(text) for text in ("first-law", "second-law", "<script>", "a | b")] == [1, 1, 0, 0]
