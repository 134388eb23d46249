"""A landing respects how a team has set git up, and a run trusts no commit that went around the guard."""

import shlex
import shutil
import subprocess

import pytest

SOLVE = "mkdir -p src; echo good > src/$B2M_CONTRACT"


@pytest.fixture
def team(box):
    """One Open contract with a gate file, and a remote that has it."""
    box.put("acceptance/a.sh", "grep -qx good src/a\n")
    box.contract("a", "sh acceptance/a.sh", serves=None)
    box.commit()
    box.git("clone", "--quiet", "--bare", ".", box.home / "origin.git")
    box.git("remote", "add", "origin", box.home / "origin.git")
    return box


def work(box):
    box.branch("work")
    box.put("src/a", "good\n")
    box.submission("a", files=["src/a"])
    box.commit()


def there(box):
    return box.git("-C", box.home / "origin.git", "rev-parse", "main")


def test_a_pre_push_hook_can_stop_a_landing(team):
    work(team)
    team.put(".git/hooks/pre-push", "#!/bin/sh\necho Found a token >&2; exit 1\n").chmod(0o755)
    assert "Found a token" in team.says("land", "--remote", "origin", exits=1)
    assert there(team) == team.git("rev-parse", "main")


def test_a_push_that_the_remote_takes_back_has_not_landed(team):
    hook = f"#!/bin/sh\ngit update-ref refs/heads/main {there(team)}\n"
    team.put(team.home / "origin.git/hooks/post-receive", hook).chmod(0o755)
    work(team)
    assert "does not hold" in team.says("land", "--remote", "origin", exits=1)


def test_a_run_that_cannot_sign_calls_no_agent(team):
    team.git("config", "commit.gpgSign", "true")
    team.git("config", "gpg.program", "false")
    assert "commit.gpgSign" in team.says("run", "--agent", f"{team.tally('agent')}; {SOLVE}", exits=1)
    assert team.count("agent") == 0


def test_a_gate_gutted_on_the_branch_itself_stops_runs_until_it_is_undone_and_blames_nobody(team):
    before = team.git("rev-parse", "main")
    gut = "echo true > acceptance/a.sh; b2m submit a; git add -A; git commit -qm 'Gut the gate'"
    for agent in (f"cd {shlex.quote(str(team.root))}; {gut}", SOLVE):
        said = team.says("run", "--agent", f"{team.tally('agent')}; {agent}", exits=1)
        assert "Gut the gate" in said
        assert "acceptance/a.sh" in said
        assert (team.count("agent"), team.git("rev-parse", "main^")) == (1, before)
    team.git("reset", "--quiet", "--hard", before)
    assert team.data("run", "--agent", SOLVE)["closed"] == ["a"]
    assert "abandoned" not in team.git("ls-files")


# Runs, landings and audits in repositories of every kind, with settings that change what git's commands do

HABITS = """
[push]
followTags = true
recurseSubmodules = only
default = nothing
[fetch]
prune = true
pruneTags = true
[pull]
twohead = ours
[merge]
ff = only
autoStash = true
verifySignatures = true
[diff]
noprefix = true
external = false
ignoreSubmodules = all
relative = true
[status]
showUntrackedFiles = no
branch = true
[color]
ui = always
[column]
ui = always
[log]
showSignature = true
decorate = full
[core]
abbrev = 5
logAllRefUpdates = false
sharedRepository = group
splitIndex = true
autocrlf = input
[i18n]
commitEncoding = ISO-8859-1
logOutputEncoding = UTF-16
[submodule]
recurse = true
"""
needs_lfs = pytest.mark.skipif(not shutil.which("git-lfs"), reason="no git-lfs")


def sh(box, script):
    done = subprocess.run(["sh", "-ec", script], cwd=box.root, env=box.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def publish(box, gate="true"):
    """Two Open contracts, also on a remote, which is returned."""
    box.git("config", "--global", "protocol.file.allow", "always")
    box.put("acceptance/a.sh", f"grep -qx good src/a && {gate}\n")
    box.contract("a", "sh acceptance/a.sh", serves=None)
    box.contract("b", "grep -qx good src/b", serves=None)
    box.commit()
    sh(box, "git clone -q --bare . ../origin.git; git remote add origin ../origin.git; git fetch -q")
    return box.elsewhere(box.root.parent / "origin.git")


def work_on(box, name, start="main"):
    box.branch("work", start)
    box.put(f"src/{name}", "good\n")
    box.submission(name, files=[f"src/{name}"])
    box.git("add", "--all", "--sparse")
    box.git("commit", "--quiet", "--message", "Work")


def with_nested_submodules(box):
    sh(
        box,
        """git config --global protocol.file.allow always
        git init -q ../inner; cd ../inner; echo 1 > f; git add .; git commit -qm One
        git init -q ../lib; cd ../lib; git submodule -q add ../inner; git commit -qm One""",
    )
    sh(box, "git submodule -q add ../lib; git submodule -q update --init --recursive")


def newer_kinds():
    """A gate allows no skipped test, so what this git cannot do is left out."""
    version = subprocess.check_output(["git", "version"], text=True).split()[2]
    return ["reftable"] if [int(part) for part in version.split(".")[:2]] >= [2, 45] else []


@pytest.mark.parametrize(
    "kind", ["sha256", *newer_kinds(), "shallow", "partial", "sparse", "bare", "habits", "nested", "uninitialised"]
)
def test_run_land_and_audit(box, kind):
    has_submodules = kind in ("nested", "uninitialised")
    if kind == "sha256":
        sh(box, "rm -rf .git; git init -q -b main --object-format=sha256")
    if has_submodules:
        with_nested_submodules(box)
    box.put("far/data", "old\n")
    box.commit()
    box.put("far/data", "new\n")
    origin = publish(box, "test -f lib/inner/f" if has_submodules else "grep -q new far/data")
    origin.git("config", "uploadpack.allowFilter", "true")
    clone = f"git clone -q {shlex.quote(f'file://{origin.root}')}"
    sparse = "git -C ../copy sparse-checkout set --sparse-index contracts impl acceptance src"
    script = {
        "reftable": f"{clone} --ref-format=reftable ../copy",
        "shallow": f"{clone} --depth=1 ../copy",
        "partial": f"{clone} --filter=blob:none --sparse ../copy; {sparse}",
        "sparse": f"{clone} ../copy; {sparse}",
        "bare": f"{clone} --bare ../bare.git; git -C ../bare.git worktree add -q ../copy main",
        "nested": f"{clone} --recurse-submodules ../copy",
    }
    sh(box, script.get(kind, f"{clone} ../copy"))
    copy = box.elsewhere(box.root.parent / "copy")
    if kind == "habits":
        copy.put(".git/config", copy.get(".git/config") + HABITS + '[remote "origin"]\nmirror = true\n')
        copy.git("tag", "--annotate", "--message", "Private", "private")
    start = copy.git("rev-parse", "HEAD")
    assert copy.data("run", "--under", "a", "--agent", SOLVE)["closed"] == ["a"]
    work_on(copy, "b", start)
    assert copy.data("land")["closed"] == ["b"]
    assert copy.data("land", "main", "--remote", "origin")["closed"] == ["a", "b"]
    assert (origin.git("show", "main:src/a", "main:src/b"), origin.git("tag")) == ("good\ngood", "")
    copy.git("switch", "--quiet", "main")
    assert copy.git("status", "--porcelain", "--untracked-files") == ""
    copy.run("audit")


@needs_lfs
@pytest.mark.parametrize("hook", ["kept", "displaced"])
def test_an_agents_lfs_files_reach_the_person_and_the_remote(box, hook):
    sh(box, "git lfs install; git lfs track '*.bin'")
    origin = publish(box, "grep -q weights m.bin")
    box.git("remote", "set-url", "origin", f"file://{origin.root}")
    box.run("run", "--under", "a", "--agent", f"{SOLVE}; echo weights > m.bin; git add -A; git commit -qm Work")
    assert (box.get("m.bin"), box.git("show", "main:m.bin")[:7]) == ("weights\n", "version")
    if hook == "displaced":
        box.put(".git/hooks/pre-push", "#!/bin/sh\n")
    box.run("land", "--remote", "origin")
    box.git("clone", "--quiet", f"file://{origin.root}", "../copy")
    assert box.get("../copy/m.bin") == "weights\n"


def test_a_nested_submodules_commit_must_be_pushed_first(box):
    with_nested_submodules(box)
    publish(box)
    sh(box, "cd lib/inner; git commit -q --allow-empty -m Two; cd ..; git commit -qam Two")
    sh(
        box,
        "git -C lib push -q origin HEAD:refs/heads/two",
    )
    work_on(box, "a")
    assert "lib/inner" in box.says("land", "--remote", "origin", exits=1)
    sh(box, "cd lib/inner; git tag v2; git push -q origin v2")
    assert box.data("land", "--remote", "origin")["closed"] == ["a"]


@pytest.mark.parametrize("onto", ["main", "next"])
def test_a_commit_that_the_remote_drops_during_the_checks_is_not_pushed_again(box, onto):
    rewind = box.put(box.home / "rewind", "")
    origin = publish(box, f"sh {shlex.quote(str(rewind))}")
    good = box.git("rev-parse", "main")
    sh(box, "touch secret; git add secret; git commit -qm Secret; git push -q origin main; git reset -q --hard HEAD^")
    rewind.write_text(f"git -C {shlex.quote(str(origin.root))} update-ref refs/heads/main {good}")
    work_on(box, "a")
    box.run("land", "--remote", "origin", "--onto", onto)
    assert origin.git("ls-tree", "-r", "--name-only", onto, "secret", "src") == "src/a"


def test_a_mirrors_refspec_does_not_let_a_fetch_overwrite_the_local_branch(box):
    publish(box)
    box.git("config", "remote.origin.fetch", "+refs/heads/*:refs/heads/*")
    box.commit("Only here")
    mine = box.git("rev-parse", "main")
    work_on(box, "a", "main^")
    box.run("land", "--remote", "origin", "--onto", "next")
    assert box.git("rev-parse", "main") == mine


def as_person(box, script):
    variables = [f"{name}={value}" for name, value in box.env.items()]
    return f"cd {shlex.quote(str(box.root))}; {shlex.join(['env', '-i', *variables, 'sh', '-ec', script])}"


AMEND = "echo '# Amended' >> acceptance/a.sh; git commit -qam Amend"


def test_an_amendment_that_a_person_lands_during_a_run_does_not_stop_it(box):
    publish(box)
    note = "git commit -q --allow-empty -m Note"
    landing = f"{note}; git switch -qc amend; {AMEND}; b2m land --allow-amendments; git switch -q main; {note}"
    box.put(box.home / "person", as_person(box, landing))
    assert box.data("run", "--under", "b", "--agent", f"sh {box.home}/person; {SOLVE}")["closed"] == ["b"]
    assert "Amended" in box.get("acceptance/a.sh")


@pytest.mark.parametrize("then", [SOLVE, "echo junk > junk", "exit 3"], ids=["solves", "fails", "crashes"])
def test_a_person_can_accept_what_stopped_a_run_and_no_agent_is_blamed(box, then):
    publish(box)
    box.put(box.home / "person", as_person(box, AMEND))
    report = box.data("run", "--under", "b", "--agent", f"sh {box.home}/person; {then}", exits=1)
    assert (report["closed"], len(report["errors"])) == ([], 1)
    box.run("land", "main", "--allow-amendments")
    assert box.data("run", "--under", "b", "--agent", f"{box.tally('agent')}; {SOLVE}")["closed"] == ["b"]
    assert ("abandoned" in box.git("ls-files"), box.count("agent")) == (False, 0 if then == SOLVE else 1)
