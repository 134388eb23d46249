"""`b2m init` starts a project anywhere, and harms nothing that is there."""

import tomllib

import pytest
import yaml

from sandbox import REPOSITORY

WORKFLOW = ".github/workflows/b2m.yml"


def settings(box):
    return tomllib.loads(box.get("b2m.toml"))


def pushes(box):
    return yaml.safe_load(box.get(WORKFLOW))[True]["push"]["branches"]  # YAML 1.1 reads `on` as true.


def test_a_new_project_is_green_with_its_root_open(box):
    box.run("init")
    report = box.data("verify")
    assert (report["status"], report["warnings"]) == ({"my-cafe": "open"}, [])
    assert list(box.frontier()) == ["my-cafe"]
    assert box.record("contracts/my-cafe.json")["interface"].startswith("TODO")
    assert box.git("check-attr", "merge", "laws/deprecations.log").endswith("union")
    assert settings(box) == {"additions": True}


def test_agents_get_the_protocol_that_b2m_itself_follows(box):
    box.run("init")
    assert box.files()["PROTOCOL.md"] == (REPOSITORY / "PROTOCOL.md").read_bytes()
    assert box.get("AGENTS.md") in (REPOSITORY / "AGENTS.md").read_text(encoding="utf-8")
    assert "--allow-amendments" not in box.get("PROTOCOL.md") + box.get("AGENTS.md")


def test_a_python_project_gets_a_red_pytest_gate(box):
    box.put("pyproject.toml", "")
    box.put("uv.lock", "")
    assert "testpaths" in box.says("init", "--root", "web-shop.2")
    assert settings(box)["setup"].startswith("uv sync")
    assert "1 failed" in box.data("verify", "web-shop.2", exits=1)["gates"]["web-shop.2"]["output"]
    box.put("acceptance/test_web_shop_2.py", "def test_it():\n    pass\n")
    assert box.data("submit", "web-shop.2")["closed"] == ["web-shop.2"]


@pytest.mark.parametrize(("lock", "tool"), [("package-lock.json", "npm"), ("pnpm-lock.yaml", "pnpm")])
def test_a_node_project_gets_a_node_gate(box, lock, tool):
    box.put("package.json", {})
    box.put(lock, {})
    box.run("init", "--root", "shop")
    command = box.record(".b2m/contracts/shop.json")["acceptance"]
    assert command.startswith("node --test")
    assert "$B2M_REPORT" in command
    assert command.split()[-1] in box.files()
    assert settings(box)["setup"].split()[0] == tool
    box.run("verify")


def test_any_other_project_gets_a_shell_gate_that_can_be_made_to_pass(box):
    box.run("init", "--root", "shop")
    box.run("submit", "shop", exits=1)
    box.put("acceptance/shop.sh", box.get("acceptance/shop.sh").replace(" false\n", " true\n"))
    assert box.data("submit", "shop")["closed"] == ["shop"]


def test_a_stated_root_is_written_as_given(box):
    stated = {"title": "Café @name@", "interface": 'Sells "things"\nto all', "acceptance": "test -e '{shop}'"}
    box.run("init", "--root", "shop", *(f"--{field}={text}" for field, text in stated.items()))
    assert box.record("contracts/shop.json").items() >= stated.items()
    assert not (box.root / "acceptance").exists()


def test_what_is_there_is_kept(box):
    for path in ("README.md", "PROTOCOL.md", "acceptance/shop.sh", WORKFLOW):
        box.put(path, "# Mine\n")
    box.put("b2m.toml", "timeout = 5\n")
    box.put("AGENTS.md", b"\xef\xbb\xbfMy rules\r\nMore")
    box.put(".gitattributes", "*.png binary")
    before = box.files()
    box.run("init", "--root", "shop")
    after = box.files()
    assert {path for path in before if after[path] != before[path]} == {"AGENTS.md", ".gitattributes"}
    assert after["AGENTS.md"].startswith(before["AGENTS.md"] + b"\r\n")
    assert after[".gitattributes"].startswith(b"*.png binary\n")
    (protocol,) = (path for path in after if after[path] == (REPOSITORY / "PROTOCOL.md").read_bytes())
    assert protocol in box.get("AGENTS.md")


def test_a_linked_agents_file_stays_a_link(box):
    box.put("RULES.md", "My rules\n")
    (box.root / "AGENTS.md").symlink_to("RULES.md")
    box.run("init")
    assert (box.root / "AGENTS.md").is_symlink()
    assert "PROTOCOL.md" in box.get("RULES.md")


@pytest.mark.parametrize("again", [[], ["--root", "shop"], ["--root", "shop", "--title", "Other"]])
def test_a_repeat_changes_nothing(box, again):
    box.run("init", "--root", "shop")
    before = box.files()
    report = box.data("init", *again)
    assert report["created"] == report["updated"] == []
    assert box.files() == before


def test_many_at_once_write_each_thing_once(box):
    box.put("AGENTS.md", "My rules\n")
    for process in [box.spawn("init") for _ in range(4)]:
        process.communicate(timeout=120)
        assert process.returncode == 0
    assert box.get("AGENTS.md").count("b2m:begin") == 1


def test_a_subfolder_project_has_its_workflow_at_the_top(box):
    box.run("init", "apps/my shop")
    (workflow,) = (box.root / ".github/workflows").iterdir()
    (job,) = yaml.safe_load(workflow.read_text())["jobs"].values()
    assert job["defaults"]["run"]["working-directory"] == "apps/my shop"
    assert box.data("verify", "--dir", "apps/my shop")["status"] == {"my-shop": "open"}


def test_outside_git_it_works_and_says_how_to_get_history(box):
    plain = box.elsewhere(box.home / "plain")
    assert "git init" in plain.says("init", "shop")
    assert f"shop/{WORKFLOW}" in plain.files()
    assert plain.data("verify", cwd="shop")["status"] == {"shop": "open"}


def test_an_unusual_main_branch_is_written_down(box):
    box.git("switch", "--create", "trunk")
    box.run("init")
    assert (settings(box), pushes(box)) == ({"main": "trunk", "additions": True}, ["trunk"])


def test_a_side_branch_is_not_taken_for_the_main_one(box):
    box.commit()
    box.branch("adopt-b2m")
    box.run("init")
    assert (settings(box), pushes(box)) == ({"additions": True}, ["main"])
    box.run("check-immutability")


@pytest.mark.parametrize("wrong", [["--root", "../up"], ["--root", ""], ["--acceptance", ""]])
def test_a_refusal_leaves_not_even_a_folder(box, wrong):
    assert box.data("init", "new/shop", *wrong, exits=1)["errors"]
    assert not (box.root / "new").exists()


@pytest.mark.parametrize("path", ["shop", "shop/contracts", "shop/laws", ".github"])
def test_a_file_in_the_way_is_named(box, path):
    box.put(path)
    assert path in box.says("init", "shop", exits=1)
    assert list(box.files()) == [path]


def test_a_forge_is_told_which_records_no_person_need_read(box):
    box.run("init", "--records", ".b2m")
    names = ("1/meta.json", "waiting-tests.json", "completion.json", "word@1.json", "1/abandoned.json")
    lines = box.git("check-attr", "linguist-generated", "--", *(f".b2m/impl/a/{name}" for name in names)).split("\n")
    assert [line.split()[-1] for line in lines] == ["set", "set", "set", "unspecified", "unspecified"]
