"""Attempts work in private clones, which stay warm and yet give the verdict of a fresh one."""

import pytest

SOLVE = "mkdir -p src; echo good > src/$B2M_CONTRACT"


def leaves(box, *names, gate="true"):
    for name in names:
        box.contract(name, f"grep -qx good src/{name} && {gate}", serves=None)
    box.commit()


def installs(box):
    box.put(".gitignore", "deps/\n")
    box.put("lock", "1\n")
    box.put("install.sh", f"{box.tally('setup')}; mkdir deps; cp lock deps/version\n")
    box.put("b2m.toml", 'setup = "sh install.sh"\nsetup_inputs = ["lock", "install.sh"]\n')


def test_an_agents_git_commands_leave_the_persons_repository_alone(box):
    box.put("notes", "public\n")
    leaves(box, "a")
    box.put("notes", "private\n")
    box.git("stash", "--quiet")
    before = box.git("stash", "list"), box.get(".git/config"), sorted(box.root.glob(".git/hooks/*"))
    meddle = (
        'git stash pop; git tag v1; git config user.name Agent; touch "$(git rev-parse --git-path hooks)/pre-commit"'
    )
    assert box.data("run", "--agent", f"{meddle}; git branch -f main HEAD; {SOLVE}")["closed"] == ["a"]
    assert (box.git("stash", "list"), box.get(".git/config"), sorted(box.root.glob(".git/hooks/*"))) == before
    assert (box.git("tag"), box.get("notes")) == ("", "public\n")


def test_an_agent_that_goes_to_an_older_commit_reverts_nothing(box):
    box.put("app", "old\n")
    leaves(box, "a")
    box.put("app", "mended\n")
    box.commit()
    box.run("run", "--agent", f"git checkout -q -b mine HEAD~; {SOLVE}; git add -A; git commit -qm Work")
    assert (box.get("app"), box.get("src/a")) == ("mended\n", "good\n")


def test_the_files_of_a_nested_repository_are_work_and_a_bare_link_to_one_never_lands(box):
    nest = "mkdir {0}; cd {0}; git init -q; echo code > lib; git add .; git commit -qm Lib; cd ..; git add {0}"
    leaves(box, "a")
    box.run("run", "--agent", f"{SOLVE}; {nest.format('tool')}")
    assert box.git("ls-files", "tool") == "tool/lib"
    box.branch("work")
    box.git("update-index", "--add", "--cacheinfo", f"160000,{box.git('rev-parse', 'HEAD')},link")
    box.git("commit", "--quiet", "--message", "Link")
    assert "link" in box.data("land", exits=1)["errors"][0]


def test_setup_runs_once_for_each_slot_until_the_cache_is_cleared(box):
    installs(box)
    leaves(box, "a", "b", "c", gate="test -e deps/version")
    box.run("run", "--agent", SOLVE, "--max-calls", 2, exits=1)
    box.run("run", "--agent", SOLVE)
    assert box.count("setup") == 2
    box.run("cache", "clear")
    box.run("run", "--dry-run")
    assert box.count("setup") == 3


def test_setup_runs_again_when_an_agent_changes_its_inputs(box):
    installs(box)
    leaves(box, "a", gate="grep -qx 2 deps/version")
    assert box.data("run", "--agent", f"{SOLVE}; echo 2 > lock", "--attempts", 1)["closed"] == ["a"]


@pytest.mark.parametrize(
    ("soil", "gate"), [("echo 2 > deps/version", "grep -qx 2 deps/version"), ("touch deps/more", "test -e deps/more")]
)
def test_nothing_that_refused_code_left_in_a_slot_helps_the_next_change(box, soil, gate):
    installs(box)
    box.contract("a", "sh a.sh", serves=None)
    box.commit()
    for branch, script in (("first", f"{soil}; false"), ("second", gate)):
        box.branch(branch)
        box.put("a.sh", script)
        box.submission("a", files=["a.sh"])
        box.commit()
        box.run("land", exits=1)


def test_carried_files_slots_and_ports_reach_agents_and_gates(box):
    box.put(".gitignore", ".env\n")
    box.put(".env", "KEY=1\n")
    box.put("b2m.toml", 'carry = [".env"]\n')
    leaves(box, "a", "b", gate='grep -q KEY .env && test "$B2M_SLOT" -gt 0')
    meet = "echo $B2M_SLOT $B2M_PORT >> ~/slots; until test $(wc -l < ~/slots) = 2; do sleep 0.05; done"
    box.run("run", "-j", 2, "--agent", f"{meet}; {SOLVE}; git add -f .env; git commit -qm Secret")
    (one, first), (other, second) = (map(int, line.split()) for line in (box.home / "slots").read_text().splitlines())
    assert one != other
    assert abs(first - second) >= 10
    assert box.git("log", "--all", "--", ".env") == ""
