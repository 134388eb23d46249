"""`run --with` starts agents by name, and knows how each of five programs tells of its usage, a limit or a bad key.

The programs here are stand-ins, which print what the real ones do.
"""

import json
import os
import shlex
import time

import pytest

SOLVE = "mkdir -p src; echo good > src/$B2M_CONTRACT"


def leaves(box, *names, settings=""):
    box.put("b2m.toml", settings)
    for name in names:
        box.contract(name, f"grep -qx good src/{name}", serves=None)
    box.commit()


def install(box, name, script):
    box.elsewhere(box.home / "bin").put(name, f"#!/bin/sh\n{script}\n").chmod(0o755)
    box.env["PATH"] = f"{box.home / 'bin'}{os.pathsep}{box.env['PATH']}"


def prints(*events):
    return "printf '%s\\n' " + shlex.join(json.dumps(event) for event in events)


def claude_ends(**fields):
    usage = {"input_tokens": 20, "cache_read_input_tokens": 5, "cache_creation_input_tokens": 1, "output_tokens": 3}
    return {"type": "result", "session_id": "talk-1", "total_cost_usd": 0.5, "usage": usage, "is_error": False} | fields


def test_a_preset_is_confined_but_for_its_own_folder(box):
    leaves(box, "a")
    install(box, "claude", f"{box.tally('stray')}; touch ~/.claude/session && {SOLVE}; {prints(claude_ends())}")
    report = box.data("run", "--with", "claude", "--no-challenge", env={"B2M_SANDBOX": ""})
    assert (report["closed"], report["warnings"], box.count("stray")) == (["a"], [], 0)
    assert [report["usage"][key] for key in ("input_tokens", "output_tokens", "cost_usd")] == [26, 3, 0.5]


def test_it_is_said_once_that_there_is_no_sandbox(box):
    leaves(box, "a", "b")
    install(box, "bwrap", "echo 'No permissions to create a namespace' >&2; exit 1")
    install(box, "claude", SOLVE)
    assert box.says("run", "--with", "claude", env={"B2M_SANDBOX": ""}, exits=1).count("--no-sandbox") == 1


def test_a_limit_is_waited_out_and_the_conversation_goes_on(box):
    leaves(box, "a")
    limited = prints(claude_ends(is_error=True, api_error_status=429, result="rate limited"))
    install(box, "claude", f'case "$*" in *"--resume talk-1"*) {SOLVE};; *) {limited}; exit 1;; esac')
    report = box.data("run", "--with", "claude", "--no-sandbox", "--no-challenge", "--max-calls", 2)
    assert [trial["outcome"] for trial in report["history"]] == ["limited", "landed"]


def test_a_bad_key_stops_the_run_with_its_message(box):
    leaves(box, "a", "b")
    failed = {"type": "turn.failed", "error": {"message": "unexpected status 401 Unauthorized: invalid api key"}}
    install(box, "codex", f"{prints(failed)}; exit 1")
    report = box.data("run", "--with", "codex", "--no-sandbox", exits=1)
    assert (report["usage"]["calls"], report["dead_ends"]) == (1, 0)
    assert "invalid api key" in report["errors"][0]


def test_echoed_text_is_no_limit(box):
    leaves(box, "a")
    failure = {"type": "result", "status": "error", "error": {"message": "You have exhausted your daily quota"}}
    echo = {"type": "message", "role": "user", "content": json.dumps(failure)}
    install(box, "gemini", f"{SOLVE}; {prints(echo, {'type': 'result', 'status': 'success'})}")
    assert box.data("run", "--with", "gemini", "--no-sandbox", "--no-challenge", "--max-calls", 1)["closed"] == ["a"]


def test_a_profile_gives_a_preset_its_model_arguments_and_prices(box):
    profile = 'preset = "codex"\nmodel = "small"\nargs = ["-c", "a b"]\n'
    leaves(box, "a", settings=f"[agents.mine]\n{profile}prices = {{input = 2, cached_input = 1, output = 10}}\n")
    usage = {"input_tokens": 3_000_000, "cached_input_tokens": 1_000_000, "output_tokens": 500_000}
    install(
        box, "codex", f"printf '<%s>' \"$@\" > ~/words; {SOLVE}; {prints({'type': 'turn.completed', 'usage': usage})}"
    )
    assert box.data("run", "--with", "mine", "--no-sandbox", "--no-challenge")["usage"]["cost_usd"] == 10
    assert all(words in (box.home / "words").read_text() for words in ("<--model><small>", "<-c><a b>"))


def test_later_attempts_go_to_the_next_agent(box):
    agents = f"[agents.cheap]\ncommand = 'echo no > draft'\n[agents.strong]\ncommand = '{SOLVE}'\n"
    leaves(box, "a", settings=agents)
    report = box.data("run", "--with", "cheap,strong")
    assert [(trial["agent"], trial["outcome"]) for trial in report["history"]] == [
        ("cheap", "refused"),
        ("strong", "landed"),
    ]


def test_the_next_agent_stands_in_until_a_stated_time(box):
    leaves(box, "a", "b", settings=f"[agents.other]\ncommand = '{SOLVE}'\n")
    limit = {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": int(time.time()) + 3000}}
    install(box, "claude", f"{box.tally('claude')}; {prints(limit, claude_ends(is_error=True))}; exit 1")
    assert box.data("run", "--with", "claude,other", "--no-sandbox")["closed"] == ["a", "b"]
    assert box.count("claude") == 1


@pytest.mark.parametrize(("names", "named"), [("mine,opencode", "opencode"), ("clod", "claude")])
def test_what_is_missing_is_named_before_anything_starts(box, names, named):
    leaves(box, "a", settings=f"[agents.mine]\ncommand = '{SOLVE}'\n")
    path = os.pathsep.join(
        entry for entry in box.env["PATH"].split(os.pathsep) if not os.path.exists(f"{entry}/opencode")
    )
    assert named in box.says("run", "--with", names, env={"PATH": path}, exits=1)
    assert box.data("status")["run"] is None


def test_a_preset_challenges_what_a_person_stated(box):
    leaves(box, "a")
    install(box, "claude", f"echo $B2M_TURN >> ~/turns; {SOLVE}; {prints(claude_ends())}")
    assert box.data("run", "--with", "claude", "--no-sandbox")["usage"]["cost_usd"] == 1
    assert (box.home / "turns").read_text().split() == ["work", "challenge"]
