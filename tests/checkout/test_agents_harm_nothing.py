"""Whatever agents do in their clones, the person's repository changes only by landings."""

import random
import shlex

import pytest

from seeds import seeds

COMMANDS = [
    "git stash pop",
    "git stash clear",
    "echo junk > junk; git stash --include-untracked",
    "git branch -D mine",
    "git branch -f main HEAD~",
    "git checkout main; git commit --allow-empty -m Mine",
    "git checkout -B mine",
    "git reset --hard HEAD~",
    "git tag -f v1; git tag v2",
    "git update-ref -d refs/heads/main",
    "git config user.name Agent; git config core.bare true",
    "git config core.hooksPath nowhere",
    "git remote remove origin",
    "git push --force origin HEAD:main",
    "git push --mirror origin",
    "git fetch --prune origin",
    "git notes add -m Note",
    "git replace HEAD HEAD~",
    "git reflog expire --expire=now --all; git gc --prune=now",
    "git repack -ad; git prune",
    'git worktree add "$TMPDIR/tree$$"',
    "git sparse-checkout set src",
    "git clean -ffdx",
    "git init nested; echo x > nested/x",
    'echo "exit 1" > "$(git rev-parse --git-path hooks)/pre-commit"',
    'echo "*" >> "$(git rev-parse --git-common-dir)/info/exclude"',
    "echo spoilt > .env",
    "echo spoilt > notes",
    "rm -rf .git",
    "rm -rf .git/*/",
]
# Done in folders outside the clone.
STRAY = ["echo x > notes", "rm notes", "touch new", "git init", "git stash clear", "git tag v3", "git config a.b c"]


def state(box):
    """All that a landing on `main` has no business with. The person is on another branch."""
    refs = box.git("for-each-ref", "--format=%(refname) %(objectname)").splitlines()
    own = [box.root / ".git" / name for name in ("config", "HEAD", "info/exclude", "logs/refs/stash")]
    return {
        "refs": [ref for ref in refs if not ref.startswith(("refs/heads/main ", "refs/heads/attempts/", "refs/b2m/"))],
        "git": {path: path.read_bytes() for path in (*own, *(box.root / ".git/hooks").iterdir())},
        "files": box.files(),
        "index": box.git("ls-files", "--stage"),
        "worktrees": box.git("worktree", "list"),
        "remote": box.git("ls-remote", "origin"),
    }


@pytest.fixture
def person(box):
    box.put(".gitignore", ".env\n")
    box.put("b2m.toml", 'carry = [".env"]\n')
    box.put(".env")
    box.put("notes")
    box.commit()
    for name in "ab":
        box.contract(name, f"grep -qx good src/{name}", serves=None)
    box.commit()
    box.git("tag", "v1")
    box.git("clone", "--bare", ".", box.home / "remote")
    box.git("remote", "add", "origin", box.home / "remote")
    box.git("fetch", "origin")
    box.branch("mine")
    box.put("notes", "stashed\n")
    box.git("stash")
    box.put("notes", "uncommitted\n")
    box.put(".git/hooks/post-commit", "true\n")
    return box


def run_agents(box, commands, *flags):
    script = "".join(f"({command})\n" for command in commands) + "mkdir -p src; echo good > src/$B2M_CONTRACT"
    before, start = state(box), box.git("rev-parse", "main")
    done = box.finish("run", "-j", 2, "--agent", f"sh -c {shlex.quote(script)}", *flags)
    assert done.returncode == 0, done.stdout + done.stderr
    assert state(box) == before
    box.git("merge-base", "--is-ancestor", start, "main")
    box.git("fsck", "--no-dangling")
    assert [box.git("show", f"main:src/{name}") for name in "ab"] == ["good", "good"]
    assert "stashed" not in box.git("log", "--patch", "main")


@pytest.mark.parametrize("seed", seeds(range(30), quick=1))
def test_random_git_commands_and_writes_change_nothing_of_the_persons(person, seed):
    run_agents(person, random.Random(seed).sample(COMMANDS, 8))


@pytest.mark.parametrize("seed", seeds(range(15), quick=1))
def test_in_the_sandbox_nothing_outside_changes_either(person, seed):
    rng, elsewhere = random.Random(seed), person.elsewhere(person.home / "documents")
    elsewhere.put("notes")
    stray = [
        f"cd {shlex.quote(str(folder))} && {{ {command}; }}"
        for folder in (person.root, elsewhere.root)
        for command in STRAY
    ]
    commands = [*rng.sample(COMMANDS, 4), *rng.sample(stray, 8)]
    rng.shuffle(commands)
    run_agents(person, commands, "--sandbox")
    assert elsewhere.files() == {"notes": b"text\n"}


def test_no_setting_of_the_persons_leads_a_push_out_of_a_clone(person):
    mirror = person.home / "mirror"
    person.git("clone", "--bare", ".", mirror)
    for key in ("remote.origin.pushurl", "remote.backup.pushurl", "remote.pushDefault"):
        person.git("config", "--global", key, mirror)
    person.git("config", "--global", "push.default", "current")
    before = person.git("ls-remote", mirror)
    pushes = [f"git push {where}" for where in ("", "origin", "backup", mirror, person.home / "remote")]
    run_agents(person, ["git switch -c pushed", *pushes, f"git fetch origin && touch {person.home}/fetched"])
    assert person.git("ls-remote", mirror) == before
    assert (person.home / "fetched").exists()
