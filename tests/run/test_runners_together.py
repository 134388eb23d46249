"""Runs that share a remote."""

from sandbox import soon

RUN = ("run", "--remote", "origin")


def clones(box, *names):
    box.git("clone", "--quiet", "--bare", ".", box.home / "hub.git")
    for name in names:
        box.git("clone", "--quiet", box.home / "hub.git", box.home / name)
        yield box.elsewhere(box.home / name)


def test_an_attempt_is_dropped_once_another_runner_asks_about_its_contract(sketch):
    slow, quick = clones(sketch, "slow", "quick")
    began = sketch.home / "began"
    with slow.spawn(*RUN, "--agent", f"touch '{began}'; sleep 600") as run:
        try:
            assert soon(began.exists, 120)
            quick.run(*RUN, "--agent", "b2m ask right 'Which one?'", exits=1)
            assert b"right: dropped" in b"".join(run.communicate(timeout=120))
        finally:
            run.kill()


def test_what_a_pre_push_hook_prints_is_told_plainly(sketch):
    [box] = clones(sketch, "one")
    box.put(".git/hooks/pre-push", "#!/bin/sh\necho lint failed; exit 1\n")
    (box.root / ".git/hooks/pre-push").chmod(0o755)
    box.branch("work")
    box.put("notes.txt", "More")
    box.commit()
    [error] = box.data("land", "--remote", "origin", exits=1)["errors"]
    assert ": lint failed\nerror: failed to push" in error
