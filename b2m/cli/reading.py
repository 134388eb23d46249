"""The commands that read a map or its history."""

from importlib import resources
from typing import TYPE_CHECKING, Any

import click

from b2m.cli import options, output
from b2m.cli.check_views import gate_summary
from b2m.cli.fields import field_lines
from b2m.cli.next_run import next_run
from b2m.core.holdout import not_run
from b2m.core.project import Where
from b2m.core.records import DEFAULT_PRIORITY, says_todo
from b2m.core.results import AttemptDetail, Detail, Graph, Matches
from b2m.system.blocks import Blocks, Line, Table, as_json, caveat, counted, one_line, problems
from b2m.system.errors import command, listed

if TYPE_CHECKING:
    from b2m.planning.misalign import Misalignment
    from b2m.planning.stats import Stats, Tally
    from b2m.serve.page_data import PageData


SCHEMAS = (
    "contract",
    "submission",
    "dead-end",
    "question",
    "word",
    "waiting-tests",
    "completion",
    "law",
    "judgement",
    "settings",
)

_MOST_SHOWN = 20
_MOST_ROWS = 40
# What each kind of message is called, and what is said of one that waits.
_MESSAGES = {"question": ("question", "open"), "word": ("feedback", "not acted on yet")}


def detail(report: Detail, dir: Where) -> Blocks:
    fields = dict(report.contract)
    yield Line(one_line(f"{fields.pop('name')}: {fields.pop('title')}"), "heading")
    proved = report.status == "done" and not report.structural
    yield Line(f"status: {report.status}. {report.why}", "good" if proved else "plain")
    yield from caveat(report.structural)
    if fields.get("holdout") and report.gate and report.gate.ok and not report.gate.holdout:
        yield Line(not_run([report.name]), "warning")
    yield from field_lines(fields)
    if "priority" not in fields and report.priority != DEFAULT_PRIORITY:
        yield Line(f"priority: {report.priority} (inherited)")
    if report.score is not None:
        yield Line(f"score: {report.score:.2f}")
    if len(report.versions) > 1:
        yield Line(f"versions: {' -> '.join(report.versions)}")
    if report.dependents:
        yield Line(f"dependents: {listed(report.dependents, 20)}")
    for attempt in report.attempts:
        yield Line("\n".join([f"{attempt.key}: {attempt.verdict}", *_attempt_lines(attempt)]))
    for message in report.messages:
        label, waiting = _MESSAGES[message.kind]
        yield Line(f"{message.key}: {label}{f' ({waiting})' if message.waits else ''}\n{message.text}")
    if report.gate and not report.gate.ok:
        yield Line(f"The gate {gate_summary(report.gate)}:\n{report.gate.output}", "bad")
    yield from problems(errors=report.errors)
    if any(message.kind == "question" and message.waits for message in report.messages):
        yield Line(f"Next: a person answers with {command('tell', report.name, 'ANSWER')}.", "hint")
    elif report.status == "open" and (step := _next_step(report, dir)):
        # An agent of a run mostly looks at other contracts than its own, and must not take them on.
        yield Line(f"Next: {step}.", "hint", in_attempt="")


def _next_step(report: Detail, dir: Where) -> str | None:
    submit = command("submit", report.name)
    if says_todo(report.contract["interface"]):
        return (
            f"it has no tests yet. `{next_run(dir, draft=True)}` has an agent draft them."
            f" Or write its interface in {report.file}, and its gate"
        )
    if report.blocked:
        revise = command("revise", report.name, "--reason", "...")
        return f"a person reads why it is blocked, then mends it with {revise} or deprecates it"
    if report.repairs:
        movable = all(repair.successor for repair in report.repairs)
        return (
            f"{submit} moves its imports to their successors" if movable else f"{submit} with --import or --no-imports"
        )
    if all(attempt.dead_end for attempt in report.attempts):
        return f"do the work, then {submit}. Or split it: {command('publish', 'PART', '--serves', report.name, '...')}"
    return None


def matches(report: Matches) -> Blocks:
    for contract in report.contracts:
        heading = one_line(f"{contract.name}{' (deprecated)' if contract.deprecated else ''}: {contract.title}")
        yield Line(f"{heading}\n{contract.excerpt}", "heading")
    for attempt in report.submissions:
        yield Line(f"{attempt.key}{' (dead end)' if attempt.dead_end else ''}\n{attempt.excerpt}", "heading")
    for message in report.messages:
        yield Line(f"{message.key} ({_MESSAGES[message.kind][0]})\n{message.excerpt}", "heading")
    if not (report.contracts or report.submissions or report.messages):
        yield Line("Nothing matches. Try fewer or shorter words.")


def _attempt_lines(attempt: AttemptDetail) -> list[str]:
    dead_end = attempt.dead_end or {}
    parts = {
        "imports": listed(attempt.imports, 20),
        "files": listed(attempt.files, 20),
        "notes": attempt.notes,
        "blocked" if dead_end.get("blocked") else "dead end": dead_end.get("reason"),
        "kept on": dead_end.get("ref"),
    }
    return [f"{label}: {text}" for label, text in parts.items() if text]


@options.command("show mul")
@click.argument("name")
@options.structural
def show(json: bool, **arguments: Any) -> None:
    """Show a contract: its statement, status and attempts."""
    from b2m.verbs.reading import show

    with output.spinner():
        result = show(**arguments)
    output.report(result, lambda report: detail(report, arguments["dir"]), json, not result.errors)


@options.command("search integer overflow")
@click.argument("text", nargs=-1, required=True)
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    default=20,
    show_default=True,
    metavar="N",
    help="List at most N matches of each kind.",
)
def search(json: bool, text: tuple[str, ...], **arguments: Any) -> None:
    """Search contracts, attempts, questions and feedback."""
    from b2m.verbs.search import search

    output.report(search(text=" ".join(text), **arguments), matches, json)


@options.command("graph --format html --out map.html")
@click.option("--format", type=click.Choice(["mermaid", "dot", "json", "html"]), help="Default: mermaid.")
@options.structural
@options.under
@click.option("--out", metavar="FILE", help="Write to FILE instead of stdout.")
def graph(json: bool, format: str | None, out: str | None, **arguments: Any) -> None:
    """Draw the contracts as a graph.

    An edge leads to what a contract builds on. It is dashed while the contract still waits for an import.
    """
    with output.spinner():
        result, text = _drawn(format or ("json" if json else "mermaid"), **arguments)
    if out:
        options.save(out, text)
    if not json:
        output.say(problems(errors=result.errors), err=True)
        if out:
            output.say([Line(f"Wrote {out}.")], err=True)
        else:
            click.echo(text.encode(), nl=False)
    output.report(result, lambda _: (), json, not result.errors)


def _drawn(format: str, **arguments: Any) -> "tuple[PageData | Graph, str]":
    if format == "html":
        from b2m.serve.page import page
        from b2m.serve.page_data import page_data

        whole = page_data(**arguments)
        return whole, page(whole)

    from b2m.verbs import diagrams
    from b2m.verbs.reading import graph

    result = graph(**arguments)
    if format == "json":
        return result, as_json(result).decode() + "\n"
    return result, diagrams.dot(result) if format == "dot" else diagrams.mermaid(result)


@options.command("schema contract")
@click.argument("kind", type=click.Choice(SCHEMAS), metavar="KIND")
def schema(kind: str, **_: Any) -> None:
    """Print the JSON Schema of a record.

    KIND is contract, submission, dead-end, question, word, waiting-tests, completion, law, judgement or settings.
    """
    click.echo((resources.files("b2m") / "schemas" / f"{kind}.json").read_bytes(), nl=False)


@options.command("stub greet --out greet.py", "stub greet --out greet.py --check")
@click.argument("name")
@click.option("--format", type=click.Choice(["py", "pyi", "mjs", "dts"]), help="Default: as the block is written.")
@click.option("--out", metavar="FILE", help="Write to FILE instead of stdout. Only a stub is ever overwritten.")
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 if FILE differs.")
def stub(json: bool, **arguments: Any) -> None:
    """Write stand-in code for a contract that is not built yet.

    It is made from the declarations in a ```stub block of the contract's interface.
    """
    from b2m.planning.stub import stub

    if arguments["check"] and arguments["out"] is None:
        click.get_current_context().fail("--check needs --out FILE.")
    result = stub(**arguments)
    if json or result.out:
        said = f"Wrote {result.out}." if result.written else f"{result.out} is up to date."
        output.report(result, lambda _: [Line(said)], json)
    else:
        click.echo(result.text.encode(), nl=False)


@options.command("misalign --since v1.0")
@click.option("--since", metavar="REV", help="Read only the commits after REV.")
def misalign(json: bool, **arguments: Any) -> None:
    """Find files of unrelated contracts that change together."""
    from b2m.planning.misalign import misalign

    result = misalign(**arguments)
    output.report(result, misalignment, json, not result.errors)


def misalignment(report: "Misalignment") -> Blocks:
    from b2m.planning.misalign import MOST_FILES

    yield Line(f"{counted(len(report.findings), 'finding')} in {counted(report.commits, 'commit')}.", "heading")
    for finding in report.findings[:_MOST_SHOWN]:
        files = " and ".join(f"{file.path} ({listed(file.contracts, 3)})" for file in finding.files)
        commits = listed(commit[:7] for commit in finding.commits)
        heading = one_line(f"{files} changed together {finding.cochanges:,} times")
        yield Line(f"{heading}\nin {commits}\n{finding.suggestion}", "warning")
    if report.unmapped:
        yield Line(f"No submission lists {counted(len(report.unmapped), 'changed file')}:", "heading")
        yield Table(("changes", "file"), [(f"{each.changes:,}", each.path) for each in report.unmapped[:_MOST_SHOWN]])
    if report.sweeping:
        yield Line(f"Not paired: {counted(len(report.sweeping), 'commit')} of more than {MOST_FILES} mapped files.")
    if max(len(report.findings), len(report.unmapped)) > _MOST_SHOWN:
        yield Line(f"Each list stops at {_MOST_SHOWN}. --json has them whole.", "hint")
    yield from problems(report.warnings, report.errors)


def stats_view(report: "Stats") -> Blocks:
    from b2m.cli.runs import spending

    if report.contracts:
        worst_first = sorted(report.contracts, key=lambda row: (-row.dead_ends, 1 if row.score is None else row.score))
        header = ("contract", "status", "attempts", "dead ends", "criteria", "name-only", "score")
        yield Table(header, [_row(row) for row in worst_first[:_MOST_ROWS]])
        if rest := worst_first[_MOST_ROWS:]:
            yield Line(f"And {len(rest):,} more: --json has them all.")
        yield Line("")
    yield Line(f"Contracts: {', '.join(f'{count:,} {status}' for status, count in report.status.items())}.")
    yield from caveat(report.structural)
    yield Line(f"Attempts: {report.attempts:,}, with {counted(report.dead_ends, 'dead end')}.")
    if report.calls:
        yield Line(f"Calls of agents: {report.calls:,}, in the runs whose logs are kept.")
        yield from spending(report.usage)
    if report.name_only_share is None:
        yield Line("Criteria: none.")
    else:
        each = f"{report.criteria / len(report.contracts):.1f} for each live contract"
        yield Line(f"Criteria: {report.criteria:,}, {each}; {report.name_only_share:.0%} only check a name.")
    if report.pass_rate is not None:
        yield Line(f"Judged: {counted(report.judged, 'submission')}; {report.pass_rate:.0%} of their criteria passed.")
    if report.failing:
        yield Line("")
        yield Table(("failed", "criterion"), [(f"{row.failed} of {row.judged}", row.text) for row in report.failing])
    yield from problems(report.warnings, report.errors)


def _row(row: "Tally") -> tuple[str, ...]:
    counts = map(str, (row.attempts, row.dead_ends, row.criteria, row.name_only))
    return row.name, row.status, *counts, "-" if row.score is None else f"{row.score:.2f}"


@options.command("stats --structural")
@options.structural
def stats(json: bool, **arguments: Any) -> None:
    """Count contracts, attempts and costs, and how criteria fared."""
    from b2m.planning.stats import stats

    with output.spinner():
        result = stats(**arguments)
    output.report(result, stats_view, json, not result.errors)
