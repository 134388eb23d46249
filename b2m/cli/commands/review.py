"""The command by which a person answers held work."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import click

from b2m.cli.shared import options, output
from b2m.kernel.agents.review import Held, Review
from b2m.views.terminal import review as views


@options.command("review", "review export-csv --accept", "review export-csv --reject 'Test quoted fields too'")
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--accept", is_flag=True, help="Land the work, as a person's call. With no NAME, all that is held.")
@click.option("--reject", metavar="TEXT", help="Drop the work. The next attempt reads why.")
@options.remote
@options.sandbox
def review(json: bool, names: tuple[str, ...], accept: bool, reject: str | None, **arguments: Any) -> None:
    """Read the work that runs have held, and accept or reject it.

    That is drafts, revisions and amendments. On a terminal it steps through them. NAME is a contract or a branch.
    With --remote it first fetches the work that runs on other machines have held.
    """
    from b2m.ops.review import review

    if accept and reject is not None:
        raise click.UsageError("Choose --accept or --reject.", click.get_current_context())
    if reject is not None and not names:
        raise click.UsageError("--reject needs a NAME.", click.get_current_context())
    answer = partial(review, **arguments)
    with output.spinner():
        report = answer(names=names, accept=accept, reject=reject)
    if accept or reject is not None:
        output.report(report, views.settled, json, not report.errors)
    elif report.held and not json and sys.stdin.isatty() and sys.stdout.isatty():
        _step_through(report, answer)
    else:
        output.report(report, views.listing, json)


def _step_through(report: Review, answer: Callable[..., Review]) -> None:
    answers, accepted = list[Review](), list[Held]()
    for number, work in enumerate(report.held, 1):
        if any(map(work.is_rival_of, accepted)):
            continue
        output.say(views.held(work))
        question = f"({number} of {len(report.held)}) [a]ccept, [r]eject, [s]kip or [q]uit"
        choice = click.prompt(question, type=click.Choice(list("arsq"), case_sensitive=False), show_choices=False)
        if choice == "q":
            break
        if choice != "s":
            why = click.prompt("Why? The next attempt reads this") if choice == "r" else None
            with output.spinner():
                outcome = answer(names=[work.branch], accept=choice == "a", reject=why)
            output.say(views.answered(outcome))
            answers.append(outcome)
            accepted += [work] if outcome.accepted else []
    output.say(views.next_run(answers))
    raise click.exceptions.Exit(int(any(each.errors for each in answers)))
