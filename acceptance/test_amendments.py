"""`b2m check-immutability`: the changes that only a person may allow, and how GitHub shows them."""

import shutil

import pytest

from sandbox import half_built

LOG = "laws/deprecations.log"
PYPROJECT = '[project]\ndependencies = []\n\n[tool.pytest.ini_options]\naddopts = "-q"\n'


@pytest.fixture
def work(sketch):
    """A branch off a `main` with a law, a ratchet, test settings and gates of every kind."""
    sketch.contract("globbed", gate=["checks/*.txt", "!checks/notes.txt"], inputs=["src/", "docs/"])
    sketch.contract("untested", "sh acceptance/untested.sh")
    sketch.contract("draft", "sh acceptance/draft.sh", interface="TODO: say what", serves=None)
    sketch.law("size", "sh laws/size.sh", at_most=10)
    sketch.law("cover", "echo 80", at_least=80, gate=["tools/cover"])
    for path in ("checks/a.txt", "checks/notes.txt", "acceptance/draft.sh", "laws/size.sh", "tools/cover", "tox.ini"):
        sketch.put(path)
    sketch.put("pyproject.toml", PYPROJECT)
    return branched(sketch)


def branched(box):
    box.commit()
    box.branch("work")
    return box


def amended(box, exits=1):
    report = box.data("check-immutability", exits=exits)
    assert report["violations"] == []
    assert not any("--allow" in finding["message"] for finding in report["amendments"])
    return {finding["path"] for finding in report["amendments"]}


def passes(box):
    return amended(box, exits=0) == set()


def test_an_amendment_is_refused_until_a_person_allows_it_and_is_listed_either_way(work):
    work.put("acceptance/left.sh", "true\n")
    work.commit()
    assert "acceptance/left.sh" in work.says("check-immutability", exits=1)
    assert "--allow" not in work.says("check-immutability", exits=1)
    allowed = work.data("check-immutability", "--allow-amendments")
    assert [finding["path"] for finding in allowed["amendments"]] == ["acceptance/left.sh"]


@pytest.mark.parametrize("fate", ["changed", "deleted"])
def test_the_gate_files_of_live_contracts_and_laws_are_frozen(work, fate):
    frozen = {"acceptance/left.sh", "acceptance/right.sh", "checks/a.txt", "laws/size.sh", "tools/cover"}
    for path in (*frozen, "checks/notes.txt", "acceptance/draft.sh", "src/left"):
        work.put(path, "true\n") if fate == "changed" else (work.root / path).unlink()
    assert amended(work) == frozen


def test_a_gate_file_thaws_only_when_every_contract_that_has_it_is_retired(sketch):
    sketch.contract("twin", "sh acceptance/right.sh")
    branched(sketch).put("acceptance/right.sh", "true\n")
    sketch.put(LOG, "right not needed\n")
    assert amended(sketch) == {"acceptance/right.sh"}
    sketch.put(LOG, "right not needed\ntwin not needed\n")
    assert passes(sketch)


def test_a_merged_contracts_gate_may_not_arrive_with_its_submission(work):
    work.put("acceptance/untested.sh", "true\n")
    work.put("acceptance/fresh.sh", "true\n")
    work.solved("fresh", "sh acceptance/fresh.sh")
    assert passes(work)
    work.submission("untested")
    assert amended(work) == {"acceptance/untested.sh"}


def test_deleting_a_submission_is_an_amendment(work):
    shutil.rmtree(work.root / "impl/top")
    assert amended(work) == {"impl/top/first/meta.json"}


def test_a_done_contract_may_not_be_undone_without_a_deprecation(work):
    work.put("impl/left/first/abandoned.json", {"reason": "It got in the way"})
    work.submission("left", ["untested"], id="second")
    assert amended(work) == {"contracts/left.json"}


def test_a_deprecation_explains_all_that_it_reopens(sketch):
    sketch.submission("right")
    branched(sketch).put(LOG, "left not needed\n")
    assert passes(sketch)


@pytest.mark.parametrize(
    ("size", "cover"),
    [
        pytest.param({"at_most": 11}, {"at_least": 79.5}, id="loosened"),
        pytest.param({"at_most": None}, {"at_least": None, "at_most": 80}, id="unbound"),
        pytest.param({"at_most": 5, "check": "echo 0"}, {"gate": []}, id="rechecked"),
        pytest.param({"slack": 50}, {"statement": "Try"}, id="reworded"),
    ],
)
def test_a_law_may_not_change(work, size, cover):
    work.amend("laws/size.json", **size)
    work.amend("laws/cover.json", **cover)
    assert amended(work) == {"laws/size.json", "laws/cover.json"}


def test_a_law_may_be_tightened_or_added_but_not_deleted(work):
    work.amend("laws/size.json", at_most=0)
    work.amend("laws/cover.json", at_least=80.5)
    work.law("new", "true")
    assert passes(work)
    (work.root / "laws/size.json").unlink()
    assert amended(work) == {"laws/size.json"}


def test_protected_paths_may_not_be_added_changed_or_deleted(work):
    added = {"b2m.toml", ".github/workflows/ci.yml", "conftest.py", "deep/down/conftest.py", "pytest.ini"}
    added |= {".pytest.ini", "pytest.toml", ".pytest.toml", "setup.cfg", "pytest.py", "pytest/x", "sitecustomize.py"}
    for path in added:
        work.put(path, "timeout = 5\n")
    (work.root / "tox.ini").unlink()
    work.put("pyproject.toml", PYPROJECT.replace("-q", "--collect-only"))
    assert amended(work) == added | {"tox.ini", "pyproject.toml"}


def test_only_the_named_table_of_a_toml_file_is_protected(work):
    work.put("pyproject.toml", "# Tidied\n" + PYPROJECT.replace("[]", '["click"]').replace('"-q"', "'-q'"))
    assert passes(work)


def test_what_is_protected_is_read_from_the_base(sketch):
    sketch.put("b2m.toml", 'protected = ["Makefile"]\n')
    branched(sketch).put("b2m.toml", 'protected = ["conftest.py"]\n')
    sketch.put("Makefile")
    sketch.put("conftest.py")
    assert amended(sketch) == {"Makefile"}


def test_a_branch_cannot_hide_by_calling_itself_the_main_one(work):
    work.put("b2m.toml", 'main = "work"\n')
    work.commit()
    assert amended(work) == {"b2m.toml"}


def test_a_branch_is_the_main_one_if_the_usual_one_says_so_too(sketch):
    sketch.put("b2m.toml", 'main = "work"\n')
    branched(sketch).put("conftest.py")
    sketch.commit()
    assert passes(sketch)


@pytest.mark.parametrize("line", ["top given up", "top superseded-by:globbed easier"])
def test_a_root_may_not_be_retired(work, line):
    work.put(LOG, f"{line}\n")
    assert amended(work) == {LOG}


def test_a_root_may_not_stop_being_one(work):
    work.amend("contracts/top.json", serves="draft")
    assert amended(work) == {"contracts/top.json"}


def test_a_placeholder_root_may_be_retired(work):
    work.put(LOG, "draft never written\n")
    assert passes(work)


@pytest.mark.parametrize("inputs", [["src/"], ["src/", "docs/*.md"], ["src/", "docs/", "!src/left"]])
def test_inputs_may_not_be_narrowed_or_first_set(work, inputs):
    for name in ("globbed", "left", "draft"):
        work.amend(f"contracts/{name}.json", inputs=inputs)
    assert amended(work) == {"contracts/globbed.json", "contracts/left.json"}


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_was_told_to_overlook_is_seen(work, flag):
    work.git("update-index", flag, "acceptance/left.sh", "acceptance/right.sh")
    work.put("acceptance/left.sh", "true\n")
    assert amended(work) == {"acceptance/left.sh"}


def test_a_deletion_that_git_was_told_to_overlook_is_seen(work):
    work.git("update-index", "--assume-unchanged", "tox.ini")
    (work.root / "tox.ini").unlink()
    assert amended(work) == {"tox.ini"}


def test_a_project_in_a_subfolder_is_guarded_from_above_but_not_from_its_siblings(box):
    project = branched(half_built(box.elsewhere(box.root / "apps/one")))
    for path in ("conftest.py", "apps/pytest.ini", ".github/workflows/ci.yml", "apps/one/acceptance/left.sh"):
        box.put(path)
    for path in ("apps/two/conftest.py", "apps/two/b2m.toml", "acceptance/right.sh"):
        box.put(path)
    above = {"../../conftest.py", "../pytest.ini", "../../.github/workflows/ci.yml"}
    assert amended(project) == above | {"acceptance/left.sh"}


@pytest.fixture
def library(sketch):
    """The submodule `lib`, which holds a contract's gate."""
    source = sketch.elsewhere(sketch.home / "lib")
    source.git("init", "--quiet")
    source.put("tests/check.sh", "test -s code\n")
    source.put("pyproject.toml", PYPROJECT)
    source.commit()
    sketch.git("-c", "protocol.file.allow=always", "submodule", "add", source.root, "lib")
    sketch.contract("inner", "sh tests/check.sh", workdir="lib")
    return branched(sketch).elsewhere(sketch.root / "lib")


def test_a_submodule_may_move_on_while_its_gate_files_stay(sketch, library):
    library.put("code")
    library.put("pyproject.toml", PYPROJECT.replace("[]", '["click"]'))
    library.commit()
    sketch.commit()
    assert passes(sketch)
    library.put("tests/check.sh", "true\n")
    assert amended(sketch) == {"lib/tests/check.sh"}


@pytest.mark.parametrize("how", ["not checked out", "replaced by plain files"])
def test_a_submodule_whose_gate_files_cannot_be_compared_counts_as_changed(sketch, library, how):
    library.put("tests/check.sh", "true\n")
    library.commit()
    sketch.commit()
    if how == "not checked out":
        sketch.git("submodule", "deinit", "--force", "lib")
    else:
        sketch.git("rm", "--cached", "lib")
        (library.root / ".git").unlink()
        sketch.commit()
    assert "lib" in amended(sketch)


def in_actions(box, *arguments, exits, workspace=None):
    """The workflow commands that a runner would obey, and the step summary."""
    summary = box.home / "summary.md"
    env = {"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": str(workspace or box.root), "GITHUB_STEP_SUMMARY": summary}
    commands, resume = [], None
    for line in map(str.strip, box.says(*arguments, exits=exits, env=env).splitlines()):
        if resume:
            resume = None if line == resume else resume
        elif line.startswith("::stop-commands::"):
            resume = f"::{line.removeprefix('::stop-commands::')}::"
        elif line.startswith("::"):
            commands.append(line)
    assert resume is None
    return commands, summary.read_text(encoding="utf-8")


def annotated(commands):
    return {(line[2:].split()[0], line.split("::")[1].partition("file=")[2]) for line in commands}


def test_github_is_shown_the_findings_and_the_contracts_to_read(box):
    project = branched(half_built(box.elsewhere(box.root / "app")))
    project.put("acceptance/left.sh")
    project.contract("novel")
    project.put(LOG, "right not needed\n")
    commands, summary = in_actions(project, "check-immutability", exits=1, workspace=box.root)
    notices = {("notice", "app/contracts/novel.json"), ("notice", f"app/{LOG}")}
    assert annotated(commands) == notices | {("error", "app/acceptance/left.sh")}
    assert all(word in summary for word in ("acceptance/left.sh", "novel", "right"))
    commands, _ = in_actions(project, "check-immutability", "--allow-amendments", exits=0, workspace=box.root)
    assert annotated(commands) == notices | {("warning", "app/acceptance/left.sh")}


def test_a_file_name_stays_text_on_github(work):
    work.put("a,b::c%0A<img>|[x](y)/conftest.py")
    work.submission("right", files=["gone\n::warning::forged"])
    commands, summary = in_actions(work, "check-immutability", exits=1)
    escaped = "a%2Cb%3A%3Ac%250A<img>|[x](y)/conftest.py"
    assert annotated(commands) == {("error", escaped), ("error", "impl/right/first/meta.json")}
    assert not any(markup in summary for markup in ("<img>", ">|[", "[x](y)", "\n::"))


def test_a_gates_output_stays_text_on_github(box):
    box.solved("top", r"printf 'one\n::add-mask::x\r::notice::y\n<img>\n# Big\n'; false", serves=None)
    commands, summary = in_actions(box, "verify", exits=1)
    assert annotated(commands) == {("error", "contracts/top.json")}
    assert not any(markup in summary for markup in ("<img>", "\n# Big"))


def test_json_stays_one_object_on_github(work):
    work.put("conftest.py")
    assert work.data("check-immutability", exits=1, env={"GITHUB_ACTIONS": "true"})["amendments"]


def test_a_script_that_gives_a_verdict_is_frozen_and_the_program_under_test_is_not(sketch):
    sketch.contract("examined", "sh examine.sh")
    sketch.contract("greets", 'test "$(sh greet.sh)" = hello')
    sketch.contract("unwritten", "sh later.sh")
    sketch.contract("written", "sh app.sh")
    sketch.submission("written", files=["app.sh"])
    sketch.law("tidy", "sh tools/tidy")
    scripts = ("examine.sh", "greet.sh", "app.sh", "tools/tidy")
    for path in scripts:
        sketch.put(path, "false\n")
    branched(sketch).put("later.sh", "true\n")
    sketch.submission("unwritten", files=["later.sh"])
    assert passes(sketch)
    sketch.submission("examined", files=["examine.sh"])
    assert amended(sketch) == {"examine.sh"}
    for path in scripts:
        sketch.put(path, "true\n")
    assert amended(sketch) == {"examine.sh", "tools/tidy"}


def test_a_gate_file_may_follow_a_renamed_module_and_do_no_more(sketch):
    sketch.contract("adds", "python tests/test_add.py")
    sketch.put("calc.py", "def add(a, b):\n    return a + b\n")
    sketch.put("tests/test_add.py", "import calc\nassert calc.add(1, 2) == 3\n")
    branched(sketch).put("tests/test_add.py", "import sums\nassert sums.add(1, 2) == 3\n")
    assert amended(sketch) == {"tests/test_add.py"}
    (sketch.root / "calc.py").rename(sketch.root / "sums.py")
    assert passes(sketch)
    sketch.put("tests/test_add.py", "import sums\nassert sums.add(1, 2) != 4\n")
    assert amended(sketch) == {"tests/test_add.py"}


@pytest.mark.parametrize(
    ("interface", "outcome"), [("Add 3.15 to tox.ini.", "held"), ("Add 3.15 to docs/tox.ini.", "refused")]
)
def test_a_protected_file_that_a_persons_contract_names_is_held_for_them(box, interface, outcome):
    box.contract("newer", "grep -q 3.15 versions", interface=interface, serves=None)
    box.commit()
    agent = "echo 3.15 > versions; echo '[tox]' > tox.ini"
    [trial] = box.data("run", "--attempts", 1, "--agent", agent, exits=1)["history"]
    assert trial["outcome"] == outcome, trial["detail"]
    if outcome == "held":
        assert "tox.ini" in box.says("review")
        box.run("review", "newer", "--accept")
        assert (box.data("verify")["status"], box.get("tox.ini")) == ({"newer": "done"}, "[tox]\n")


def test_an_answer_that_names_a_protected_file_has_its_edit_held(sketch):
    sketch.run("tell", "right", "Yes, edit tox.ini")
    sketch.commit()
    run = sketch.data("run", "--agent", "echo good > src/right; echo '[tox]' > tox.ini", exits=1)
    assert [each["outcome"] for each in run["history"]] == ["held"]
