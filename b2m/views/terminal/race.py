"""The report of `race`."""

from b2m.kernel.judging.race import Pair, Race
from b2m.kernel.messages.errors import command, listed
from b2m.views.blocks import Blocks, Line, Table, one_line, problems


def race(report: Race) -> Blocks:
    for out in report.out:
        yield Line(f'"{out.ref}" is out. {out.reason}', "warning")
    yield from map(_pair, report.comparisons)
    if report.ranking:
        rows = [(str(place), ", ".join(refs)) for place, refs in enumerate(report.ranking, 1)]
        yield Table(("place", "rivals"), rows)
    cuts = [f'the model saw only part of "{ref}": {listed(paths)}.' for ref, paths in report.cut.items()]
    yield from problems(cuts, report.errors)
    if report.winner:
        yield Line(f'"{report.winner}" wins. {command("land", report.winner)} lands it.', "good")
    elif report.ranking:
        yield Line(f"No winner: {listed(report.ranking[0])} share the first place.", "warning")
    yield Line(f"Stored in {report.file}.")


def _pair(pair: Pair) -> Line:
    lines = [f"{' against '.join(pair.refs)}: {f'{pair.winner} wins' if pair.winner else 'a tie'}."]
    for (first, second), vote in zip((pair.refs, pair.refs[::-1]), pair.votes, strict=True):
        said = f"{vote.winner}: {one_line(vote.reason)}" if vote else "no vote"
        lines.append(f"With {first} as A and {second} as B: {said}")
    return Line("\n".join(lines))
