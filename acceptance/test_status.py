"""`b2m status`, `run --events` and `prune`: what a run's journal tells a person, and when it may go."""

import json
from pathlib import Path

from sandbox import soon

SOLVE = "echo good > src/$B2M_CONTRACT"
WRONG_AT_FIRST = f"if mkdir ~/tried; then echo bad > src/right; else {SOLVE}; fi"


def test_status_agrees_with_the_run_and_its_events_even_after_a_torn_line(sketch):
    assert sketch.data("status")["run"] is None
    out, _ = sketch.run("run", "--agent", WRONG_AT_FIRST, "--events", "--json")
    *events, report = map(json.loads, out.splitlines())
    assert (events[0]["event"], events[-1]["event"]) == ("run-started", "run-ended")
    with Path(report["logs"], "journal.jsonl").open("ab") as journal:
        journal.write(b'{"event":"calling","attempt":"caf\xc3')
    status = sketch.data("status", "--run", events[0]["run"])
    assert (status["state"], status["working"], status["needs_you"]) == ("ended", [], [])
    assert status["landed"] == [{"contract": "right", "commit": sketch.git("rev-parse", "main")}]
    assert all(status[key] == report[key] for key in ("closed", "attempts", "dead_ends", "usage"))
    assert sketch.data("stats", "--structural")["calls"] == status["usage"]["calls"] == 2
    assert "no run" in sketch.says("status", "--run", "../other", exits=1)

    sketch.git("worktree", "add", "--detach", sketch.home / "linked")
    assert sketch.data("status", "--dir", sketch.home / "linked") == status
    sketch.elsewhere(sketch.root / "other").contract("top", serves=None)
    assert sketch.data("status", "--dir", "other")["run"] is None


def test_a_live_run_is_told_from_a_killed_one(sketch):
    with sketch.spawn("run", "--agent", f"{SOLVE}; echo thinking; sleep 100") as run:
        try:
            [row] = soon(lambda: [row for row in sketch.data("status")["working"] if row["log"]], 60)
            assert soon(lambda: Path(row["log"]).exists() and "thinking" in Path(row["log"]).read_text())
        finally:
            run.kill()
    assert soon(lambda: sketch.data("status")["left_over"])
    status = sketch.data("status", "--follow")
    assert (status["state"], status["working"], status["left_over"][0]["contract"]) == ("killed", [], "right")
    assert sketch.data("prune", "--older-than", 0)["branches"] == []


def test_a_need_shows_until_a_person_answers_it(sketch):
    sketch.run("run", "--agent", "echo bad > src/right", "--attempts", 1, exits=1)
    [need] = sketch.data("status")["needs_you"]
    assert (need["contract"], need["kind"]) == ("right", "out-of-attempts")
    assert need["command"] in sketch.says("status")
    assert sketch.data("prune")["branches"] == []
    sketch.run("revise", "right", "--set", "interface=Less", "--reason", "Too hard")
    sketch.commit()
    assert sketch.data("status")["needs_you"] == []


def test_prune_removes_only_what_is_of_no_more_use(sketch):
    first = sketch.data("run", "--agent", WRONG_AT_FIRST)
    branch, logs = first["history"][0]["branch"], Path(first["logs"])
    sketch.run("run", "--agent", "false")
    sketch.git("worktree", "add", sketch.home / "reading", branch)
    assert sketch.data("prune")["branches"] == []
    sketch.git("worktree", "remove", sketch.home / "reading")
    planned = sketch.data("prune", "--dry-run", "--older-than", 0)
    assert ([row["branch"] for row in planned["branches"]], planned["runs"]) == ([branch], [logs.name])
    (kept := logs / "right-9/files").mkdir(parents=True)
    assert sketch.data("prune", "--older-than", 0)["branches"] == planned["branches"]
    assert sketch.git("branch", "--list", "attempts/*") == ""
    kept.rmdir()
    assert sketch.data("prune")["runs"] == []
    sketch.run("prune", "--older-than", 0)
    assert not logs.exists()
