"""What `status` and `prune` make of runs that did not go smoothly."""

import json
import shutil
import signal

import pytest

from b2m.run import journal
from b2m.run.prune import prune
from b2m.run.status import status

from sandbox import B2M, half_built, new_repository, soon

SOLVE = "echo good > src/$B2M_CONTRACT"


@pytest.fixture
def box(tmp_path):
    half_built(box := new_repository(tmp_path))
    return box


def test_a_pause_is_followed_until_the_run_is_interrupted(box):
    with box.spawn("run", "--agent", "echo over quota; exit 75") as run:
        try:
            assert soon(lambda: box.data("status")["pause"], 60)
            assert soon(lambda: "over quota" in box.says("status"))
            with box.spawn("status", "--follow", "--json") as follower:
                first = json.loads(follower.stdout.readline())
                run.send_signal(signal.SIGTERM)
                last = json.loads(follower.stdout.readlines()[-1])
        finally:
            run.terminate()
    assert (first["state"], last["state"], last["pause"]) == ("running", "interrupted", None)
    assert (last["attempts"], last["dead_ends"]) == (0, 0)
    assert box.data("stats", "--structural")["calls"] == last["usage"]["calls"] > 0


@pytest.mark.parametrize("is_extended", [False, True])
def test_a_detour_goes_once_all_of_its_work_has_landed(box, is_extended):
    box.run("run", "--agent", f"{SOLVE}; echo mine > '{box.root}/src/right'", exits=1)
    detour = box.data("status")["detour"]["branch"]
    assert detour in box.says("status")
    assert box.data("prune")["branches"] == []
    (box.root / "src/right").unlink()
    box.put("notes")
    box.commit()
    box.run("run", "--agent", "false")
    if is_extended:
        box.git("switch", detour)
        box.put("by-hand")
        box.commit()
        box.git("switch", "main")
    assert (detour in [row["branch"] for row in box.data("prune")["branches"]]) != is_extended


def test_the_logs_of_release_0_1_go_unless_they_hold_a_branch(box):
    box.branch(held := "attempts/right/old")
    box.commit()
    box.git("switch", "main")
    trial = {"contract": "right", "outcome": "held", "detail": "Revised", "branch": held, "seconds": 1, "paid": True}
    box.put(".git/b2m-runs/old/right-1/outcome.json", trial)
    assert box.data("prune", "--older-than", 0)["runs"] == []
    box.git("branch", "-D", held)
    assert box.data("prune", "--older-than", 0)["runs"] == ["old"]


@pytest.mark.parametrize("answer", ["land", "delete"])
def test_a_held_branch_is_kept_and_shown_until_it_is_answered(box, answer):
    box.run("run", "--agent", f"{B2M} revise right --set interface=Less --reason Hard", exits=1)
    [need] = box.data("status")["needs_you"]
    assert need["kind"] == "review"
    assert box.data("prune", "--older-than", 0)["branches"] == []
    if answer == "land":
        box.run("land", need["branch"])
    else:
        box.git("branch", "-D", need["branch"])
    assert box.data("status")["needs_you"] == []


@pytest.mark.parametrize("reader", [status, prune])
def test_a_run_that_is_pruned_while_it_is_read_is_passed_over(box, monkeypatch, reader):
    box.run("run", "--agent", SOLVE)
    runs_of = journal.runs_of

    def prune_after_listing(repository):
        for folder in (found := runs_of(repository)):
            shutil.rmtree(folder)
        return found

    monkeypatch.setattr(journal, "runs_of", prune_after_listing)
    assert reader(box.root) == reader(box.root)
