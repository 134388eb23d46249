"""The Markdown that a run prints."""

import operator
import os
import platform
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from benchmarks.timing import execute, locate

Unit = Literal["s", "MB", "gates", "runs", "an hour"]

HEADER = "| Work | b2m | Beside | Its figure | Ratio | Bar | Aim | Result |\n|---|--:|---|--:|--:|--:|--:|---|"


@dataclass(frozen=True)
class Row:
    """`bar` and `aim` bound the ratio to `theirs`, or `ours` itself if it stands beside nothing.

    They bound it from above, and a rate from below.
    """

    work: str
    ours: float
    beside: str = ""
    theirs: float | None = None
    bar: float | None = None
    aim: float | None = None
    unit: Unit = "s"


def line(row: Row, judged: bool) -> str:
    if row.theirs is None:
        score, compared, suffix = row.ours, ["", ""], f" {row.unit}"
    else:
        score = row.ours / row.theirs
        compared, suffix = [_figure(row.theirs, row.unit), f"{score:.2f}x"], "x"
    bounds = ["" if bound is None else f"{round(bound, 2):,g}{suffix}" for bound in (row.bar, row.aim)]
    result = _result(row, score) if judged else ""
    return f"| {' | '.join([row.work, _figure(row.ours, row.unit), row.beside, *compared, *bounds, result])} |"


def conditions(rivals: Iterable[str], rounds: int, scale: float) -> str:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    versions = ", ".join(f"{tool} {_version(tool)}" for tool in ["b2m", "git", *rivals])
    return (
        f"Hardware: {_processor()}, {cores} cores, {memory:.0f} GiB, {platform.system()} {platform.release()};"
        f" load {os.getloadavg()[0]:.1f} at the start.\n"
        f"Software: Python {platform.python_version()}, {versions}.\n"
        f"Times are medians of {rounds}, of whole processes run in turns."
        + (f" Sizes are scaled by {scale}, so the bars do not apply." if scale != 1 else "")
    )


def _result(row: Row, score: float) -> str:
    if row.bar is None:
        return ""
    meets = operator.ge if row.unit == "an hour" else operator.le
    if row.aim is not None and meets(score, row.aim):
        return "aim met"
    return "bar met" if meets(score, row.bar) else "**missed**"


def _figure(value: float, unit: Unit) -> str:
    if unit != "s":
        return f"{value:,.0f} {unit}"
    return f"{value:.2f} s" if abs(value) >= 0.9995 else f"{value * 1000:.3g} ms"


def _version(tool: str) -> str:
    found = re.search(r"\d+(\.\d+)+", execute([locate(tool), "--version"], Path.cwd())[0])
    return found[0] if found else "of unknown version"


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.+)", listing.read_text()) if listing.exists() else None
    return found[1] if found else platform.machine()
