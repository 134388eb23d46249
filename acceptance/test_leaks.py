"""No commit, push or page holds a secret, an acceptance is of what was shown, and no work of anyone's is lost."""

import os
import pty
import select
import shutil

import pytest

SOLVE = "mkdir -p src; echo good > src/$B2M_CONTRACT"
REVISE = "b2m revise right --set interface=Less --reason 'Too hard'"
PASSWORD, CARRIED = "dummy-4-the-database", "dummy-7-from-a-file"


@pytest.fixture
def secretive(box):
    """One secret is in the environment, and one in a carried file. The gate of `a` prints both."""
    box.env["DATABASE_URL"] = f"postgres://app:{PASSWORD}@db.invalid/app"
    box.put(".env", f"MODE=development\nMAIL_TOKEN={CARRIED}\n")
    box.put(".gitignore", ".env\n")
    box.put("b2m.toml", 'carry = [".env"]\n')
    box.contract("a", "echo $DATABASE_URL; cat .env; grep -qx good src/a", serves=None)
    box.commit()
    return box


def has_a_secret(text):
    return PASSWORD in text or CARRIED in text


def with_remote(box):
    box.git("init", "--quiet", "--bare", box.home / "remote")
    box.git("remote", "add", "origin", box.home / "remote")
    box.git("push", "--quiet", "origin", "main")
    return box.elsewhere(box.home / "remote")


def test_what_gates_and_agents_say_reaches_no_commit_and_no_page(secretive):
    agent = 'echo "$DATABASE_URL"; if mkdir "$HOME/once"; then touch wrong; else b2m ask a "Is $(cat .env) right?"; fi'
    secretive.run("run", "--agent", agent, exits=1)
    history = secretive.git("log", "--patch", "--all")
    assert "postgres://app:[redacted DATABASE_URL]@db.invalid/app" in history
    assert "Is MODE=development\\nMAIL_TOKEN=[redacted MAIL_TOKEN] right?" in history
    assert not has_a_secret(history)
    secretive.submission("a")
    secretive.run("status", "--html", page := secretive.home / "run.html")
    for text in (page.read_text(), secretive.says("graph", "--format", "html")):
        assert "[redacted MAIL_TOKEN]" in text
        assert not has_a_secret(text)


def test_work_with_a_secret_is_refused_and_stays_on_this_machine(secretive):
    remote = with_remote(secretive)
    said = secretive.says("run", "--remote", "origin", "--attempts", 1, "--agent", f"{SOLVE}; cp .env notes", exits=1)
    assert "Could not push" in said
    assert "notes: it holds the value of MAIL_TOKEN" in remote.git("log", "--patch", "--all")
    assert not has_a_secret(said + remote.git("log", "--patch", "--all"))
    [branch] = secretive.git("branch", "--list", "attempts/*").split()
    assert "MAIL_TOKEN" in secretive.says("land", branch, "--remote", "origin", "--allow-amendments", exits=1)
    assert not has_a_secret(remote.git("log", "--patch", "--all"))


def test_a_value_that_the_branch_has_already_is_no_secret(secretive):
    secretive.put(".env.example", secretive.get(".env"))
    secretive.commit()
    with_remote(secretive)
    assert secretive.data("run", "--remote", "origin", "--agent", f"{SOLVE}; cp .env notes")["closed"] == ["a"]


def test_a_thousand_new_files_need_consent(sketch):
    sketch.branch("work")
    for number in range(1000):
        sketch.put(f"scratch/{number % 7}/{number}", "")
    sketch.commit()
    assert "scratch: the change adds 1,000 files" in sketch.says("land", "--by-agent", exits=1)
    sketch.run("land", "--by-agent", "--allow-amendments")


def read_until(screen, words):
    shown = b""
    while words not in shown:
        assert select.select([screen], [], [], 30)[0], shown
        shown += screen.read(4096)


def test_an_acceptance_is_of_what_was_named_and_shown(sketch):
    [branch] = sketch.data("run", "--agent", REVISE, exits=1)["for_review"]
    report = sketch.data("review", "--accept")
    assert (report["accepted"], [each["branch"] for each in report["held"]]) == ([], [branch])
    assert "b2m review right" in report["warnings"][0]

    keyboard, terminal = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    with sketch.spawn("review", **streams), open(keyboard, "r+b", 0) as screen:
        os.close(terminal)
        read_until(screen, b"[q]uit")
        sketch.git("switch", "--quiet", branch)
        sketch.put("unseen")
        sketch.commit()
        sketch.git("switch", "--quiet", "main")
        screen.write(b"a\n")
        read_until(screen, b"not what you read")
    assert "right-v2" not in sketch.git("ls-files")


def test_a_stash_and_a_side_branch_are_kept_and_do_not_land(secretive):
    side = "git switch -qc idea; touch idea; git add -f idea .env; git commit -qm Idea; git switch -q --detach HEAD^"
    stash = "echo '# stashed' >> .gitignore; touch untracked; git stash -qu"
    agent = f"cp .env ~/env; {side}; cp ~/env .env; {stash}; {SOLVE}"
    assert "+stash-" in secretive.says("run", "--agent", agent)
    branches = secretive.git("branch", "--list", "attempts/*+*").split()
    changed = [secretive.git("diff", "--name-only", f"main...{branch}").split() for branch in branches]
    assert changed == [["idea"], [".gitignore", "untracked"]]
    assert not {"idea", "untracked"} & set(secretive.files())
    assert {each["branch"] for each in secretive.data("prune")["branches"]} == set(branches)


def test_prune_keeps_a_branch_with_a_persons_commit(sketch):
    sketch.run("run", "--agent", f'if mkdir "$HOME/once"; then touch wrong; else {SOLVE}; fi')
    [branch] = sketch.git("branch", "--list", "attempts/*").split()
    left = sketch.git("rev-parse", branch)
    sketch.git("switch", "--quiet", branch)
    sketch.put("mine")
    sketch.commit("Work on right")
    sketch.git("switch", "--quiet", "main")
    assert sketch.data("prune")["branches"] == []
    sketch.git("branch", "--force", branch, left)
    assert [each["branch"] for each in sketch.data("prune")["branches"]] == [branch]


def test_a_checkout_that_cannot_be_written_whole_stays_as_it_was(sketch):
    """Git is stopped partway by a limit on the size of files, which applies in the person's checkout alone."""
    sketch.branch("work")
    sketch.put("a/new")
    sketch.put("notes", "first\n")
    sketch.put("old/gone")
    sketch.commit()
    sketch.git("branch", "--force", "main")
    sketch.put("a/newer/file")
    sketch.put("notes", "row\n" * 100_000)
    shutil.rmtree(sketch.root / "old")
    sketch.put("old")
    sketch.commit()
    sketch.git("switch", "--quiet", "main")
    limit = f'[ "$PWD" != "{sketch.root}" ] || case "$*" in *read-tree*) trap "" XFSZ; ulimit -f 100; esac'
    sketch.elsewhere(sketch.home).put("bin/git", f'#!/bin/sh\n{limit}\nexec {shutil.which("git")} "$@"\n').chmod(0o755)
    before, path = sketch.files(), f"{sketch.home}/bin:{sketch.env['PATH']}"
    assert "is as it was" in sketch.says("land", "work", env={"PATH": path}, exits=1)
    assert (sketch.files(), sketch.git("status", "--porcelain")) == (before, "")
    assert not (sketch.root / "a/newer").exists()
    sketch.run("land", "work")
    assert len(sketch.get("notes")) == 400_000


def test_an_edit_to_a_workflow_is_not_pushed_until_a_person_accepts_it(box):
    box.contract("ci", "test -s done", interface="Add .github/workflows/ci.yml", serves=None)
    box.commit()
    with_remote(box)
    agent = "echo yes > done; mkdir -p .github/workflows; echo 'on: push' > .github/workflows/ci.yml"
    assert "with your secrets" in box.says("run", "--remote", "origin", "--agent", agent, exits=1)
    assert "attempts/" not in box.git("ls-remote", "origin")
    box.run("review", "ci", "--accept")
    assert box.git("show", "origin/main:.github/workflows/ci.yml") == "on: push"
