"""The commands that are timed, each with a check of its answer. A `noop` one does the work first, off the clock."""

import json
import shutil
import sys
from collections.abc import Callable, Set
from typing import Any

from benchmarks.projects import STAMPS, Project
from benchmarks.timing import Command, execute, locate

JOBS = "2"
_BARE_LOOP = """
import os, sys
from subprocess import PIPE, Popen

gates, jobs = map(int, sys.argv[1:])
env, running = dict(os.environ), {}
for number in range(gates + jobs):
    if number >= jobs:
        pid, status = os.wait()
        running.pop(pid).returncode = status
        assert status == 0
    if number < gates:
        shell = Popen("true", shell=True, env=env, stdout=PIPE, start_new_session=True)
        running[shell.pid] = shell
"""


def b2m(project: Project, *arguments: str, is_right: Callable[[Any], bool]) -> Command:
    def check(output: str) -> bool:
        report = json.loads(output)
        return not report["errors"] and is_right(report)

    return Command([locate("b2m"), *arguments, "--json"], project.root, check)


def having(report: Any, status: str) -> set[str]:
    return {name for name, found in report["status"].items() if found == status}


def gates_run(report: Any) -> set[str]:
    return {name for name, gate in report["gates"].items() if not gate["cached"]}


def verify(project: Project, *flags: str, runs: Set[str] | None = None) -> Command:
    """`runs` are the gates that must really run, if that is known."""

    def is_right(report: Any) -> bool:
        return having(report, "done") == project.done == set(report["gates"]) and runs in (None, gates_run(report))

    return b2m(project, "verify", *flags, is_right=is_right)


def verify_cold(project: Project) -> Command:
    return verify(project, "--no-cache", "-j", JOBS, runs=project.done)


def verify_noop(project: Project) -> Command:
    verify(project).seconds()
    return verify(project, runs=set())


def frontier_noop(project: Project) -> Command:
    verify(project).seconds()
    return b2m(
        project, "frontier", is_right=lambda report: {row["name"] for row in report["open"]} == project.unstarted
    )


def bare_python(project: Project) -> Command:
    return Command([sys.executable, "-c", "pass"], project.root, lambda output: not output)


def bare_loop(project: Project) -> Command:
    """Start a shell for each gate as b2m does, with its own session and environment, and do nothing else."""
    words = [sys.executable, "-c", _BARE_LOOP, str(len(project.done)), JOBS]
    return Command(words, project.root, lambda output: not output)


def ninja_cold(project: Project) -> Command:
    stamps = project.root / STAMPS["ninja"]
    return Command(
        [locate("ninja"), "-j", JOBS],
        project.root,
        is_right=lambda _: project.done <= {stamp.name for stamp in stamps.iterdir()},
        prepare=lambda: shutil.rmtree(stamps, ignore_errors=True),
    )


def ninja_noop(project: Project) -> Command:
    command = Command([locate("ninja"), "-j", JOBS], project.root, lambda output: "no work to do" in output)
    execute(command.argv, project.root)
    return command


def doit_noop(project: Project) -> Command:
    def all_skipped(output: str) -> bool:
        return set(output.splitlines()) == {f"-- gate:{name}" for name in project.graph}

    command = Command([locate("doit")], project.root, all_skipped)
    (project.root / STAMPS["doit"]).mkdir(exist_ok=True)
    execute(command.argv, project.root)
    return command
