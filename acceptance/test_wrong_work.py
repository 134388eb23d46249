"""Only wrong work costs an attempt: not a base that turns red, a flake, a missing program, or newer work."""

import pytest

HONEST = "echo good > $B2M_CONTRACT.txt"
DATED = "test ! -e ~/midnight"


def run(box, script, *flags, **options):
    return box.data("run", "--agent", f"{box.tally('calls')}; {script}", "--attempts", 1, *flags, **options)


def wanted(box, name="new", also="true", **fields):
    box.contract(name, f"{also} && grep -qx good {name}.txt", **fields)


def old_work(box, gate):
    box.put("old.txt", "good\n")
    box.solved("old", f"{gate} && grep -qx good old.txt", files=["old.txt"])


def outcomes(report, name="new"):
    return [trial["outcome"] for trial in report["history"] if trial["contract"] == name]


def test_a_gate_that_turns_red_by_itself_holds_back_no_other_work(box):
    old_work(box, DATED)
    wanted(box)
    box.commit()
    report = run(box, f"touch ~/midnight; {HONEST}", "--max-calls", 1, exits=1)
    assert (outcomes(report), report["dead_ends"], report["open"]) == (["landed"], 0, ["old"])


def test_nothing_is_broken_under_cover_of_it(box):
    box.solved("part")
    box.put("old.txt", "good\n")
    box.solved("old", f"{DATED} && grep -qx good old.txt", ["part"], ["old.txt"])
    box.commit()
    box.branch("work")
    box.put("README")
    box.commit()
    box.run("land")
    box.put("old.txt", "bad\n")
    box.commit()
    (box.home / "midnight").touch()
    findings = box.data("land", "--by-agent", exits=1)["findings"]
    assert [(each["subject"], each["cause"]) for each in findings if each["level"] == "error"] == [("old", "base")]


def test_one_chance_failure_of_the_base_excuses_nothing(box):
    box.put("helper")
    old_work(box, "test -e helper && ! rm ~/flake")
    wanted(box)
    box.commit()
    assert outcomes(run(box, f"touch ~/flake; rm helper; {HONEST}", exits=1)) == ["refused"]


def test_a_law_that_turns_red_stops_the_run_and_the_next_one_pays_nothing(box):
    box.law("fresh", DATED)
    wanted(box)
    box.commit()
    report = run(box, f"touch ~/midnight; {HONEST}", exits=1)
    assert report["dead_ends"] == 0
    assert "law fresh" in report["errors"][0]
    (box.home / "midnight").unlink()
    assert (run(box, HONEST)["closed"], box.count("calls")) == (["new"], 1)


def test_a_done_gate_that_fails_once_calls_no_agent(box):
    old_work(box, "! rm ~/flake")
    box.commit()
    (box.home / "flake").touch()
    run(box, "true")
    assert box.count("calls") == 0


def test_a_done_gate_that_lacks_a_program_calls_no_agent(box):
    old_work(box, "no-such-tool")
    box.commit()
    assert "no-such-tool" in run(box, "true", exits=1)["skipped"]["old"]
    assert box.count("calls") == 0


def for_the_first(times):
    """A command that is not found the first so many times."""
    return f"{{ echo >> ~/tries; test $(wc -l < ~/tries) -gt {times} || no-such-tool; }}"


@pytest.mark.parametrize("where", ["gate", "holdout", "suite"])
def test_a_check_that_cannot_run_for_a_while_costs_nothing(box, where):
    (private := box.home / "private").mkdir()
    if where == "gate":
        wanted(box, also=for_the_first(3))
    elif where == "holdout":
        wanted(box, holdout=for_the_first(1))
    else:
        wanted(box)
        box.put("b2m.toml", f'[suite]\ncommand = "test ! -e ~/midnight || {for_the_first(2)}"\n')
    box.commit()
    report = run(box, f"touch ~/midnight; {HONEST}", env={"B2M_HOLDOUT": str(private)})
    assert (report["dead_ends"], box.count("calls")) == (0, 1)


def test_a_program_that_the_contract_asks_for_is_the_works_to_bring(box):
    wanted(box, also="greeter", interface="The command `greeter` says hello.")
    box.commit()
    assert outcomes(run(box, HONEST, exits=1)) == ["refused"]


def test_work_that_fails_only_beside_newer_work_is_a_conflict_and_rivals_take_turns(box):
    box.put("migrations/1_start")
    box.law("numbers", 'test -z "$(ls migrations | cut -d_ -f1 | uniq -d)"')
    for name in "abc":
        box.contract(name, f"ls migrations/*_{name}")
    box.commit()
    agent = """cat >> ~/prompts; touch ~/began.$B2M_CONTRACT; rm -f migrations/*_$B2M_CONTRACT
    until [ $(ls ~/began.* | wc -l) = 3 ]; do sleep 0.1; done
    touch migrations/$(($(ls migrations | wc -l) + 1))_$B2M_CONTRACT"""
    report = run(box, agent, "-j", 3)
    assert (report["dead_ends"], box.count("calls")) == (0, 5)
    assert "beside newer work" in (box.home / "prompts").read_text()
