"""The command by which a person answers held work."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from b2m.cli import options, output
from b2m.system.blocks import Blocks, Line, one_line, problems
from b2m.system.errors import command, listed

if TYPE_CHECKING:
    from b2m.backlog.review import Held, Review


def held(work: Held, with_code: bool) -> Blocks:
    """A draft is shown `with_code` only if it was asked for by name."""
    yield Line(one_line(f"{work.contract} ({work.kind}): {work.title}"), "heading")
    yield _labelled("Why it is held", work.reason)
    for finding in work.findings:
        # The reason may be clipped, and consent is to each finding by its rule and subject.
        rest = "" if finding.message in work.reason else f": {finding.message}"
        yield Line(one_line(f"Accepting allows {finding.rule} ({finding.subject}){rest}"))
    if work.kind != "draft":
        for path, text in work.challenge_tests.items():
            yield Line(f"The challenger's file {one_line(path)}:\n{text}")
        yield Line(f"The change, on {work.branch}:\n{work.diff}")
        return
    if text := (work.ticket or "").removeprefix(work.title).strip():
        yield _labelled("The ticket", text)
    if work.read_back:
        yield Line(f"A model that saw only the gate says that it demands:\n{work.read_back}")
    for name, value in work.statement.items():
        parts = value if isinstance(value, list | tuple) else [value]
        yield _labelled(name, "\n".join(map(_choice if name == "choices" else str, parts)))
    if work.tests:
        yield Line("Its tests today:\n" + "\n".join(f"{test}: {end}" for test, end in work.tests.items()))
    if not with_code:
        return
    yield from (Line(f"The gate's file {one_line(path)}:\n{text}") for path, text in work.gate.items())
    yield from (Line(f"The held-out file {one_line(path)}:\n{text}") for path, text in work.held_out.items())


def _labelled(label: str, text: str) -> Line:
    return Line(f"{label}:\n{text}" if "\n" in text else f"{label}: {text}")


def _choice(choice: dict[str, str]) -> str:
    return "{input} -> {chosen} (the other answer: {other})".format_map(choice)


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


def settled(report: Review) -> Blocks:
    """The answers, and what to do after the last of them."""
    yield from answered(report)
    yield from next_run([report])


def next_run(answers: list[Review]) -> Blocks:
    if any(each.rejected for each in answers):
        yield Line("Next: run again. A ticket whose draft you rejected is drafted anew only with --draft.", "hint")
    elif any(name not in each.closed for each in answers for name in each.accepted):
        yield Line("Next: run again, and agents build what you accepted.", "hint")


@options.command("review", "review export-csv --accept", "review export-csv --reject 'Test quoted fields too'")
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--accept", is_flag=True, help="Land the work, as a person's call. With no NAME, only the drafts.")
@click.option("--reject", metavar="TEXT", help="Drop the work. The next attempt reads why.")
@options.remote
@options.sandbox
def review(json: bool, names: tuple[str, ...], accept: bool, reject: str | None, **arguments: Any) -> None:
    """Read the work that runs have held, and accept or reject it.

    That is drafts, revisions and amendments. On a terminal it steps through them. NAME is a contract or a branch,
    and adds a draft's code.
    With --remote it first fetches the work that runs on other machines have held.
    """
    from b2m.backlog.review import review

    if accept and reject is not None:
        raise click.UsageError("Choose --accept or --reject.", click.get_current_context())
    if reject is not None and not names:
        raise click.UsageError("--reject needs a NAME.", click.get_current_context())
    answer = partial(review, **arguments)
    with output.spinner():
        report = answer(names=names, accept=accept, reject=reject)
    if accept or reject is not None:
        output.report(report, settled, json, not report.errors)
    elif report.held and not json and sys.stdin.isatty() and sys.stdout.isatty():
        _step_through(report, answer, bool(names))
    else:
        output.report(report, partial(listing, with_code=bool(names)), json)


def _step_through(report: Review, answer: Callable[..., Review], with_code: bool) -> None:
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
    output.say(next_run(answers))
    raise click.exceptions.Exit(int(any(each.errors for each in answers)))
