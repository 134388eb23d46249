"""In a repository that has code of its own, b2m is one file and one hidden folder."""

import tomllib

import pytest
import yaml

from sandbox import half_built

SOURCE = "git+https://example.org/o/b2m@1234"


def move_records(box, folder=".b2m"):
    (box.root / folder).mkdir()
    for name in ("contracts", "impl"):
        (box.root / name).rename(box.root / folder / name)
    box.put("b2m.toml", f'records = "{folder}"\n')


@pytest.fixture
def hidden(box):
    half_built(box)
    move_records(box)
    box.put("contracts/abi.json", [])
    box.commit()
    return box


@pytest.mark.parametrize("own", ["go.mod", "pyproject.toml", "contracts/pact.json", "impl/Main.java"])
def test_init_keeps_out_of_the_way(box, own):
    box.put(own, "")
    said = box.says("init", "--no-suite")
    assert len(said.splitlines()) <= 8
    assert box.data("verify")["status"] == {}
    box.run("add", "Say hello")
    assert {path for path in box.files() if not path.startswith(".b2m/")} == {own, "b2m.toml"}
    assert box.data("verify")["status"] == {"say-hello": "open"}
    assert box.git("check-attr", "merge", ".b2m/laws/deprecations.log").endswith("union")
    assert box.data("init")["created"] == []


@pytest.mark.parametrize(("folder", "record"), [(".", "contracts/shop.json"), ("x/map/", "x/map/contracts/shop.json")])
def test_the_folder_can_be_chosen(box, folder, record):
    box.put("go.mod", "")
    box.run("init", "--no-suite", "--records", folder, "--root", "shop")
    assert box.data("show", "shop")["file"] == record
    assert record in box.files()
    box.run("init", "--records", "elsewhere", exits=1)


@pytest.mark.parametrize(
    "wrong", ["--records=../up", "--records=/abs", "--records=.git/x", "--records=src", "--ci=b2m"]
)
def test_a_bad_choice_writes_nothing(box, wrong):
    box.put("src/main.c")
    box.run("init", wrong, exits=1)
    assert list(box.files()) == ["src/main.c"]


def test_a_project_with_no_settings_stays_as_it_is(box):
    half_built(box)
    box.put("go.mod", "")
    box.run("init", "--no-suite")
    assert "records" not in tomllib.loads(box.get("b2m.toml"))


def test_the_workflow_names_its_source(box):
    box.put("go.mod", "")
    box.run("init", "--no-suite", "--ci", SOURCE)
    steps = yaml.safe_load(box.get(".github/workflows/b2m.yml"))["jobs"]["b2m"]["steps"]
    assert steps[1]["env"] == {"B2M_SOURCE": SOURCE}


@pytest.mark.parametrize("folder", [".", ".b2m"])
def test_no_ignore_rule_drops_a_record(box, folder):
    box.put(".gitignore", "*.log\n*.json\n.b*\n")
    box.run("init", "--records", folder)
    box.run("add", "Say hello")
    box.commit()
    tracked = box.git("ls-tree", "-r", "--name-only", "HEAD").split()
    assert sorted(tracked) == sorted(box.files())


@pytest.mark.parametrize("cwd", [".b2m", ".b2m/impl/left", "src", "src/abi"])
def test_the_project_is_found_from_any_folder(hidden, cwd):
    hidden.put("src/abi/contracts/token.json", [])
    assert hidden.data("verify", "--structural", cwd=cwd)["dir"] == str(hidden.root)


def test_an_error_in_the_settings_does_not_lose_the_records(hidden):
    hidden.put("b2m.toml", 'records = ".b2m"\noops\n')
    report = hidden.data("verify", "--structural", exits=1)
    assert len(report["errors"]) == 1
    assert "left" in report["status"]


def test_the_projects_own_folders_are_ordinary_code_in_a_run(hidden):
    work = 'test -f "$B2M_RECORD" && echo good > src/right && echo {} > contracts/abi.json'
    hidden.run("run", "--agent", work)
    assert set(hidden.data("verify")["status"].values()) == {"done"}
    [record] = (path for path in hidden.files() if path.startswith(".b2m/impl/right/"))
    assert hidden.record(record)["files"] == ["contracts/abi.json", "src/right"]


def test_annotations_name_the_real_path(hidden):
    hidden.branch("work")
    hidden.run("revise", "right", "--set", "interface=Better", "--reason", "Vague")
    said = hidden.says("check-immutability", env={"GITHUB_ACTIONS": "true"})
    assert "file=.b2m/contracts/right-v2.json" in said
    assert "file=.b2m/laws/deprecations.log" in said


def test_a_laws_script_is_frozen_with_it(hidden):
    hidden.put(".b2m/laws/words.txt", "good\n")
    law = {"id": "good", "dimension": "d", "statement": "s", "check": "grep -f .b2m/laws/words.txt src/left"}
    hidden.put(".b2m/laws/good.json", law)
    hidden.commit()
    hidden.branch("work")
    hidden.put(".b2m/laws/words.txt", ".\n")
    assert ".b2m/laws/words.txt" in hidden.says("check-immutability", exits=1)


def test_a_person_may_move_the_records(box):
    half_built(box)
    box.branch("move")
    move_records(box)
    assert [each["path"] for each in box.data("check-immutability", exits=1)["amendments"]] == ["b2m.toml"]
    box.commit()
    box.run("land", "--allow-amendments")


def test_a_move_hides_no_edit(box):
    half_built(box)
    box.branch("move")
    move_records(box)
    box.amend(".b2m/contracts/right.json", acceptance="true")
    report = box.data("check-immutability", "--allow-amendments", exits=1)
    assert [each["path"] for each in report["violations"]] == [".b2m/contracts/right.json"]


def test_pointing_at_records_that_were_planted_earlier_hides_nothing(hidden):
    hidden.put("other/contracts/top.json", hidden.record(".b2m/contracts/top.json") | {"acceptance": "true"})
    hidden.commit()
    hidden.branch("point")
    hidden.put("b2m.toml", 'records = "other"\n')
    report = hidden.data("check-immutability", "--allow-amendments", exits=1)
    expected = {f"other/contracts/{name}.json" for name in ("top", "left", "right")}
    assert {each["path"] for each in report["violations"]} == expected
