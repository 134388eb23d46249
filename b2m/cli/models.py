"""The commands that ask a model: `judge`, `plan` and `race`."""

from typing import IO, TYPE_CHECKING, Any

import click

from b2m.cli import options, output
from b2m.cli.check_views import gate_summary
from b2m.core.judgement import Judged
from b2m.system.blocks import Blocks, Line, Table, Tone, one_line, problems
from b2m.system.errors import command, listed
from b2m.system.text import printable

if TYPE_CHECKING:
    from b2m.planning.proposal import Child, Plan
    from b2m.planning.race import Pair, Race


def judged(report: Judged) -> Blocks:
    yield from (Line(check, "bad") for check in report.failed_checks)
    for ruling in () if report.failed_checks else report.criteria:
        reasons = "\n".join(f"{'yes' if vote.passed else 'no'}: {one_line(vote.reason)}" for vote in ruling.votes)
        tone: Tone = "good" if ruling.outcome == "passed" else "bad"
        yield Line(f"{ruling.outcome}: {one_line(ruling.text)}\n{reasons or 'No answer was a vote.'}", tone)
    if report.cut:
        yield Line(f"Too large for the prompt, so the model saw only part of: {listed(report.cut)}.", "warning")
    yield from problems(report.warnings, report.errors)
    stored = " It was judged before; --again asks anew." if report.reused else ""
    yield Line(f"{report.key} scores {report.score:.2f}.{stored}")


@options.command("judge parser --model-command 'claude -p' --min-score 0.75")
@click.argument("name")
@click.option(
    "--votes",
    type=click.IntRange(min=1),
    default=3,
    show_default=True,
    metavar="N",
    help="Calls for each criterion, up to 25.",
)
@click.option(
    "--min-score", type=click.FloatRange(0, 1), metavar="X", help="Exit 1 below it. Default: [judge] in b2m.toml."
)
@click.option("--again", is_flag=True, help="Judge anew, though this work has a judgement.")
@options.model_command
def judge(json: bool, **arguments: Any) -> None:
    """Have a model score work by its contract's criteria.

    The score is the share of criteria that most votes pass. It never changes a status.
    """
    from b2m.judge.judge import judge

    with output.spinner():
        result = judge(**arguments)
    output.report(result, judged, json, not result.errors)


def plan_view(plan: "Plan") -> Blocks:
    """A plan in full. Nothing is cut, since whoever applies it runs its gates."""
    yield Line(f'A draft to split "{plan.contract}".\n{plan.notes}', "heading")
    for child in plan.children:
        yield Line("")
        yield from _child(child)
    yield Line("")


def _child(child: "Child") -> Blocks:
    yield Line(f"{child.name}: {child.title}", "heading")
    fields = {
        "Interface": child.interface,
        "Description": child.nl_description,
        "Criteria": "\n".join(f"- {criterion}" for criterion in child.criteria),
        "Waits for": "\n".join(child.waits_for or ()),
        "Toolchain": child.env,
        "Gate": child.acceptance,
        "Gate files": "\n".join(child.gate or ()),
        "Least passes": str(child.min_tests or ""),
    }
    yield from (_quotation(label, text) for label, text in fields.items() if text)
    yield from (_quotation(f"New file {path}", text) for path, text in child.files.items())


def _quotation(label: str, text: str) -> Line:
    """A labelled text with its colour codes spelt out. Other reports drop them, but a shell would read these."""
    return Line(f"{label}:\n{text}".replace("\x1b", r"\x1b"))


def outcome(plan: "Plan") -> Blocks:
    """What came of a plan, and the next step."""
    yield from (Line(f'The gate of "{name}" {gate_summary(result)}.') for name, result in plan.gates.items())
    yield from problems(plan.warnings, plan.errors)
    ask, by_file = command("plan", plan.contract), command("plan", plan.contract, "--apply", "--file", "FILE")
    if plan.errors:
        yield Line(f"Nothing was written. {ask} asks for a new draft, and {by_file} takes a mended one.", "hint")
    elif plan.key:
        names = [child.name for child in plan.children]
        yield Line(f"Published {listed(names)}, and the decomposition {plan.key}.", "good")
        yield Line(f"Next: commit, then {command('frontier', '--under', plan.contract)}.", "hint")
    elif plan.kept:
        yield Line(f"None of it was run or written. {command('plan', plan.contract, '--apply')} applies it.", "hint")
    else:
        yield Line(f"Outside git no draft is kept. Save one with `--json > FILE`, then run {by_file}.", "hint")


@options.command("plan parser", "plan parser --apply", "plan parser --brief")
@click.argument("name")
@click.option("--brief", is_flag=True, help="Print just the prompt. It needs no model.")
@click.option("--apply", is_flag=True, help="Publish the draft that was last shown, if its gates fail today.")
@click.option("--file", type=click.File("rb"), metavar="FILE", help="A draft, as --json prints it; - is stdin.")
@options.structural
@click.option("--parts", type=int, metavar="N", help="The most parts, from 2 to 50. Default: 3.")
@options.model_command
def plan(
    json: bool, brief: bool, apply: bool, file: IO[bytes] | None, model_command: str | None, **arguments: Any
) -> None:
    """Have a model split a contract into parts.

    The draft is printed, and nothing of it is run or written until --apply. Read it first: its gates will run with
    your rights.
    """
    from b2m.planning.brief import planner_brief
    from b2m.planning.plan import plan

    if brief and (apply or file):
        raise click.UsageError("--brief only prints the prompt, so it goes with neither --apply nor --file.")
    if brief:
        with output.spinner():
            prompt = planner_brief(**arguments)
        if not json:
            output.say(problems(prompt.warnings), err=True)
            click.echo(printable(prompt.text).encode(), nl=False)
        output.report(prompt, lambda _: (), json)
        return
    with output.spinner():
        result = plan(
            apply=apply,
            draft=options.drafted_fields(file, ()) if file else None,
            model_command=model_command,
            show=lambda draft: output.say(plan_view(draft), err=json),
            **arguments,
        )
    output.report(result, outcome, json, not result.errors)


def race_view(report: "Race") -> Blocks:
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


def _pair(pair: "Pair") -> Line:
    lines = [f"{' against '.join(pair.refs)}: {f'{pair.winner} wins' if pair.winner else 'a tie'}."]
    for (first, second), vote in zip((pair.refs, pair.refs[::-1]), pair.votes, strict=True):
        said = f"{vote.winner}: {one_line(vote.reason)}" if vote else "no vote"
        lines.append(f"With {first} as A and {second} as B: {said}")
    return Line("\n".join(lines))


@options.command("race parser by-table by-descent")
@click.argument("name")
@click.argument("refs", nargs=-1, metavar="REF REF...")
@options.model_command
def race(json: bool, refs: tuple[str, ...], **arguments: Any) -> None:
    """Rank rival branches that meet the same contract.

    A rival that fails the gate is out. A model compares the rest in pairs, blind and in both orders, by the rubric
    races/NAME.md, among the records, as it was at their common ancestor.
    """
    from b2m.planning.race import race

    if len(refs) < 2:
        raise click.UsageError("A race takes at least two rivals. Name their branches.")
    with output.spinner():
        result = race(refs=refs, **arguments)
    output.report(result, race_view, json, not result.errors)
