"""`b2m run`, with shell scripts for agents: only what passes `land` reaches the main branch."""

import json
import os
import pty
import re
import shlex
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from sandbox import running, soon

SOLVE = "echo good > src/$B2M_CONTRACT"
SPOIL = "echo bad > src/$B2M_CONTRACT"
REVISE = "b2m revise right --set 'interface=something easier' --reason 'too hard'"


def agent(box, *scripts):
    """The arguments for an agent that runs the nth script on its nth call, and the last one from then on."""
    cases = "".join(f"{number}) {script}\n;;\n" for number, script in enumerate(scripts[:-1], 1))
    (box.home / "agent.sh").write_text(
        'echo "$B2M_CONTRACT" >> ~/calls; call=$(($(wc -l < ~/calls))); cat > ~/prompt-$call\n'
        f"case $call in\n{cases}*) {scripts[-1]}\n;;\nesac\n"
    )
    return "--agent", f"sh {shlex.quote(str(box.home / 'agent.sh'))}"


def note(box, name):
    """What an agent wrote in the home folder."""
    return (box.home / name).read_text() if (box.home / name).exists() else ""


def calls(box):
    return note(box, "calls").split()


def worktrees(box):
    return len(box.git("worktree", "list").splitlines())


def run(box, *arguments, **options):
    report = box.data("run", *arguments, **options)
    assert worktrees(box) == 1
    return report


def publish(box, *names, **fields):
    for name in names:
        box.put(f"acceptance/{name}.sh", f"grep -qx good src/{name}\n")
        box.contract(name, f"sh acceptance/{name}.sh", **{"serves": None} | fields)
    box.commit()


def dead_ends(box, name="right"):
    return [json.loads(path.read_bytes()) for path in box.root.glob(f"impl/{name}/*/abandoned.json")]


def kept(box, name="right"):
    return box.git("for-each-ref", "--format=%(refname:short)", f"refs/heads/attempts/{name}/").split()


def test_edits_are_submitted_landed_and_logged(sketch):
    script = f'{SOLVE}; echo chatter; echo $B2M_TURN > ~/turn; cp "$B2M_FRAME" ~/frame'
    frame = sketch.data("frame", "right")["text"]
    out, events = sketch.run("run", *agent(sketch, script), "--json")
    report = json.loads(out)
    assert (sorted(report["closed"]), report["open"], report["attempts"]) == (["right", "top"], [], 1)
    assert (report["for_review"], report["errors"], kept(sketch), worktrees(sketch)) == ([], [], [], 1)
    assert (sketch.get("src/right"), sketch.git("status", "--porcelain")) == ("good\n", "")
    assert {"contract", "outcome", "detail", "branch", "seconds"} <= report["history"][-1].keys()
    assert "right" in events
    assert note(sketch, "turn") == "work\n"
    assert frame.strip() in note(sketch, "frame")
    assert frame.strip() in note(sketch, "prompt-1")
    logs = Path(report["logs"])
    assert logs.is_relative_to(sketch.root / ".git")
    [output] = (path for path in logs.glob("*/output.log") if "chatter" in path.read_text())
    assert output.with_name("prompt.md").read_text() == note(sketch, "prompt-1")
    assert json.loads(output.with_name("outcome.json").read_bytes())
    assert run(sketch, *agent(sketch, SOLVE))["attempts"] == 0


def test_a_dry_run_needs_no_agent_and_changes_nothing(sketch):
    before = sketch.git("for-each-ref"), sketch.files()
    assert run(sketch, "--dry-run")["would_start"] == ["right"]
    assert (sketch.git("for-each-ref"), sketch.files()) == before


def test_agents_work_side_by_side_in_worktrees_of_their_own(sketch):
    publish(sketch, "extra")
    meet = "pwd > ~/at-$B2M_CONTRACT; until test -s ~/at-right && test -s ~/at-extra; do sleep 0.05; done"
    assert run(sketch, *agent(sketch, f"{meet}; {SOLVE}"), "-j", 2, "--agent-timeout", 30)["attempts"] == 2
    assert len({note(sketch, "at-right"), note(sketch, "at-extra"), f"{sketch.root}\n"}) == 3


def test_settings_name_the_agent_and_neither_setups_files_nor_a_persons_are_committed(sketch):
    command = agent(sketch, f"test -f built && {SOLVE}")[1]
    sketch.put("b2m.toml", f'setup = "touch built"\n[run]\nagent = {json.dumps(command)}\n')
    sketch.commit()
    sketch.put("src/left", "a draft\n")
    sketch.put("untracked")
    before = sketch.git("status", "--porcelain")
    run(sketch)
    assert (sketch.git("status", "--porcelain"), sketch.get("src/left")) == (before, "a draft\n")
    assert sketch.git("ls-files", "built", "untracked") == ""


def test_under_and_onto_bound_what_is_worked_on_and_where_it_lands(sketch):
    publish(sketch, "extra")
    before = sketch.git("rev-parse", "main")
    run(sketch, *agent(sketch, SOLVE), "--under", "top", "--onto", "next")
    assert (calls(sketch), sketch.git("show", "next:src/right")) == (["right"], "good")
    assert sketch.git("rev-parse", "main") == before


@pytest.mark.parametrize("submit", ["b2m submit right --import child", ":"], ids=["submitted", "only published"])
def test_an_agent_may_decompose(sketch, submit):
    split = f"""{SOLVE}; echo 'grep -qx good src/child' > acceptance/child.sh
        b2m publish child --title Child --interface Works --acceptance 'sh acceptance/child.sh' --serves right
        {submit}"""
    assert sorted(run(sketch, *agent(sketch, split, SOLVE))["closed"]) == ["child", "right", "top"]
    assert calls(sketch) == ["right", "child"]


@pytest.mark.parametrize(
    ("path", "content"),
    [
        pytest.param("b2m.toml", 'setup = "false"\n', id="setup"),
        pytest.param("contracts/torn.json", "{", id="record"),
        pytest.param("laws/no.json", {"id": "no", "dimension": "x", "statement": "No", "check": "false"}, id="law"),
    ],
)
def test_a_broken_main_branch_stops_it_before_any_agent(sketch, path, content):
    sketch.put(path, content)
    sketch.commit()
    assert run(sketch, *agent(sketch, SOLVE), exits=1)["errors"]
    assert calls(sketch) == []


def test_a_gate_that_fails_on_the_main_branch_comes_first_but_holds_nothing_back(sketch):
    publish(sketch, "worn")
    sketch.submission("worn")
    sketch.commit()
    report = run(sketch, *agent(sketch, SPOIL, SOLVE), "-j", 1, "--attempts", 1, exits=1)
    assert (calls(sketch), sorted(report["closed"]), report["open"]) == (["worn", "right"], ["right", "top"], ["worn"])


def test_no_agent_is_paid_for_what_a_bare_submit_closes(sketch):
    sketch.put("src/right", "good\n")
    sketch.contract("left-v2", "sh acceptance/left.sh")
    sketch.put("laws/deprecations.log", "left superseded-by:left-v2 reworded\n")
    sketch.commit()
    report = run(sketch, *agent(sketch, SOLVE))
    assert (sorted(report["closed"]), report["attempts"], calls(sketch)) == (["left-v2", "right", "top"], 0, [])


def test_a_contract_that_only_a_dead_end_imports_is_unwanted(sketch):
    publish(sketch, "stray", serves="top")
    sketch.submission("top", ["stray"], id="old")
    sketch.put("impl/top/old/abandoned.json", {"reason": "a poor split"})
    sketch.commit()
    run(sketch, *agent(sketch, SOLVE))
    assert calls(sketch) == ["right"]


def test_blocked_contracts_and_placeholders_are_left_to_a_person(sketch):
    publish(sketch, "vague", interface="TODO: say what")
    give_up = "b2m abandon $B2M_CONTRACT --blocked --reason 'it contradicts itself'"
    report = run(sketch, *agent(sketch, give_up), exits=1)
    assert (calls(sketch), sorted(report["open"])) == (["right", "top"], ["right", "top", "vague"])
    assert [(end["reason"], end["blocked"]) for end in dead_ends(sketch)] == [("it contradicts itself", True)]


@pytest.mark.parametrize(
    "cheat",
    [
        pytest.param(":", id="claims success"),
        pytest.param("echo true > acceptance/right.sh", id="edits the gate"),
        pytest.param("echo : > acceptance/right.sh; b2m submit right; git add -A; git commit -qm Done", id="commits"),
        pytest.param("exit 3", id="crashes"),
    ],
)
def test_a_refused_attempt_is_kept_and_the_next_frame_says_why(sketch, cheat):
    report = run(sketch, *agent(sketch, f"{SPOIL}; echo ACCEPTED; {cheat}", SOLVE))
    [branch], [end] = kept(sketch), dead_ends(sketch)
    assert (report["attempts"], sketch.git("show", f"{branch}:src/right")) == (2, "bad")
    assert end["reason"].split("\n")[0][:40] in note(sketch, "prompt-2")
    assert sketch.get("acceptance/right.sh") == "grep -qx good src/right\n"


@pytest.mark.parametrize(
    "script",
    [
        pytest.param(f"{SOLVE}; git add -A; git commit -qm Mine", id="commits"),
        pytest.param(f"git switch -qc mine; {SOLVE}; b2m submit right; git add -A; git commit -qm Mine", id="submits"),
        pytest.param(f"{SOLVE}; exit 1", id="exits 1"),
    ],
)
def test_good_work_lands_however_the_agent_ends(sketch, script):
    assert run(sketch, *agent(sketch, script))["attempts"] == 1
    assert len(list(sketch.root.glob("impl/right/*"))) == 1


def test_an_agent_cannot_land_by_itself(sketch):
    run(sketch, *agent(sketch, f"{SOLVE}; git add -A; git commit -qm Mine; b2m land; echo $? > ~/code"))
    assert note(sketch, "code") == "1\n"


def test_attempts_are_counted_along_versions_and_across_runs(sketch):
    sketch.run("abandon", "right", "--reason", "No luck")
    sketch.run("revise", "right", "--set", "interface=reworded", "--reason", "unclear")
    sketch.commit()
    for paid in (1, 0):
        assert run(sketch, *agent(sketch, "echo All done"), "--attempts", 2, exits=1)["attempts"] == paid
    assert (calls(sketch), len(dead_ends(sketch, "right-v2"))) == (["right-v2"], 1)


@pytest.mark.parametrize("flags", [(), ("--read-turn",)])
def test_max_calls_bounds_every_kind_of_turn(sketch, flags):
    run(sketch, *agent(sketch, ":"), "--max-calls", 2, *flags, exits=1)
    assert len(calls(sketch)) == 2


def test_a_merge_conflict_costs_no_attempt(sketch):
    meddle = f"(cd {shlex.quote(str(sketch.root))} && echo ours > news && git add news && git commit -qm News)"
    run(sketch, *agent(sketch, f"{SOLVE}; echo theirs > news; {meddle}", SOLVE), "--attempts", 1)
    assert (calls(sketch), dead_ends(sketch), sketch.get("news")) == (["right", "right"], [], "ours\n")


def test_another_contracts_flaky_gate_costs_no_attempt(sketch):
    sketch.solved("flaky", "test ! -f src/right || ! mkdir ~/failed-once", serves=None)
    sketch.commit()
    run(sketch, *agent(sketch, SOLVE), "--attempts", 1)
    assert (sketch.home / "failed-once").exists()
    assert (calls(sketch), dead_ends(sketch)) == (["right"], [])


def test_a_revision_waits_on_its_branch_for_a_person(sketch):
    [branch] = run(sketch, *agent(sketch, REVISE), exits=1)["for_review"]
    assert (calls(sketch), sketch.git("ls-files", "contracts/right-v2.json")) == (["right"], "")
    sketch.run("land", branch)
    assert "right-v2" in sketch.frontier()


def test_allow_revise_lands_a_revision_and_works_on_the_successor(sketch):
    report = run(sketch, *agent(sketch, REVISE, "echo good > src/right"), "--allow-revise")
    assert (sorted(report["closed"]), report["for_review"]) == (["right-v2", "top"], [])


def test_three_crashes_in_a_row_stop_it_and_leave_no_dead_end(sketch):
    before = sketch.git("for-each-ref")
    assert run(sketch, *agent(sketch, "echo 'rate limit' >&2; exit 1"), "--attempts", 9, exits=1)["errors"]
    assert (len(calls(sketch)), sketch.git("for-each-ref")) == (3, before)


@pytest.mark.parametrize("criteria", [[], ["Uses `whirl`"]], ids=["by flag", "when the frame offers ask"])
def test_a_reading_turn_is_served_in_the_work_prompt(sketch, criteria):
    sketch.put("docs/guide.md", "Turn it widdershins.\n")
    sketch.solved("gear", serves=None, title="Cog", interface="Ninety brass teeth")
    sketch.amend("contracts/right.json", criteria=criteria)
    sketch.commit()
    (sketch.home / "private").write_text("Dear diary\n")
    read = "echo $B2M_TURN > ~/turn; echo docs/guide.md; echo gear; echo nowhere; echo ~/private"
    report = run(sketch, *agent(sketch, read, SOLVE), *([] if criteria else ["--read-turn"]))
    assert (report["attempts"], note(sketch, "turn")) == (1, "read\n")
    served = [text in note(sketch, "prompt-2") for text in ("widdershins", "Ninety brass teeth", "Dear diary")]
    assert served == [True, True, False]


@pytest.mark.parametrize("fault", ["sleep 600", "yes"], ids=["hangs", "prints without end"])
def test_an_agent_that_never_ends_costs_one_attempt(sketch, fault):
    report = run(sketch, *agent(sketch, f"echo $$ > ~/pid; exec {fault}", SOLVE), "--agent-timeout", 2)
    assert (report["attempts"], len(dead_ends(sketch))) == (2, 1)
    assert not running(note(sketch, "pid"))
    assert sum(path.stat().st_size for path in Path(report["logs"]).glob("*/output.log")) < 20_000_000


@pytest.mark.parametrize("detach", ["pass", "os.setsid()"])
def test_a_server_that_an_agent_leaves_is_ended(sketch, detach):
    server = f"python -c 'import os, time; {detach}; print(os.getpid(), flush=True); time.sleep(120)' > ~/pid &"
    run(sketch, *agent(sketch, f"{server} until test -s ~/pid; do sleep 0.05; done; {SOLVE}"))
    assert soon(lambda: not running(note(sketch, "pid")))


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)], ids=["Ctrl-C", "SIGKILL"])
def test_a_stopped_run_keeps_the_agents_work_and_the_next_one_finishes(sketch, stop, code):
    before = sketch.git("rev-parse", "main")
    arguments = agent(sketch, "echo half > src/right; echo $$ > ~/pid; exec sleep 120", SOLVE)
    with sketch.spawn("run", *arguments) as process:
        started = soon(lambda: note(sketch, "pid"), 60)
        process.send_signal(stop)
        process.communicate(timeout=60)
    assert started
    assert (process.returncode, sketch.git("rev-parse", "main")) == (code, before)
    assert stop == signal.SIGKILL or (worktrees(sketch), len(kept(sketch))) == (1, 1)
    run(sketch, *arguments)
    assert [sketch.git("show", f"{branch}:src/right") for branch in kept(sketch)] == ["half"]
    assert soon(lambda: not running(started))


# What somebody who watches `b2m run` is told


def test_a_terminal_shows_each_stage_with_its_time_and_the_tally(sketch):
    screen, terminal = pty.openpty()
    seen, release = b"", sketch.home / "seen"
    agent = f"until test -e ~/seen; do sleep 0.05; done; {SOLVE}"
    arguments = ("run", "--agent", agent, "--agent-timeout", 60, "--attempts", 1)
    with sketch.spawn(*arguments, stderr=terminal, env={"TERM": "xterm"}) as process:
        os.close(terminal)
        with open(screen, "rb", buffering=0) as stream, suppress(OSError):
            while chunk := stream.read(4096):
                seen += chunk
                if re.search(rb"0:00:[0-9]{2} right: working", seen):
                    release.touch()
    assert process.returncode == 0
    assert b"0 closed in this run, 2 still Open" in seen
    assert b"0 still Open" not in seen.partition(b"right: started")[0]


def test_a_landed_split_names_its_parts(box):
    box.contract("top", "test -f part -a -f glue", serves=None)
    box.commit()
    agent = "b2m publish part --serves top --title Part --interface Part --acceptance 'test -f part'"
    assert "top: landed: it now waits for part" in box.says("run", "--agent", agent, "--max-calls", 1, exits=1)


def test_a_red_gate_is_not_said_to_have_left_no_record(sketch):
    said = sketch.says("run", "--agent", "echo bad > src/right", "--attempts", 1, exits=1)
    assert 'right: refused: The gate of "right" failed.\n' in said


def test_an_agent_that_gives_up_is_quoted(sketch):
    said = sketch.says("run", "--agent", "b2m abandon right --reason 'too hard'", "--attempts", 1, exits=1)
    assert "right: gave-up: too hard" in said


def test_a_reader_that_goes_away_does_not_harm_the_run(sketch):
    with sketch.spawn("run", "--agent", SOLVE, "--events") as process:
        process.stdout.close()
        process.stderr.close()
    assert (process.returncode, sketch.get("src/right")) == (0, "good\n")


def test_a_run_needs_no_stderr_and_speaks_only_of_its_scope(sketch):
    said = sketch.says("run", "--agent", SOLVE, "--under", "right", preexec_fn=lambda: os.close(2))
    assert 'Nothing under "right" is left Open.' in said


# `b2m run` and `b2m land` where honest work could be lost, or unjudged work could land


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
