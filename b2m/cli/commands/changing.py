"""The commands that write records."""

import os
from pathlib import Path
from typing import IO, Any

import click

from b2m.cli.shared import options, output
from b2m.views.terminal import changing as views

holdout = click.option("--holdout", metavar="CMD", help="A second command, for private tests in $B2M_HOLDOUT.")


@options.command("init --root shop")
@click.argument("folder", required=False, type=click.Path(), metavar="[DIR]")
@click.option("--root", metavar="NAME", help="The root contract's name. Default: the folder's.")
@click.option("--title", help="The root's title.")
@click.option("--interface", help="What must be true for the root to be Done. Default: a placeholder.")
@click.option("--acceptance", metavar="CMD", help="The root's gate. Default: a red starter.")
@holdout
@click.option("--suite", metavar="CMD", help="The command that runs the project's own tests. Default: look for one.")
@click.option("--no-suite", is_flag=True, help="Do not look for the project's own tests, or run them.")
@click.option("--force", is_flag=True, expose_value=False, help="Accepted for build2me's sake. Nothing is overwritten.")
def init(folder: str | None, dir: str | None, json: bool, **arguments: Any) -> None:
    """Start a project, in a new folder or an existing repository.

    Overwrites nothing, and is safe to repeat. Runs the project's own tests once, to write [suite] in b2m.toml.
    """
    from b2m.ops.init import init

    if folder and dir and os.path.realpath(folder) != os.path.realpath(dir):
        raise click.UsageError("DIR and --dir name different folders.", click.get_current_context())
    with output.spinner():
        result = init(folder or dir, **arguments)
    output.report(result, views.initialised, json)


@options.command(
    "add 'Export to CSV' --description 'Quote fields that hold commas.' --priority 1",
    "add --from BACKLOG.md",
)
@click.argument("title", required=False)
@click.option("--name", metavar="NAME", help="The ticket's name. Default: the title's first words.")
@click.option("--description", help="More about it, for readers and for search.")
@click.option("--serves", metavar="NAME", help="The contract that it exists for. Default: it is a root.")
@click.option(
    "--priority", type=click.IntRange(0, 4), metavar="N", help="0 is the most urgent. Default: its parent's, or 2."
)
@click.option("--from", "backlog", type=click.File("rb"), metavar="FILE", help="A backlog to read; - is stdin.")
def add(dir: str | None, json: bool, backlog: IO[bytes] | None, **arguments: Any) -> None:
    """Write a ticket, or one for each new item of a backlog.

    A ticket is a placeholder contract, which `b2m run --draft` has an agent state. A backlog is Markdown, the JSON of
    `gh issue list`, beads' issues.jsonl or Task Master's tasks.json.
    """
    from b2m.host.project.project import Project
    from b2m.kernel.tickets.reading import MAX_BYTES
    from b2m.ops.tickets.add import add

    if (backlog is None) == (arguments["title"] is None):
        raise click.UsageError("Give either TITLE or --from FILE.", click.get_current_context())
    project = Project.open(dir)
    if backlog:
        arguments["backlog"] = backlog.read(MAX_BYTES + 1)
        if os.path.isfile(backlog.name):
            path = Path(backlog.name).resolve()
            # Where a file lies outside the project means nothing in another checkout.
            arguments["file"] = str(path.relative_to(project.root)) if project.root in path.parents else path.name
    output.report(add(project, **arguments), views.added, json)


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
@click.option("--serves", metavar="NAME", help="The contract that it exists for.")
@click.option("--root", is_flag=True, help="It serves no other contract.")
@click.option("--description", "nl_description", help="More about it, for readers and for search.")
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
    """Write a new contract, after showing that its gate is red."""
    from b2m.ops.publish import publish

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
    output.report(result, views.published, json)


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
@click.option("--kind", type=click.Choice(["implementation", "decomposition"]), help="Default: by whether it imports.")
@click.option("--id", metavar="ID", help="The submission's id. Default: a new unique one.")
@options.rough
def submit(
    dir: str | None, json: bool, imports: tuple[str, ...], no_imports: bool, files: tuple[str, ...], **arguments: Any
) -> None:
    """Record a submission, unless its gate fails.

    With no options it goes on from the contract's newest submission: it keeps the imports, each moved to its newest
    successor, and the files, and adds the files changed since the base. --try is for a sketch, whose imports are Open.
    """
    from b2m.host.project.project import Project
    from b2m.ops.submit import submit

    if imports and no_imports:
        raise click.UsageError("Choose --import or --no-imports.", click.get_current_context())
    project = Project.open(dir)
    # In a subfolder the shell completes paths from there; anywhere else they start at the project's root.
    in_subfolder = project.root in Path.cwd().parents
    paths = [os.path.abspath(path) if in_subfolder and os.path.exists(path) else path for path in files]
    with output.spinner():
        result = submit(project, imports=imports if imports or no_imports else None, files=paths or None, **arguments)
    output.report(result, views.submitted, json)


@options.command("abandon mul --reason 'repeated addition is too slow'")
@click.argument("name")
@options.reason
@click.option("--id", metavar="ID", help="The submission to give up. Default: record a new, empty attempt.")
@click.option("--blocked", is_flag=True, help="The contract cannot be met as written.")
def abandon(json: bool, **arguments: Any) -> None:
    """Record a dead end, so that nobody tries it again."""
    from b2m.ops.abandon import abandon

    output.report(abandon(**arguments), views.abandoned, json)


@options.command("revise add --set 'interface=add(a, b) takes integers of any size' --reason 'sums overflow'")
@click.argument("name")
@options.reason
@options.assignments
@options.draft
@click.option("--as", "successor", metavar="NEW", help="The successor's name. Default: NAME-v2, NAME-v3, ...")
def revise(json: bool, assignments: tuple[str, ...], draft: IO[bytes] | None, **arguments: Any) -> None:
    """Replace a contract with a successor.

    Every field that is not set is kept. A gate file edited since the base counts as a change.
    """
    from b2m.ops.revise import revise

    output.report(revise(changes=options.drafted_fields(draft, assignments), **arguments), views.retired, json)


@options.command("deprecate mul --reason 'no longer needed'")
@click.argument("name")
@options.reason
def deprecate(json: bool, **arguments: Any) -> None:
    """Retire a contract with no successor."""
    from b2m.ops.deprecate import deprecate

    output.report(deprecate(**arguments), views.retired, json)
