"""Backlogs as Backlog.md, Kiro, beads and Task Master write them."""

import json

import pytest

from sandbox import half_built

TASK = """---
id: {id}
title: >-
  {title}
status: {status}
assignee: @someone
{more}
---

## Description

<!-- SECTION:DESCRIPTION:BEGIN -->
Customers want paper.
<!-- SECTION:DESCRIPTION:END -->

## Acceptance Criteria
<!-- AC:BEGIN -->
- [ ] #1 The total is last
- [x] #2 It fits the roll
<!-- AC:END -->
"""


@pytest.fixture
def project(box):
    return half_built(box)


def task(box, id, title, status="To Do", more="labels: []"):
    return box.put(f"backlog/tasks/{id.lower()} - x.md", TASK.format(id=id, title=title, status=status, more=more))


def add(box, *arguments):
    """The new tickets by name, and why each other item was skipped."""
    report = box.data("add", "--from", *arguments)
    tickets = {name: box.record(f"contracts/{name}.json") for name in report["added"]}
    return tickets, {each["title"]: each["why"] for each in report["skipped"]}


def waits(tickets):
    return {name: each.get("waits_for", []) for name, each in tickets.items()}


def test_a_task_file_is_one_ticket_and_a_folder_of_them_a_backlog(project):
    [receipt] = add(project, task(project, "TILL-1", "Receipt", more="priority: high"))[0].values()
    assert (receipt["title"], receipt["priority"]) == ("Receipt", 1)
    assert "Customers want paper.\n\n## Acceptance Criteria\n- [ ] #1 The total is last" in receipt["nl_description"]
    task(project, "TILL-2", "Refunds")
    task(project, "TILL-2.01", "Cash", "Offen", "parent_task_id: task-2\ndependencies:\n  - task-001")
    task(project, "TILL-3", "Old", "Erledigt")
    project.put("backlog/config.yml", 'statuses: ["Offen", "Erledigt"]\n')
    project.put("backlog/tasks/readme.md", "# Tasks\n\n- [ ] Not one\n")
    tickets, skipped = add(project, "backlog")
    assert waits(tickets) == {"refunds": ["cash"], "cash": ["receipt"]}
    assert set(skipped) == {"Receipt", "Old", "readme.md"}
    assert add(project, "backlog/tasks")[0] == {}
    assert "no task file" in project.says("add", "--from", "src", exits=1)


def test_kiros_task_in_progress_is_work_and_has_its_unindented_subtasks(project):
    plan = "- [x] 1. Sum\n- [-] 2. Print\n- [x] 2.1 Head\n- [ ] 2.2 Total\n  - Last\n- [ ]* 3. Polish\n"
    tickets, skipped = add(project, project.put("tasks.md", f"# Implementation Plan\n\n{plan}"))
    assert {each["title"]: each["nl_description"] for each in tickets.values()} == {
        "2. Print": "- [x] 2.1 Head\n- [ ] 2.2 Total\n  - Last"
    }
    assert skipped == {"1. Sum": "it is finished", "3. Polish": "it is optional"}


def test_an_item_has_its_headings_and_the_priority_under_them(project):
    tickets, _ = add(project, project.put("TODO.md", "# Plan\n## Export\n**Priority**: High\n\n- [ ] Test it\n"))
    assert tickets["test-it"]["priority"] == 1
    assert tickets["test-it"]["nl_description"].startswith("Part of: Export")
    project.put("TODO.md", "# Plan\n## Export\n**Priority**: High\n\n- [ ] Quote commas\n")
    assert list(add(project, "TODO.md")[0]) == ["quote-commas"]


def test_beads_wait_as_in_beads_and_only_work_is_added(project):
    def bead(id, *edges, **fields):
        links = [{"depends_on_id": other, "type": type} for type, other in edges]
        return json.dumps({"id": id, "title": id, "status": "open", "dependencies": links} | fields)

    beads = [
        bead("schema"),
        bead("epic", ("blocks", "schema"), issue_type="epic"),
        bead("part", ("parent-child", "epic")),
        bead("approval", issue_type="gate"),
        bead("release", ("blocks", "approval")),
        bead("patrol", issue_type="molecule"),
        bead("note", pinned=True),
    ]
    tickets, skipped = add(project, project.put("issues.jsonl", "\n".join(beads)))
    assert waits(tickets) == {"schema": [], "epic": ["schema", "part"], "part": ["schema"]}
    assert set(skipped) == {"approval", "release", "patrol", "note"}


def test_task_masters_review_is_finished_and_a_tag_is_chosen_by_name(project):
    master = [{"id": 1, "title": "Cards", "status": "review"}, {"id": 2, "title": "Cash", "dependencies": [1]}]
    project.put("tasks.json", {"master": {"tasks": master}, "on-paper": {"tasks": [{"id": 1, "title": "Print"}]}})
    tickets, skipped = add(project, "tasks.json")
    assert waits(tickets) == {"cash": []}
    assert "--tag on-paper" in skipped["Print"]
    assert list(add(project, "tasks.json", "--tag", "on-paper")[0]) == ["print"]
    assert "master, on-paper" in project.says("add", "--from", "tasks.json", "--tag", "paper", exits=1)
