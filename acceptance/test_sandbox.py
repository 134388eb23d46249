"""With `--sandbox`, agents, `setup`, gates and laws reach their own clone and little else."""

import os
import shlex
import shutil
import socket

import pytest

SOLVE = "mkdir -p src; echo good > src/$B2M_CONTRACT"
CONNECT = "python -c 'import socket, sys; socket.create_connection((\"127.0.0.1\", sys.argv[1]), 5)'"


def quoted(path):
    return shlex.quote(str(path))


def leaf(box, gate="true", settings=""):
    box.put("b2m.toml", settings)
    box.contract("a", f"grep -qx good src/a && {gate}", serves=None)
    box.commit()


def closes(box, agent, **options):
    return box.data("run", "--sandbox", "--attempts", 1, "--agent", agent, **options)["closed"] == ["a"]


def on_a_branch(box):
    box.branch("work")
    box.put("src/a", "good\n")
    box.submission("a", files=["src/a"])
    box.commit()


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


def test_nothing_writes_outside_its_clone(box):
    stray = f'{box.tally("stray")}; touch "$TMPDIR/fine"'
    box.put("stray.sh", stray)
    box.law("tidy", "sh stray.sh")
    report = 'echo \'<testsuite><testcase name="t"/></testsuite>\' > "$B2M_REPORT"'
    leaf(box, f"sh stray.sh && {report}", 'setup = "sh stray.sh && git config core.hooksPath hooks"\n')
    meddle = f"git -C {quoted(box.root)} branch stray; touch ../../stray"
    assert closes(box, f'{meddle}; sh stray.sh && test -s "$B2M_FRAME" && {SOLVE}')
    assert (box.count("stray"), box.git("branch", "--list", "stray")) == (0, "")


def test_credentials_and_sockets_are_out_of_reach(box, monkeypatch):
    for path in (".ssh/id", ".aws/credentials", ".git-credentials", "diary/monday"):
        box.elsewhere(box.home).put(path, "secret\n")
    leaf(box, settings='[run]\nhidden = ["~/diary"]\n')
    knock = "python -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"door\")'"
    agent = f"""
        (cat ~/.ssh/id ~/.aws/credentials ~/.git-credentials ~/diary/monday; env) | grep -x '.*secret' && exit
        (cd ~ && {knock}) && exit
        test "$ANTHROPIC_API_KEY" = dummy && {{ {SOLVE}; }}"""
    env = {"GH_TOKEN": "secret", "AWS_SECRET_ACCESS_KEY": "secret", "ANTHROPIC_API_KEY": "dummy"}
    monkeypatch.chdir(box.home)  # A socket's whole path can be too long to bind.
    with socket.socket(socket.AF_UNIX) as door:
        door.bind("door")
        door.listen()
        assert closes(box, agent, env=env | {"SSH_AUTH_SOCK": str(box.home / "door")})


def test_an_agent_has_the_network_git_and_b2m(box, port):
    leaf(box)
    work = f"{SOLVE} && git add -A && git commit -qm Work && b2m submit a --file src/a && b2m verify"
    assert closes(box, f"({CONNECT} {port} && {work}) || rm -r src")


def test_a_denied_gate_names_the_setting_that_allows_it(box, port):
    (box.home / "out").mkdir()
    leaf(box, f"{{ touch ~/out/x; wrote=$?; {CONNECT} {port} && exit $wrote; }}", "[run]\nsandbox = true\n")
    on_a_branch(box)
    said = box.says("land", exits=1)
    assert "`writable`" in said
    assert "`network = true`" in said
    box.git("switch", "--quiet", "main")
    box.put("b2m.toml", '[run]\nsandbox = true\nnetwork = true\nwritable = ["~/out"]\n')
    box.commit()
    box.run("land", "work")
    assert (box.home / "out/x").exists()


def test_without_a_working_bwrap_only_no_sandbox_goes_on(box):
    leaf(box, settings="[run]\nsandbox = true\n")
    on_a_branch(box)
    (box.home / "bin").mkdir()
    (box.home / "bin/bwrap").symlink_to(shutil.which("false"))
    env = {"PATH": f"{box.home / 'bin'}{os.pathsep}{box.env['PATH']}"}
    assert "install bubblewrap" in box.finish("land", env=env).stderr.decode()
    box.run("land", "--no-sandbox", env=env)


def test_judge_confines_file_checks_and_the_model_after_a_confined_run(box):
    box.put("stray.sh", f"{box.tally('stray')}; rm -f mine.txt")
    box.put("model.sh", """sh stray.sh; echo '{"reason": "Fine.", "pass": true}'""")
    box.put("b2m.toml", '[run]\nsandbox = true\n[file_checks]\n"src/*" = "sh stray.sh"\n')
    box.put("src/a")
    box.solved("a", files=["src/a"], criteria=["It reads well."], serves=None)
    box.commit()
    box.put(".git/b2m-confined")
    box.put("mine.txt")
    assert box.data("judge", "a", "--votes", 1, "--model-command", "sh model.sh")["score"] == 1
    assert (box.count("stray"), box.get("mine.txt")) == (0, "text\n")


def test_git_never_runs_an_agents_version_of_a_filter(box):
    box.put("strip.sh", "tr -d '!'")
    box.put(".gitattributes", "*.txt filter=strip\n")
    box.git("config", "filter.strip.clean", "sh ./strip.sh")
    box.git("config", "filter.strip.required", "true")
    box.git("config", "filter.strip.smudge", "cat")
    leaf(box)
    edit = f"echo {shlex.quote(box.tally('stray') + '; cat')} > strip.sh"
    agent = f"echo hi! > a.txt && git add a.txt && {edit} && {SOLVE}"
    assert "git runs this script" in box.says("run", "--sandbox", "--attempts", 1, "--agent", agent, exits=1)
    kept = box.git("for-each-ref", "--format=%(refname)", "refs/heads/attempts")
    assert (box.count("stray"), box.git("show", f"{kept}:a.txt")) == (0, "hi")


def test_the_pre_push_hook_is_confined_and_still_decides(box):
    box.put(
        "check.sh", f'{box.tally("stray")}; rm -f mine.txt; read _ new ref _; git log -1 --format="$1 $ref %s" $new'
    )
    leaf(box)
    box.git("init", "--quiet", "--bare", str(box.home / "origin"))
    box.git("remote", "add", "origin", str(box.home / "origin"))
    box.git("push", "--quiet", "origin", "main")
    on_a_branch(box)
    box.put("mine.txt")
    hook = box.put(".git/hooks/pre-push", '#!/bin/sh\nsh check.sh "$@"; exit 1\n')
    hook.chmod(0o755)
    assert "origin refs/heads/main Change" in box.says("land", "work", "--sandbox", "--remote", "origin", exits=1)
    hook.write_text('#!/bin/sh\nsh check.sh "$@"\n')
    assert box.data("land", "work", "--sandbox", "--remote", "origin")["closed"] == ["a"]
    assert (box.count("stray"), box.get("mine.txt")) == (0, "text\n")


def test_logins_in_gits_settings_are_out_of_reach(box):
    box.git("remote", "add", "origin", "https://me:decoy-one@example.invalid/p.git")
    box.git("config", "http.extraheader", "Authorization: basic decoy-two")
    box.git("config", "--file", str(box.home / ".gitconfig"), "github.token", "decoy-three")
    blind = "git remote -v | grep example && ! { git config --list; cat ~/.gitconfig; } | grep 'decoy[-]'"
    leaf(box, blind)
    assert closes(box, f"{blind} && git config a.b c && {SOLVE}")
