"""`b2m audit`: weak statements, found without touching the working tree."""

import shlex

import pytest


def sound(box, name, script=None, imports=(), files=None, **fields):
    """A solved root whose gate, unless `script` says otherwise, needs its one file."""
    box.put(f"acceptance/{name}.sh", script or f"grep -qx good src/{name}\n")
    box.put(f"src/{name}", "good\n")
    files = [f"src/{name}"] if files is None else files
    box.solved(name, f"sh acceptance/{name}.sh", imports, files, **{"serves": None} | fields)


def findings(box, *arguments, exits=0):
    found = box.data("audit", *arguments, exits=exits)["findings"]
    for finding in found:
        assert finding["message"]
        assert finding["severity"] == ("error" if finding["kind"] in ("hollow", "flaky") else "warning")
    return {(finding["contract"], finding["kind"]) for finding in found}


@pytest.fixture
def project(box):
    sound(box, "top")
    box.commit()
    return box


def test_a_gate_that_passes_without_the_work_is_hollow(project):
    sound(project, "idle", "true\n")
    sound(project, "lists-its-gate", "true\n", files=["src/lists-its-gate", "acceptance/lists-its-gate.sh"])
    sound(project, "lists-the-wrong-file", "grep -qx good src/top\n")
    sound(project, "lists-a-folder", files=["src/"])
    sound(project, "runs-after-the-folder-is-back")
    project.commit()
    hollow = {(name, "hollow") for name in ("idle", "lists-its-gate", "lists-the-wrong-file")}
    assert findings(project, exits=1) == hollow


def test_a_decomposition_is_tried_without_its_imports_files_too(project):
    sound(project, "middle", "grep -qx good src/top\n", ["top"], files=[])
    sound(project, "upper", "grep -qx good src/top\n", ["middle"])
    sound(project, "idle", "true\n", ["top"])
    assert findings(project, exits=1) == {("idle", "hollow")}


@pytest.mark.parametrize("committed", [True, False])
def test_what_a_gate_built_earlier_does_not_make_it_hollow(project, committed):
    sound(project, "built", "cp new/source new/output; grep -qx good new/output\n", files=["new/source"])
    project.put("new/source", "good\n")
    project.put("new/other")
    project.put(".gitignore", "output\n")
    if committed:
        project.commit()
    assert findings(project) == set()


def test_a_gate_that_both_passes_and_fails_is_flaky(project):
    flag = shlex.quote(str(project.home / "flag"))
    sound(project, "moody", f"grep -qx good src/moody && {{ rmdir {flag} || ! mkdir {flag}; }}\n")
    assert findings(project, "--repeat", 3, exits=1) == {("moody", "flaky")}


def test_unpinned_orphan_and_inconclusive_are_warnings(project):
    project.contract("loose", "make check", serves=None)
    sound(project, "stray", serves="top")
    sound(project, "imported", serves="top")
    sound(project, "parent", imports=["imported"])
    sound(project, "red", "false\n")
    sound(project, "fileless", files=["acceptance/fileless.sh"])
    project.contract("retired")
    project.put("laws/deprecations.log", "retired not needed\n")
    expected = {("loose", "unpinned"), ("stray", "orphan"), ("red", "inconclusive"), ("fileless", "inconclusive")}
    assert findings(project) == expected


def test_ignored_files_reach_a_scratch_checkout_only_through_setup(project):
    sound(project, "needy", "test -e installed && grep -qx good src/needy\n")
    sound(project, "hidden")
    project.put(".gitignore", "installed\nhidden.json\n")
    project.put("installed")
    assert findings(project) == {("needy", "inconclusive"), ("hidden", "inconclusive")}
    project.put("b2m.toml", 'setup = "touch installed"\n')
    assert findings(project, "needy") == set()


NAME_ONLY = {
    "criteria": [
        "The file `parser.py` exists",
        "Defines a class named Parser",
        "The code contains a function called parse_line",
        "There is a README.md",
        "The module exports `add(a, b)`",
        "The parse function exists",
    ],
    "acceptance": [
        "test -f src/parser.py",
        "[ -d src ] && ls src/parser.py",
        "grep -q 'def parse' src/parser.py",
        "python -c 'import parser'",
    ],
}
BEHAVIOURAL = {
    "criteria": [
        "`parse` raises ValueError on empty input",
        "Returns `None` when the file does not exist",
        "The error message contains the line number",
        "`save()` creates the directory",
        "`primes(10)` contains `7`",
        "The Header has 3 fields",
        "No function is longer than 40 lines",
        "空の入力では `parse` が失敗する",
    ],
    "acceptance": [
        "python -m pytest tests/test_parser.py",
        "./build && test -f out/app",
        "./app --sum 2 3 | grep -q 5",
        "python -c 'import calc; assert calc.add(2, 3) == 5'",
        'test "$(./app)" = 5',
        "ls $(./app --print-outputs)",
    ],
}


@pytest.mark.parametrize(("texts", "weak"), [(NAME_ONLY, True), (BEHAVIOURAL, False)], ids=["names", "behaviour"])
def test_only_checking_that_a_name_exists_is_name_only(box, texts, weak):
    stated = {}
    for field, values in texts.items():
        for number, text in enumerate(values):
            stated[f"{field}{number}"] = text
            box.contract(f"{field}{number}", serves=None, **{field: [text] if field == "criteria" else text})
    assert {stated[name] for name, kind in findings(box) if kind == "name-only"} == set(stated.values() if weak else ())


def test_names_limit_the_audit(project):
    sound(project, "idle", project.tally("idle"))
    assert findings(project, "top") == set()
    assert project.count("idle") == 0
    assert "nobody" in project.data("audit", "nobody", exits=1)["errors"][0]


def test_base_limits_the_audit_to_what_was_added(project):
    for name in ("old", "resubmitted"):
        sound(project, name, "true\n")
    project.commit()
    project.branch("work")
    assert findings(project, "--base", "main") == set()
    project.submission("resubmitted", files=["src/resubmitted"], id="second")
    project.commit()
    project.contract("new", serves=None)
    assert findings(project, "--base", "main", exits=1) == {("resubmitted", "hollow"), ("new", "unpinned")}


def test_uncommitted_work_is_audited_and_the_working_tree_is_never_touched(box):
    project = box.elsewhere(box.root / "app")
    sound(project, "top", "false\n")
    project.put("obsolete")
    project.commit()
    project.put("acceptance/top.sh", "touch litter; test ! -e obsolete && grep -qx good src/top\n")
    (project.root / "obsolete").unlink()
    sound(project, "staged")
    project.git("add", "src/staged")

    def state():
        times = {path: (box.root / path).stat().st_mtime_ns for path in box.files()}
        return box.files(), times, box.git("status", "--porcelain"), box.git("worktree", "list"), box.git("show-ref")

    before = state()
    assert findings(project) == set()
    assert state() == before
    assert not list((box.home / "tmp").iterdir())


def test_files_are_not_removed_through_a_link_that_leads_out_of_the_scratch_checkout(project):
    (project.root / "src").rename(project.root / "moved")
    (project.root / "src").symlink_to(project.root / "moved")
    assert findings(project) == {("top", "inconclusive")}
    assert project.get("moved/top") == "good\n"


# Work that acts only through `setup` is not hollow, and to touch what `setup` reads excuses no gate

SETUP = 'setup = "mkdir -p deps; cp lock deps/version"\n'


def bump(box, gate, settings):
    box.put(".gitignore", "deps/\n")
    box.put("lock", "1\n")
    box.put("b2m.toml", settings)
    box.contract("a", gate, serves=None)
    box.commit()
    box.git("tag", "before")
    box.branch("bump")
    box.put("lock", "2\n")
    box.submission("a", files=["lock"])
    box.commit()


def kinds(box, *flags, **options):
    return {found["kind"] for found in box.data("audit", *flags, **options)["findings"]} - {"unpinned", "name-only"}


def test_a_new_version_in_a_lock_file_lands(box):
    bump(box, "grep -qx 2 deps/version", SETUP + 'setup_inputs = ["lock"]\n')
    assert kinds(box, "--base", "before") == set()
    assert kinds(box) == {"inconclusive"}
    assert box.data("land")["closed"] == ["a"]


@pytest.mark.parametrize("settings", [SETUP, 'setup = "grep 2 lock"\n'], ids=["it works", "it fails at the base"])
def test_a_gate_that_needs_no_version_stays_hollow(box, settings):
    bump(box, "true", settings)
    assert kinds(box, "--base", "before", exits=1) == {"hollow"}
    assert "is hollow" in box.says("land", exits=1)


# What the audit costs a landing, and the honest work that it must let through


def state(box, name, script):
    box.put(f"acceptance/{name}.sh", script)
    box.contract(name, f"{box.tally(name)}; sh acceptance/{name}.sh", serves=None)


def test_an_ordinary_landing_runs_each_new_gate_three_times_and_any_other_once(box):
    """Without `deaf` the counts would be two and one."""
    for name in ("old", "a", "b"):
        state(box, name, f"test -s src/{name}\n")
    box.put("src/old", "good\n")
    box.submission("old", files=["src/old"])
    box.commit()
    box.branch("work")
    for name in ("a", "b"):
        box.put(f"src/{name}", "good\n")
        box.submission(name, files=[f"src/{name}"])
    box.commit()
    assert box.data("land")["closed"] == ["a", "b"]
    assert [box.count(name) for name in ("old", "a", "b")] == [1, 3, 3]


@pytest.mark.parametrize("script", ["test -s src/kept\n", "test ! -e src/gone\n"], ids=["done already", "a deletion"])
def test_honest_work_may_list_no_file(box, script):
    state(box, "a", script)
    box.put("src/kept", "good\n")
    gone = box.put("src/gone", "bad\n")
    box.commit()
    box.branch("work")
    gone.unlink()
    box.submission("a")
    box.commit()
    assert box.data("land")["closed"] == ["a"]
