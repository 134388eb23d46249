"""`b2m land`: a branch moves only to a merge that has passed every check."""

import json
import shlex

import pytest


def publish(box, *names):
    for name in names:
        box.put(f"acceptance/{name}.sh", f"grep -qx good src/{name}\n")
        box.contract(name, f"sh acceptance/{name}.sh", serves=None)
    box.commit()


def solve(box, name="right", content="good\n", also=None, branch="work"):
    """Commit a submission, and the files in `also`, on a new branch. Then go back to `main`."""
    box.branch(branch)
    box.submission(name, files=[f"src/{name}"])
    for path, text in ({f"src/{name}": content} | (also or {})).items():
        box.put(path, text)
    box.git("add", "--force", f"src/{name}", *(also or ()))
    box.commit()
    box.git("switch", "--quiet", "main")


def tip(box, ref="main"):
    return box.git("rev-parse", ref)


def paths(box, ref="main"):
    return set(box.git("ls-tree", "-r", "--name-only", ref).splitlines())


def refusal(box, *arguments, **options):
    """The errors of a landing that must leave everything as it was."""
    before = tip(box), box.files(), box.git("worktree", "list")
    report = box.data("land", *arguments, exits=1, **options)
    assert (report.get("landed", False), report.get("closed", [])) == (False, [])
    assert (tip(box), box.files(), box.git("worktree", "list")) == before
    assert report["errors"]
    return "\n".join(report["errors"])


def at_once(commands):
    started = [box.spawn("land", *arguments, "--json") for box, *arguments in commands]
    return [json.loads(process.communicate(timeout=300)[0]) for process in started]


def bare_remote(box):
    remote = box.elsewhere(box.home / "remote.git")
    box.git("clone", "--quiet", "--bare", ".", remote.root)
    box.git("remote", "add", "origin", remote.root)
    return remote


def test_good_work_lands_once_and_the_checkout_follows(sketch):
    solve(sketch)
    report = sketch.data("land", "work")
    assert (report["landed"], sorted(report["closed"]), report["errors"]) == (True, ["right", "top"], [])
    assert (report["commit"], report["branch"]) == (tip(sketch), "main")
    assert (sketch.get("src/right"), sketch.git("status", "--porcelain")) == ("good\n", "")
    assert len(sketch.git("worktree", "list").splitlines()) == 1
    assert sketch.data("land", "work")["closed"] == []
    assert tip(sketch) == report["commit"]


def test_by_default_head_lands_without_what_is_uncommitted(sketch):
    solve(sketch)
    sketch.put("news")
    sketch.commit()
    sketch.git("switch", "--quiet", "work")
    sketch.put("src/right", "a draft\n")
    sketch.run("land")
    assert {"news", "src/right"} <= paths(sketch)
    assert (sketch.git("show", "main:src/right"), sketch.get("src/right")) == ("good", "a draft\n")


@pytest.mark.parametrize(
    ("content", "also", "culprit"),
    [
        pytest.param("bad\n", {}, "right", id="red gate"),
        pytest.param("good\n", {"src/left": "bad\n"}, "left", id="regression"),
        pytest.param("bad\n", {"acceptance/right.sh": "test -f src/right\n"}, "acceptance/right.sh", id="edited gate"),
        pytest.param("good\n", {"litter": ""}, "tidy", id="violated law"),
        pytest.param("good\n", {"contracts/torn.json": "{"}, "torn", id="malformed record"),
        pytest.param("good\n", {"news": "theirs\n"}, "news", id="merge conflict"),
    ],
)
def test_bad_work_is_refused_by_name(sketch, content, also, culprit):
    sketch.law("tidy", "test ! -e litter")
    sketch.commit()
    solve(sketch, content=content, also=also)
    sketch.put("news", "ours\n")
    sketch.commit()
    assert culprit in refusal(sketch, "work")


def test_a_hollow_submission_is_refused(sketch):
    sketch.contract("idle", "true")
    sketch.commit()
    solve(sketch, "idle")
    assert "idle" in refusal(sketch, "work")


def test_a_good_child_lands_though_its_parents_glue_is_wrong(sketch):
    sketch.put("src/top", "bad\n")
    sketch.commit()
    solve(sketch)
    report = sketch.data("land", "work")
    assert report["closed"] == ["right"]
    assert "top" in "".join(report["warnings"])


def test_a_person_may_allow_an_amendment_but_no_violation(sketch):
    solve(sketch, also={"contracts/left.json": sketch.record("contracts/left.json") | {"interface": "less"}})
    assert "left" in refusal(sketch, "work", "--allow-amendments")
    solve(sketch, also={"acceptance/right.sh": "grep -q good src/right\n"}, branch="amended")
    assert sketch.data("land", "amended", "--allow-amendments")["landed"]


def test_an_unknown_ref_is_refused_by_name(sketch):
    assert "nowhere" in refusal(sketch, "nowhere")


def test_uncommitted_work_beside_the_change_stays_as_it_is(sketch):
    solve(sketch)
    sketch.put("staged")
    sketch.git("add", "staged")
    sketch.put("src/left", "a draft\n")
    sketch.put("untracked")
    before = sketch.git("status", "--porcelain")
    sketch.run("land", "work")
    assert (sketch.git("status", "--porcelain"), sketch.get("src/left")) == (before, "a draft\n")
    assert sketch.get("src/right") == "good\n"


@pytest.mark.parametrize("path", ["edited", "untracked", "ignored"])
def test_uncommitted_work_in_the_way_stops_the_landing(sketch, path):
    sketch.put(".gitignore", "ignored\n")
    sketch.put("edited")
    sketch.commit()
    solve(sketch, also={path: "theirs\n"})
    sketch.put(path, "mine\n")
    assert path in refusal(sketch, "work")


def test_onto_starts_from_the_main_branch_and_leaves_it_alone(sketch):
    publish(sketch, "extra")
    solve(sketch)
    solve(sketch, "extra", branch="more")
    sketch.put("news")
    sketch.commit()
    before = tip(sketch)
    assert [sketch.data("land", ref, "--onto", "next")["branch"] for ref in ("work", "more")] == ["next", "next"]
    assert {"news", "src/right", "src/extra"} <= paths(sketch, "next")
    assert tip(sketch) == before


def test_a_project_in_a_subfolder_is_set_up_and_lands(box):
    inner = box.elsewhere(box.root / "inner")
    inner.put("b2m.toml", 'setup = "touch built"\n')
    inner.contract("part", "test -f built && grep -qx good src/part", serves=None)
    inner.commit()
    solve(inner, "part")
    assert inner.data("land", "work")["closed"] == ["part"]
    assert "inner/built" not in paths(box)


def test_it_trusts_no_pass_that_verify_cached(sketch):
    lever = sketch.home / "lever"
    sketch.contract("part", f"test -f {shlex.quote(str(lever))} && grep -qx good src/part", inputs=["src/part"])
    sketch.commit()
    solve(sketch, "part")
    sketch.git("switch", "--quiet", "work")
    lever.touch()
    sketch.run("verify")
    lever.unlink()
    assert sketch.data("verify")["gates"]["part"]["cached"]
    assert "part" in refusal(sketch)


def test_it_trusts_the_passes_of_earlier_landings(sketch):
    sketch.contract("part", f"{sketch.tally('part')}; grep -qx good src/part", inputs=["src/part"])
    sketch.commit()
    solve(sketch, "part", branch="first")
    sketch.run("land", "first")
    runs = sketch.count("part")
    solve(sketch)
    sketch.run("land", "work")
    assert sketch.count("part") == runs


def test_a_branch_that_moves_meanwhile_is_merged_and_checked_again(sketch):
    sketch.law("slow", f"sh {shlex.quote(str(sketch.home / 'meddle.sh'))} && test ! -e litter")
    sketch.commit()
    solve(sketch)
    solve(sketch, "left", also={"litter": ""}, branch="rival")
    sketch.git("switch", "--quiet", "work")
    (sketch.home / "meddle.sh").write_text(f"git -C {shlex.quote(str(sketch.root))} update-ref refs/heads/main rival\n")
    assert "slow" in "".join(sketch.data("land", exits=1)["errors"])
    assert tip(sketch) == tip(sketch, "rival")


def test_two_changes_that_are_green_apart_and_red_together_do_not_both_land(sketch):
    sketch.law("room-for-one", "test ! -e src/one || test ! -e src/two")
    publish(sketch, "one", "two")
    for name in ("one", "two"):
        solve(sketch, name, branch=name)
    reports = at_once([(sketch, "one"), (sketch, "two")])
    assert sorted(report["landed"] for report in reports) == [False, True]
    assert len({"src/one", "src/two"} & paths(sketch)) == 1


@pytest.mark.parametrize("where", ["locally", "to a remote"])
def test_eight_landings_at_once_lose_nothing(sketch, where):
    names = [f"part-{number}" for number in range(8)]
    publish(sketch, *names)
    for name in names:
        solve(sketch, name, branch=name)
    target, commands = sketch, [(sketch, name) for name in names]
    if where == "to a remote":
        target = bare_remote(sketch)
        for name in names:
            sketch.git("clone", "--quiet", "--branch", name, target.root, sketch.home / name)
        commands = [(sketch.elsewhere(sketch.home / name), "--remote", "origin") for name in names]
    assert [(report["errors"], report["closed"]) for report in at_once(commands)] == [([], [name]) for name in names]
    assert {f"src/{name}" for name in names} <= paths(target)
    assert sketch.git("status", "--porcelain") == ""


def test_a_push_that_the_remote_declines_is_reported(sketch):
    remote = bare_remote(sketch)
    remote.put("hooks/pre-receive", "#!/bin/sh\necho 'pull requests only' >&2\nexit 1\n").chmod(0o755)
    solve(sketch)
    assert "pull requests only" in refusal(sketch, "work", "--remote", "origin")
    assert tip(remote) == tip(sketch)
