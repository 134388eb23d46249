"""The commands that read a map."""

from importlib import resources
from typing import TYPE_CHECKING, Any

import click

from b2m.cli.shared import options, output
from b2m.views.blocks import Line, problems
from b2m.views.json import as_json
from b2m.views.terminal import reading as views

if TYPE_CHECKING:
    from b2m.kernel.reading.page_data import PageData
    from b2m.kernel.results import Graph

SCHEMAS = ("contract", "submission", "dead-end", "question", "word", "law", "judgement", "settings")


@options.command("show mul")
@click.argument("name")
@options.structural
def show(json: bool, **arguments: Any) -> None:
    """Show a contract: its statement, status and attempts."""
    from b2m.ops.show import show

    with output.spinner():
        result = show(**arguments)
    output.report(result, views.detail, json, not result.errors)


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
    """Search contracts, notes, dead ends, questions and words."""
    from b2m.ops.search import search

    output.report(search(text=" ".join(text), **arguments), views.matches, json)


@options.command("graph --format html --out map.html")
@click.option("--format", type=click.Choice(["mermaid", "dot", "json", "html"]), help="Default: mermaid.")
@options.structural
@options.under
@click.option("--out", metavar="FILE", help="Write to FILE instead of stdout.")
def graph(json: bool, format: str | None, out: str | None, **arguments: Any) -> None:
    """Draw the map. Edges run from parent to import, and sketches are dashed."""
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
        from b2m.ops.page import page_data
        from b2m.views.html import page

        whole = page_data(**arguments)
        return whole, page(whole)

    from b2m.ops.graph import graph
    from b2m.views import diagrams

    result = graph(**arguments)
    if format == "json":
        return result, as_json(result).decode() + "\n"
    return result, diagrams.dot(result) if format == "dot" else diagrams.mermaid(result)


@options.command("schema contract")
@click.argument("kind", type=click.Choice(SCHEMAS), metavar="KIND")
def schema(kind: str, **_: Any) -> None:
    """Print the JSON Schema of a record.

    KIND is contract, submission, dead-end, question, word, law, judgement or settings.
    """
    click.echo((resources.files("b2m") / "schemas" / f"{kind}.json").read_bytes(), nl=False)
