"""Runners on several machines share one remote, and nothing else."""

import signal

import pytest

from sandbox import running, soon

GOOD = 'mkdir -p src; echo good > "src/$B2M_CONTRACT"'
DRAFT = """echo "grep -qx good src/$B2M_CONTRACT" > "acceptance/$B2M_CONTRACT.sh"
printf '{"name": "%s", "interface": "Says good", "acceptance": "sh acceptance/%s.sh"}' \\
  "$B2M_CONTRACT" "$B2M_CONTRACT" > "contracts/$B2M_CONTRACT.json"
"""
RUN = ("run", "--remote", "origin")


@pytest.fixture
def clone(sketch):
    """Gives a new clone of the hub. The first call makes the hub, from the sketch as it then is."""
    hub = sketch.home / "hub.git"

    def make(name):
        if not hub.exists():
            sketch.git("clone", "--quiet", "--bare", ".", hub)
        sketch.git("clone", "--quiet", hub, sketch.home / name)
        return sketch.elsewhere(sketch.home / name)

    return make


def kept(box):
    return box.git("ls-remote", "origin", "refs/heads/attempts/*").split()[1::2]


def test_two_runners_close_each_contract_once(sketch, clone):
    names = [f"leaf{number}" for number in range(5)]
    for name in names:
        sketch.put(f"acceptance/{name}.sh", f"grep -qx good src/{name}\n")
        sketch.contract(name, f"sh acceptance/{name}.sh", serves=None)
    sketch.commit()
    runs = [box.spawn(*RUN, "-j", 2, "--agent", GOOD) for box in (clone("one"), clone("two"))]
    said = [run.communicate(timeout=300) for run in runs]
    assert [run.returncode for run in runs] == [0, 0], said
    check = clone("check")
    assert check.frontier() == {}
    assert [len(list((check.root / "impl" / name).iterdir())) for name in names] == [1] * len(names)
    assert kept(check) == []


def test_an_attempt_is_dropped_once_another_runner_closes_its_contract(sketch, clone):
    slow, quick, pid = clone("slow"), clone("quick"), sketch.home / "pid"
    with slow.spawn(*RUN, "--agent", f"echo $$ > '{pid}'; sleep 600") as run:
        try:
            assert soon(lambda: pid.exists() and pid.read_text(), 120)
            assert quick.data(*RUN, "--agent", GOOD)["closed"] == ["right", "top"]
            assert b"right: dropped" in b"".join(run.communicate(timeout=120))
        finally:
            run.kill()
    assert (run.returncode, running(pid.read_text())) == (0, False)
    assert slow.git("rev-parse", "main") == quick.git("rev-parse", "main")
    assert slow.data("status")["dead_ends"] == 0


def test_held_work_is_reviewed_from_any_clone_and_no_runner_does_it_again(sketch, clone):
    sketch.run("add", "One more", "--name", "more")
    sketch.commit()
    agent = f'{sketch.tally("calls")}; if [ "$B2M_TURN" = draft ]; then {DRAFT} else {GOOD}; fi'
    first, second = clone("first"), clone("second")
    assert len(first.data(*RUN, "--draft", "--agent", agent, exits=1)["for_review"]) == 1
    assert [need["kind"] for need in first.data("status")["needs_you"]] == ["review"]
    assert second.data(*RUN, "--draft", "--agent", agent, exits=1)["usage"]["calls"] == 0

    reader = clone("reader")
    [held] = reader.data("review")["held"]
    assert (held["kind"], held["gate"]) == ("draft", {"acceptance/more.sh": "grep -qx good src/more\n"})
    assert reader.data("review", "--accept")["accepted"] == ["more"]
    assert kept(reader) == first.data("review")["held"] == []
    assert first.data(*RUN, "--agent", agent)["closed"] == ["more"]
    assert sketch.count("calls") == 4


def test_the_work_of_a_dead_end_is_pushed(clone):
    box = clone("one")
    [trial] = box.data(*RUN, "--attempts", 1, "--agent", "echo bad > src/right", exits=1)["history"]
    assert clone("two").git("show", f"origin/{trial['branch']}:src/right") == "bad"


def test_a_run_waits_for_a_remote_that_is_gone(sketch, clone):
    box, hub, away = clone("one"), sketch.home / "hub.git", sketch.home / "away"
    agent = f"{sketch.tally('calls')}; mv '{hub}' '{away}'; {GOOD}"
    with box.spawn(*RUN, "--events", "--agent", agent) as run:
        try:
            failures = (line for line in run.stdout if b'"offline":true' in line.replace(b" ", b""))
            assert all([next(failures, None), next(failures, None)])
            away.rename(hub)
            run.communicate(timeout=120)
        finally:
            run.send_signal(signal.SIGKILL)
    assert (run.returncode, sketch.count("calls"), clone("two").frontier()) == (0, 1, {})


def test_onto_starts_from_the_remotes_main_branch_and_leaves_it_alone(clone):
    box = clone("one")
    main = box.git("rev-parse", "main")
    box.commit("Not pushed")
    report = box.data(*RUN, "--onto", "night", "--agent", GOOD)
    assert "1 commit" in report["warnings"][0]
    check = clone("two")
    assert (check.git("rev-parse", "main"), check.git("rev-parse", "origin/night^")) == (main, main)
    assert box.git("rev-parse", "night") == check.git("rev-parse", "origin/night")


# Runs that share a remote


def clones(box, *names):
    box.git("clone", "--quiet", "--bare", ".", box.home / "hub.git")
    for name in names:
        box.git("clone", "--quiet", box.home / "hub.git", box.home / name)
        yield box.elsewhere(box.home / name)


def test_an_attempt_is_dropped_once_another_runner_asks_about_its_contract(sketch):
    slow, quick = clones(sketch, "slow", "quick")
    began = sketch.home / "began"
    with slow.spawn(*RUN, "--agent", f"touch '{began}'; sleep 600") as run:
        try:
            assert soon(began.exists, 120)
            quick.run(*RUN, "--agent", "b2m ask right 'Which one?'", exits=1)
            assert b"right: dropped" in b"".join(run.communicate(timeout=120))
        finally:
            run.kill()


def test_what_a_pre_push_hook_prints_is_told_plainly(sketch):
    [box] = clones(sketch, "one")
    box.put(".git/hooks/pre-push", "#!/bin/sh\necho lint failed; exit 1\n")
    (box.root / ".git/hooks/pre-push").chmod(0o755)
    box.branch("work")
    box.put("notes.txt", "More")
    box.commit()
    [error] = box.data("land", "--remote", "origin", exits=1)["errors"]
    assert ": lint failed\nerror: failed to push" in error
