"""The cache: what is stored, what makes a gate run again, and where passes are kept."""

import os
import shutil
from pathlib import Path

import pytest


def ran(box, *arguments, **options):
    """The gates that `verify` really runs."""
    return {name for name, gate in box.data("verify", *arguments, **options)["gates"].items() if not gate["cached"]}


def warm(box, **options):
    """Verify until nothing is left to run."""
    assert ran(box, **options)
    assert not ran(box, **options)


def disguise(file, text):
    """Change a file's content, but not its size or mtime."""
    before = file.stat()
    assert len(text) == before.st_size
    file.write_text(text)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def relink(link, target):
    link.unlink(missing_ok=True)
    link.symlink_to(target)


def with_path(box, folder):
    return {"PATH": f"{folder}{os.pathsep}{box.env['PATH']}"}


@pytest.fixture
def job(box):
    """A committed project with one gate, `job`, which counts its runs and fails while `$HOME/broken` exists."""
    box.solved("job", f'{box.tally("job")}; test ! -e "$HOME/broken"')
    box.put(".gitignore", "build/\n")
    box.put("src/code", "good\n")
    box.put("src/twin", "good\n")
    (box.root / "link").symlink_to("src/code")
    box.commit()
    return box


# What is stored


def test_a_pass_is_reused_and_labelled(job):
    first, second = job.data("verify"), job.data("verify")
    assert (first["gates"]["job"]["cached"], second["gates"]["job"]["cached"]) == (False, True)
    assert (first["status"], first["verdicts"]) == (second["status"], second["verdicts"])
    assert "cache" in job.says("verify").replace(str(job.root), "")
    job.run("frontier")
    assert job.count("job") == 1


@pytest.mark.parametrize(
    "command",
    ["false", "trap 'exit 0' TERM; sleep 60 & wait", 'echo > "$B2M_REPORT"'],
    ids=["failure", "timeout", "no report"],
)
def test_only_a_clean_pass_is_stored(box, command):
    box.solved("job", command, timeout=1)
    assert ran(box, exits=1) == ran(box, exits=1) == {"job"}


def test_a_structural_pass_stores_nothing(job):
    job.run("verify", "--structural")
    assert ran(job) == {"job"}


@pytest.mark.parametrize("fields", [{}, {"inputs": ["code"]}], ids=["tree", "inputs"])
@pytest.mark.parametrize(
    ("afterwards", "text"),
    [(":", "evil\n"), (":", "good\n"), ('cp -p "$HOME/code" code', "evil\n")],
    ids=["edited, then undone", "edited", "edited and restored during the run"],
)
def test_a_pass_is_not_stored_if_its_inputs_changed_under_it(box, fields, afterwards, text):
    meddle = 'test -e "$HOME/code" || { cp -p code "$HOME/code"; echo good > code; }'
    box.solved("job", f"{meddle}; grep -q good code; found=$?; {afterwards}; exit $found", **fields)
    box.put("code", "evil\n")
    box.run("verify")
    if box.get("code") != text:
        box.put("code", text)
    assert ran(box, exits=int(text == "evil\n")) == {"job"}


def test_no_cache_neither_stores_nor_reads(job):
    assert ran(job, "--no-cache") == ran(job) == ran(job, "--no-cache") == {"job"}
    assert not ran(job)


def test_a_failure_under_no_cache_evicts_the_passes_of_that_gate(job):
    job.solved("other")
    warm(job)
    (job.home / "broken").touch()
    job.run("verify", "--no-cache", exits=1)
    assert ran(job, exits=1) == {"job"}


# The key

EDITS = {
    "same size and mtime": lambda box: disguise(box.root / "src/code", "evil\n"),
    "mode": lambda box: (box.root / "src/code").chmod(0o755),
    "untracked file": lambda box: box.put("new folder/café"),
    "deletion": lambda box: (box.root / "src/twin").unlink(),
    "rename": lambda box: box.git("mv", "src/twin", "src/other"),
    "link": lambda box: relink(box.root / "link", "src/twin"),
    "command": lambda box: box.amend("contracts/job.json", acceptance="true"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_any_change_to_the_tree_runs_the_gate_again(job, edit):
    job.run("verify")
    EDITS[edit](job)
    warm(job)


@pytest.mark.parametrize(
    "hide",
    [
        ["update-index", "--assume-unchanged", "build/kept"],
        ["update-index", "--skip-worktree", "build/kept"],
        ["config", "core.trustctime", "false"],
    ],
    ids=lambda hide: hide[1],
)
def test_a_tracked_file_counts_whatever_git_is_told_to_overlook(job, hide):
    os.utime(job.put("build/kept", "good\n"), (1e9, 1e9))
    job.git("add", "--force", "build/kept")
    job.git(*hide)
    job.run("verify")
    disguise(job.root / "build/kept", "evil\n")
    assert ran(job) == {"job"}


def test_what_leaves_the_contents_alone_runs_nothing(job):
    job.put("src/new")
    job.run("verify")
    job.put("build/output")
    os.utime(job.root / "src/code", (1e9, 1e9))
    job.commit()
    assert not ran(job, env={"UNRELATED": "yes"}, cwd="src")


def test_an_earlier_state_is_remembered(job):
    for text in ("one\n", "two\n"):
        job.put("src/code", text)
        job.run("verify")
    job.put("src/code", "one\n")
    assert not ran(job)


@pytest.mark.parametrize("fields", [{}, {"inputs": ["/alias"]}], ids=["tree", "inputs"])
@pytest.mark.parametrize("target", ["build/real", "../home/real"], ids=["ignored", "outside"])
def test_a_link_counts_with_the_content_of_its_target(job, target, fields):
    job.amend("contracts/job.json", **fields)
    job.put(target, "good\n")
    (job.root / "alias").symlink_to(target)
    warm(job)
    job.put(target, "evil\n")
    assert ran(job) == {"job"}


@pytest.mark.parametrize("fields", [{}, {"inputs": []}], ids=["tree", "inputs"])
def test_an_ignored_file_that_a_submission_lists_counts(job, fields):
    job.solved("job", files=["build/made"], **fields)
    job.put("build/made", "good\n")
    warm(job)
    job.put("build/made", "evil\n")
    assert ran(job) == {"job"}


@pytest.mark.parametrize("path", ["vendor/code", "vendor/untracked"])
def test_the_files_of_a_submodule_count(job, path):
    library = job.elsewhere(job.home / "library")
    library.git("init", "--quiet")
    library.put("code", "good\n")
    library.commit()
    job.git("-c", "protocol.file.allow=always", "submodule", "add", library.root, "vendor")
    job.put(path, "edit\n")
    warm(job)
    job.put(path, "evil\n")
    assert ran(job) == {"job"}


def test_path_counts(job):
    job.run("verify")
    warm(job, env=with_path(job, job.home))


def test_the_variables_in_cache_env_count(job):
    job.put("b2m.toml", 'cache_env = ["FLAVOUR"]\n')
    for env in ({}, {"FLAVOUR": ""}, {"FLAVOUR": "a secret"}):
        assert ran(job, env=env) == {"job"}
    assert not ran(job, env={"FLAVOUR": "a secret"})


def test_the_tools_named_in_env_count(job):
    job.solved("pinned", env="gadget>=1")
    env = with_path(job, job.home / "bin")
    job.run("verify", env=env)
    for version in ("1.0", "2.0.1"):
        job.put("../home/bin/gadget", f"#!/bin/sh\necho {version}\n").chmod(0o755)
        assert ran(job, env=env) == {"pinned"}
    assert not ran(job, env=env)


def test_another_version_of_b2m_runs_the_gate_again(job):
    job.run("verify")
    job.put("../home/site/sitecustomize.py", "import b2m.version\nb2m.version.VERSION = '999.0'\n")
    assert ran(job, env={"PYTHONPATH": str(job.home / "site")}) == {"job"}


# Inputs


@pytest.fixture
def narrow(box):
    """`top` imports `middle`, which imports `leaf`. `aside` stands alone. All have `inputs`."""
    for name, imports in {"top": ["middle"], "middle": ["leaf"], "leaf": [], "aside": []}.items():
        box.put(f"acceptance/{name}.sh", "true\n")
        box.put(f"src/{name}/code")
        box.solved(name, f"sh acceptance/{name}.sh", imports, [f"src/{name}"], inputs=[f"data/{name}.*"])
    box.commit()
    return box


def test_with_inputs_an_edit_runs_only_the_gates_that_it_can_reach(narrow):
    narrow.put("older")
    narrow.submission("aside", files=["older"], id="earlier")
    narrow.run("verify")
    for path, reached in {
        "README": set(),
        "src/top/code": {"top"},
        "src/leaf/new": {"leaf", "middle", "top"},
        "data/middle.csv": {"middle", "top"},
        "acceptance/leaf.sh": {"leaf", "middle", "top"},
        "older": {"aside"},
    }.items():
        narrow.put(path, "true # edited\n")
        assert ran(narrow) == reached, path


@pytest.mark.parametrize("fields", [{"acceptance": "false"}, {"workdir": "src"}], ids=["command", "workdir"])
def test_with_inputs_the_way_a_gate_runs_still_counts(narrow, fields):
    narrow.run("verify")
    narrow.amend("contracts/aside.json", **fields)
    assert ran(narrow, exits=1) == {"aside"}


@pytest.mark.parametrize(
    "widen",
    [lambda box: box.contract("middle"), lambda box: shutil.rmtree(box.root / "src/middle")],
    ids=["no inputs", "a listed file is gone"],
)
def test_the_whole_tree_counts_from_a_contract_upward(narrow, widen):
    widen(narrow)
    warm(narrow)
    narrow.put("README")
    assert ran(narrow) == {"middle", "top"}


def test_laws_are_cached_only_with_inputs_and_keep_their_value(job):
    job.law("always", job.tally("always"))
    job.law("size", f"{job.tally('size')}; sh laws/measure.sh", at_most=5, inputs=["src/code"])
    job.put("laws/measure.sh", "wc -c < src/code\n")
    first = job.data("verify")["laws"]
    assert job.data("verify")["laws"] == first
    job.put("src/twin", "edited\n")
    assert job.data("verify")["laws"]["size"] == {"ok": True, "value": 5}
    assert (job.count("always"), job.count("size")) == (3, 1)


@pytest.mark.parametrize(
    "edit",
    [
        lambda box: box.put("src/code", "far too long\n"),
        lambda box: box.put("laws/measure.sh", "echo 6\n"),
        lambda box: box.amend("laws/size.json", at_most=4),
    ],
    ids=["input", "gate file", "bound"],
)
def test_a_cached_law_can_still_be_violated(job, edit):
    job.law("size", "sh laws/measure.sh", at_most=5, inputs=["src/code"])
    job.put("laws/measure.sh", "wc -c < src/code\n")
    job.run("verify")
    edit(job)
    assert not job.data("verify", exits=1)["laws"]["size"]["ok"]


# Where it lives


def test_worktrees_share_the_cache_and_no_commit_carries_it(job):
    job.run("verify", env=with_path(job, job.root / "src"))
    assert not job.git("status", "--porcelain", "--ignored")
    linked, clone = job.elsewhere(job.home / "linked"), job.elsewhere(job.home / "clone")
    job.git("worktree", "add", "--detach", linked.root)
    job.git("clone", "--quiet", ".", clone.root)
    assert not ran(linked, env=with_path(job, linked.root / "src"))
    assert ran(clone, env=with_path(job, clone.root / "src")) == {"job"}


def test_a_project_in_a_subfolder_counts_the_whole_repository_and_has_its_own_passes(box):
    one, two = box.elsewhere(box.root / "one"), box.elsewhere(box.root / "two")
    one.put("marker")
    for project in (one, two):
        project.solved("job", "test -e marker")
    warm(one)
    assert ran(two, exits=1) == {"job"}
    box.put("beside")
    assert ran(one) == {"job"}


@pytest.mark.parametrize("folder", ["../plain", "build/project"], ids=["outside git", "ignored by git"])
def test_a_project_that_git_does_not_see_has_no_cache(job, folder):
    project = job.elsewhere((job.root / folder).resolve())
    project.solved("job")
    before = project.files()
    assert ran(project) == ran(project) == {"job"}
    assert project.files() == before


@pytest.mark.parametrize("damage", [b"", b"\xff nonsense" * 1000], ids=["emptied", "overwritten"])
def test_a_damaged_cache_is_a_miss_and_heals(job, damage):
    job.run("verify")
    path = Path(job.data("cache", "info")["path"])
    for file in filter(Path.is_file, [path, *path.rglob("*")]):
        file.write_bytes(damage)
    warm(job)


def test_old_passes_are_pruned(job):
    job.put("../home/site/sitecustomize.py", "import time\ntime.time = lambda: 1e9\n")
    job.run("verify", env={"PYTHONPATH": str(job.home / "site")})
    job.put("src/code", "years later\n")
    warm(job)
    assert job.data("cache", "info")["passes"] == 1


def test_info_and_clear(job):
    job.solved("other")
    assert job.data("cache", "info")["passes"] == 0
    job.run("verify")
    info = job.data("cache", "info")
    assert Path(info["path"]).is_relative_to(job.root / ".git")
    assert (info["passes"], info["bytes"] > 0) == (2, True)
    for _ in range(2):
        job.run("cache", "clear")
    assert job.data("cache", "info")["passes"] == 0
    assert ran(job) == {"job", "other"}


def test_the_generated_workflow_does_not_use_the_cache(box):
    box.run("init")
    assert any("--no-cache" in file.read_text() for file in box.root.glob(".github/workflows/*"))


# Explanations


def test_explain_names_the_file_that_changed_for_each_gate_that_ran(narrow):
    first = narrow.data("verify", "--explain")["why"]
    assert {name for name, why in first.items() if why} == {"top", "middle", "leaf", "aside"}
    assert not narrow.data("verify", "--explain").get("why")
    narrow.put("src/aside/code", "edited\n")
    why = narrow.data("verify", "--explain")["why"]
    assert list(why) == ["aside"]
    assert "src/aside/code" in why["aside"]


@pytest.mark.parametrize("cause", ["src/code", "PATH", "FLAVOUR"])
def test_explain_names_the_cause_and_no_other(job, cause):
    job.put("b2m.toml", 'cache_env = ["FLAVOUR"]\n')
    job.run("verify")
    job.put("src/code", "evil\n" if cause == "src/code" else "good\n")
    env = {"PATH": with_path(job, job.home), "FLAVOUR": {"FLAVOUR": "a secret"}}.get(cause)
    why = job.data("verify", "--explain", env=env)["why"]["job"]
    assert {name for name in ("src/code", "src/twin", "PATH", "FLAVOUR", "a secret") if name in why} == {cause}


def test_explain_also_speaks_on_the_terminal(job):
    job.run("verify")
    job.put("src/code", "evil\n")
    assert "src/code" in job.says("verify", "--explain")
