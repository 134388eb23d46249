"""What is measured, and the bars that it is held to."""

import math
import shlex
import statistics
import sys
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import commands, installs, journals, swarms, tickets
from benchmarks.graphs import FERMAT, reached_from
from benchmarks.projects import Project, Shape
from benchmarks.report import Row
from benchmarks.timing import Command, execute, in_turns, locate, settle

_SMALLEST = 8
_BUSY_GATE = shlex.join([sys.executable, "-ISc", "while __import__('time').process_time() < 0.2: sum(range(9999))"])


@dataclass(frozen=True)
class Bench:
    store: Path
    rounds: int
    scale: float

    def scaled(self, size: int) -> int:
        return max(_SMALLEST, round(size * self.scale))

    def project(self, shape: Shape) -> Project:
        return Project(self.store, replace(shape, size=self.scaled(shape.size)))

    def compare(
        self, work: str, ours: Command, beside: str, theirs: Command, bar: float, aim: float | None = None
    ) -> Row:
        our_seconds, their_seconds = in_turns(self.rounds, ours, theirs)
        return Row(work, our_seconds, beside, their_seconds, bar, aim)


Measure = Callable[[Bench], Iterator[Row]]


class Case(NamedTuple):
    measure: Measure
    needs: tuple[str, ...]


CASES: dict[str, Case] = {}


def case(*needs: str) -> Callable[[Measure], Measure]:
    """Offer a function as a case, under its own name. `needs` are the other tools that it runs."""

    def register(measure: Measure) -> Measure:
        CASES[measure.__name__.replace("_", "-")] = Case(measure, needs)
        return measure

    return register


@case()
def startup(bench: Bench) -> Iterator[Row]:
    """The frontier of a small map."""
    project = bench.project(Shape(30, half_open=True))
    work = f"`frontier`, {project.shape.size} contracts"
    yield bench.compare(work, commands.frontier_noop(project), "`python -c pass`", commands.bare_python(project), 9, 5)


@case("ninja")
def busy_gates(bench: Bench) -> Iterator[Row]:
    """A few gates that keep both cores busy."""
    project = bench.project(Shape(40, _BUSY_GATE))
    work = f"`verify --no-cache`, {project.shape.size} gates of 0.2 s of CPU"
    ours, theirs = commands.verify_cold(project), commands.ninja_cold(project)
    yield bench.compare(work, ours, "`ninja -j2`, cold", theirs, 1.15, 1.05)


@case("ninja")
def trivial_gates(bench: Bench) -> Iterator[Row]:
    """Many gates that do nothing, and the least that they could cost."""
    project = bench.project(Shape(3000))
    work = f"`verify --no-cache`, {project.shape.size:,} trivial gates"
    ours, theirs = commands.verify_cold(project), commands.ninja_cold(project)
    reading = commands.b2m(project, "verify", "--no-cache", "--structural", is_right=lambda report: report["ok"])
    whole, starts, start_up, ninja = in_turns(bench.rounds, ours, commands.bare_loop(project), reading, theirs)
    yield Row(work, whole, "`ninja -j2`, cold", ninja, 1.5, 1.15)
    yield Row("Only reading that map, and starting its shells in a bare loop", start_up + starts, "the same", ninja)


@case("doit")
def noop(bench: Bench) -> Iterator[Row]:
    """A verify with nothing changed."""
    project = bench.project(Shape(3000))
    work = f"`verify`, {project.shape.size:,}, nothing changed"
    yield bench.compare(work, commands.verify_noop(project), "doit, no-op", commands.doit_noop(project), 0.6, 0.3)


@case("ninja")
def huge_noop(bench: Bench) -> Iterator[Row]:
    """The same on the largest map."""
    project = bench.project(Shape(FERMAT))
    work = f"`verify`, {project.shape.size:,}, nothing changed"
    yield bench.compare(work, commands.verify_noop(project), "ninja, no-op", commands.ninja_noop(project), 4, 2)


@case("ninja")
def huge_frontier(bench: Bench) -> Iterator[Row]:
    """The frontier of the largest map."""
    project = bench.project(Shape(FERMAT, half_open=True))
    work = f"`frontier`, {project.shape.size:,}, half the leaves Open"
    yield bench.compare(work, commands.frontier_noop(project), "ninja, no-op", commands.ninja_noop(project), 4, 2)


@case()
def memory(bench: Bench) -> Iterator[Row]:
    """Peak memory on the largest map."""
    project, half_open = bench.project(Shape(FERMAT)), bench.project(Shape(FERMAT, half_open=True))
    settle()
    execute([locate("b2m"), "cache", "clear"], project.root)
    for work, command in {
        "`verify`, empty cache": commands.verify(project, runs=project.done),
        "`verify`, nothing changed": commands.verify(project, runs=set()),
        "`frontier`": commands.frontier_noop(half_open),
    }.items():
        yield Row(f"Peak memory at {project.shape.size:,}: {work}", command.megabytes(), bar=300, unit="MB")


@case()
def growth(bench: Bench) -> Iterator[Row]:
    """Whether time grows faster than the map."""
    small, large = bench.project(Shape(3000)), bench.project(Shape(FERMAT))
    work, beside = f"`verify`, {large.shape.size:,}, nothing changed", f"the same at {small.shape.size:,}"
    bar = large.shape.size / small.shape.size
    yield bench.compare(work, commands.verify_noop(large), beside, commands.verify_noop(small), bar)


@case()
def inputs(bench: Bench) -> Iterator[Row]:
    """The gates that run again after one edit."""
    project = bench.project(Shape(3000, inputs=True))
    edited = list(project.graph)[project.shape.size // 4]
    reachable = reached_from(project.graph, {edited})
    rerun: set[str] = set()

    def is_right(report: Any) -> bool:
        rerun.update(ran := commands.gates_run(report))
        return commands.having(report, "done") == project.done and reachable <= ran

    def edit() -> None:
        project.put(project.source(edited), uuid.uuid4().hex)

    commands.verify(project).seconds()
    with project.changing():
        [seconds] = in_turns(bench.rounds, replace(commands.b2m(project, "verify", is_right=is_right), prepare=edit))
    work = f"`verify`, {project.shape.size:,} with `inputs`, one file edited"
    yield Row(f"{work}: gates run", len(rerun), "those it can reach", len(reachable), bar=1, unit="gates")
    yield Row(f"{work}: time", seconds)


@case()
def immutability(bench: Bench) -> Iterator[Row]:
    """Checking a small change to the largest map."""
    project = bench.project(Shape(FERMAT))
    root, edited, *_ = project.graph
    new = {f"added-{number}" for number in range(3)}
    ours = commands.b2m(project, "check-immutability", is_right=lambda report: set(report["new"]) == new)
    done = project.done | new
    theirs = commands.b2m(
        project, "verify", "--structural", is_right=lambda report: commands.having(report, "done") == done
    )
    with project.changing():
        project.put(project.source(edited), "edited\n")
        for name in new:
            project.publish(name, root)
            project.submit(name, [])
        work = f"`check-immutability`, {project.shape.size:,}, ten files changed"
        yield bench.compare(work, ours, "`verify --structural`", theirs, 2)


@case()
def cluster(bench: Bench) -> Iterator[Row]:
    """What two Dask workers on this machine add to a pass."""
    from distributed import LocalCluster

    small = bench.project(Shape(_SMALLEST))
    large = bench.project(Shape(max(1000, round(2 * _SMALLEST / bench.scale))))
    # Other settings listen on, or probe, addresses beyond this machine.
    with LocalCluster(
        n_workers=int(commands.JOBS),
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    ) as workers:
        overheads = []
        for project in (small, large):
            remote = commands.verify(project, "--no-cache", "--cluster", workers.scheduler_address, runs=project.done)
            there, here = in_turns(bench.rounds, remote, commands.verify_cold(project))
            overheads.append(there - here)
            yield Row(f"`verify --cluster`, {project.shape.size:,} trivial gates", there, "a local pass", here)
    further = large.shape.size - small.shape.size
    yield Row("The cluster's overhead for each further gate", (overheads[1] - overheads[0]) / further)


@case()
def swarm(bench: Bench) -> Iterator[Row]:
    """Eight scripted agents on independent contracts."""
    size, jobs, sleep = bench.scaled(40), 8, 5
    [seconds] = in_turns(bench.rounds, swarms.run(swarms.Repository(bench.store / "swarm"), size, jobs, sleep))
    work = f"`run -j {jobs}`, {size} contracts, an agent that sleeps {sleep} s"
    yield Row(work, seconds, "the sleeping alone", math.ceil(size / jobs) * sleep, bar=1.5)


@case()
def crowd(bench: Bench) -> Iterator[Row]:
    """Thirty-two scripted agents on independent contracts."""
    size, jobs, sleep = bench.scaled(96), 32, 10
    for flag in swarms.SANDBOXES:
        [seconds] = in_turns(
            bench.rounds, swarms.run(swarms.Repository(bench.store / "crowd"), size, jobs, sleep, flag)
        )
        work = f"`run -j {jobs} {flag}`, {size} contracts, an agent that sleeps {sleep} s"
        yield Row(work, seconds, "the sleeping alone", math.ceil(size / jobs) * sleep, bar=1.5, aim=1.15)


@case()
def large_tree(bench: Bench) -> Iterator[Row]:
    """The CPU that a contract costs in a repository of many files."""
    size, repository = bench.scaled(24), swarms.Repository(bench.store / "large-tree", ballast=bench.scaled(20_000))
    for flag in swarms.SANDBOXES:
        turns = swarms.run(repository, size, jobs=2, sleep=0, flag=flag), swarms.checkout(repository)
        rounds = [[command.cpu_seconds() for command in turns] for _ in range(bench.rounds)]
        ours, theirs = map(statistics.median, zip(*rounds, strict=True))
        work = f"CPU for each of {size} contracts at `-j 2 {flag}`, beside {repository.ballast:,} other files"
        yield Row(work, ours / size, "one fresh checkout", theirs, bar=2.5, aim=1)


@case()
def red_batch(bench: Bench) -> Iterator[Row]:
    """What bad changes in a batch cost in gate runs."""
    size = bench.scaled(32)
    ours, theirs = (swarms.gate_runs(bench.store / "red-batch", size, bad) for bad in (4, 0))
    yield Row(f"Gate runs for {size} changes of which 4 are bad", ours, "none bad", theirs, 2, 1.3, "runs")


@case()
def thousand(bench: Bench) -> Iterator[Row]:
    """Landings an hour, when agents take no time. It runs once, whatever --rounds says."""
    size = bench.scaled(1000)
    for flag in swarms.SANDBOXES:
        command = swarms.run(swarms.Repository(bench.store / "thousand"), size, jobs=64, sleep=0, flag=flag)
        seconds, megabytes = command.seconds_and_megabytes()
        work = f"Verified landings: {size:,} contracts, `-j 64 {flag}`, an instant agent"
        yield Row(work, size * 3600 / seconds, bar=10_000, aim=30_000, unit="an hour")
        yield Row("Its peak memory", megabytes, bar=1000, unit="MB")


@case()
def status(bench: Bench) -> Iterator[Row]:
    """The status of a very long run."""
    project, attempts = bench.project(Shape(30, half_open=True)), bench.scaled(10_000)
    file = journals.write(project.root, attempts)
    ours = commands.b2m(project, "status", is_right=lambda report: len(report["landed"]) == attempts)
    parse = "import json, sys; print(len([json.loads(line) for line in open(sys.argv[1]) if line[-1].isspace()]))"
    count = attempts * journals.EVENTS_EACH
    theirs = Command([sys.executable, "-c", parse, str(file)], project.root, lambda output: int(output) == count + 1)
    our_seconds, their_seconds = in_turns(bench.rounds, ours, theirs)
    yield Row(f"`status`, {count:,} events", our_seconds, bar=1)
    yield Row("The same", our_seconds, "Python's `json`, only parsing them", their_seconds)


@case()
def landing(bench: Bench) -> Iterator[Row]:
    """What it costs to land one solved contract."""
    for size, gates in ((bench.scaled(40), "trivial"), (bench.scaled(3000), "trivial"), (bench.scaled(40), "pytest")):
        for narrowed in (False, True):
            repository = swarms.Repository(bench.store / "landing", inputs=narrowed, pytest=gates == "pytest")
            [seconds] = in_turns(bench.rounds, swarms.land(repository, size))
            yield Row(f"`land`, {size:,} {gates} gates, {'with' if narrowed else 'without'} `inputs`", seconds)


@case()
def done_gates(bench: Bench) -> Iterator[Row]:
    """What many Done pytest gates add to a landing."""
    size, repository = bench.scaled(200), swarms.Repository(bench.store / "done-gates", pytest=True)
    ours, theirs = swarms.land(repository, size), swarms.pytest(repository, size)
    yield bench.compare(f"`land` beside {size} Done pytest gates", ours, "one `pytest` over their files", theirs, 4, 2)


@case()
def drafted_tickets(bench: Bench) -> Iterator[Row]:
    """What a night of drafted tickets costs the machine, beside plain CI."""
    folder, size, seconds = bench.store / "tickets", max(2, round(40 * bench.scale)), 10 * bench.scale
    starts = tickets.starts(folder, count := min(size, 8))
    yield Row(f"Starts of pytest for drafted ticket {count}", starts[-1], "ticket 2", starts[1], 1, unit="runs")
    theirs = tickets.plain_ci(folder, size, seconds).cpu_seconds()
    for jobs, pause, bar, aim in ((1, 0, 1.5, 1.15), (8, 5 * bench.scale, 0.8, 0.4)):
        ours = tickets.night(folder, size, seconds, jobs, pause).cpu_seconds()
        work = f"CPU of `run -j {jobs}`, {size} drafted tickets, a suite of {seconds:g} s"
        agents = f", agents of {pause:g} to {3 * pause:g} s" if pause else ", one by one"
        yield Row(work + agents, ours, "one run of the suite a ticket", theirs, bar, aim)


@case("npm", "uv")
def warm_slots(bench: Bench) -> Iterator[Row]:
    """What `setup_inputs` saves, with real packages."""
    size = bench.scaled(10)
    for tool, flag in product(installs.MANAGERS, swarms.SANDBOXES):
        warm, cold = (swarms.Repository(bench.store / f"{tool}-{name}") for name in ("warm", "cold"))
        runs = installs.run(warm, tool, size, True, flag), installs.run(cold, tool, size, False, flag)
        ours, theirs = in_turns(bench.rounds, *runs)
        work, beside = f"`run -j 2 {flag}`, {size} contracts, {tool}", "without `setup_inputs`"
        yield Row(work, ours, beside, theirs)
        yield Row(f"{work}: runs of `setup`", installs.setups(warm), bar=4, unit="runs")


@case()
def map_page(bench: Bench) -> Iterator[Row]:
    """The page of the largest map, in Chromium."""
    from benchmarks import pages

    project, file = bench.project(Shape(FERMAT, half_open=True)), bench.store / "map.html"
    flags = "--format", "html", "--structural", "--out", str(file.resolve())
    draw = commands.b2m(project, "graph", *flags, is_right=lambda page: len(page["contracts"]) == len(project.graph))
    [seconds] = in_turns(bench.rounds, draw)
    yield Row(f"`graph --format html --structural`, {project.shape.size:,}", seconds)
    yield Row("Its page: size", file.stat().st_size / 1e6, unit="MB")
    *_, deepest = project.graph
    yield Row(
        "Its page: open, search, and show the deepest contract", pages.opening(file, deepest, bench.rounds), bar=3
    )


@case()
def watch_page(bench: Bench) -> Iterator[Row]:
    """How soon the served page shows what a run does."""
    from benchmarks import pages

    size = bench.scaled(3000)
    starts, landings = pages.watching(bench.store / "watched", size, bench.rounds)
    for event, delays in (("An attempt's start", starts), ("A landing", landings)):
        yield Row(f"{event} reaches the page, {size:,} contracts: slowest of {len(delays)}", max(delays), bar=2)
