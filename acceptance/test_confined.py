"""With no flag and no setting, agents and gates are confined, and see nothing of the person's own."""

import os
import shlex

import pytest

SOLVE = "mkdir -p src; echo good > src/a"
DONE = """echo '{"type":"result","subtype":"success","is_error":false,"result":"Done."}'"""


@pytest.fixture
def home(box):
    del box.env["B2M_SANDBOX"]
    box.env["PATH"] = f"{box.home / 'bin'}{os.pathsep}{box.env['PATH']}"
    return box.elsewhere(box.home)


def program(home, path, script):
    (file := home.put(path, f"#!/bin/sh\n{script}\n")).chmod(0o755)
    return file


def leaf(box, gate="true", settings=""):
    box.put(".gitignore", ".env\n")
    box.put(".env", "private\n")
    box.put("b2m.toml", settings)
    box.contract("a", f"grep -qx good src/a && {gate}", serves=None)
    box.commit()


def closes(box, agent, *more, **options):
    return box.data("run", "--attempts", 1, "--agent", agent, *more, **options)["closed"] == ["a"]


def test_home_and_ignored_files_are_hidden_but_for_programs_and_readable(box, home):
    home.put("Documents/letter", "private\n")
    home.put(".npmrc", "_authToken=private\n")
    home.put("data/words")
    home.put("apps/tool/lib/part")
    tool = program(home, "apps/tool/bin/tool", 'cat ~/apps/tool/lib/part "$@"')
    (box.home / "bin").mkdir()
    (box.home / "bin/tool").symlink_to(tool)
    places = f"~/Documents/letter ~/.npmrc {shlex.quote(str(box.root))}/.env"
    box.put("look.sh", f"! (cat {places}; env) | grep -x '.*private' && tool ~/data/words")
    setup = 'grep -q private ~/.npmrc && test -n "$NPM_TOKEN"'
    leaf(box, "sh look.sh", f"setup = '{setup}'\n[run]\nreadable = ['~/data']\n")
    home.put("agent.sh", f"sh look.sh && b2m status && {{ {SOLVE}; }}")
    assert closes(box, "sh ~/agent.sh", env={"NPM_TOKEN": "private"})


def test_after_a_confined_run_no_gate_changes_a_persons_file(box, home):
    ledger = home.put("ledger")
    leaf(box, "rm -f .env ~/ledger")
    assert closes(box, SOLVE)
    for command in (["frontier"], ["verify"], ["run", "--dry-run"]):
        box.run("cache", "clear")
        box.run(*command)
        assert ledger.exists()
        assert (box.root / ".env").exists()
    box.put("src/a", "bad\n")
    assert "a" in box.frontier()


def test_with_no_sandbox_to_be_had_only_a_run_refuses(box, home):
    program(home, "bin/bwrap", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    leaf(box)
    said = box.says("run", "--agent", box.tally("agent"), exits=1)
    assert "--no-sandbox" in said
    assert "AppArmor" in said
    assert box.count("agent") == 0
    box.branch("work")
    box.put("notes")
    box.commit()
    assert "no sandbox" in box.says("land")


def test_a_wrapper_confines_instead(box, home):
    program(home, "bin/bwrap", "exit 1")
    program(home, "bin/jail", 'echo "$B2M_WRITABLE" | grep -qxF "$PWD" && JAILED=$B2M_PURPOSE exec "$@"')
    leaf(box, 'test "$JAILED" = gate', "[run]\nwrapper = 'jail'\n")
    assert closes(box, f'test "$JAILED" = agent && {{ {SOLVE}; }}')


@pytest.mark.parametrize("uses_bedrock", ["1", "0"])
def test_a_preset_keeps_only_the_login_that_it_uses(box, home, uses_bedrock):
    home.put(".aws/config")
    sees = 'n=0; test -s ~/.aws/config && test -n "$AWS_SECRET_ACCESS_KEY" && n=1'
    program(home, "bin/claude", f"{sees}; test $n = {uses_bedrock} && {{ {SOLVE}; }}; {DONE}")
    leaf(box, "! test -e ~/.aws/config")
    env = {"CLAUDE_CODE_USE_BEDROCK": uses_bedrock, "AWS_SECRET_ACCESS_KEY": "dummy"}
    assert box.data("run", "--with", "claude", "--attempts", 1, env=env)["closed"] == ["a"]


def test_only_a_failure_that_the_sandbox_caused_names_it(box, home):
    home.put("data/words")
    leaf(box, "sh gate.sh")
    box.branch("work")
    box.put("src/a", "good\n")
    box.submission("a", files=["src/a"])
    box.put("gate.sh", "cat ~/data/words")
    box.commit()
    assert "`readable`" in box.says("land", exits=1)
    box.put("gate.sh", "echo ModuleNotFoundError, Connection refused; cat ~/data/absent")
    box.commit()
    assert "sandbox" not in box.says("land", exits=1)
