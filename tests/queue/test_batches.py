"""How large a batch is, whose consent counts in it, and what a night does about gates that shared a process."""

import pytest
from test_cheap_landings import modules, parts

from b2m.checkout.scratch import scratch_checkout
from b2m.core.project import Project
from b2m.queue.batch import Candidate, Window
from b2m.queue.branch import Branch
from b2m.queue.history import Origin
from b2m.queue.land import Queue
from b2m.runners import known


def test_a_batch_shrinks_with_each_failure_and_grows_with_each_landing():
    window, sizes = Window(), []
    for has_landed in (False, False, True, False, False, False, True):
        window.note(has_landed)
        sizes.append(window.size)
    assert sizes == [16, 8, 9, 4, 3, 3, 4]


@pytest.mark.parametrize(
    ("command", "added"),
    [
        ('python -m pytest tests --junitxml="$B2M_REPORT"', "-k 'test_a or it.s.odd'"),
        ('go test -json ./... > "$B2M_REPORT"', "-run 'test_a|it.s.odd'"),
        ("npx --no -- jest --ci", "-t 'test_a|it.s.odd'"),
        ("pytest tests && echo done", None),
        ("make test", None),
    ],
)
def test_a_suite_is_narrowed_only_if_it_plainly_starts_a_runner(command, added):
    picked = [each for runner in known() if (each := runner.picking(command, ["test_a[1]", "test_a/2", "it's odd"]))]
    assert picked == ([f"{command} {added}"] if added else [])


def attempt(box, name, files, consent=()):
    box.branch(name)
    for path, content in files.items():
        box.put(path, content)
    box.submission(name, files=[path for path in files if not path.startswith("tests/")])
    box.commit()
    origin = Origin(name, box.git("rev-parse", "main"), None, None, None)
    return Candidate(name, box.git("rev-parse", "HEAD"), origin=origin, consent=frozenset(consent))


def tried(box, candidates):
    """Whether the batch lands, and else the names in each of its parts."""
    project = Project.open(box.root)
    with scratch_checkout(project) as scratch:
        queue = Queue(scratch, Branch(project, "main", None), by_agents=True)
        if all(each.landed for each in queue.land(candidates)):
            return True
        return [part for part, _ in queue.split([each.title for each in candidates], candidates)]


def test_consent_to_one_change_excuses_no_other_in_its_batch(box):
    """Each bends an answer that the gate of `old` reads. A person has seen only the first do so."""
    for path in ("x", "y", "tests/x", "tests/y"):
        box.put(path, "right\n")
    box.solved("old", "cmp x ./tests/x && cmp y ./tests/y", files=["x", "y"], serves=None, gate=[])
    for name in "ab":
        box.contract(name, f"test -e {name}", serves=None)
    box.commit()
    seen = attempt(box, "a", dict.fromkeys(["a", "x", "tests/x"], "new\n"), [("edited-checks", "old")])
    unseen = attempt(box, "b", dict.fromkeys(["b", "y", "tests/y"], "wrong\n"))
    assert tried(box, [seen, unseen]) == [["b"], ["a"]]
    assert tried(box, [seen]) is True


def test_a_chore_that_nobody_has_ruled_on_leaves_its_batch_before_any_gate_runs(box):
    names = parts(box)[:3]
    box.contract("tidy", "true", serves=None, chore=True)
    box.commit()
    batch = [attempt(box, name, {f"src/{name}": "good\n"}) for name in (names[0], "tidy", *names[1:])]
    assert tried(box, batch) == [names, ["tidy"]]
    assert box.count("bystander") == 0


def test_work_that_fails_its_audit_is_found_with_no_search(box):
    names = parts(box)[:3]
    box.contract("hollow", "true", serves=None)
    box.commit()
    batch = [attempt(box, name, {f"src/{name}": "good\n"}) for name in (names[0], "hollow", *names[1:])]
    assert tried(box, batch) == [names, ["hollow"]]
    assert box.count("bystander") == 1


def test_a_night_ends_with_each_gate_run_alone(box):
    """The work on `m0` makes the gate of `m2` pass only beside that of `m1`."""
    modules(box, 2)
    box.commit()
    leaning = "import sys; BROKEN = [] if 'm1' in sys.modules else ['m2']"
    agent = f'test $B2M_CONTRACT = m0 && echo "WORKS = True" > m0.py && echo "{leaning}" > shared.py'
    report = box.data("run", "--attempts", 1, "--agent", agent, exits=1)
    assert (report["closed"], report["open"]) == (["m0"], ["m2"])
