"""The recipe in docs/agents.md, run from the page's own text."""

import re
import subprocess

from sandbox import REPOSITORY, Sandbox


def test_the_recipe_closes_its_contract_at_the_second_attempt(tmp_path):
    page = (REPOSITORY / "docs" / "agents.md").read_text(encoding="utf-8")
    recipe = re.search(r"## A first run\n.*?```sh\n(.*?)```", page, re.DOTALL)[1]
    folder = Sandbox(tmp_path / "my café", tmp_path / "home")
    done = subprocess.run(
        ["sh", "-ec", recipe], cwd=folder.root, env=folder.env, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stdout + done.stderr

    project = folder.elsewhere(folder.root / "greeter")
    report = project.data("verify")
    assert report["status"] == {"greet": "done"}
    assert sorted(report["verdicts"].values()) == ["ABANDONED", "ACCEPTED"]
    assert project.git("status", "--porcelain") == ""

    [refused] = project.git("branch", "--list", "--format=%(refname:short)", "attempts/greet/*").split()
    assert "Goodbye" in project.git("show", f"{refused}:greet.sh")
    logs = sorted(path.name for path in (project.root / ".git" / "b2m-runs").glob("*/*/*"))
    assert logs == sorted(["outcome.json", "output.log", "prompt.md"] * 2)


def test_the_paid_run_closes_its_contract_with_a_stand_in(box):
    page = (REPOSITORY / "docs" / "agents.md").read_text(encoding="utf-8")
    _install, *lines = re.search(r"## A first paid run\n.*?```sh\n(.*?)```", page, re.DOTALL)[1].splitlines()
    work = """echo 'def slug(text): return "-".join(text.lower().split())' > slug.py"""
    output = REPOSITORY / "tests/fixtures/programs/claude/success.txt"
    box.elsewhere(box.home / "bin").put("claude", f"#!/bin/sh\n{work}\ncat '{output}'\n").chmod(0o755)
    script = "\n".join(["PATH=~/bin:$PATH", *lines])
    done = subprocess.run(["sh", "-ec", script], cwd=box.root, env=box.env, capture_output=True, text=True, timeout=120)
    assert (done.returncode, len(lines)) == (0, 4), done.stdout + done.stderr
    assert "4,000 tokens in, 200 out." in done.stdout  # The work, and its challenge.
