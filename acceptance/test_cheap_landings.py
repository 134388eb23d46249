"""A landing's cost follows its change, and not the number of Done gates. Runs are counted, and nothing is timed."""

from test_throughput import reason, run_together

PYTEST = 'python -m pytest -q {} --junitxml="$B2M_REPORT"'


def modules(box, done):
    """`m0` is Open, and the next ones are Done. All the work rests on `shared.py`, which no submission lists."""
    box.put(".gitignore", "__pycache__/\n")
    box.put("conftest.py", f"import os\nos.system({box.tally('pytest')!r})\n")
    box.put("shared.py", "BROKEN = []\n")
    for number in range(done + 1):
        name = f"m{number}"
        box.put(f"acceptance/test_{name}.py", f"def test_it():\n    import {name}\n    assert {name}.WORKS\n")
        box.contract(name, PYTEST.format(f"acceptance/test_{name}.py"), serves=None)
        if number:
            solve(box, name)


def solve(box, name):
    box.put(f"{name}.py", f"import shared\nWORKS = {name!r} not in shared.BROKEN\n")
    box.submission(name, files=[f"{name}.py"])


def start_work(box):
    box.commit()
    box.branch("work")


def test_done_gates_share_a_process_and_a_red_one_is_named(box):
    modules(box, 12)
    start_work(box)
    solve(box, "m0")
    box.commit()
    assert box.data("land")["closed"] == ["m0"]
    # One for the twelve, one for the new gate, and two for its audit.
    assert box.count("pytest") <= 4
    box.put("shared.py", "BROKEN = ['m7']\n")
    box.commit()
    [error] = box.data("land", exits=1)["errors"]
    assert 'The gate of "m7" fails' in error


def leaning(box):
    """After this change, the gate of `m2` passes only beside that of `m1`."""
    box.put("shared.py", "import sys\nBROKEN = [] if 'm1' in sys.modules else ['m2']\n")


def test_a_pass_beside_other_gates_is_no_done_for_verify(box):
    modules(box, 2)
    start_work(box)
    leaning(box)
    box.commit()
    box.finish("land")
    assert box.data("verify", exits=1)["failed"] == ["m2"]


def test_a_contract_closes_only_on_gates_that_pass_alone(box):
    modules(box, 2)
    start_work(box)
    leaning(box)
    solve(box, "m0")
    box.submission("m0", imports=["m2"], files=["m0.py"])
    box.commit()
    assert 'The gate of "m2" fails' in box.data("land", exits=1)["errors"][0]


def scripts(box):
    """`old` is Done. Its gate compares what `shared` holds with `tests/expected`."""
    box.put("acceptance/old.sh", f"{box.tally('old')}; test -e old && cmp shared tests/expected\n")
    for path in ("old", "shared", "tests/expected"):
        box.put(path, "right\n")
    box.solved("old", "sh acceptance/old.sh", files=["old"], serves=None)
    start_work(box)


def test_a_new_test_costs_a_bystander_no_second_run(box):
    scripts(box)
    box.put("tests/test_new.py", "def test_new():\n    pass\n")
    box.commit()
    box.run("land")
    assert box.count("old") == 1


def test_a_bystander_may_not_be_broken_behind_edited_answers(box):
    scripts(box)
    for path in ("shared", "tests/expected"):
        box.put(path, "wrong\n")
    box.commit()
    assert "passes only with this change to its checks" in box.data("land", exits=1)["errors"][0]


def parts(box):
    """Eight Open contracts, and a Done one whose runs count the full checks."""
    box.put("src/bystander", "good\n")
    box.solved("bystander", f"{box.tally('bystander')}; test -s src/bystander", files=["src/bystander"], serves=None)
    names = [f"part{number}" for number in range(8)]
    for name in names:
        box.contract(name, f"grep -qx good src/{name}", serves=None)
    return names


def test_a_red_batch_is_searched_with_the_law_alone(box):
    names = parts(box)
    box.law("few", "test $(ls | grep -c ^litter) -lt 2")
    box.commit()
    report = run_together(box, names, 1, part2="touch litter2", part5="touch litter5")
    assert len(report["closed"]) == 7
    # At the start, for what came first, for the red batch, for its rest, and for the culprit on its own base.
    assert box.count("bystander") <= 5


def test_a_red_batch_is_searched_with_the_failing_tests_alone(box):
    names = parts(box)
    box.put(".gitignore", "__pycache__/\n")
    box.put("tests/test_slow.py", f"import os\ndef test_slow():\n    os.system({box.tally('slow')!r})\n")
    box.put("tests/test_tidy.py", "import os\ndef test_tidy():\n    assert not os.path.exists('litter')\n")
    box.put("b2m.toml", f"[suite]\ncommand = '{PYTEST.format('tests')}'\n")
    box.commit()
    report = run_together(box, names, 1, part5="touch litter")
    assert set(report["closed"]) == set(names) - {"part5"}
    assert "test_tidy" in reason(box, "part5")
    # As above, and once more at the night's end.
    assert box.count("slow") <= 6
