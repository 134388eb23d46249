"""A bad change in a batch costs few gate runs, and whatever lands has still passed them all. Nothing here is timed."""

import fcntl
import json
import os

from sandbox import soon

SOLVE = "echo good > src/$B2M_CONTRACT"


def project(box, parts, **done):
    """`done` gives the gate of each contract that is Done from the start. `bystander` is one that nothing breaks."""
    for name, gate in {"bystander": "test -s src/bystander", **done}.items():
        box.put(f"src/{name}", "good\n")
        box.solved(name, f"{box.tally(name)}; {gate}", files=[f"src/{name}"], serves=None)
    names = [f"part{number}" for number in range(parts)]
    for name in names:
        box.contract(name, f"grep -qx good src/{name}", serves=None)
    box.commit()
    return names


def run_together(box, names, exits, **extras):
    """Each agent solves its contract, then does its `extras`. The queue waits until all have, as for a `land`."""
    cases = "".join(f"{name}) {script};; " for name, script in extras.items())
    agent = f"{SOLVE}; case $B2M_CONTRACT in {cases}esac"
    (box.root / ".git/b2m-landing").mkdir()
    turn = os.open(box.root / ".git/b2m-landing", os.O_RDONLY)
    fcntl.flock(turn, fcntl.LOCK_EX)
    with box.spawn("run", "-j", len(names), "--attempts", 1, "--agent", agent, "--json") as process:
        try:
            soon(lambda: process.poll() is not None or results(box) >= len(names), 300)
        finally:
            os.close(turn)
        out, err = process.communicate(timeout=300)
    assert process.returncode == exits, err
    return json.loads(out)


def results(box):
    return sum(file.read_text().count('"concluded"') for file in box.root.glob(".git/b2m-runs/*/journal.jsonl"))


def reason(box, name):
    [file] = box.root.glob(f"impl/{name}/*/abandoned.json")
    return json.loads(file.read_bytes())["reason"]


def test_only_the_gates_that_failed_are_run_to_find_the_culprits(box):
    names = project(box, 9, left="test -s src/left", right="test -s src/right")
    harm = {"part1": ": > src/left", "part4": ": > src/right", "part7": ": > src/right"}
    report = run_together(box, names, 1, **harm)
    assert set(report["closed"]) == set(names) - set(harm)
    # At the start, for what came first, for the red batch, and for the rest of that batch.
    assert box.count("bystander") <= 4
    assert 'The gate of "left" fails' in reason(box, "part1")
    assert 'The gate of "right" fails' in reason(box, "part4")
    assert 'The gate of "right" fails' in reason(box, "part7")
    assert box.data("verify", "--no-cache")["ok"]


def test_of_changes_that_are_only_bad_together_as_many_land_as_can(box):
    names = project(box, 4, few='test -s src/few && test "$(ls | grep -c ^extra)" -lt 3')
    report = run_together(box, names, 1, **dict.fromkeys(names, "touch extra-$B2M_CONTRACT"))
    assert len(report["closed"]) == 2
    assert box.data("verify", "--no-cache")["ok"]


def test_a_change_that_the_search_clears_must_still_pass_every_gate(box):
    """A change that breaks `low` hides the one that breaks `high`, whose gate is then not due."""
    names = project(box, 5, low="test -s src/low")
    box.put("src/high", "good\n")
    box.solved("high", "test -s src/high", imports=["low"], files=["src/high"], serves=None)
    box.commit()
    report = run_together(box, names, 1, part2=": > src/low", part3=": > src/high")
    assert report["closed"] == ["part0", "part1", "part4"]
    assert 'The gate of "high" fails' in reason(box, "part3")


def test_a_change_that_is_wrongly_suspected_lands(box):
    """The gate fails the first three times that it sees the work of all four parts."""
    spell = f"{box.tally('spell')}; test $(wc -c < ~/spell.tally) -gt 3"
    names = project(box, 4, moody=f'test -s src/moody && if [ "$(ls src | grep -c ^part)" -gt 3 ]; then {spell}; fi')
    assert run_together(box, names, 0)["closed"] == names


def test_a_run_takes_256_agents(box):
    names = project(box, 2)
    assert box.data("run", "-j", 256, "--agent", SOLVE)["closed"] == names
    assert "256" in box.says("run", "-j", 257, "--agent", SOLVE, exits=2)
