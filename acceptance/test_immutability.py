"""`b2m check-immutability`: the base, the violations, and deleted records."""

import json
import shutil

import pytest

from sandbox import half_built

LOG = "laws/deprecations.log"
LINES = ["old superseded-by:modern too vague\n", "unused nobody asked for it\n"]
SUBMISSION = "impl/top/first/meta.json"
DEAD_END = "impl/right/lost/abandoned.json"
JUDGEMENT = "impl/left/first/judgements/one.json"


@pytest.fixture
def work(sketch):
    """A branch off a `main` that has every kind of record."""
    for name in ("old", "modern", "unused", "spare"):
        sketch.contract(name, owner="payments", inputs=["src/left"])
    sketch.put(LOG, "".join(LINES))
    sketch.put(DEAD_END, {"reason": "Too slow"})
    sketch.put(JUDGEMENT, {"score": 0.0, "criteria": [{"text": "Reads well", "outcome": "failed", "votes": []}]})
    sketch.commit()
    sketch.branch("work")
    return sketch


def passes(box, *arguments, **options):
    report = box.data("check-immutability", *arguments, **options)
    assert (report["violations"], report["amendments"]) == ([], [])
    return report


def violations(box, *arguments, **options):
    """The messages by path. Allowing amendments must not excuse them."""
    report = box.data("check-immutability", *arguments, "--allow-amendments", exits=1, **options)
    found = {}
    for finding in report["violations"]:
        found[finding["path"]] = found.get(finding["path"], "") + finding["message"] + "\n"
    return found


def merge_to_main(box):
    box.commit()
    box.git("branch", "--force", "main")


def weaken(box, name="right"):
    box.amend(f"contracts/{name}.json", acceptance="exit 0")


# What is no finding


def test_additions_pass_and_are_listed_and_no_gate_runs(work):
    work.put("src/extra")
    work.solved("extra", work.tally("extra"), files=["src/extra"])
    work.put("impl/right/again/abandoned.json", {"reason": "Still too slow"})
    work.put(LOG, "".join([LINES[1], "# Tidying\n", "spare superseded-by:extra renamed\n", LINES[0]]))
    report = passes(work)
    assert (report["new"], report["retired"], work.count("extra")) == (["extra"], ["spare"], 0)


def test_editable_fields_may_change_and_inputs_may_widen(work):
    work.put("SKILL.md")
    work.amend("contracts/spare.json", title="New", nl_description="New", serves="left", waits_for=["right"])
    work.amend("contracts/spare.json", skills=["SKILL.md"], timeout=5, exclusive=True, inputs=["src/left", "docs/"])
    passes(work)


def test_saving_a_record_again_is_no_change(work):
    for path in ("contracts/left.json", SUBMISSION, DEAD_END, JUDGEMENT):
        work.put(path, "\ufeff" + json.dumps(work.record(path), indent=4, sort_keys=True).replace("\n", "\r\n"))
    work.put(LOG, "\ufeff" + "".join(LINES).replace("\n", "\r\n"))
    passes(work)


def test_a_placeholder_is_not_frozen_yet(work):
    work.contract("later", "false", interface="TODO: say what it does")
    merge_to_main(work)
    work.contract("later", "test -e src/later", interface="Does it", env="git")
    passes(work)


def test_mending_what_is_an_error_at_the_base_is_no_finding(work):
    work.put("contracts/torn.json", '{"name": "torn", ')
    work.submission("right", ["mdoern"])
    work.put(LOG, "".join([*LINES, "sprae not needed\n"]))
    merge_to_main(work)
    work.contract("torn")
    work.submission("right", ["modern"])
    work.put(LOG, "".join([*LINES, "spare not needed\n"]))
    passes(work)


# Violations


def test_every_frozen_field_is_guarded_and_every_finding_reported(work):
    changes = {
        "interface": "TODO: start again",
        "acceptance": "exit 0",
        "env": "node>=20",
        "gate": ["acceptance/"],
        "min_tests": 1,
        "criteria": ["Reads well"],
        "workdir": "src",
        "owner": "billing",
    }
    for number in range(len(changes)):
        work.contract(f"job-{number}", owner="payments")
    merge_to_main(work)
    for number, (field, value) in enumerate(changes.items()):
        work.amend(f"contracts/job-{number}.json", **{field: value})
    found = violations(work)
    assert len(found) == len(changes)
    for number, field in enumerate(changes):
        assert field in found[f"contracts/job-{number}.json"]


@pytest.mark.parametrize("fate", ["deleted", "renamed", "made unreadable"])
def test_a_merged_contract_must_stay(work, fate):
    (work.root / "contracts/spare.json").unlink()
    if fate == "renamed":
        work.contract("extra", owner="payments", inputs=["src/left"])
    if fate == "made unreadable":
        work.put("contracts/spare.json", "{")
    assert "contracts/spare.json" in violations(work)


@pytest.mark.parametrize(
    ("path", "change"), [(SUBMISSION, {"notes": "Hindsight"}), (DEAD_END, {"blocked": True}), (JUDGEMENT, {"score": 1})]
)
def test_a_merged_attempt_may_not_change(work, path, change):
    work.amend(path, **change)
    assert violations(work).keys() == {path}


@pytest.mark.parametrize(
    "lines",
    [
        LINES[:1],
        [LINES[0], "unused another reason\n"],
        ["old superseded-by:spare too vague\n", LINES[1]],
        ["old superseded-by:left better\n", *LINES, "old superseded-by:spare better\n"],
    ],
    ids=["removed", "reworded", "redirected", "redirected by new lines"],
)
def test_a_merged_deprecation_may_not_change(work, lines):
    work.put(LOG, "".join(lines))
    assert violations(work).keys() == {LOG}


def test_the_log_may_not_be_deleted(work):
    (work.root / LOG).unlink()
    assert violations(work).keys() == {LOG}


def test_a_new_or_changed_record_may_not_have_a_key_twice(work):
    work.contract("extra")
    work.submission("right")
    keys = {"contracts/extra.json": "acceptance", "contracts/left.json": "title", "impl/right/first/meta.json": "kind"}
    work.amend("contracts/left.json", title="Retitled")
    for path, key in keys.items():
        work.put(path, work.get(path).replace("{", f'{{"{key}": "decoy",', 1))
    found = violations(work)
    for path, key in keys.items():
        assert key in found[path]


def test_only_a_new_submission_must_have_its_files(work):
    (work.root / "src/top").unlink()
    work.submission("right", files=["src", "src/ghost"])
    found = violations(work)
    assert found.keys() == {"impl/right/first/meta.json"}
    assert "src/ghost" in found["impl/right/first/meta.json"]


def test_a_submission_to_a_contract_deprecated_at_the_base_is_sent_to_its_successor(work):
    work.submission("old")
    work.submission("spare")
    work.put(LOG, "".join([*LINES, "spare deprecated only now\n"]))
    found = violations(work)
    assert found.keys() == {"impl/old/first/meta.json"}
    assert "modern" in found["impl/old/first/meta.json"]


# Deleted records


@pytest.mark.parametrize("path", [SUBMISSION, DEAD_END, JUDGEMENT])
def test_deleting_an_attempt_is_a_persons_call(work, path):
    (work.root / path).unlink()
    text = work.says("check-immutability", exits=1)
    assert path in text
    assert "--allow-amendments" not in text
    report = work.data("check-immutability", "--allow-amendments")
    assert ([finding["path"] for finding in report["amendments"]], report["violations"]) == ([path], [])


def test_an_agent_may_not_allow_amendments(work):
    (work.root / DEAD_END).unlink()
    work.run("check-immutability", "--allow-amendments", env={"B2M_CONTRACT": "right"}, exits=1)


# The base


def test_a_record_is_simply_edited_until_the_base_has_it(work):
    work.contract("extra")
    work.commit()
    weaken(work, "extra")
    passes(work)
    assert violations(work, "HEAD").keys() == {"contracts/extra.json"}


def test_the_base_is_where_the_branch_left_main(work):
    work.git("switch", "--quiet", "main")
    work.solved("later")
    work.commit()
    work.git("switch", "--quiet", "work")
    assert passes(work)["new"] == []


@pytest.mark.parametrize("ahead", ["refs/heads/main", "refs/remotes/origin/main"])
def test_of_the_local_main_and_origins_the_later_counts(work, ahead):
    work.git("update-ref", "refs/remotes/origin/main", "main")
    work.contract("extra")
    work.commit()
    work.git("update-ref", ahead, "HEAD")
    weaken(work, "extra")
    assert violations(work).keys() == {"contracts/extra.json"}


@pytest.mark.parametrize("named_by", ["b2m.toml", "origin/HEAD", "master"])
def test_the_main_branch_need_not_be_called_main(work, named_by):
    work.contract("extra")
    if named_by == "b2m.toml":
        work.put("b2m.toml", 'main = "trunk"\n')
    work.commit()
    if named_by == "master":
        work.git("branch", "--delete", "main")
        work.git("branch", "master")
    else:
        work.git("update-ref", "refs/remotes/origin/main", "main")
        work.git("update-ref", "refs/remotes/origin/trunk", "HEAD")
        default = "trunk" if named_by == "origin/HEAD" else "main"
        work.git("symbolic-ref", "refs/remotes/origin/HEAD", f"refs/remotes/origin/{default}")
    weaken(work, "extra")
    work.commit()
    assert violations(work).keys() == {"contracts/extra.json"}


def test_an_unknown_ref_is_an_error_but_the_all_zero_ref_passes(work):
    weaken(work)
    assert "ghost" in " ".join(work.data("check-immutability", "ghost", exits=1)["errors"])
    work.run("check-immutability", "0" * 40)


def test_a_shallow_clone_without_the_base_is_an_error_that_says_to_fetch(work):
    work.commit()
    work.git("clone", "--quiet", "--depth", 1, "--no-single-branch", work.root.as_uri(), work.home / "shallow")
    report = work.elsewhere(work.home / "shallow").data("check-immutability", "origin/main", exits=1)
    assert "fetch" in " ".join(report["errors"])


def test_the_change_that_starts_a_project_passes(box):
    box.commit()
    box.branch("work")
    assert sorted(passes(half_built(box))["new"]) == ["left", "right", "top"]


def test_a_project_in_a_subfolder_of_a_linked_worktree_is_guarded_alone(sketch):
    half_built(sketch.elsewhere(sketch.root / "inner"))
    sketch.git("worktree", "add", "--quiet", "-b", "work", sketch.home / "linked")
    shutil.rmtree(sketch.home / "linked/contracts")
    inner = sketch.elsewhere(sketch.home / "linked/inner")
    weaken(inner)
    assert violations(inner).keys() == {"contracts/right.json"}


def test_a_hooks_git_variables_do_not_redirect_the_check(work):
    weaken(work)
    hook = dict.fromkeys(("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"), str(work.home / "nowhere"))
    assert violations(work, env=hook).keys() == {"contracts/right.json"}
