"""The text of a pull request, in Markdown. Whatever a user or an agent wrote is escaped, or set as code."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from operator import attrgetter

from b2m.agents.usage import Usage, dollars
from b2m.core.project import Committed, Project, Where
from b2m.forge.github import MAX_BODY, inert
from b2m.forge.offers import Offer, offered
from b2m.forge.work import Commit, Part, Ticket, ticket_of, tickets_on
from b2m.queue.branch import Branch
from b2m.run import checked, journal
from b2m.run.events import RunStarted
from b2m.system.blocks import counted, one_line
from b2m.system.errors import Refusal, listed
from b2m.system.text import clipped, fenced, markdown_text, printable, size

_MOST_FILES = 20
_MOST_NOTES = 2000
_MOST_TICKET = 10_000
_WIDTH = 100
_CUT = "The rest is left out, as it is too long for a pull request. The records have it."
_STATES = {"done": "Done", "open": "Open", "deprecated": "Deprecated", "submitted": "Submitted"}
# The labels of the facts that ask nothing of a reviewer.
_EVIDENCE = {"Done", "Submitted", "Changed", "Checked", "Criterion met", "Found and mended", "Cost"}


def markdown(dir: Where = None, *, run: str | None = None, name: str | None = None) -> str:
    """`b2m status --markdown`: of all of a run's branch, or of the ticket `name`."""
    project = Project.open(dir)
    runs = journal.runs_of(project.repository) if project.repository else {}
    if not (folder := journal.chosen(list(runs), run)):
        raise Refusal("This project has had no run yet, so there is nothing to tell of.", "`b2m run` starts one.")
    try:
        return _of_run(project, runs[folder], name)
    except Refusal:
        # With no run named, a ticket may as well lie on the branch of an earlier one.
        newest = {start.branch: start for start in runs.values() if start.onto and name and not run}
        for start in sorted(newest.values(), key=attrgetter("time"), reverse=True):
            with suppress(Refusal):  # The first refusal is the one to report.
                return _of_run(project, start, name)
        raise


def _of_run(project: Project, start: RunStarted, name: str | None) -> str:
    repository = project.require_repository()
    if not (tip := repository.commit(f"refs/heads/{start.branch}")):
        raise Refusal(f'There is no branch "{start.branch}", so there is nothing to tell of.')
    map_ = Committed(project).at(tip).map
    tickets, has_suite = tickets_on(project, start, map_, tip, Branch(project).tip()), map_.settings.suite is not None
    if name is None:
        return _within_limit(_paragraphs(tickets, has_suite))
    root = ticket_of(map_, name)
    if not (ticket := next((each for each in tickets if each.root.name == root and each.commits), None)):
        raise Refusal(f'The run has no work on "{root}" to tell of.', "It has not landed, or it is merged already.")
    return of_ticket(ticket, has_suite, offered(repository).get(root))


def of_ticket(ticket: Ticket, has_suite: bool, offer: Offer | None, repository: str | None = None) -> str:
    """`repository` is the `owner/name` that the text is for, if that is known."""
    return _within_limit(chain(_heading(ticket, repository), _alone(ticket, has_suite, offer)))


def _within_limit(paragraphs: Iterable[str]) -> str:
    """Only whole paragraphs are dropped, so no code block is left open."""
    text = ""
    for paragraph in paragraphs:
        if size(text) + size(paragraph) + len(_CUT) + 3 > MAX_BODY:
            return f"{text}{_CUT}\n"
        text += f"{paragraph}\n\n"
    return text.removesuffix("\n")


def _alone(ticket: Ticket, has_suite: bool, offer: Offer | None) -> Iterator[str]:
    """It reads as a contributor's would: the problem, the fix and what to decide. The evidence is folded below."""
    facts = _facts(ticket.root, ticket.commits, ticket.usage)
    checked_alone = offer if offer and offer.work == ticket.work else None
    if offer and offer.is_stacked:
        yield f"It is stacked on {_code(offer.base)}. Merge that first."
    if ticket.description.strip():
        yield "The ticket:"
        yield _block(ticket.description, _MOST_TICKET)
    if notes := [commit.notes for commit in ticket.root.commits if commit.submits and commit.notes]:
        yield "The change:"
        yield from (_block(each, _MOST_NOTES) for each in dict.fromkeys(notes))
    if not has_suite:
        yield f"**{checked.NO_SUITE}**"
    if doubts := [fact for fact in facts if fact[0] not in _EVIDENCE]:
        yield _bullets(doubts)
    if checked_alone and checked_alone.amendments:
        yield "For the reviewer to confirm, as `b2m check` asks for a person's consent:"
        yield "\n".join(f"- {_text(each)}" for each in checked_alone.amendments)

    yield "<details><summary>What was checked</summary>"
    yield "What must be true:"
    yield _block(ticket.interface, _MOST_TICKET)
    if checked_alone:
        rest = " with that consent" if checked_alone.amendments else ""
        yield f"On {checked_alone.commit[:10]} by itself, `b2m check` passes{rest}."
    yield "The commits below are those of the run's branch."
    yield _bullets(fact for fact in facts if fact[0] in _EVIDENCE)
    yield "</details>"
    yield from _parts(ticket)


def _paragraphs(tickets: Sequence[Ticket], has_suite: bool) -> Iterator[str]:
    changed = [ticket for ticket in tickets if ticket.commits]
    done = sum(ticket.root.state == "done" for ticket in changed)
    commits = counted(sum(len(ticket.commits) for ticket in changed), "commit")
    landed = f"{commits} for {counted(len(changed), 'ticket')}, with {done} Done" if changed else "Nothing landed"
    yield f"{landed}. Cost in all: {_cost(sum((ticket.usage for ticket in tickets), Usage()))}."
    if not has_suite:
        yield f"**{checked.NO_SUITE}**"
    for ticket in changed:
        yield from _heading(ticket)
        yield from _work(ticket)
    if rest := [ticket for ticket in tickets if not ticket.commits]:
        yield "## Tried, with no change here"
        yield "\n".join(f"- {_code(each.root.name)} {_text(each.root.title)}: {_cost(each.usage)}" for each in rest)


def _heading(ticket: Ticket, repository: str | None = None) -> Iterator[str]:
    """A ticket ends with its issue's address. By its number alone, an issue from elsewhere would close another."""
    yield f"## {_text(ticket.root.title)}"
    if ticket.issue is not None:
        home = re.search(rf"/([\w.-]+/[\w.-]+)/issues/{ticket.issue}\s*\Z", ticket.description)
        where = home[1] if home and repository and home[1].lower() != repository.lower() else ""
        yield f"{'Closes' if ticket.is_done else 'Part of'} {where}#{ticket.issue}"


def _work(ticket: Ticket) -> Iterator[str]:
    yield _bullets(_facts(ticket.root, ticket.commits, ticket.usage))
    yield from _notes(ticket.root)
    yield from _parts(ticket)


def _parts(ticket: Ticket) -> Iterator[str]:
    if ticket.parts:
        yield f"<details><summary>{counted(len(ticket.parts), 'part')}</summary>"
        for part in ticket.parts:
            yield f"### {_text(part.title)}"
            yield _bullets(_facts(part, part.commits, part.usage))
            yield from _notes(part)
        yield "</details>"


def _facts(part: Part, commits: Sequence[Commit], usage: Usage) -> list[checked.Fact]:
    files = listed(list(map(_code, sorted({file for commit in commits for file in commit.files}))), _MOST_FILES)
    where = listed([commit.id[:10] for commit in commits], _MOST_FILES)
    return [
        (_STATES[part.state], _code(part.name)),
        ("Changed", f"{files or 'only records'}, in {where}" if commits else "nothing"),
        *_checked(part),
        *(("Choice", _text(f"{each.input}: {each.chosen} (turned down: {each.other})")) for each in part.choices),
        *([("Question", _text(part.question))] if part.question else ()),
        ("Cost", _cost(usage)),
    ]


def _bullets(facts: Iterable[checked.Fact]) -> str:
    return "\n".join(f"- **{label}:** {text}" for label, text in facts)


def _checked(part: Part) -> list[checked.Fact]:
    if part.checked:
        return checked.facts(part.checked, _text, f"the gate {_code(part.gate)}", part.has_held_out)
    unknown = f"no run in this clone has recorded a pass of {_code(part.gate)}"
    return [("Checked", unknown if part.state == "submitted" else "nothing")]


def _notes(part: Part) -> Iterator[str]:
    for commit in part.commits:
        if commit.notes:
            yield f"{commit.id[:10]} {_text(commit.subject)}"
            yield _block(commit.notes, _MOST_NOTES)


def _block(text: str, most: int) -> str:
    """A squash can take the text for its message, where a code block guards nothing."""
    lines = clipped(printable(text), most).split("\n")
    return fenced(inert("\n".join(textwrap.fill(line, _WIDTH) for line in lines)), "text")


def _cost(usage: Usage) -> str:
    if not usage.calls:
        return "no call on record"
    least = "at least " if usage.calls_without_tokens else ""
    tokens = "" if usage.tokens is None else f", {least}{counted(usage.tokens, 'token')}"
    return f"{dollars(usage)} ({counted(usage.calls, 'call')}{tokens})"


def _text(text: str) -> str:
    """A word joiner, which cannot be seen, keeps a forge from taking `#1` for an issue."""
    return inert(markdown_text(clipped(printable(text), _MOST_NOTES))).replace("#", "#&#8288;")


def _code(text: str) -> str:
    line = inert(one_line(text))
    ticks = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"
