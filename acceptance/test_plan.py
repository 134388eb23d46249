"""`b2m plan`, with a shell command standing in for the model."""

import json
import shlex
import shutil

import pytest


def child(name, **fields):
    return {
        "name": name,
        "title": f"The {name}",
        "interface": f"src/{name} says good",
        "acceptance": f"sh acceptance/{name}.sh",
        "criteria": [f"Explains why {name} is good"],
        "files": {f"acceptance/{name}.sh": f"grep -qx good src/{name}\n"},
    } | fields


def model(box, answer):
    """The options for a model that always gives this answer, counts its calls and saves its prompt."""
    (box.home / "answer").write_text(answer if isinstance(answer, str) else json.dumps(answer))
    home = shlex.quote(str(box.home))
    return "--model-command", f"{box.tally('model')}; cat > {home}/prompt; cat {home}/answer"


def split(*children):
    return {"children": list(children) or [child("one"), child("two")], "notes": "By halves"}


def writing(path):
    return split(child("one"), child("two", acceptance="false", gate=["*"], files={path: "text"}))


def test_the_draft_is_shown_whole_and_that_very_draft_is_applied(sketch):
    counting = child("one", acceptance=f"{sketch.tally('gate')}; sh acceptance/one.sh")
    before = sketch.files()
    shown = sketch.says("plan", "right", *model(sketch, split(counting, child("two"))))
    assert all(text in shown for text in (counting["acceptance"], "grep -qx good src/two", "Explains why one"))
    assert (sketch.files(), sketch.count("gate")) == (before, 0)
    assert (sketch.home / "prompt").read_text() == sketch.run("plan", "right", "--brief")[0]

    applied = sketch.data("plan", "right", "--apply", *model(sketch, split(child("x"), child("y"))))
    assert (sketch.count("model"), sketch.count("gate")) == (1, 1)
    assert sketch.record("contracts/one.json")["serves"] == "right"
    assert sketch.get("acceptance/two.sh") == "grep -qx good src/two\n"
    assert sketch.record(f"impl/{applied['key']}/meta.json")["imports"] == ["one", "two"]
    assert set(sketch.frontier()) == {"one", "two"}
    sketch.run("check-immutability")


def test_with_no_draft_apply_asks_once_and_shows_it_first(sketch):
    shown = sketch.says("plan", "right", "--apply", *model(sketch, f"```json\n{json.dumps(split())}\n```"))
    assert shown.index("grep -qx good src/two") < shown.index("Published")
    assert sketch.count("model") == 1


def test_a_draft_for_a_changed_contract_is_refused(sketch):
    sketch.run("plan", "right", *model(sketch, split()))
    sketch.amend("contracts/right.json", interface="Something else")
    before = sketch.files()
    assert "changed since" in sketch.says("plan", "right", "--apply", exits=1)
    assert sketch.files() == before


def test_outside_git_a_draft_goes_through_a_file_and_can_be_edited(sketch):
    shutil.rmtree(sketch.root / ".git")
    draft = sketch.data("plan", "right", *model(sketch, split()))
    draft["children"][0]["title"] = "Edited"
    (sketch.home / "draft.json").write_text(json.dumps(draft))
    sketch.run("plan", "right", "--apply", "--file", sketch.home / "draft.json")
    assert sketch.record("contracts/one.json")["title"] == "Edited"


BAD = {
    "no JSON object": "I would split it in two.",
    "two or three": split(child("one")),
    "cannot name": split(child("one"), child("../two", files={})),
    "already exists": split(child("one"), child("One", files={})),
    "cycle": split(child("one", waits_for=["two"]), child("two", waits_for=["one"])),
    "a cycle": split(child("one"), child("two", waits_for=["top"])),
    "already passes": split(child("one"), child("two", acceptance="touch litter", files={})),
    "missing": split(child("one"), child("two", files={})),
    "not one of its gate files": split(child("one"), child("two", files={"src/two": "good"})),
    "leaves the project": writing("../outside"),
    "symbolic link": writing("link/outside"),
    "exists": writing("src/left"),
    "records": writing("laws/new.json"),
    "protected": writing("acceptance/conftest.py"),
    "belongs to git": writing(".git/hooks/pre-commit"),
    "gate file of top": writing("checks/new.sh"),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_plan_writes_nothing(sketch, cause):
    (sketch.root / "link").symlink_to(sketch.home / "tmp")
    sketch.amend("contracts/top.json", gate=["checks/"])
    before = sketch.files()
    errors = sketch.data("plan", "right", "--apply", *model(sketch, BAD[cause]), exits=1)["errors"]
    assert cause in errors[0]
    assert sketch.files() == before
    assert not list(sketch.root.parent.rglob("outside"))


def test_the_brief_holds_the_last_forty_decompositions_good_and_bad(sketch):
    for number in range(41):
        sketch.contract(f"p{number:02}", "false" if number == 40 else "true")
        sketch.submission(f"p{number:02}", ["left"], created=f"2020-01-01T00:{number:02}:00Z")
    sketch.put("impl/p39/first/abandoned.json", {"reason": "The halves overlapped"})
    past = sketch.run("plan", "right", "--brief")[0].partition("## Past decompositions")[2]
    lines = {line.split("`")[1]: line for line in past.splitlines() if line.startswith("- `p")}
    assert sorted(lines) == [f"p{number:02}" for number in range(1, 41)]
    assert "good" in lines["p01"]
    assert "gate failed" in lines["p40"]
    assert "The halves overlapped" in lines["p39"]


def test_what_the_judge_fails_reaches_the_brief_past_a_damaged_judgement(sketch):
    sketch.amend("contracts/left.json", criteria=["Rejects empty input"])
    assert "Rejects empty input" not in sketch.run("plan", "right", "--brief")[0]
    sketch.run("judge", "left", *model(sketch, {"pass": False, "reason": "It takes anything"}))
    sketch.put("impl/left/first/judgements/zz-empty.json", "")
    prompt, warnings = sketch.run("plan", "right", "--brief")
    assert prompt.startswith(sketch.run("frame", "right")[0])
    assert "Rejects empty input" in prompt
    assert "It takes anything" in prompt
    assert "zz-empty.json" in warnings
