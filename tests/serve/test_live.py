"""Reads that arrive while the server is looking at the files."""

import shutil
from concurrent.futures import ThreadPoolExecutor

from test_http_api import serving

from sandbox import soon

READS = 12


def slow_git(box):
    """Once `$HOME/slow` exists, listing the files takes a second, as in a large project, and is counted."""
    pause = f'case "$*" in *ls-files*) if test -e "$HOME/slow"; then {box.tally("looks")}; sleep 1; fi; esac'
    box.elsewhere(box.home).put("bin/git", f'#!/bin/sh\n{pause}\nexec {shutil.which("git")} "$@"\n').chmod(0o755)
    box.env["PATH"] = f"{box.home}/bin:{box.env['PATH']}"


def settle_and_slow_down(box, server):
    assert soon(lambda: not server.get("/api/contracts")["stale"])
    (box.home / "slow").touch()


def test_they_share_the_next_look(sketch):
    slow_git(sketch)
    with serving(sketch) as server, ThreadPoolExecutor(READS) as pool:
        settle_and_slow_down(sketch, server)
        assert all(each["left"] == "done" for each in pool.map(lambda _: server.statuses(), range(READS)))
        assert sketch.count("looks") < READS / 2


def test_they_do_not_trust_a_look_that_began_before_them(sketch):
    slow_git(sketch)
    with serving(sketch) as server, ThreadPoolExecutor() as pool:
        settle_and_slow_down(sketch, server)
        pool.submit(server.statuses)
        assert soon(lambda: sketch.count("looks"))
        sketch.put("src/left", "evil\n")
        assert server.statuses()["left"] == "open"
