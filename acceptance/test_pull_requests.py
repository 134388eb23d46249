"""`b2m pr`: each Done ticket of a run's branch gets a branch of its own, with one commit that passes by itself."""

import json

import pytest

SOLVE = "mkdir -p src; echo good >> src/$B2M_CONTRACT"
A, B, C = (f"b2m-pr/{name}" for name in "abc")


def tickets(box, **fields):
    """Each is built after the one before."""
    for place, (name, own) in enumerate(fields.items()):
        box.contract(name, **{"acceptance": f"grep -qx good src/{name}", "serves": None, "priority": place} | own)
    box.commit()


def night(box, agent=SOLVE):
    return box.data("run", "--onto", "night", "-j", 1, "--agent", agent)


def bases(box, *names, **options):
    return {each["ticket"]: each["base"] for each in box.data("pr", "--dry-run", *names, **options)["pulls"]}


def test_each_ticket_gets_one_commit_with_only_its_work_and_a_second_call_changes_nothing(box):
    tickets(box, a={"backlog_item": "github#12", "nl_description": "Ask @boss. Fixes #3"}, b={})
    night(box, f"{SOLVE}; b2m submit $B2M_CONTRACT --subject \"feat: add $B2M_CONTRACT\" --notes 'Why'")
    assert bases(box) == {"a": "main", "b": "main"}
    assert box.git("log", "--format=%B", f"main..{B}") == "feat: add b\n\nWhy\n\nB2M-Contract: b"
    assert {path.split("/")[1] for path in box.git("diff", "--name-only", "main", B).split()} == {"b"}
    box.put("README", "The main branch moves on.\n")
    box.commit()
    before = box.git("for-each-ref")
    assert box.data("pr", "--dry-run")["changed"] == []
    assert box.git("for-each-ref") == before
    text = box.says("status", "--markdown", "a")
    assert all(words in text for words in ("Closes #12", "Ask @", "Checked", "Not checked", "Cost"))
    assert not any(words in text for words in ("@boss", "Fixes #3", "The b"))
    box.git("switch", "--quiet", B)
    assert box.data("check")["closed"] == ["b"]


@pytest.mark.parametrize(
    ("needs", "work"),
    [
        ({"waits_for": ["a"]}, SOLVE),
        ({"acceptance": "grep -qx good src/c && test -f src/a"}, SOLVE),
        ({}, f"{SOLVE}; [ $B2M_CONTRACT = b ] || echo $B2M_CONTRACT >> list"),
    ],
    ids=["by the map", "to pass", "to apply"],
)
def test_a_ticket_is_stacked_on_just_the_one_that_it_needs(box, needs, work):
    tickets(box, a={}, b={}, c=needs)
    night(box, work)
    assert bases(box, "c") == {"a": "main", "c": A}
    assert box.git("rev-parse", f"{C}^") == box.git("rev-parse", A)
    box.git("merge", "--squash", A)
    box.commit()
    assert bases(box) == {"b": "main", "c": "main"}
    assert box.git("rev-parse", f"{C}^") == box.git("rev-parse", "main")


def test_two_that_one_needs_are_stacked_in_a_line(box):
    tickets(box, a={}, b={}, c={"waits_for": ["a", "b"]})
    night(box)
    assert bases(box) == {"a": "main", "b": A, "c": B}


@pytest.mark.parametrize("how", [("merge", "--no-ff", "--no-commit"), ("merge", "--squash"), ("cherry-pick", "-n")])
def test_after_any_kind_of_merge_the_ticket_is_neither_built_nor_offered_again(box, how):
    tickets(box, a={}, b={})
    night(box)
    bases(box)
    box.git(*how, B)
    box.commit()
    box.put("src/b", "good\nand polished\n")
    tickets(box, c={})
    assert list(night(box)["usage_by_contract"]) == ["c"]
    assert box.git("show", "night:src/b") == "good\nand polished"
    assert bases(box) == {"a": "main", "c": "main"}
    box.git("merge", "--no-edit", C)
    box.git("merge", "--no-edit", A)
    assert bases(box) == {}
    assert set(box.data("verify")["status"].values()) == {"done"}


def test_rework_renews_the_branch_unless_a_person_has_committed_there(box):
    tickets(box, a={}, b={})
    night(box)
    bases(box)
    box.git("switch", "--quiet", B)
    box.put("mine")
    box.commit()
    mine = box.git("rev-parse", B)
    box.git("switch", "--quiet", "night")
    for name in "ab":
        box.run("tell", name, "Say it twice")
    box.commit()
    box.git("switch", "--quiet", "main")
    night(box)
    [error] = box.data("pr", "--dry-run", exits=1)["errors"]
    assert B in error
    assert box.git("rev-parse", B) == mine
    assert (box.git("show", f"{A}:src/a"), box.git("rev-list", "--count", f"main..{A}")) == ("good\ngood", "1")


def test_a_ticket_that_was_added_and_stated_on_the_runs_branch_comes_whole(box):
    tickets(box, a={})
    box.branch("night")
    box.put("issues.json", json.dumps([{"number": 7, "title": "b", "body": ""}, {"number": 8, "title": "c"}]))
    box.run("add", "--from", "issues.json")
    (box.root / "issues.json").unlink()
    box.commit()
    box.git("switch", "--quiet", "main")
    state = (
        "mkdir -p acceptance; echo grep -qx good src/$B2M_CONTRACT > acceptance/$B2M_CONTRACT.sh; "
        'sed -i "s/TODO: state/It does/; s|\\"false\\"|\\"sh acceptance/$B2M_CONTRACT.sh\\"|" '
        "contracts/$B2M_CONTRACT.json"
    )
    agent = f'if [ "$B2M_TURN" = draft ]; then {state}; else {SOLVE}; fi'
    box.run("run", "--onto", "night", "--trust-drafts", "--agent", agent)
    assert bases(box, "b") == {"b": "main"}
    files = box.git("diff", "--name-only", "main", B).split()
    assert [path for path in files if not path.startswith("impl/b/")] == [
        "acceptance/b.sh",
        "contracts/b.json",
        "src/b",
    ]
    assert box.git("log", "--format=%s", f"main..{B}") == "b"


def test_work_that_cannot_pass_without_a_persons_commit_gets_no_branch(box):
    tickets(box, a={"acceptance": "grep -qx good src/a && test -f helper"}, b={})
    box.branch("night")
    box.put("helper")
    box.commit()
    box.git("switch", "--quiet", "main")
    night(box)
    report = box.data("pr", "--dry-run", exits=1)
    assert [each["ticket"] for each in report["pulls"]] == ["b"]
    assert "helper" in report["warnings"][0]
    assert '"a"' in report["errors"][0]
    assert not box.git("branch", "--list", A)
