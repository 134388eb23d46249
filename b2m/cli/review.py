"""The command by which a person answers held work."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from b2m.cli import options, output
from b2m.cli.fields import field_lines
from b2m.cli.next_run import next_run
from b2m.core.records import NO_GATE
from b2m.system.blocks import Blocks, Line, one_line, problems
from b2m.system.errors import command, listed

if TYPE_CHECKING:
    from b2m.backlog.review import Held, Review


def held(work: Held, with_code: bool) -> Blocks:
    """A draft is shown `with_code` only if it was asked for by name."""
    yield Line(one_line(f"{work.contract} ({work.kind}): {work.title}"), "heading")
    yield from field_lines({"Why it is held": work.reason})
    for finding in work.findings:
        # The reason may be clipped, and consent is to each finding by its rule and subject.
        rest = "" if finding.message in work.reason else f": {finding.message}"
        yield Line(one_line(f"Accepting allows {finding.rule} ({finding.subject}){rest}"))
    if work.kind != "draft":
        for path, text in work.challenge_tests.items():
            yield Line(f"The challenger's file {one_line(path)}:\n{text}")
        yield Line(f"The change, on {work.branch}:\n{work.diff}")
        return
    yield from field_lines({"The ticket": (work.ticket or "").removeprefix(work.title).strip()})
    if work.read_back:
        yield Line(f"A model that saw only the gate says that it demands:\n{work.read_back}")
    yield from field_lines(dict(each for each in work.statement.items() if each != ("acceptance", NO_GATE)))
    if work.tests:
        yield Line("Its tests today:\n" + "\n".join(f"{test}: {end}" for test, end in work.tests.items()))
    if not with_code:
        return
    yield from (Line(f"The gate's file {one_line(path)}:\n{text}") for path, text in work.gate.items())
    yield from (Line(f"The held-out file {one_line(path)}:\n{text}") for path, text in work.held_out.items())


def _code_hint(report: Review) -> Blocks:
    if names := [work.contract for work in report.held if work.gate]:
        yield Line(f"{command('review', names[0] if len(names) == 1 else 'NAME')} adds a draft's code.", "hint")


def listing(report: Review, with_code: bool = False) -> Blocks:
    for work in report.held:
        yield from held(work, with_code)
        if any(map(work.is_rival_of, report.held)):
            choose = command("review", work.branch, "--accept")
            yield Line(f"This is not the only {work.kind} of {work.contract}. To choose it: {choose}.", "hint")
        yield Line("")
    yield from () if with_code else _code_hint(report)
    if report.held:
        name = report.held[0].contract if len(report.held) == 1 else "NAME"
        answers = f"{command('review', name, '--accept')} or {command('review', name, '--reject', 'WHY')}"
        yield Line(f"Next: {answers}.", "hint")
    else:
        yield Line("Nothing is held for review.", "good")
    yield from problems(report.warnings)


def answered(report: Review) -> Blocks:
    for label, names in (("Accepted", report.accepted), ("Rejected", report.rejected), ("Now Done", report.closed)):
        if names:
            yield Line(f"{label}: {listed(names, 20)}.", "good")
    yield from problems(report.warnings, report.errors)
    if not (report.accepted or report.rejected or report.errors or report.held):
        yield Line("Nothing is held for review.", "good")


def _next_step(answers: list[Review], dir: str | None) -> Blocks:
    if any(each.rejected for each in answers):
        run = next_run(dir, draft=False)
        yield Line(f"Next: `{run}` tries again.{'' if ' --draft' in run else ' A new draft needs --draft.'}", "hint")
    elif any(name not in each.closed for each in answers for name in each.accepted):
        yield Line(f"Next: with `{next_run(dir, draft=False)}`, agents build what you accepted.", "hint")


@options.command("review", "review export-csv --accept", "review export-csv --reject 'Test quoted fields too'")
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--accept", is_flag=True, help="Land the work. With no NAME, every draft and nothing else.")
@click.option("--reject", metavar="TEXT", help="Drop the work. The next attempt reads why.")
@options.remote
@options.sandbox
def review(
    dir: str | None, json: bool, names: tuple[str, ...], accept: bool, reject: str | None, **arguments: Any
) -> None:
    """Accept or reject drafts, and other work that is held for you.

    A run also holds work that changes an old test or one of your contracts. On a terminal, this asks about each in
    turn. NAME is a ticket or a branch, and shows a draft's code too. --remote first fetches what other machines hold.
    """
    from b2m.backlog.review import review

    if accept and reject is not None:
        raise click.UsageError("Choose --accept or --reject.", click.get_current_context())
    if reject is not None and not names:
        raise click.UsageError("--reject needs a NAME.", click.get_current_context())
    answer = partial(review, dir, **arguments)
    with output.spinner():
        report = answer(names=names, accept=accept, reject=reject)
    if accept or reject is not None:
        output.report(report, lambda _: [*answered(report), *_next_step([report], dir)], json, not report.errors)
    elif report.held and not json and sys.stdin.isatty() and sys.stdout.isatty():
        answers = _step_through(report, answer, bool(names))
        output.report(answers, lambda _: _next_step(answers, dir), json, not any(each.errors for each in answers))
    else:
        output.report(report, partial(listing, with_code=bool(names)), json)


def _step_through(report: Review, answer: Callable[..., Review], with_code: bool) -> list[Review]:
    if not with_code:
        output.say(_code_hint(report))
    answers: list[Review] = []
    accepted: list[Held] = []
    for number, work in enumerate(report.held, 1):
        if any(map(work.is_rival_of, accepted)):
            continue
        output.say(held(work, with_code))
        question = f"({number} of {len(report.held)}) [a]ccept, [r]eject, [s]kip or [q]uit"
        choice = click.prompt(question, type=click.Choice(list("arsq"), case_sensitive=False), show_choices=False)
        if choice == "q":
            break
        if choice != "s":
            why = click.prompt("Why? The next attempt reads this") if choice == "r" else None
            with output.spinner():
                outcome = answer(names=[work.branch], accept=choice == "a", reject=why, shown=[work.digest])
            output.say(answered(outcome))
            answers.append(outcome)
            accepted += [work] if outcome.accepted else []
    return answers
