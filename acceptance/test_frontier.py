"""`b2m frontier`: what can be worked on, why, and in which order."""

import pytest


def draw(box, **imports):
    """Give each keyword a submission with those imports. Any other name among them is unstarted."""
    for name in {name for names in imports.values() for name in names.split()} - imports.keys():
        box.contract(name)
    for name, names in imports.items():
        box.solved(name, imports=names.split())


def column(box, key, *arguments):
    return {name: row[key] for name, row in box.frontier(*arguments).items()}


def give_up(box, name, id="lost", **fields):
    box.put(f"impl/{name}/{id}/abandoned.json", {"reason": "It cannot work"} | fields)


# Reasons


def test_done_and_sketched_contracts_are_not_listed(sketch):
    report = sketch.data("frontier")
    [row] = report["open"]
    expected = {"name": "right", "title": "The right", "closability": 1, "reason": "unstarted", "dead_ends": 0}
    assert row.items() >= expected.items()
    assert not row["blocked"]
    assert not row.get("repairs")
    assert (report["dir"], report["waiting"]) == (str(sketch.root), [])


def test_dead_ends_are_counted_and_leave_a_contract_unstarted(box):
    box.solved("job")
    give_up(box, "job", "first")
    give_up(box, "job")
    row = box.frontier()["job"]
    assert (row["reason"], row["dead_ends"], row["blocked"]) == ("unstarted", 2, False)


def test_a_failing_gate_is_work_unless_gates_are_assumed_to_pass(box):
    box.solved("job", f"{box.tally('job')}; false")
    assert box.frontier("--structural") == {}
    assert box.count("job") == 0
    assert column(box, "reason") == {"job": "gate-failed"}


def test_laws_are_not_run(sketch):
    sketch.law("strict", f"{sketch.tally('law')}; false")
    sketch.run("frontier")
    assert sketch.count("law") == 0


def test_an_error_is_red_and_the_rest_is_still_listed(sketch):
    sketch.contract("eager", waits_for=["ghost"])
    report = sketch.data("frontier", exits=1)
    assert "ghost" in report["errors"][0]
    assert [row["name"] for row in report["open"]] == ["right", "eager"]


def test_a_contract_reopens_only_when_every_submission_imports_something_deprecated(box):
    draw(box, stranded="old", covered="old")
    box.contract("fresh")
    box.submission("covered", ["fresh"], id="second")
    box.put("laws/deprecations.log", "old not needed\n")
    assert column(box, "reason") == {"stranded": "reopened", "fresh": "unstarted"}


@pytest.mark.parametrize(
    ("log", "successor"),
    [
        ("old dropped\n", None),
        ("old superseded-by:newer vague\n", "newer"),
        ("newer superseded-by:newest vague\nold superseded-by:newer vague\n", "newest"),
        ("old superseded-by:newer vague\nnewer dropped\n", None),
    ],
    ids=["no successor", "one", "a chain", "a chain that ends"],
)
def test_repairs_name_the_newest_live_successor(box, log, successor):
    draw(box, top="old kept", newer="", newest="")
    box.put("laws/deprecations.log", log)
    assert box.frontier()["top"]["repairs"] == [{"import": "old", "successor": successor}]


def test_a_parent_needs_another_split_when_every_one_is_blocked_or_deprecated(box):
    draw(box, cornered="stuck", mixed="stuck", covered="stuck")
    for parent, child in (("mixed", "old"), ("covered", "fresh")):
        box.contract(child)
        box.submission(parent, [child], id="second")
    box.put("laws/deprecations.log", "old not needed\n")
    give_up(box, "stuck", blocked=True)
    expected = {"cornered": "child-blocked", "mixed": "child-blocked", "stuck": "unstarted", "fresh": "unstarted"}
    assert column(box, "reason") == expected


def test_a_contract_is_blocked_only_while_that_dead_end_is_the_newest_thing(box):
    earlier, then, later = (f"2025-05-0{day}T00:00:00Z" for day in (1, 2, 3))
    for name in ("stuck", "retried", "resubmitted"):
        box.contract(name, "false")
        give_up(box, name, blocked=True, created=then)
    give_up(box, "stuck", "older", created=earlier)
    give_up(box, "retried", "again", created=later)
    box.submission("resubmitted", created=later)
    assert column(box, "blocked") == {"stuck": True, "retried": False, "resubmitted": False}


def test_waiting_lists_what_is_still_open_following_successors(box):
    draw(box, finished="", replaced="", dropped="")
    box.contract("replacement")
    box.put("laws/deprecations.log", "replaced superseded-by:replacement vague\ndropped not needed\n")
    box.contract("held", waits_for=["finished", "replaced"])
    box.contract("free", waits_for=["finished", "dropped"])
    report = box.data("frontier")
    assert [row["name"] for row in report["open"]] == ["free", "replacement"]
    assert report["waiting"] == [{"name": "held", "waits_for": ["replacement"]}]


# Closability and order


@pytest.mark.parametrize(
    ("imports", "expected"),
    [
        ({"top": "middle", "middle": "leaf"}, {"leaf": 2}),
        ({"top": "east west", "east": "leaf", "west": "leaf"}, {"leaf": 3}),
        ({"top": "leaf other"}, {"leaf": 0, "other": 0}),
        ({"top": "middle other", "middle": "leaf finished", "finished": ""}, {"leaf": 1, "other": 0}),
    ],
    ids=["chain", "diamond", "siblings", "part of the way"],
)
def test_closability_counts_what_would_become_done(box, imports, expected):
    draw(box, **imports)
    assert column(box, "closability") == expected


def test_either_of_two_splits_closes_their_parent(box):
    draw(box, top="one")
    box.contract("two")
    box.submission("top", ["two"], id="second")
    assert column(box, "closability") == {"one": 1, "two": 1}


@pytest.mark.parametrize(("gate", "expected"), [("true", {"leaf": 0}), ("false", {"leaf": 0, "middle": 1})])
def test_a_parent_that_is_done_or_whose_gate_failed_would_not_close(box, gate, expected):
    draw(box, top="middle", middle="leaf")
    box.contract("middle", gate)
    box.submission("middle", id="second")
    assert column(box, "closability") == expected


def test_order_is_closability_then_depth_then_name_with_blocked_last(box):
    draw(box, top="middle c b", middle="y x", parent="z", above="cornered", cornered="a")
    give_up(box, "a", blocked=True)
    assert list(box.frontier()) == ["cornered", "z", "x", "y", "b", "c", "a"]
    assert list(box.frontier("--limit", 3)) == ["cornered", "z", "x"]


# Scope and agents


@pytest.mark.parametrize(("name", "expected"), [("middle", {"near", "far"}), ("beside", {"beside"})])
def test_under_keeps_to_a_contract_and_what_it_imports(box, name, expected):
    draw(box, top="middle beside", middle="lower near", lower="far")
    assert box.frontier("--under", name).keys() == expected


def test_under_an_unknown_name_is_refused(sketch):
    assert "ghost" in sketch.says("frontier", "--under", "ghost", exits=1)


def test_each_agent_has_its_own_order_which_survives_other_work_closing(box):
    for number in range(20):
        box.contract(f"job-{number}")
    ada, bob = (list(box.frontier("--agent", agent)) for agent in ("ada", "bob"))
    assert ada != bob
    assert (len(ada), set(ada)) == (20, set(bob))
    for name in ada[::2]:
        box.submission(name)
    assert list(box.frontier("--agent", "ada", "--limit", 8)) == ada[1::2][:8]


def test_agents_lean_towards_what_closes_most(box):
    draw(box, **{f"user-{number}": "key" for number in range(500)})
    for number in range(5):
        box.contract(f"chore-{number}")
    picks = [next(iter(box.frontier("--structural", "--agent", agent))) for agent in ("ada", "bob", "cy", "di")]
    assert picks.count("key") >= 3


def test_blocked_contracts_come_last_for_an_agent_too(box):
    for number in range(20):
        box.contract(f"stuck-{number}")
        give_up(box, f"stuck-{number}", blocked=True)
    box.contract("workable")
    assert next(iter(box.frontier("--agent", "ada"))) == "workable"
