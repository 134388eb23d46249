"""The command line of `tools/bench`."""

import tempfile
from pathlib import Path

import click

from benchmarks import report
from benchmarks.cases import CASES, Bench
from benchmarks.timing import Failure, locate

_LISTING = "\b\nCases:\n" + "\n".join(f"  {name:16}{case.measure.__doc__}" for name, case in CASES.items())


@click.command(epilog=_LISTING)
@click.argument("names", nargs=-1, type=click.Choice(list(CASES)), metavar="[CASE]...")
@click.option("--rounds", type=click.IntRange(1), default=5, show_default=True, help="Timed runs of each command.")
@click.option(
    "--scale",
    type=click.FloatRange(0, 1, min_open=True),
    default=1.0,
    help="Shrink the projects by this factor: 0.01 is a smoke run.",
)
@click.option(
    "--projects",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    help="Keep the generated projects in this folder, and reuse those that are there.",
)
def main(names: tuple[str, ...], rounds: int, scale: float, projects: Path | None) -> None:
    """Time whole b2m processes in turns beside ninja, doit and a bare Python, and print a Markdown table.

    Runs every case unless some are named. A wrong answer exits 1; a missed bar is only marked.
    """
    chosen = {name: CASES[name] for name in names or CASES}
    try:
        rivals = sorted({tool for case in chosen.values() for tool in case.needs})
        for tool in rivals:
            locate(tool)
        click.echo(f"{report.conditions(rivals, rounds, scale)}\n\n{report.HEADER}")
        with tempfile.TemporaryDirectory(prefix="b2m-bench-") as temporary:
            bench = Bench(projects or Path(temporary), rounds, scale)
            for case in chosen.values():
                for row in case.measure(bench):
                    click.echo(report.line(row, judged=scale == 1))
    except Failure as failure:
        raise click.ClickException(str(failure)) from None


if __name__ == "__main__":
    main(prog_name="tools/bench")
