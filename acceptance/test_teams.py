"""A landing respects how a team has set git up, and a run trusts no commit that went around the guard."""

import shlex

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
