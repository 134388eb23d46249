"""Finding the changes that make a batch red, by running only the gates that failed.

This only decides the order of the next tries. It lets nothing land and turns nothing down, so a wrong guess, as on a
flaky gate, costs time alone.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from b2m.host.checkouts.scratch import Scratch
from b2m.host.gates.gates import Gates
from b2m.kernel.status import structural
from b2m.ops.merge_queue.line import Candidate, Line

# Which of some gates fail at a commit.
_Failing = Callable[[str, set[str]], set[str]]


def culprits(
    scratch: Scratch, tip: str, candidates: Sequence[Candidate], gates: set[str], cluster: str | None
) -> dict[int, set[str]]:
    """The place of each candidate to leave out, with the gates that it breaks.

    All the `gates` fail with the whole batch on top of `tip`. Several changes may break one gate, so the search goes
    on among the rest until those pass.
    """
    found: dict[int, set[str]] = {}
    failing = partial(_failing, scratch, cluster)
    while gates and (rest := [place for place in range(len(candidates)) if place not in found]):
        line = Line(scratch, tip, [candidates[place] for place in rest])
        if found:
            gates = failing(line.head, gates)
        found |= _first_to_break(failing, list(zip(rest, line.ends, strict=True)), gates)
    return dict(sorted(found.items()))


def _first_to_break(failing: _Failing, line: list[tuple[int, str]], gates: set[str]) -> Iterator[tuple[int, set[str]]]:
    """Bisect a line of places and commits. The `gates` pass before its first commit, and fail at its last."""
    if gates and len(line) == 1:
        yield line[0][0], gates
    elif gates:
        early, late = line[: len(line) // 2], line[len(line) // 2 :]
        failed = failing(early[-1][1], gates)
        yield from _first_to_break(failing, early, failed)
        yield from _first_to_break(failing, late, gates - failed)


def _failing(scratch: Scratch, cluster: str | None, commit: str, gates: set[str]) -> set[str]:
    """A gate whose work is not all there yet does not count as failing."""
    project = scratch.ready(commit)
    due = sorted(gates & structural(project.map).done())
    with Gates(project, cluster=cluster) as runner:
        results = runner.try_early(*(project.map.contracts[name] for name in due))
    return {name for name in due if not results[name].ok}
