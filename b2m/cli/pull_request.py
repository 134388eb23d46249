"""The text of a pull request, in Markdown. Whatever a user or an agent wrote is escaped, or set as code."""

import re
import textwrap
from collections.abc import Iterator, Sequence

from b2m.agents.usage import Usage
from b2m.cli import checked
from b2m.cli.runs import NO_SUITE, dollars
from b2m.run.pull_request import Commit, Part, PullRequest, Ticket
from b2m.system.blocks import counted, one_line
from b2m.system.errors import listed
from b2m.system.text import clipped, fenced, markdown_text, printable

_MOST_FILES = 20
_MOST_NOTES = 2000
_WIDTH = 100
_STATES = {"done": "Done", "open": "Open", "deprecated": "Deprecated", "submitted": "Submitted"}


def markdown(request: PullRequest) -> str:
    return "\n\n".join(_paragraphs(request.tickets, request.has_suite)) + "\n"


def _paragraphs(tickets: Sequence[Ticket], has_suite: bool) -> Iterator[str]:
    changed = [ticket for ticket in tickets if ticket.commits]
    done = sum(ticket.root.state == "done" for ticket in changed)
    commits = counted(sum(len(ticket.commits) for ticket in changed), "commit")
    landed = f"{commits} for {counted(len(changed), 'ticket')}, with {done} Done" if changed else "Nothing landed"
    yield f"{landed}. Cost in all: {_cost(sum((ticket.usage for ticket in tickets), Usage()))}."
    if not has_suite:
        yield f"**{NO_SUITE}**"
    for ticket in changed:
        yield from _ticket(ticket)
    if rest := [ticket for ticket in tickets if not ticket.commits]:
        yield "## Tried, with no change here"
        yield "\n".join(f"- {_code(each.root.name)} {_text(each.root.title)}: {_cost(each.usage)}" for each in rest)


def _ticket(ticket: Ticket) -> Iterator[str]:
    yield f"## {_text(ticket.root.title)}"
    yield _facts(ticket.root, ticket.commits, ticket.usage)
    yield from _notes(ticket.root)
    if ticket.parts:
        yield f"<details><summary>{counted(len(ticket.parts), 'part')}</summary>"
        for part in ticket.parts:
            yield f"### {_text(part.title)}"
            yield _facts(part, part.commits, part.usage)
            yield from _notes(part)
        yield "</details>"


def _facts(part: Part, commits: Sequence[Commit], usage: Usage) -> str:
    files = listed(list(map(_code, sorted({file for commit in commits for file in commit.files}))), _MOST_FILES)
    where = listed([commit.id[:10] for commit in commits], _MOST_FILES)
    facts = [
        (_STATES[part.state], _code(part.name)),
        ("Changed", f"{files or 'only records'}, in {where}" if commits else "nothing"),
        *_checked(part),
        ("Cost", _cost(usage)),
    ]
    return "\n".join(f"- **{label}:** {text}" for label, text in facts)


def _checked(part: Part) -> list[checked.Fact]:
    if part.checked:
        return checked.facts(part.checked, _text, f"the gate {_code(part.gate)}", part.has_held_out)
    unknown = f"no run in this clone has recorded a pass of {_code(part.gate)}"
    return [("Checked", unknown if part.state == "submitted" else "nothing")]


def _notes(part: Part) -> Iterator[str]:
    for commit in part.commits:
        if notes := clipped(printable(commit.notes), _MOST_NOTES):
            yield f"{commit.id[:10]} {_text(commit.subject)}"
            yield fenced("\n".join(textwrap.fill(line, _WIDTH) for line in notes.split("\n")), "text")


def _cost(usage: Usage) -> str:
    if not usage.calls:
        return "no call on record"
    least = "at least " if usage.calls_without_tokens else ""
    tokens = "" if usage.tokens is None else f", {least}{counted(usage.tokens, 'token')}"
    return f"{dollars(usage)} ({counted(usage.calls, 'call')}{tokens})"


def _text(text: str) -> str:
    """A word joiner, which cannot be seen, keeps a forge from taking `@name` for a mention or `#1` for an issue."""
    return re.sub("[@#]", r"\g<0>&#8288;", markdown_text(printable(text)))


def _code(text: str) -> str:
    line = one_line(text)
    ticks = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"
