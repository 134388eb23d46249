"""The commands that write records."""

import os
from collections import Counter
from pathlib import Path
from typing import IO, Any

import click

from b2m.cli import options, output
from b2m.cli.check_views import gate_summary, gist
from b2m.cli.next_run import live_elsewhere, next_run
from b2m.core.project import Project
from b2m.core.results import Abandoned, Added, Asked, Initialised, Published, Retired, Submitted, Told, Unpacked
from b2m.system.blocks import Blocks, Line, counted, one_line, problems
from b2m.system.errors import command, listed

_FINISHED = "Next: leave your work as it is, and exit. It is checked and merged for you."

holdout = click.option("--holdout", metavar="CMD", help="A second command, for private tests in $B2M_HOLDOUT.")


def initialised(report: Initialised) -> Blocks:
    for label, paths in (("created", report.created), ("updated", report.updated), ("kept", report.kept)):
        tops = Counter(path.partition("/")[0] for path in paths)
        shown = (f"{top}/" if tops[top := path.partition("/")[0]] > 2 else path for path in paths)
        if paths:
            yield Line(f"{label:<8}{', '.join(dict.fromkeys(shown))}")
    changed = report.created or report.updated
    yield Line(f"{report.dir} is {'now' if changed else 'already'} a b2m project.", "good")
    yield from (Line(advice, "hint") for advice in report.advice)


def added(report: Added, run: str) -> Blocks:
    yield from (Line(f"added   {name}") for name in report.added)
    yield from (Line(f"removed {path}") for path in report.removed)
    if report.removed:
        yield Line("That was the untouched example from `b2m init`. Your tickets take its place.")
    for why, number in Counter(item.why for item in report.skipped).items():
        which = listed((item.name or f'"{item.title}"' for item in report.skipped if item.why == why), 3)
        yield Line(one_line(f"Skipped {counted(number, 'item')} ({why}): {which}."))
    yield from problems(report.warnings)
    if report.added:
        yield Line(f"Added {counted(len(report.added), 'ticket')}.", "good")
        yield Line(f"Next: commit, then `{run}` has agents draft tests for each ticket.", "hint")
    else:
        yield Line("There is no new ticket.")


def published(report: Published) -> Blocks:
    gate, ending = f"The gate {gate_summary(report.gate)}", gist(report.gate.output)
    as_expected = f"{gate}{'.' if report.gate.ok else ', as a new gate should.'}"
    if report.tried:
        yield Line(f"{as_expected} With the rough solution it {gate_summary(report.tried)}.")
    elif report.loaded:
        yield Line(f"{as_expected}\n{ending}")
    else:
        doubt = "That is fine if it only lacks the work. If the fault is in its own files, mend them now."
        remedy = f"To show that it can pass, delete {report.file} and publish it again with --try DIR."
        yield Line(f"{gate} before any test ran. {doubt} {remedy}\n{ending}", "warning")
    yield Line(f"Published {report.file}.", "good")
    if report.gate_files:
        yield Line(f"Frozen with it once merged: {listed(report.gate_files)}.")
    if report.similar:
        yield Line(f"Similar contracts exist, and may already cover this: {listed(report.similar)}.", "warning")
    yield from problems(report.warnings)
    step = f"Next: {'' if report.gate.ok else 'do the work, then '}{command('submit', report.name)}."
    yield Line(step, "hint", in_attempt=None if report.gate.ok else "Another agent will build it.")
    if report.serves:
        sketch = command("submit", report.serves, "--import", report.name, *(("--try", "DIR") if report.tried else ()))
        yield Line(f'To build "{report.serves}" on it: {sketch}, with an --import for each of its parts.', "hint")


def submitted(report: Submitted) -> Blocks:
    yield Line(f"Submitted {report.key}: {report.verdict}.", "good")
    for label, names in (("Imports", report.imports), ("Files", report.files)):
        if names:
            yield Line(f"{label}: {listed(names)}")
    if report.tried:
        yield Line(f"With the rough solution, its gate {gate_summary(report.tried)}.")
    if report.closed:
        yield Line(f"Now Done: {listed(report.closed, 20)}.", "good")
    elif report.awaits:
        yield Line(f"Its gate runs once these are Done: {listed(report.awaits)}.")
    elif report.verdict == "PENDING":
        yield Line("A chore is Done once it lands with a ruling on its criteria.")
    else:
        done = "The gate passes, and the contract is Done."
        yield Line(f"{done} An earlier submission keeps the credit.", in_attempt=done)
    if report.replaced:
        yield Line(
            "This replaces your earlier submission. The --notes and --subject that you gave last are those that land,"
            " so they must describe the whole work."
        )
    yield from problems(report.warnings)
    yield Line("Next: commit the work together with its record, then `b2m frontier`.", "hint", in_attempt=_FINISHED)


def unpacked(report: Unpacked) -> Blocks:
    yield Line(f"Wrote its tests to {listed(report.files)}." if report.files else "Its tests are here already.", "good")
    yield Line(f"Next: do the work, then {command('submit', report.name)}.", "hint")


def asked(report: Asked) -> Blocks:
    yield Line(f"Recorded the question in {report.path}.", "good")
    yield Line("Next: stop work on this contract, and leave what you have. Outside a run, commit the question.", "hint")


def told(report: Told, project: Project) -> Blocks:
    yield Line(f"Recorded your feedback in {report.path}.", "good")
    if report.answers:
        yield Line(f"It answers:\n{report.answers}")
    if report.unblocked:
        yield Line("The contract is no longer blocked.")
    if elsewhere := live_elsewhere(project):
        yield Line(
            f'The run that is going on "{elsewhere}" will not see a commit here. An answer in `b2m serve` reaches it.',
            "warning",
        )
    run, effect = next_run(project, draft=report.placeholder), "reworks" if report.rework else "goes on with"
    yield Line(f'Next: commit it. Then `{run}` {effect} "{report.name}".', "hint")


def abandoned(report: Abandoned) -> Blocks:
    yield Line(f"Recorded the dead end {report.key}.", "good")
    if report.blocked:
        yield Line("The contract is now blocked: runs leave it to a person. What builds on it needs another split.")
    yield from problems(report.warnings)
    yield Line("Next: commit it, so that the next attempt learns of it.", "hint", in_attempt=_FINISHED)


def retired(report: Retired) -> Blocks:
    if report.successor:
        yield Line(f'Published "{report.successor}", which supersedes "{report.name}".', "good")
    else:
        yield Line(f'Deprecated "{report.name}".', "good")
    yield Line(f"Reopened: {listed(report.reopened, 20)}." if report.reopened else "Nothing reopened.")
    yield from problems(report.warnings)
    if report.successor:
        yield Line(f"Next: {command('submit', report.successor)} once its gate passes.", "hint")
    for name in report.repair[:5]:
        if report.successor:
            yield Line(f"Then {command('submit', name)} moves its import to the successor.", "hint", in_attempt="")
        else:
            yield Line(f"Next: {command('submit', name)} with --import or --no-imports, to build without it.", "hint")


@options.command("init --root shop")
@click.argument("folder", required=False, type=click.Path(), metavar="[DIR]")
@click.option(
    "--root",
    metavar="NAME",
    help="The name of the root, a first contract for the whole project. Default: the folder's.",
)
@click.option("--title", help="The root's title.")
@click.option("--interface", help="What must be true for the root to be Done. Default: TODO.")
@click.option("--acceptance", metavar="CMD", help="The root's test command. Default: an example that fails.")
@holdout
@click.option("--suite", metavar="CMD", help="The command that runs the project's own tests. Default: look for one.")
@click.option("--no-suite", is_flag=True, help="Do not look for the project's own tests and linters, or run them.")
@click.option(
    "--records",
    metavar="DIR",
    help="The folder for b2m's files. Default: .b2m, or the top if there is no manifest such as package.json.",
)
@click.option("--ci", metavar="URL", help="Write the GitHub workflow, which installs b2m from this address.")
def init(folder: str | None, dir: str | None, json: bool, **arguments: Any) -> None:
    """Start a project, in a new folder or an existing repository.

    It finds how to install, test and lint the project, tries that in a sandboxed clone, and writes it to b2m.toml.
    It overwrites nothing, and is safe to repeat.
    """
    from b2m.verbs.init import init

    if folder and dir and os.path.realpath(folder) != os.path.realpath(dir):
        raise click.UsageError("DIR and --dir name different folders.", click.get_current_context())
    with output.spinner():
        result = init(folder or dir, **arguments)
    output.report(result, initialised, json)


@options.command(
    "add 'Export to CSV' --description 'Quote fields that hold commas.' --priority 1",
    "add --from BACKLOG.md",
)
@click.argument("title", required=False)
@click.option("--name", metavar="NAME", help="The ticket's name. Default: the title's first words.")
@click.option("--description", help="More about it. Agents read all of it.")
@click.option("--serves", metavar="NAME", help="The contract that it is a part of. Default: none.")
@click.option(
    "--priority", type=click.IntRange(0, 4), metavar="N", help="0 is the most urgent. Default: its parent's, or 2."
)
@click.option(
    "--from",
    "backlog",
    type=click.Path(exists=True, allow_dash=True),
    metavar="FILE",
    help="A backlog to read; - is stdin.",
)
@click.option("--tag", metavar="TAG", help="The tag to read of Task Master's tasks.json. Default: master.")
def add(dir: str | None, json: bool, backlog: str | None, **arguments: Any) -> None:
    """Write a ticket, or one for each new item of a backlog.

    Commit the tickets, and `b2m run --draft` has agents write their tests. A backlog is Markdown, the JSON of
    `gh issue list`, beads' issues.jsonl, Task Master's tasks.json, or a task file or the folder of Backlog.md.
    """
    from b2m.backlog.add import MAX_BYTES, add

    if (backlog is None) == (arguments["title"] is None):
        raise click.UsageError("Give either TITLE or --from FILE.", click.get_current_context())
    project = Project.open(dir)
    if backlog:
        path = Path(backlog).resolve()
        if backlog != "-" and path.is_dir():
            arguments["backlog"] = path
        else:
            with click.open_file(backlog, "rb") as opened:
                arguments["backlog"] = opened.read(MAX_BYTES + 1)
        if backlog != "-" and (path.is_file() or path.is_dir()):
            # Where a file lies outside the project means nothing in another checkout.
            arguments["file"] = str(path.relative_to(project.root)) if project.root in path.parents else path.name
    output.report(add(project, **arguments), lambda report: added(report, next_run(project, draft=True)), json)


@options.command(
    "publish mul --serves calc --title Multiply --interface 'mul(a, b) returns a * b' \\\n"
    """    --acceptance 'python -m pytest acceptance/test_mul.py --junitxml="$B2M_REPORT"'""",
    "publish --file draft.json",
)
@click.argument("name", required=False)
@click.option("--title", help="A title, in a few words.")
@click.option("--interface", help="What must be true.")
@click.option(
    "--acceptance", metavar="CMD", help="The gate: a shell command that passes only when the interface is met."
)
@holdout
@click.option("--serves", metavar="NAME", help="The contract that it is a part of.")
@click.option("--root", is_flag=True, help="It is a part of no other contract.")
@click.option("--description", "nl_description", help="More about it. Agents read all of it.")
@click.option("--needs", multiple=True, metavar="NAME", help="A contract to finish first. Sets waits_for.")
@options.assignments
@options.draft
@options.rough
@click.option("--already-met", is_flag=True, help="Accept a gate that already passes.")
def publish(
    dir: str | None,
    json: bool,
    root: bool,
    needs: tuple[str, ...],
    rough: str | None,
    assignments: tuple[str, ...],
    draft: IO[bytes] | None,
    already_met: bool,
    **flags: str | None,
) -> None:
    """Write a contract yourself. Its gate must fail today."""
    from b2m.verbs.writing import publish

    given = {name: value for name, value in flags.items() if value is not None} | ({"serves": None} if root else {})
    fields = options.drafted_fields(draft, assignments) | given | ({"waits_for": list(needs)} if needs else {})
    needed = {"name": "NAME", "title": "--title", "interface": "--interface", "acceptance": "--acceptance"}
    missing = [flag for name, flag in (needed | {"serves": "--serves NAME or --root"}).items() if name not in fields]
    if root and flags["serves"] is not None:
        raise click.UsageError("A root serves nothing: drop --root or --serves.", click.get_current_context())
    if missing and not draft:
        raise click.UsageError(f"Missing {', '.join(missing)}.", click.get_current_context())
    with output.spinner():
        result = publish(dir, contract=fields, already_met=already_met, rough=rough)
    output.report(result, published, json)


@options.command("submit mul --notes 'long multiplication'", "submit calc --import add --import mul")
@click.argument("name")
@click.option(
    "--import", "imports", multiple=True, metavar="NAME", help="A contract to build on. Replaces the imports."
)
@click.option("--no-imports", is_flag=True, help="Build on nothing.")
@click.option(
    "--file", "files", multiple=True, type=click.Path(), help="A file or folder of the work. Replaces the files."
)
@click.option("--notes", default="", help="What the next reader should know.")
@click.option("--subject", default="", help="For the commit that a run lands it as. Default: the contract's title.")
@click.option("--kind", type=click.Choice(["implementation", "decomposition"]), help="Default: by whether it imports.")
@click.option("--id", metavar="ID", help="The submission's id. Default: a new unique one.")
@options.rough
def submit(
    dir: str | None, json: bool, imports: tuple[str, ...], no_imports: bool, files: tuple[str, ...], **arguments: Any
) -> None:
    """Record your work on a contract, unless its gate fails.

    Its imports are the contracts that it builds on. While one is Open the gate waits, and --try can test it early.
    With no options it keeps the last submission's imports, each at its newest version, and adds the changed files.
    """
    from b2m.verbs.submit import submit

    if imports and no_imports:
        raise click.UsageError("Choose --import or --no-imports.", click.get_current_context())
    project = Project.open(dir)
    # In a subfolder the shell completes paths from there; anywhere else they start at the project's root.
    in_subfolder = project.root in Path.cwd().parents
    paths = [os.path.abspath(path) if in_subfolder and os.path.exists(path) else path for path in files]
    with output.spinner():
        result = submit(project, imports=imports if imports or no_imports else None, files=paths or None, **arguments)
    output.report(result, submitted, json)


@options.command("unpack export-csv")
@click.argument("name")
def unpack(json: bool, **arguments: Any) -> None:
    """Write a ticket's drafted tests into your files.

    They fail until the work is done, so b2m keeps them aside until it lands. A run does this for its agents.
    """
    from b2m.verbs.unpack import unpack

    output.report(unpack(**arguments), unpacked, json)


@options.command("abandon mul --reason 'repeated addition is too slow'")
@click.argument("name")
@options.reason
@click.option("--id", metavar="ID", help="The submission to give up. Default: record a new, empty attempt.")
@click.option("--blocked", is_flag=True, help="The contract cannot be met as written.")
def abandon(json: bool, **arguments: Any) -> None:
    """Record why an approach failed, for the next attempt to read."""
    from b2m.verbs.writing import abandon

    output.report(abandon(**arguments), abandoned, json)


@options.command("revise add --set 'interface=add(a, b) takes integers of any size' --reason 'sums overflow'")
@click.argument("name")
@options.reason
@options.assignments
@options.draft
@click.option("--as", "successor", metavar="NEW", help="The new version's name. Default: NAME-v2, NAME-v3, ...")
def revise(json: bool, assignments: tuple[str, ...], draft: IO[bytes] | None, **arguments: Any) -> None:
    """Replace a contract with a new version.

    Every field that is not set is kept, and an edit to its tests counts as a change. What was built on it reopens.
    """
    from b2m.verbs.writing import revise

    output.report(revise(changes=options.drafted_fields(draft, assignments), **arguments), retired, json)


@options.command("deprecate mul --reason 'no longer needed'")
@click.argument("name")
@options.reason
def deprecate(json: bool, **arguments: Any) -> None:
    """Drop a ticket or a contract."""
    from b2m.verbs.writing import deprecate

    output.report(deprecate(**arguments), retired, json)


@options.command("ask price 'Should half a cent round up, or to even?'")
@click.argument("name")
@click.argument("text", nargs=-1, required=True)
def ask(json: bool, text: tuple[str, ...], **arguments: Any) -> None:
    """Put a question to a person.

    It costs no attempt. Runs leave the contract alone until `b2m tell` answers it.
    """
    from b2m.verbs.writing import ask

    output.report(ask(text=" ".join(text), **arguments), asked, json)


@options.command("tell price 'Round half up'")
@click.argument("name")
@click.argument("text", nargs=-1, required=True)
def tell(dir: str | None, json: bool, text: tuple[str, ...], **arguments: Any) -> None:
    """Answer a question, or give feedback.

    The next agent reads this first. If the contract was blocked or out of attempts, it is tried again. If it is Done,
    the next run reworks it.
    """
    from b2m.verbs.writing import tell

    result = tell(project := Project.open(dir), text=" ".join(text), **arguments)
    output.report(result, lambda _: told(result, project), json)
