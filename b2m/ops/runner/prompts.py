"""What an agent of a run is told, beyond its contract's frame."""

import re
from collections.abc import Iterable, Iterator, Sequence

from b2m.host.clones.commits import LeftOut
from b2m.host.project.project import Project
from b2m.kernel.agents.frame import BUDGET
from b2m.kernel.map.map import Map
from b2m.kernel.messages.errors import listed
from b2m.kernel.messages.quoting import clipped, fenced, inline, quoted

_MOST_READINGS = 20
_MOST_OTHERS = 30
_MOST_CLASHES = 100


def for_reading(frame: str) -> str:
    return (
        f"{frame}\nThis turn is for reading only: change nothing. Print the paths of the files and the names of the"
        " contracts that you need for the work, one to a line. Your next prompt will hold them.\n"
    )


def for_work(frame: str, notes: Sequence[str]) -> str:
    closing = (
        "Nobody reads what you print. You have this checkout to yourself: leave your work in it, and exit. It is"
        " then checked and merged for you, so do not push, merge or switch branches."
    )
    return "\n\n".join([frame.rstrip(), *notes, closing]) + "\n"


def earlier_work(left_out: LeftOut | None, note: str) -> Iterator[str]:
    """For an attempt that goes on from another."""
    yield "An earlier attempt's work is in this checkout, uncommitted, and `git status` lists it. Go on from there."
    if note:
        yield f"As it stood, it did not pass:\n\n{quoted(note)}"
    if left_out:
        yield (
            f"It clashed with newer work in {inline(listed(left_out.files, _MOST_CLASHES))}. Only what clashed is left"
            f" out. Carry that over, and keep the newer work. `git diff {left_out.whole} -- :/FILE` shows all that the"
            " attempt did to a file."
        )
    if left_out and left_out.diff:
        yield (
            "Here are the clashes, each with the attempt's lines after `=======`. The markers are not in the files, and"
            f" must not get there:\n\n{fenced(clipped(left_out.diff, BUDGET), 'diff')}"
        )


def failing_gate(map_: Map, name: str, output: str) -> Iterator[str]:
    """For a contract that has a submission already, and so looks finished from inside the checkout."""
    yield "This contract has been submitted, and its gate fails on the branch."
    if output.strip():
        yield fenced(output.strip())
    if map_.imports.get(name):
        yield "What it imports is Done, but the fault may lie there all the same. Mend it wherever it is."
    if map_.contracts[name].holdout:
        yield (
            "`b2m verify` and `b2m submit` run no held-out tests for you, so they may call it Done as it stands. Then"
            " look for what the interface demands and the visible tests leave out."
        )


def others_at_work(map_: Map, names: Iterable[str]) -> Iterator[str]:
    """What is being built beside this attempt."""
    if others := [map_.contracts[name] for name in sorted(names) if name in map_.contracts][:_MOST_OTHERS]:
        lines = "\n".join(f"- `{other.name}`: {inline(other.title)}" for other in others)
        yield f"Other agents are building these now. Leave that work to them, or yours will conflict:\n\n{lines}"


def readings(project: Project, answer: str) -> Iterator[str]:
    """What a reading turn asked for, of the project's own files and contracts."""
    files = set(project.files)
    lines = [line.strip(" \t-*`\"'") for line in answer.splitlines()]
    words = dict.fromkeys(word.removeprefix("./") for line in lines for word in (line, *re.split(r"[\s,`\"']+", line)))
    for word in [word for word in words if word in files or word in project.map.contracts][:_MOST_READINGS]:
        if contract := project.map.contracts.get(word):
            yield f"You asked for the contract `{word}`:\n\n{quoted(clipped(contract.interface, BUDGET))}"
        if word in files and (text := project.text(word, BUDGET)) is not None:
            yield f"You asked for {word}:\n\n{fenced(clipped(text, BUDGET))}"
