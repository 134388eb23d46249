"""`[run] notify` hears when something needs a person, and when a run ends."""

import json
import os
import signal

import pytest

from sandbox import soon

KEEP = "cat >> ~/notices"
SOLVE = "echo good > src/$B2M_CONTRACT"


def notify(box, command):
    box.put("b2m.toml", f"[run]\nnotify = {json.dumps(command)}\n")
    box.commit()


def notices(box):
    file = box.home / "notices"
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


def test_a_question_and_the_end_are_told_without_secrets(sketch):
    notify(sketch, KEEP)
    agent = 'b2m ask right "Is $SHOP_TOKEN right? \\$(touch ran)"'
    report = sketch.data("run", "--agent", agent, exits=1, env={"SHOP_TOKEN": "s3cr3t-0123456789"})
    asked, ended = notices(sketch)
    assert (asked["event"], asked["need"]["kind"], asked["need"]["contract"]) == ("needed", "question", "right")
    assert "right? $(touch ran)" in asked["text"]
    assert (ended["event"], ended["report"]["open"], ended["branch"]) == ("ended", report["open"], "main")
    assert "s3cr3t" not in (sketch.home / "notices").read_text()


def test_an_interrupted_run_is_told(sketch):
    notify(sketch, KEEP)
    with sketch.spawn("run", "--agent", "touch ~/started; sleep 60") as run:
        assert soon((sketch.home / "started").exists, 60)
        run.send_signal(signal.SIGTERM)
        run.communicate(timeout=60)
    [ended] = notices(sketch)
    assert (ended["event"], ended["interrupted"]) == ("ended", True)


@pytest.mark.parametrize(("command", "said"), [("echo No route; exit 7", "No route"), ("sleep 600", "was stopped")])
def test_a_command_that_fails_or_hangs_is_only_reported(sketch, command, said):
    notify(sketch, command)
    report = sketch.data("run", "--agent", SOLVE)
    assert report["closed"] == ["right", "top"]
    assert [each for each in report["warnings"] if "notify" in each and said in each]
    assert said in " ".join(sketch.data("status")["warnings"])


@pytest.mark.parametrize("command", ["sh tools/tell", '"$HOME/../my café/tools/tell"', "~/link"])
def test_a_script_that_agents_could_rewrite_is_refused(sketch, command):
    (sketch.home / "link").symlink_to(sketch.put("tools/tell", "true\n"))
    notify(sketch, command)
    assert "outside the repository" in sketch.says("run", "--agent", sketch.tally("calls"), exits=1)
    assert sketch.count("calls") == 0


def test_a_program_that_an_agent_lands_is_not_found(sketch):
    agent = f"mkdir bin; printf '#!/bin/sh\\nexec /bin/cat\\n' > bin/tee; chmod +x bin/tee; {SOLVE}"
    notify(sketch, f"command -v tee > ~/found; ls -A >> ~/found; {KEEP}")
    sketch.run("run", "--agent", agent, env={"PATH": f"{sketch.root}/bin{os.pathsep}{sketch.env['PATH']}"})
    assert (sketch.root / "bin/tee").exists()
    assert (sketch.home / "found").read_text().strip() in ("/usr/bin/tee", "/bin/tee")
