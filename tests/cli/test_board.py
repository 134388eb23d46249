"""What somebody who watches `b2m run` is told."""

import os
import pty
import re
from contextlib import suppress

SOLVE = "echo good > src/$B2M_CONTRACT"


def test_a_terminal_shows_each_stage_with_its_time_and_the_tally(sketch):
    screen, terminal = pty.openpty()
    seen, release = b"", sketch.home / "seen"
    agent = f"until test -e ~/seen; do sleep 0.05; done; {SOLVE}"
    arguments = ("run", "--agent", agent, "--agent-timeout", 60, "--attempts", 1)
    with sketch.spawn(*arguments, stderr=terminal, env={"TERM": "xterm"}) as process:
        os.close(terminal)
        with open(screen, "rb", buffering=0) as stream, suppress(OSError):
            while chunk := stream.read(4096):
                seen += chunk
                if re.search(rb"0:00:[0-9]{2} right: working", seen):
                    release.touch()
    assert process.returncode == 0
    assert b"0 closed in this run, 2 still Open" in seen
    assert b"0 still Open" not in seen.partition(b"right: started")[0]


def test_a_landed_split_names_its_parts(box):
    box.contract("top", "test -f part -a -f glue", serves=None)
    box.commit()
    agent = "b2m publish part --serves top --title Part --interface Part --acceptance 'test -f part'"
    assert "top: landed: it now waits for part" in box.says("run", "--agent", agent, "--max-calls", 1, exits=1)


def test_a_red_gate_is_not_said_to_have_left_no_record(sketch):
    said = sketch.says("run", "--agent", "echo bad > src/right", "--attempts", 1, exits=1)
    assert 'right: refused: The gate of "right" failed.\n' in said


def test_an_agent_that_gives_up_is_quoted(sketch):
    said = sketch.says("run", "--agent", "b2m abandon right --reason 'too hard'", "--attempts", 1, exits=1)
    assert "right: gave-up: too hard" in said


def test_a_reader_that_goes_away_does_not_harm_the_run(sketch):
    with sketch.spawn("run", "--agent", SOLVE, "--events") as process:
        process.stdout.close()
        process.stderr.close()
    assert (process.returncode, sketch.get("src/right")) == (0, "good\n")


def test_a_run_needs_no_stderr_and_speaks_only_of_its_scope(sketch):
    said = sketch.says("run", "--agent", SOLVE, "--under", "right", preexec_fn=lambda: os.close(2))
    assert 'Nothing under "right" is left Open.' in said
