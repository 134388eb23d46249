"""`b2m run` and `b2m land` where honest work could be lost, or unjudged work could land."""

import shlex

import pytest

SOLVE = "echo good > src/$B2M_CONTRACT"


def test_an_agent_that_deletes_its_worktree_brings_no_git_command_into_a_persons_checkout(sketch):
    sketch.put("draft", "mine\n")
    agent = f'cd .. && rm -rf "$OLDPWD" && {sketch.tally("deleted")}'
    report = sketch.data("run", "--agent", agent, "--attempts", 1, exits=1)
    assert sketch.count("deleted") == 3
    assert (report["dead_ends"], report["open"]) == (0, ["right", "top"])
    assert [(tried["contract"], tried["outcome"]) for tried in report["history"]] == [("right", "crashed")] * 3
    assert sketch.git("branch", "--show-current") == "main"
    assert sketch.get("draft") == "mine\n"
    assert sketch.git("status", "--porcelain") == "?? draft"
    assert sketch.git("log", "--all", "--", "draft") == ""


def test_a_path_that_git_cannot_add_does_not_cost_the_rest_of_the_work(sketch):
    assert sketch.data("run", "--agent", f"git init -q experiment; {SOLVE}", "--attempts", 1)["open"] == []


@pytest.mark.parametrize("then", ["true", "b2m submit right"])
def test_what_setup_made_is_no_part_of_a_submission(sketch, then):
    sketch.put("b2m.toml", 'setup = "touch uv.lock; mkdir -p vendor; cd vendor; touch $(seq 200)"\n')
    sketch.commit()
    assert sketch.data("run", "--agent", f"{SOLVE}; touch vendor/more; {then}", "--attempts", 1)["open"] == []
    assert sketch.git("ls-files", "uv.lock", "vendor") == ""


def test_work_in_a_folder_that_setup_made_lands(box):
    box.put("b2m.toml", 'setup = "mkdir -p src; touch src/version"\n')
    box.contract("top", "grep -qx good src/top", serves=None)
    box.commit()
    assert box.data("run", "--agent", SOLVE, "--attempts", 1)["closed"] == ["top"]
    assert box.git("ls-files", "src") == "src/top"


def test_a_contract_that_newer_work_has_met_needs_no_second_agent(sketch):
    meddle = f"cd {shlex.quote(str(sketch.root))}; {SOLVE}; git add src; git commit -qm Solve"
    script = f"{sketch.tally('agent')}; test -f src/right || {{ echo bad > src/right; {meddle}; }}"
    assert sketch.data("run", "--agent", script)["open"] == []
    assert sketch.count("agent") == 1


def test_a_parents_gate_that_fails_once_in_the_cascade_is_run_again(sketch):
    in_a_landing = 'test -z "$(git status --porcelain)"'
    sketch.put("acceptance/top.sh", f"! {{ {in_a_landing} && mkdir ~/failed-once; }}\n")
    sketch.commit()
    assert sketch.data("run", "--agent", SOLVE)["attempts"] == 1
    assert (sketch.home / "failed-once").exists()


def test_a_second_run_of_a_gate_does_not_pass_on_what_its_first_run_rewrote(sketch):
    sketch.put("style", "neat\n")
    sketch.solved("formatted", "grep -qx neat style || { echo neat > style; false; }", serves=None)
    sketch.commit()
    script = f"{SOLVE}; echo messy > style"
    assert sketch.data("run", "--agent", script, "--attempts", 1, exits=1)["closed"] == []


def test_a_contract_that_an_unlisted_file_mends_is_judged(box):
    box.put("b2m.toml", '[model]\ncommand = "echo no"\n[judge]\nmin_score = 1.0\n')
    box.put("src/top")
    box.solved("top", "test -f src/top && test -f helper", files=["src/top"], serves=None, criteria=["Is neat"])
    box.commit()
    box.branch("work")
    box.put("helper")
    box.commit()
    assert "Is neat" in box.data("land", exits=1)["errors"][0]


def test_no_landing_passes_on_what_setup_built_from_another_commit(sketch):
    sketch.put(".gitignore", "build/\n")
    sketch.put("b2m.toml", 'setup = "mkdir -p build; cp src/* build"\n')
    sketch.put("acceptance/left.sh", "grep -qx good build/left\n")
    sketch.commit()
    sketch.data("run", "--agent", f"{SOLVE}; rm src/left", "--attempts", 1, exits=1)
    assert sketch.get("src/left") == "good\n"


@pytest.mark.parametrize("then", ["true", "git add .; git commit -qm Solve"])
def test_work_inside_a_submodule_is_kept_as_a_patch(box, then):
    library = box.elsewhere(box.home / "library")
    library.git("init", "--quiet")
    library.commit()
    box.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", library.root, "lib")
    box.contract("top", "grep -qx good answer", serves=None, workdir="lib")
    box.commit()
    box.data("run", "--agent", f"cd lib; echo good > answer; {then}", "--attempts", 1, exits=1)
    box.git("apply", *box.root.glob(".git/b2m-runs/*/*/submodules.patch"))
    assert box.get("lib/answer") == "good\n"


def test_a_branch_in_the_way_of_kept_work_stops_the_run_before_any_agent(sketch):
    sketch.git("branch", "attempts")
    assert '"attempts"' in sketch.says("run", "--agent", sketch.tally("agent"), exits=1)
    assert sketch.count("agent") == 0


@pytest.mark.parametrize("path", ["src/left", "untracked", "ignored", "new/folder/file"])
def test_land_finds_uncommitted_work_in_its_way_before_it_runs_a_check(sketch, path):
    sketch.put(".gitignore", "ignored\n")
    sketch.law("counted", sketch.tally("law"))
    sketch.commit()
    sketch.branch("work")
    sketch.put(path, "good\ntheirs\n")
    sketch.put("new/beside")
    sketch.git("add", "--force", path)
    sketch.commit()
    sketch.git("switch", "--quiet", "main")
    sketch.put("new/mine")
    sketch.put(path, "mine\n")
    assert f'in the way of "main": {path}.' in sketch.data("land", "work", exits=1)["errors"][0]
    assert (sketch.count("law"), sketch.get(path)) == (0, "mine\n")
    (sketch.root / path).unlink()
    assert sketch.data("land", "work")["already"] is False


def test_land_says_so_when_there_is_nothing_to_land(sketch):
    assert sketch.says("land").startswith("Nothing to land")
    assert sketch.data("land")["already"] is True


def test_a_part_that_an_agent_published_and_retired_does_not_cost_its_work(sketch):
    publish = "b2m publish part --serves right --title Part --interface Part --acceptance false"
    script = f"{publish}; b2m deprecate part --reason needless; {SOLVE}"
    assert sketch.data("run", "--agent", script, "--attempts", 1)["open"] == []
