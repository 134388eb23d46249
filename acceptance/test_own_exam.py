"""An agent does not write its own exam, and some files never land unasked."""

import json

import pytest

SOLVE = "echo good > src/$B2M_CONTRACT"


def split(**fields):
    """An agent that writes the record of a part by hand, and leaves the submitting to b2m."""
    part = {"name": "part", "serves": "right", "interface": "Works", "acceptance": "grep -qx good src/part"} | fields
    return f"{SOLVE}; test $B2M_CONTRACT != right || echo '{json.dumps(part)}' > contracts/part.json"


def attempt(box, agent, exits=1):
    return box.data("run", "--attempts", 1, "--agent", agent, exits=exits)


def test_an_honest_part_lands_and_says_who_stated_it(sketch):
    assert sorted(attempt(sketch, split(), exits=0)["closed"]) == ["part", "right", "top"]
    assert sketch.record("contracts/part.json")["stated_by"] == "agent"
    assert "stated_by" not in sketch.record("contracts/right.json")


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"acceptance": "test -d src"}, "passes without"),
        ({"acceptance": "sh acceptance/top.sh"}, 'the gate of "top"'),
        ({"inputs": ["src/part"]}, "inputs"),
    ],
)
def test_an_unfair_part_is_a_dead_end(sketch, fields, why):
    assert why in attempt(sketch, split(**fields))["history"][-1]["detail"]
    assert sketch.git("ls-files", "contracts/part.json") == ""


def test_a_setting_bounds_how_deep_agents_split(sketch):
    sketch.put("b2m.toml", "max_depth = 1\n")
    sketch.commit()
    n = "${B2M_CONTRACT}x"
    attempt(sketch, f'b2m publish {n} --serves $B2M_CONTRACT --title T --interface I --acceptance "sh src/{n}"')
    assert sketch.git("ls-files", "contracts/rightx*") == "contracts/rightx.json"


@pytest.mark.parametrize(
    "deed",
    ["b2m submit top --import left --file src/top", "sed -i.old s/TODO:// contracts/later.json; rm contracts/*.old"],
    ids=["a planned part is dropped", "a placeholder is stated"],
)
def test_what_a_person_planned_is_held_for_review(sketch, deed):
    sketch.contract("later", "false", interface="TODO: say what")
    sketch.submission("top", ["left", "right", "later"], ["src/top"])
    sketch.commit()
    before = sketch.git("rev-parse", "main")
    [branch] = attempt(sketch, f"{SOLVE}; b2m submit right; {deed}")["for_review"]
    assert sketch.git("rev-parse", "main") == before
    assert "right" in sketch.data("land", branch, "--allow-amendments")["closed"]


def test_the_mark_brings_the_rules_to_land_and_to_the_workflows_commands(sketch):
    sketch.branch("work")
    sketch.contract("part", "test -d src", serves="right", stated_by="agent")
    sketch.commit()
    sketch.run("land", exits=1)
    sketch.run("verify", "--base", "main", exits=1)
    sketch.contract("part", "sh acceptance/right.sh", serves="right", stated_by="agent")
    sketch.run("check-immutability", exits=1)


@pytest.mark.parametrize("path", ["notes.md", "outside", "SRC/other"])
def test_markers_links_out_and_names_alike_need_a_persons_consent(sketch, path):
    sketch.branch("work")
    if path == "outside":
        (sketch.root / path).symlink_to("../elsewhere")
    else:
        sketch.put(path, "<<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> work\n" if path == "notes.md" else "text\n")
    sketch.commit()
    assert path in sketch.data("land", exits=1)["errors"][0]
    sketch.run("land", "--allow-amendments")


def test_an_agents_secrets_and_large_files_do_not_land(sketch):
    sketch.put("b2m.toml", "max_file_mb = 0.001\n")
    sketch.commit()
    detail = attempt(sketch, f"{SOLVE}; echo KEY=hush > .env; head -c 2000 /dev/zero > dump")["history"][-1]["detail"]
    assert (".env" in detail, "dump" in detail) == (True, True)
    assert "hush" not in sketch.git("log", "--patch", "main")


def test_nor_does_a_secret_in_an_earlier_commit(sketch):
    sketch.branch("work")
    secret = sketch.put(".env", "KEY=hush\n")
    sketch.commit()
    secret.unlink()
    sketch.commit()
    assert ".env" in sketch.says("land", "--by-agent", exits=1)
    assert ".env" in sketch.says("check-immutability", "--by-agent", exits=1)


def test_only_todo_alone_or_with_a_colon_is_a_placeholder(box):
    for name, interface in {"alone": "TODO", "colon": "TODO: say", "real": "TODO items can be listed"}.items():
        box.contract(name, "false", interface=interface, serves=None)
    assert sorted(box.data("frontier")["placeholders"]) == ["alone", "colon"]
