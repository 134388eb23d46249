"""`b2m frame`: the text that heads every prompt about a contract."""

import re
import shutil

import pytest

HEADINGS = ["Constraints", "Context", "Objectives", "Action"]


def sections(text):
    _, *parts = re.split(r"^## (Constraints|Context|Objectives|Action)$", text, flags=re.MULTILINE)
    assert parts[::2] == HEADINGS
    return dict(zip(parts[::2], parts[1::2], strict=True))


def framed(box, name, *arguments):
    report = box.data("frame", name, *arguments)
    return sections(report["text"]), set(report["moves"])


def crowd(box):
    """Give `right` far more context than a small budget holds."""
    box.amend("contracts/top.json", interface="The whole, in naïve détail. " * 1000)
    for number in range(30):
        box.put(f"impl/right/try-{number}/abandoned.json", {"reason": f"Idea {number} went nowhere. " * 20})


def test_each_fact_stands_under_its_heading(sketch):
    sketch.put("b2m.toml", 'protected = ["vault/"]\n')
    sketch.put("skills/SKILL.md", "Prefer short functions.\n")
    sketch.put("engine/checks/one.sh", "false\n")
    sketch.law("tidy", "true", statement="No line is too long")
    sketch.contract(
        "part",
        "sh checks/one.sh",
        title="A spare part",
        interface="It turns smoothly",
        nl_description="Wanted for the winter",
        criteria=["It makes no noise"],
        gate=["engine/checks/"],
        workdir="engine",
        skills=["skills/SKILL.md"],
    )
    sketch.put("impl/part/try/abandoned.json", {"reason": "Wood was too soft"})
    expected = {
        "Constraints": ["sh checks/one.sh", "engine/checks/", "No line is too long", "vault/", "skills/SKILL.md"],
        "Context": ["top works", "Wood was too soft"],
        "Objectives": ["A spare part", "It turns smoothly", "Wanted for the winter", "It makes no noise"],
    }
    found, _ = framed(sketch, "part")
    assert [fact for heading, facts in expected.items() for fact in facts if fact not in found[heading]] == []


def test_a_parent_is_shown_the_interfaces_that_it_builds_on(sketch):
    context = framed(sketch, "top")[0]["Context"]
    assert "left works" in context
    assert "right works" in context


def test_a_reopened_contract_is_shown_the_successor_of_its_import(sketch):
    sketch.contract("left-v2", interface="It leans further")
    sketch.put("laws/deprecations.log", "left superseded-by:left-v2 too upright\n")
    context = framed(sketch, "top")[0]["Context"]
    assert "left-v2" in context
    assert "It leans further" in context


def test_the_same_state_gives_the_same_bytes_anywhere(sketch):
    crowd(sketch)
    copy = sketch.elsewhere(shutil.copytree(sketch.root, sketch.home / "copy"))
    text = sketch.run("frame", "right", env={"PYTHONHASHSEED": "1", "COLUMNS": "40"})[0]
    assert copy.run("frame", "right", env={"PYTHONHASHSEED": "2"})[0] == text
    assert sketch.data("frame", "right")["text"].strip() == text.strip()


def test_it_runs_no_gate_and_writes_nothing(sketch):
    sketch.solved("counted", sketch.tally("runs"))
    sketch.law("counted", sketch.tally("runs"))
    before = sketch.files()
    sketch.run("frame", "counted")
    assert (sketch.count("runs"), sketch.files()) == (0, before)


@pytest.mark.parametrize(("arguments", "budget"), [((), 16_000), (("--budget", 7000), 7000)])
def test_the_whole_text_keeps_to_the_budget(sketch, arguments, budget):
    crowd(sketch)
    assert len(sketch.data("frame", "right", *arguments)["text"].encode()) <= budget


def test_only_context_is_cut(sketch):
    crowd(sketch)
    (whole, _), (cut, moves) = (framed(sketch, "right", "--budget", budget) for budget in (1_000_000, 100))
    assert len(cut["Context"]) < len(whole["Context"]) / 10
    assert (cut["Constraints"], cut["Objectives"]) == (whole["Constraints"], whole["Objectives"])
    assert "ask" in moves


@pytest.mark.parametrize(
    ("fields", "moves"),
    [
        pytest.param({}, set(), id="plain"),
        pytest.param({"interface": "Has spin()", "criteria": ["`spin` is short"]}, set(), id="name in the interface"),
        pytest.param({"skills": ["SKILL.md"], "criteria": ["Uses `whirl`"]}, set(), id="name in a reading"),
        pytest.param({"criteria": ["Uses `whirl`"]}, {"ask", "blocked"}, id="unknown name"),
        pytest.param({"skills": ["GONE.md"]}, {"ask", "blocked"}, id="missing reading"),
    ],
)
def test_moves_are_offered_only_when_they_matter(sketch, fields, moves):
    sketch.put("SKILL.md", "Call whirl() to turn things.\n")
    sketch.amend("contracts/right.json", **fields)
    found, offered = framed(sketch, "right")
    assert offered == moves
    assert set(re.findall(r"\b(ask|blocked)\b", found["Action"].lower())) == moves


def test_after_a_dead_end_it_offers_blocked(sketch):
    sketch.run("abandon", "right", "--reason", "No luck")
    assert framed(sketch, "right")[1] == {"blocked"}


def test_an_unknown_contract_is_refused_by_name(sketch):
    assert "nowhere" in "".join(sketch.data("frame", "nowhere", exits=1)["errors"])
