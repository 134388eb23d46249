"""What each kind of backlog is read as, and which of its items are known again."""

import json
import re

import pytest

from b2m.backlog.add import read_backlog
from b2m.backlog.tickets import free_name, from_backlog
from b2m.core import codec
from b2m.core.link import link
from b2m.core.record_set import RecordSet
from b2m.system.errors import Refusal


def read(content, file="todo"):
    return read_backlog((content if isinstance(content, str) else json.dumps(content)).encode(), file)


def wanted(content):
    return {item.title: item.text for item in read(content) if not item.left_out}


def added_in_turn(*backlogs, files=None):
    """The intake of the last backlog, on the map that the earlier ones made."""
    records = RecordSet()
    for backlog, file in zip(backlogs, files or ["todo"] * len(backlogs), strict=True):
        map_ = link(records)
        intake = from_backlog(map_, read(backlog, file), map_.contracts)
        records = records.having({f"contracts/{each['name']}.json": codec.encode(each) for each in intake.tickets})
    return intake


def waits(*backlogs):
    return {each["name"]: each["waits_for"] for each in added_in_turn(*backlogs).tickets}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("- [ ] A\n  one\n\n      code\n  - [ ] part\n* [ ] B\n", {"A": "one\n\n    code\n- [ ] part", "B": ""}),
        ("- [x] Old\n  - [ ] Left\n- Group\n\t- [ ] Inner\n\n1. [] Tight\n", {"Left": "", "Inner": "", "Tight": ""}),
        ("```\n- [ ] no\n```\n<!--\n- [ ] no\n-->\n- [x](link)\n- [ ] Yes\n- [ ]\n- [-] Dropped\n", {"Yes": ""}),
        ("    - [\u00a0] Pasted\r      text\r", {"Pasted": "text"}),
        ("---\ntitle: x\n---\n# Plan\n## A\none\n### More\ntwo\n## ~~B~~\n", {"A": "one\n### More\ntwo"}),
        ("# A\none\n\nB\n===\ntwo\n", {"A": "one", "B": "two"}),
        ("## To do\n### A\n## Done\n### B\n## C (done)\n", {"A": ""}),
        ("- [ ] A\n-[ ] B\n-\u00a0[ ] C\n", {"A": "", "B": "", "C": ""}),
        (
            "- [x] 1. Old\n- [-] 1.1 Left\n- [ ] 1.2 Too\n- [ ] 10. Ten\n",
            {"1.1 Left": "", "1.2 Too": "", "10. Ten": ""},
        ),
        ("- [?] Maybe\n- [✔️] Old\n- [ ] **Bold**\n- [ ]*Tight*\n", {"**Bold**": "", "*Tight*": ""}),
        ("# Plan\n## To do\n### Export\nFor Excel.\n- [ ] A\n", {"A": "Part of: Export\n\nFor Excel."}),
        ("[draft] notes\n\n- [ ] A\n", {"A": ""}),
    ],
)
def test_markdown(text, expected):
    assert wanted(text) == expected


def test_priorities_in_markdown():
    text = "- [ ] P2P sync\n- [ ] P0: A\n## Low priority\n- [ ] B\n- [ ] C (P1)\n- [ ] D\n  **Priority:** lowest\n"
    assert {item.title: item.priority for item in read(text)} == {"P2P sync": None, "A": 0, "B": 3, "C": 1, "D": 4}


def test_the_phases_of_spec_kit_wait_for_each_other():
    text = (
        "# Tasks: Shop\n## Phase 1: Setup\n- [ ] T001 Base\n"
        "## Phase 2: User Story 1 - Pay (Priority: P1)\n### Code\n- [ ] T002 [P] [US1] Card\n"
        "## Phase 3: User Story 2 - Post (Priority: P3)\n- [ ] T003 [US2] Label\n"
        "## Phase 4: Polish\n- [ ] T004 Docs\n"
    )
    assert waits(text) == {"base": [], "card": ["base"], "label": ["base"], "docs": ["base", "card", "label"]}
    assert [item.priority for item in read(text)] == [None, 1, 3, None]
    assert wanted(text)["Card"] == "Part of: Tasks: Shop > Phase 2: User Story 1 - Pay (Priority: P1) > Code"


@pytest.mark.parametrize(
    ("label", "priority"),
    [("p0", 0), ("P3-low", 3), ("priority/high", 1), ("Low priority", 3), ("urgent", 0), ("p2p", None), ("low", None)],
)
def test_labels(label, priority):
    assert read([{"number": 1, "title": "A", "body": None, "labels": [{"name": label}]}])[0].priority == priority


def test_an_issue_waits_for_one_added_earlier_but_not_for_another_repositorys():
    first = [{"number": number, "title": title} for number, title in enumerate("ABC", 1)]
    blockers = [{"number": 3, "url": "https://example.org/o/other/issues/3"}]
    later = {"number": 4, "title": "D", "url": "https://example.org/o/r/issues/4", "blockedBy": blockers}
    assert waits(first, [later | {"body": "Blocked by #1 and #2. See #3."}]) == {"d": ["a", "b"]}


def test_a_bead_waits_for_its_children_and_not_for_what_is_only_related():
    edges = [{"depends_on_id": "e", "type": "parent-child"}, {"depends_on_id": "e", "type": "related"}]
    rows = [{"id": "e", "title": "Epic"}, {"id": "e.1", "title": "Part", "dependencies": edges}, {"_type": "memory"}]
    assert waits("\n".join(map(json.dumps, rows))) == {"epic": ["part"], "part": []}


def bead(id, *edges, **fields):
    return {"id": id, "title": id, "dependencies": [{"type": a, "depends_on_id": b} for a, b in edges]} | fields


def test_an_epic_that_is_blocked_by_its_children_makes_no_cycle():
    children = [bead(id, ("parent-child", "e")) for id in "ab"]
    assert waits([bead("e", ("blocks", "a"), ("blocks", "b")), *children]) == {"e": ["a", "b"], "a": [], "b": []}


def test_what_waits_for_deferred_work_is_left_out_with_it():
    later = [bead("a", status="deferred"), bead("b", ("parent-child", "a")), bead("c", ("blocks", "b"))]
    assert waits([*later, bead("d", ("blocks", "c")), bead("e")]) == {"e": []}
    tasks = [{"id": 1, "title": "A", "status": "deferred"}, {"id": 2, "title": "B", "dependencies": [1]}]
    assert wanted({"tasks": tasks}) == {}


def test_a_parent_comes_first_if_a_subtask_depends_on_it(tmp_path):
    for id, more in (("1", ""), ("1.10", "parent_task_id: task-1\ndependencies: [task-1]\n")):
        (tmp_path / f"task-{id}.md").write_text(f"---\nid: task-{id}\ntitle: 2024\nstatus: To Do\n{more}---\n")
    assert {item.key: item.needs for item in read_backlog(tmp_path, "tasks")} == {"1": (), "1.10": ("1",)}


def test_task_master_gives_one_tag_with_subtasks_as_text():
    tasks = [{"id": 1, "title": "A", "details": "How", "subtasks": [{"id": 1, "title": "Step", "status": "done"}]}]
    expected = {"A": "Details:\nHow\n\nSubtask 1 (done): Step"}
    assert wanted({"tasks": tasks}) == expected
    assert wanted({"copy": {"tasks": [{"id": 1, "title": "B"}]}, "master": {"tasks": tasks}}) == expected


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("- [ ] Café".encode("cp1252"), "UTF-8"),
        (b'{"id": "a", "title": "A"}\n{"id": "b",}\n', "trailing comma .line 2"),
        (b"- [ ] A\n<<<<<<< HEAD\n", "conflict markers at line 2"),
        (b"```\n- [ ] A\n```\n", "code block"),
        (b"12\tOPEN\tA title\n", "no checklist"),
        (b'{"tasks": [{"id": 1, "title": "A", "priority": "soon"}]}', 'task 1 has the priority "soon"'),
        (b"---\nid: task-1\ntitle: A: b\nstatus: To Do\n---\n- [ ] C\n", "wrong YAML in its front matter"),
        (b"[]", "empty list"),
        (b'[{"number": 1, "title": " "}]', "not blank.*title"),
        (b'```json\n[{"number": 1, "title": "A"}]\n```\n', "before its JSON, which starts at line 2"),
        (b'// exported\n\n{"id": "a", "title": "A"}', "before its JSON, which starts at line 3"),
        (b'[{"title": "A"}]', "number"),
        (b'{"a": {"tasks": [1]}, "b": {"tasks": [1]}}', "several tags: a, b"),
        (b'{"id": "a", "title": "A", "priority": 9}', "entry 1 .*priority"),
    ],
)
def test_a_refusal_names_the_cause(data, cause):
    with pytest.raises(Refusal, match=cause):
        read_backlog(data, "todo")


@pytest.mark.parametrize(
    ("before", "after", "new", "warnings"),
    [
        ("- [ ] Export to CSV", "- [ ] export to  CSV\n  More.", [], 0),
        ("- [ ] Exprot to CSV", "- [ ] Export to CSV", [], 1),
        ("- [ ] Export\n  One row per line.", "- [ ] Download\n  One row per line.", [], 1),
        ("- [ ] Export to CSV", "- [ ] Export to JSON", ["export-to-json"], 0),
        ("- [ ] Export to CSV", "- [x] Export to CSV\n- [ ] Export to TSV", ["export-to-tsv"], 0),
        ("- [ ] Support Python 3.12", "- [ ] Support Python 3.13", ["support-python-3-13"], 0),
        ("- [ ] Release 1.0", "- [ ] Release 1.1", ["release-1-1"], 0),
        ("- [ ] Export to CSV", "- [ ] Export to CSV (#12)", [], 1),
        ("- [ ] Wait 30 s\n  The server is slow.", "- [ ] Wait 60 s\n  The server is slow.", [], 1),
        ("- [ ] Step 1: Export to CSV", "- [ ] Step 1: Plan\n- [ ] Step 2: Export to CSV", ["step-1-plan"], 1),
        ("- [ ] 3.1 Add a login page", "- [ ] 3.2 Add a login page", [], 1),
        ("- [ ] Test", "- [ ] Test\n- [ ] Test", ["test-2"], 0),
        ("- [ ] T001 A\n- [ ] T002 B", "- [ ] T001 New\n- [ ] T002 A\n- [ ] T003 B", ["new"], 0),
        ([{"number": 1, "title": "Bump"}], [{"number": 2, "title": "Bump"}], ["bump-2"], 0),
    ],
)
def test_what_is_new_the_second_time(before, after, new, warnings):
    intake = added_in_turn(before, after)
    assert ([each["name"] for each in intake.tickets], len(intake.warnings)) == (new, warnings)
    assert added_in_turn(before, after, after).tickets == []


@pytest.mark.parametrize(
    ("needs", "dropped"),
    [("Read, then write", []), ("Old, Sort", []), ("Srot", ["Srot"]), ("Sort, Shuffle", ["Shuffle"])],
)
def test_a_dependency_that_names_nothing_is_dropped_aloud(needs, dropped):
    intake = added_in_turn(f"- [ ] Read, then write\n- [x] Old\n- [ ] Sort\n- [ ] Mail\n  Depends on: {needs}")
    assert re.findall(r'"Mail" on "(.*?)"', "".join(intake.warnings)) == dropped


def test_a_backlog_that_moved_adds_nothing():
    assert added_in_turn("- [ ] A", "- [ ] A", files=["todo", "-"]).tickets == []
    assert added_in_turn("- [ ] A", "## Export\n- [ ] A", files=["todo", "-"]).tickets == []


@pytest.mark.parametrize(
    ("title", "name"),
    [
        ("Reject negative quantities in the shopping cart total", "reject-negative-quantities"),
        ("Export orders to CSV, quoting every single field properly", "export-orders-to-csv"),
        ("Crash when parsing very long nested block comments", "crash-when-parsing-very-long-nested-block-comments"),
    ],
)
def test_a_name_ends_with_a_phrase(title, name):
    assert free_name(title, set()) == name


def test_names():
    titles = ["Don't crash on `../x`!", "🚀", "word " * 20, "x" * 99]
    names = ["dont-crash-on-x", "ticket-2", "-".join(["word"] * 8), "x" * 40]
    assert [free_name(title, {"ticket"}) for title in titles] == names


def test_a_title_in_another_script_is_romanised():
    names = {"CSVのエラー": "csv-no-era", "Разбор дат": "razbor-dat", "Größe 修复": "grosse-xiufu"}
    assert {title: free_name(title, set()) for title in names} == names
