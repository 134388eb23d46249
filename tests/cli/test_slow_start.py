"""A slow `setup` must not look like a run that hangs."""


def test_a_run_in_a_pipe_and_status_say_what_keeps_agents_from_starting(sketch):
    sketch.put("b2m.toml", 'setup = "for _ in $(seq 600); do test -e ~/go && break; sleep 0.1; done"\n')
    sketch.commit()
    with sketch.spawn("run", "--agent", "echo good > src/right") as run:
        assert any(b"running setup" in line for line in run.stderr)
        during = sketch.says("status")
        (sketch.home / "go").touch()
        run.communicate(timeout=120)
    assert "Before any agent starts" in during
    assert "Before any agent starts" not in sketch.says("status")
