"""The transcript, of what the real programs printed against the mock."""

import json
import os

import pytest

from b2m.agents.transcript import Transcript

from sandbox import REPOSITORY

RECORDED = REPOSITORY / "tests/fixtures/programs"


def transcript(data, step=7):
    reading = Transcript()
    return b"".join(reading.text(data[at : at + step]) for at in range(0, len(data), step)).decode()


@pytest.mark.parametrize("name", ["claude", "codex", "gemini", "opencode"])
def test_it_has_each_command_its_result_the_answer_and_a_failure(name):
    text = transcript((RECORDED / name / "success.txt").read_bytes())
    assert text.count("echo good > answer.txt") == 1
    assert "  | touch: cannot touch" in text
    assert text.rstrip().endswith("\nDone.")
    assert '"type"' not in text
    assert "Constraints" not in text
    assert "limit" in transcript((RECORDED / name / "limit.txt").read_bytes())


def test_other_lines_stay_and_a_long_result_is_only_counted():
    result = json.dumps({"type": "tool_result", "output": "line\n" * 30})
    assert transcript(f"Caf\u00e9 {{\n{result}\n[1]\n".encode(), 1) == "Caf\u00e9 {\n  | [30 lines]\n[1]\n"


def test_a_run_writes_it_beside_the_whole_output(box):
    box.contract("a", "test -e work", serves=None)
    box.commit()
    recorded = RECORDED / "claude/success.txt"
    program = box.elsewhere(box.home / "bin").put("claude", f"#!/bin/sh\ntouch work; cat {recorded}; printf Bye >&2\n")
    program.chmod(0o755)
    box.env["PATH"] = f"{program.parent}{os.pathsep}{box.env['PATH']}"
    box.run("run", "--with", "claude", "--no-sandbox", "--no-challenge")
    [shown] = box.root.glob(".git/b2m-runs/*/*/transcript.log")
    assert "> Bash cat" in shown.read_text()
    assert "Bye" in shown.read_text()
    assert recorded.read_text() in shown.with_name("output.log").read_text()
    assert str(shown) in (shown.parents[1] / "journal.jsonl").read_text()
