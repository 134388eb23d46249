import pytest
from msgspec import structs

from b2m.backlog.review import Held
from b2m.core.project import Project
from b2m.forge import steps
from b2m.forge.github import MAX_BODY
from b2m.forge.threads import Comment, Thread

DRAFT = Held(
    contract="greet", kind="draft", title="", reason="Read it", findings=(), branch="b", commit="c1", onto="o", diff=""
)


@pytest.fixture
def map_(box):
    box.contract("greet", serves=None, backlog_item="github#1")
    return Project.open(box.root).map


def comment(body, time):
    return Comment(time, f"url-{time}", None, str(time), str(time), body)


def shown(map_, held):
    return steps.note(map_, steps.tickets(map_, [held])[1], Thread(None, []), 3, True).body


@pytest.mark.parametrize(
    ("held", "text", "time", "objections"),
    [
        (DRAFT, "/b2m accept", 6, [None]),
        (DRAFT, "/b2m reject Too\nweak", 6, ["Too\nweak"]),
        (DRAFT, "/b2m accept if you add a test", 6, []),
        (DRAFT, "/b2m accept", 5, []),
        (structs.replace(DRAFT, commit="c2"), "/b2m accept", 6, []),
        (structs.replace(DRAFT, reason="It also deletes a test"), "/b2m accept", 6, []),
    ],
)
def test_a_verdict_is_on_the_work_that_was_shown_before_it(map_, held, text, time, objections):
    thread = Thread(comment(shown(map_, DRAFT), 5), [comment(text, time)])
    due = steps.steps(map_, steps.tickets(map_, [held])[1], thread, 3)
    assert [each.objection for each in due] == objections


def test_a_comment_fits_and_has_no_held_out_test(map_):
    long = "`" * 100_000
    held = structs.replace(DRAFT, reason=long, read_back=long, gate={"a": long}, held_out={"b": "private case"})
    assert len(shown(map_, held)) < MAX_BODY
    assert "private case" not in shown(map_, structs.replace(held, gate={}))


def test_an_issue_waits_for_the_open_ones_that_are_no_tickets():
    needs = {1: [2], 2: [7, 8], 3: [9], 4: [3], 5: [6], 6: [5]}
    assert steps.in_order(needs, taken=[7], is_open=lambda number: number != 8) == [2, 1]


def test_an_agent_cannot_claim_an_issue(box):
    box.contract("mine", serves=None, backlog_item="github#2", stated_by="agent")
    assert steps.tickets(Project.open(box.root).map, []) == {}


def test_a_comment_is_renewed_when_its_note_has_become_shorter():
    note = steps.Note("The work is there.")
    assert note.is_shown_by(comment(f"{note.body}\r\n\r\nThat had no effect.", 1))
    assert not note.is_shown_by(comment(f"{note.body} It was sent back too often.", 1))
