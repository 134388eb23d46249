"""`b2m run`, with shell scripts for agents: only what passes `land` reaches the main branch."""

import json
import shlex
import signal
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
