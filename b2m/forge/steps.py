"""What follows from an issue's thread and the map: the steps to take, and the comment to show. Nothing here does I/O.

Only the thread and the map say what has been done. Feedback ends with the address of its source, so it is given once.
A verdict counts only if b2m's comment shows the held work, and was last edited before the verdict. Carrying it out, or
failing to, edits that comment, so no verdict counts twice.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from b2m.core import graphs
from b2m.core.map import Attempt, Map, Message, history, open_question, served, unaddressed
from b2m.core.status import structural
from b2m.forge.github import inert
from b2m.forge.threads import MARK, Comment, Remark, Thread
from b2m.forge.work import issue_of
from b2m.run.agenda import dead_ends
from b2m.system.text import clipped, fenced, printable

if TYPE_CHECKING:
    from b2m.backlog.review import Held

_MOST_BYTES = 16_000  # Of one block, as its fences may take twice that, and GitHub takes 65,536.
_MOST_REASON_BYTES = 2_000
_COMMAND = re.compile(r"(?s)\s*/b2m\s+(\w+)\s*(.*)")


class IssueTicket(Struct, frozen=True):
    """The ticket of an issue. `parts` are the live contracts of it, itself first, and `held` is work on one of them.

    `sources` are the addresses on GitHub of the feedback that it has been given.
    """

    name: str
    parts: list[str]
    is_done: bool
    held: Held | None
    has_work_left: bool
    sources: list[str]


class Verdict(Struct, frozen=True):
    """A command to accept held work or, with an `objection`, to reject it."""

    command: Comment
    held: Held
    objection: str | None


class Tell(Struct, frozen=True):
    name: str
    text: str


class Note(Struct, frozen=True):
    """What an issue's comment should say. Only one that `needs_person` is worth a new comment, which notifies."""

    text: str
    needs_person: bool = True

    @property
    def body(self) -> str:
        return f"{MARK}\n{self.text}"

    def is_shown_by(self, comment: Comment) -> bool:
        """More paragraphs may follow it there."""
        return f"{comment.body}\n\n".replace("\r\n", "\n").startswith(f"{self.body}\n\n")


STOPPED = Note("Work on this was stopped, as the issue was closed. To reopen it starts that again.", needs_person=False)


def closing_reason(issue: int) -> str:
    return f"Issue {issue} was closed"


def tickets(map_: Map, held: Sequence[Held]) -> dict[int, IssueTicket]:
    """By the number of their issue. One that was retired has no parts, or is left out if a closed issue did that."""
    status, found = structural(map_).status, {}
    below = graphs.inverted({name: served(map_, name) for name in map_.live if not map_.live[name].backlog_item})
    for contract in map_.contracts.values():
        if contract.stated_by != "agent" and (number := issue_of(contract)) is not None:
            live = map_.live_version(contract.name)
            parts = [live, *sorted(graphs.reach([live], lambda name: below.get(name, ())) - {live})] if live else []
            work = next((each for each in held if map_.live_version(each.contract) in parts), None)
            name = live or map_.versions(contract.name)[-1]
            is_done = status[name] == "done"
            has_work_left = bool(parts and (work or not is_done or any(unaddressed(map_, each) for each in parts)))
            if live or map_.deprecations[name].reason != closing_reason(number):
                found[number] = IssueTicket(name, parts, is_done, work, has_work_left, _sources(map_, parts))
    return found


def _sources(map_: Map, parts: list[str]) -> list[str]:
    feedback = (each.record.text for name in parts for each in history(map_, name) if each.kind == "word")
    return [text.rpartition("\n")[2].strip("<>") for text in feedback]


def pending_rework(map_: Map, name: str) -> list[Message]:
    """The feedback that a Done contract has yet to act on, and the questions that came of it."""
    waiting = unaddressed(map_, name)
    return [each for each in history(map_, name) if waiting and each.seniority() >= waiting[0].seniority()]


def in_order(needs: Mapping[int, Collection[int]], taken: Collection[int], is_open: Callable[[int], bool]) -> list[int]:
    """The new issues that can be tickets now: each open issue that one `needs` is `taken`, or comes before it."""
    ready: list[int] = []
    while more := [
        number
        for number, others in needs.items()
        if number not in ready and all(each in taken or each in ready or not is_open(each) for each in others)
    ]:
        ready += more
    return ready


def steps(map_: Map, ticket: IssueTicket, thread: Thread, attempts: int) -> Iterator[Verdict | Tell]:
    if not ticket.parts:
        return
    for command in thread.commands:
        if (text := _argument(command, "answer")) and command.html_url not in ticket.sources:
            waiting = next((name for name in ticket.parts if _obstacle(map_, name, attempts)), ticket.name)
            yield _tell(waiting, Remark(command.html_url, text))
    if objections := _new_objections(ticket, thread):
        yield from (_tell(ticket.name, each) for each in objections[: _reworks_left(ticket, thread, attempts)])
    if ticket.held and thread.own and _of_held(ticket.held).is_shown_by(thread.own):
        for command in (each for each in thread.commands if each.created_at > thread.own.updated_at):
            objection = _argument(command, "reject")
            if objection is not None or _argument(command, "accept") == "":
                yield Verdict(command, ticket.held, objection)
                return


def note(map_: Map, ticket: IssueTicket, thread: Thread, attempts: int, could_publish: bool) -> Note:
    if not ticket.parts:
        return Note("Its ticket was retired. To have it started again, file a new issue.")
    if ticket.held:
        return _of_held(ticket.held)
    for name in ticket.parts:
        if obstacle := _obstacle(map_, name, attempts):
            return Note(f"{obstacle}\n\nTo go on, write `/b2m answer TEXT`.")
    if ticket.is_done and not (thread.pull or could_publish):
        return Note("The work could not be made into a pull request. The run's warnings say why.")
    if not thread.pull:
        return Note("Agents are at work on this.", needs_person=False)
    where = f"The work is in {thread.pull.html_url}."
    if _new_objections(ticket, thread) and not _reworks_left(ticket, thread, attempts):
        return Note(f"{where} It was sent back as often as `--attempts` allows. For more, write `/b2m answer TEXT`.")
    return Note(where, needs_person=False)


def of_failure(verdict: Verdict, errors: list[str]) -> str:
    """What to add to a note. The first line of each error is its reason, and the rest is a gate's output."""
    reasons = "\n".join(error.partition("\n")[0] for error in errors)
    return f"\n\n{verdict.command.html_url} had no effect:\n\n{_block(reasons)}"


def _block(text: str, most: int = _MOST_REASON_BYTES) -> str:
    """An agent's or a gate's text, for a comment."""
    return fenced(clipped(inert(printable(text)), most))


def _of_held(held: Held) -> Note:
    """Held-out tests are left out, as anyone may read an issue."""
    statement = msgspec.json.format(msgspec.json.encode(held.statement)).decode()
    files = (f"--- {path}\n{text}" for path, text in held.gate.items())
    why = dict.fromkeys([held.reason, *(each.message for each in held.findings if each.message not in held.reason)])
    paragraphs = [
        f"This {held.kind} waits for someone with write access. All of it is in {held.commit}.",
        _block("\n".join(why)),
        *(["A model that saw only the gate says that it demands:", _block(held.read_back)] if held.read_back else []),
        _block("\n\n".join([statement, *files]) if held.kind == "draft" else held.diff, _MOST_BYTES),
        *(["It also has held-out tests, which `b2m review` shows."] if held.held_out else []),
        "Write `/b2m accept`, or `/b2m reject WHY`.",
    ]
    return Note("\n\n".join(paragraphs))


def _obstacle(map_: Map, name: str, attempts: int) -> str | None:
    """Why a contract waits for an answer."""
    if question := open_question(map_, name):
        return f"An agent asks:\n\n{_block(question.text, _MOST_BYTES)}"
    newest = max(map_.attempts_ever(name), key=Attempt.last_touched, default=None)
    if newest and newest.dead_end and (map_.says_blocked(name) or dead_ends(map_, name) >= attempts):
        return f"Agents have given up. The last attempt ended so:\n\n{_block(newest.dead_end.reason)}"
    return None


def _argument(command: Comment, verb: str) -> str | None:
    found = _COMMAND.fullmatch(command.body)
    return found[2].strip() if found and found[1] == verb else None


def _tell(name: str, remark: Remark) -> Tell:
    return Tell(name, f"{remark.text}\n\n<{remark.url}>")


def _new_objections(ticket: IssueTicket, thread: Thread) -> list[Remark]:
    return [each for each in thread.objections if each.url not in ticket.sources]


def _reworks_left(ticket: IssueTicket, thread: Thread, attempts: int) -> int:
    assert thread.pull
    places = (f"{thread.pull.html_url}#", f"{thread.pull.html_url}/")
    return max(0, attempts - sum(url.startswith(places) for url in ticket.sources))
