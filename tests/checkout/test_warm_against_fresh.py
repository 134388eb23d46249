"""Whatever was done in a slot, and whichever commit it held, it is afterwards as a fresh clone would be."""

import os
import random
import signal
import stat
import subprocess
import sys

import pytest

from b2m.checkout.scratch import scratch_checkout
from b2m.core.project import Project
from b2m.gates.gates import Gates

from seeds import seeds

# It makes ignored and unignored files, a link, a read-only folder, and a file in a tracked folder if that is there.
INSTALL = """
[ -L deps ] || { mkdir -p deps/sealed; cp lock deps/version; ln -sf version deps/alias
  echo s > deps/sealed/file; chmod 555 deps/sealed; }
cp lock generated
if [ -d pkg ] && [ ! -L pkg ]; then cp lock pkg/installed; fi
"""
GATES = {
    "text": "grep -qx good a",
    "runs": "./src/b",
    "installed": "cmp lock deps/version",
    "folder": "test -d pkg",
    "leftover": "test -e stray || test -e deps/stray || test -e src/stray",
}
TRACKED = ["a", "src/b", "src/deep/c", "src/deep", "pkg/d", "pkg"]
ANY = [*TRACKED, "src", "lock", ".env", "generated", "deps", "deps/version", "deps/sealed", "pkg/installed", "stray"]
ANY += ["deps/stray", "src/stray"]
EDITS = [
    'rm -rf "$P"; mkdir -p "$(dirname "$P")"; echo good > "$P"',
    'rm -rf "$P"; mkdir -p "$(dirname "$P")"; echo true > "$P"; chmod +x "$P"',
    'rm -rf "$P"',
    'rm -rf "$P"; mkdir -p "$P"; echo in > "$P/inner"',
    'rm -rf "$P"; ln -s "$OUTSIDE" "$P"',
    'test -f "$P" && chmod +x "$P"',
]
CHANGES = [
    *EDITS,
    "echo $N > lock",
    "echo '* text eol=crlf' > src/.gitattributes",
    "rm -f src/.gitattributes",
    "printf '.env\\n' > .gitignore",
    "printf '.env\\ndeps/\\ninstalled\\n' > .gitignore",
]
SOILS = [
    *EDITS,
    'test -f "$P" && cp -p "$P" .git/was && tr a-z0-9 x < .git/was > "$P" && touch -r .git/was "$P"',
    'test -f "$P" && ln "$P" hard && echo more >> hard',
    'mkdir -p "$P"; chmod u+w "$P"; touch "$P/added"; chmod 555 "$P"',
    'test -L "$P" || chmod 0 "$P"',
    'rm -rf "$P"; mkfifo "$P"',
    'git update-index --assume-unchanged "$P"; echo evil > "$P"',
    "echo '* text eol=crlf' | tee .gitattributes > .git/info/attributes; rm a; git checkout a",
    "git config core.autocrlf true; git sparse-checkout set src",
    "git init -q src; git add -A; git stash",
    "git clean -fdx",
    "rm -rf .git",
]
KILLED = """
import os, sys
from b2m.checkout.scratch import scratch_checkout
from b2m.core.project import Project

def kill_at_some_step(event, _, left=[int(sys.argv[1])]):
    if event in ("os.remove", "os.rename", "os.mkdir", "subprocess.Popen", "os.posix_spawn"):
        left[0] -= 1
        if not left[0]:
            os.kill(os.getpid(), 9)

with scratch_checkout(Project.open("."), "agent") as scratch:
    sys.addaudithook(kill_at_some_step)
    scratch.ready(sys.argv[2])
    os.kill(os.getpid(), 9)
"""


@pytest.fixture
def project(box):
    for path in ("a", "src/b", "src/deep/c", "pkg/d", "lock", ".env"):
        box.put(path, "good\n")
    box.put(".gitignore", ".env\ndeps/\ninstalled\n")
    box.put("install.sh", INSTALL)
    box.put("b2m.toml", 'setup = "sh install.sh"\nsetup_inputs = ["lock", "install.sh"]\ncarry = [".env"]\n')
    for name, gate in GATES.items():
        box.solved(name, gate, serves=None)
    box.commit()
    outside = box.elsewhere(box.home / "outside")
    for name in ("version", "installed", "alias"):
        outside.put(name)
    return box


def shell(box, script, folder, **variables):
    """A path that leads through a link is not used, so only b2m can change what is outside."""
    if (parent := (folder / variables.get("P", "a")).parent).resolve() == parent:
        env = box.env | {"OUTSIDE": str(box.home / "outside")} | variables
        if not any(stat.S_ISFIFO(path.lstat().st_mode) for path in folder.rglob("*")):
            subprocess.run(["sh", "-c", script], cwd=folder, env=env, capture_output=True, timeout=60)


def tree(top):
    def describe(path):
        mode = path.lstat().st_mode
        return mode, os.readlink(path) if path.is_symlink() else path.read_bytes() if stat.S_ISREG(mode) else None

    return {
        str(name): describe(top / name) for path in top.rglob("*") if (name := path.relative_to(top)).parts[0] != ".git"
    }


def look(scratch, commit):
    project = scratch.ready(commit)
    seen = tree(scratch.root), scratch.clone.repository.fields("status", "--porcelain", "-z")
    with Gates(project) as gates:
        return *seen, {name: result.ok for name, result in gates.try_early(*project.map.contracts.values()).items()}


def compare(box, soil=lambda top: None):
    source, commit = Project.open(box.root), box.git("rev-parse", "HEAD")
    outside = tree(box.home / "outside")
    with scratch_checkout(source, "agent") as warm, scratch_checkout(source, "temporary") as fresh:
        seen = look(warm, commit)
        assert tree(box.home / "outside") == outside
        assert seen == look(fresh, commit)
        soil(warm.root)


@pytest.mark.parametrize("seed", seeds(range(40), quick=1))
def test_a_warm_slot_has_the_files_and_verdicts_of_a_fresh_clone(project, seed):
    rng = random.Random(seed)

    def soil(top):
        for script in rng.choices(SOILS, k=rng.choice([0, 0, 1, 3])):
            shell(project, script, top, P=rng.choice(ANY))

    for step in range(8):
        compare(project, soil)
        for script in rng.choices(CHANGES, k=rng.randrange(3)):
            shell(project, script, project.root, P=rng.choice(TRACKED), N=str(step))
        project.commit()
        if rng.random() < 0.15:
            command = [sys.executable, "-c", KILLED, str(rng.randrange(1, 50)), project.git("rev-parse", "HEAD")]
            assert subprocess.run(command, cwd=project.root).returncode == -signal.SIGKILL


@pytest.mark.parametrize(
    "change",
    [
        pytest.param('ln -s "$OUTSIDE" deps', id="a link where setup had made a folder"),
        pytest.param('rm -r pkg; ln -s "$OUTSIDE" pkg; echo 2 > lock', id="a link where setup had made a file"),
        pytest.param("rm -r pkg", id="a folder goes in which setup had made a file"),
        pytest.param("echo 2 > lock", id="setup makes an unignored file again"),
        pytest.param("echo .env > .gitignore", id="what setup made is ignored no more"),
    ],
)
def test_changes_that_touch_what_setup_made(project, change):
    compare(project)
    shell(project, change, project.root)
    project.commit()
    compare(project)


def test_a_setup_that_edits_a_carried_file_does_so_each_time(project):
    project.put("install.sh", "echo more >> .env\n")
    project.commit()
    compare(project)
    compare(project)


def test_what_setup_makes_in_a_submodule_is_there_each_time(project):
    library = project.elsewhere(project.home / "library")
    library.git("init", "--quiet")
    library.put("file")
    library.commit()
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "--quiet", library.root, "vendor/library")
    project.put("install.sh", "cp lock vendor/library/built\n")
    project.commit()
    for _ in range(2):
        with scratch_checkout(Project.open(project.root)) as scratch:
            assert (scratch.ready(project.git("rev-parse", "HEAD")).root / "vendor/library/built").exists()


@pytest.mark.parametrize("path", ["deps/version", "deps/licence"])
def test_a_file_is_carried_where_setup_had_made_its_own(project, path):
    project.put("install.sh", "mkdir -p deps; test -e deps/version || cp lock deps/version\n")
    project.put("b2m.toml", 'setup = "sh install.sh"\nsetup_inputs = ["lock"]\ncarry = ["deps/"]\n')
    project.commit()
    compare(project)
    project.put(path, "mine\n")
    compare(project)


def test_a_carried_folder_may_be_a_link(project):
    (project.root / "data").symlink_to(project.home / "outside")
    project.put(".gitignore", "data\n")
    project.put("b2m.toml", 'carry = ["data"]\n')
    project.commit()
    with scratch_checkout(Project.open(project.root)) as scratch:
        scratch.at(project.git("rev-parse", "HEAD"))
        assert sorted(scratch.carried) == ["data/alias", "data/installed", "data/version"]
        assert not (scratch.root / "data").is_symlink()
