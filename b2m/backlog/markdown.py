"""A backlog in Markdown: the items of its checklists, or if it has none, its sections."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby, takewhile
from textwrap import dedent
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token
from msgspec import structs

from b2m.backlog.tickets import LEVEL, PART_OF, Item, priority_of
from b2m.core.codec import Malformed
from b2m.system.text import clipped

_MOST_INTRODUCTION_BYTES = 2000
_IS_FINISHED, _IS_OPTIONAL = "it is finished", "it is optional"
# An open box under any other item is work that was left over, and a ticket of its own.
_KEEPS_ITS_PARTS = (None, _IS_OPTIONAL)

_FRONT_MATTER = re.compile(r"\A---\n[\w-]+:.*?\n---$", re.DOTALL | re.MULTILINE)
_TIGHT_BULLET = re.compile(r"(?m)^([ \t]*[-*+])(?=\[[ xX]?\] )")
# Kiro puts a star after the box of an optional task, and numbers its tasks `2.` and their subtasks `2.1`.
_BOX = re.compile(r"\[(\s*|[xX]|[^\w\s\]]\ufe0f?)\](?![(\[])(\\?\*\s)?\s*")
_NUMBER = re.compile(r"\**(\d+(?:\.\d+)+|\d+(?=\\?\.))\\?\.?\**\s")
_BOXED_LINE = re.compile(rf"\s*(?:[-*+]|\d+[.)])\s+{_BOX.pattern}")
_FINISHED = re.compile(r"(?i)^~~.*~~$|^(?:✅|done:)|(?:✅|[(\[]done[)\]])$")
# spec-kit writes `T012 [P] [US1] Title`: an id, whether it can run in parallel, and its user story.
_SPEC_KIT = re.compile(r"\**(T\d{3,}[a-z]?)\b[*:]*\s*(?:\[P\]\s*)?(\[US\d+\])?\s*")
_PRIORITY_MARK = re.compile(r"[(\[](P[0-4])[)\]]|^(P[0-4])(?::|$)")
_PRIORITY_FIELD = re.compile(
    rf"(?im)(?:^[^\w\n]*|[(\[|·][* ]*)_*priority[*_]*:(?:[^\w\n]|_)*({LEVEL})|^({LEVEL}) priority$"
)
_NEEDS = re.compile(r"(?i)\b(?:depends on|blocked by)\b[:* ]*([^)\n]+)")
# Headings that sort tickets, and are none themselves.
_DONE_GROUP = re.compile(r"(?i)\W*(done|finished|completed?|closed|shipped|archived?)\W*")
_GROUP = re.compile(
    rf"(?i)\W*(backlog|tickets|tasks|to.?do|open|doing|in progress|now|next|later|bugs|features|{LEVEL}( priority)?)\W*"
)


class _Heading(NamedTuple):
    """It only `sorts` tickets if it is the file's title, or such as "To do". Its `introduction` stands under it."""

    level: int
    text: str
    start: int
    end: int
    sorts: bool
    introduction: str


class _Entry(NamedTuple):
    """An item as it is written: its first line, the rest, and the headings above it from the top down."""

    line: str
    text: str
    above: list[_Heading]
    left_out: str | None


def items(text: str, file: str) -> list[Item]:
    # A no-break space, or no space after its bullet, would hide an item from the parser.
    text = dedent(_TIGHT_BULLET.sub(r"\1 ", _FRONT_MATTER.sub("", text).replace("\xa0", " ")))
    tokens, lines = MarkdownIt("commonmark").disable("inline").parse(text), text.split("\n")
    headings = _headings(tokens, lines)
    entries = _with_subtasks(_checklist(tokens, lines, headings)) or list(_sections(lines, [*headings.values()]))
    if not entries:
        raise Malformed(f"holds no ticket: {_why_none(tokens)}. Write each as `- [ ] Title`, or under `## Title`.")
    return _in_phases([(entry, _item(entry, file)) for entry in entries])


def _checklist(tokens: list[Token], lines: list[str], headings: dict[int, _Heading]) -> Iterator[tuple[_Entry, str]]:
    """Items with a box, each also as it is written. All that is indented under an open one is its text, boxes too."""
    above: list[_Heading] = []
    taken = 0
    for place, token in enumerate(tokens):
        if place in headings:
            above = _descend(above, headings[place])
        elif token.type == "list_item_open" and token.map and token.map[0] >= taken:
            # An item's text starts two tokens on, inside its first paragraph.
            first = tokens[place + 2] if tokens[place + 1].type in ("paragraph_open", "heading_open") else None
            if first and first.map and (box := _BOX.match(first.content)):
                rest = lines[first.map[0] + 1 : token.map[1]]
                if line := first.content.partition("\n")[0][box.end() :].strip():
                    left_out = _left_out(box, line)
                    taken = token.map[1] if left_out in _KEEPS_ITS_PARTS else taken
                    yield _Entry(line, _block(rest), above, left_out), _block(lines[slice(*token.map)])


def _left_out(box: re.Match[str], line: str) -> str | None:
    """`[-]` is in progress on a numbered task, as Kiro writes it. Other tools mean by it that an item is cancelled."""
    mark = box[1].strip().rstrip("\ufe0f")
    if mark in ("x", "X", "✓", "✔", "✅", "☑"):
        return _IS_FINISHED
    if mark not in ("", "/", "~") and not (mark == "-" and _NUMBER.match(line)):
        return f"it is marked [{mark}]"
    return _IS_OPTIONAL if box[2] else None


def _with_subtasks(written: Iterable[tuple[_Entry, str]]) -> list[_Entry]:
    """`2.1` after `2.` is read as if it were indented under it."""
    entries: list[_Entry] = []
    prefix = None
    for entry, whole in written:
        number = found[1] if (found := _NUMBER.match(entry.line)) else ""
        if prefix and number.startswith(prefix) and entry.above == entries[-1].above:
            entries[-1] = entries[-1]._replace(text=f"{entries[-1].text}\n{whole}".lstrip("\n"))
        else:
            entries.append(entry)
            prefix = f"{number}." if number and entry.left_out in _KEEPS_ITS_PARTS else None
    return entries


def _sections(lines: list[str], headings: list[_Heading]) -> Iterator[_Entry]:
    """The outermost sections, but for the headings that only sort tickets."""
    above: list[_Heading] = []
    taken = 0
    for place, heading in enumerate(headings):
        above = _descend(above, heading)
        if heading.start >= taken and heading.text and not heading.sorts:
            later = (headings[index] for index in range(place + 1, len(headings)))
            taken = next((other.start for other in later if other.level <= heading.level), len(lines))
            box = _BOX.match(heading.text)
            line = heading.text[box.end() :] if box else heading.text
            is_done = any(_DONE_GROUP.fullmatch(group.text) for group in above)
            left_out = _IS_FINISHED if is_done else _left_out(box, line) if box else None
            yield _Entry(line or heading.text, _block(lines[heading.end : taken]), above[:-1], left_out)


def _item(entry: _Entry, file: str) -> Item:
    task = _SPEC_KIT.match(entry.line)
    title = " ".join(_PRIORITY_MARK.sub("", entry.line[task.end() if task else 0 :]).split()) or entry.line
    # A task of spec-kit is one line, which means little without its feature, and that is in the file's title.
    topics = [heading for heading in entry.above if task or not heading.sorts]
    context = [PART_OF + " > ".join(heading.text for heading in topics)] if topics else []
    context += (clipped(heading.introduction, _MOST_INTRODUCTION_BYTES) for heading in topics if not task)
    places = [(entry.line, entry.text), *((heading.text, heading.introduction) for heading in reversed(entry.above))]
    marks = (
        _PRIORITY_MARK.search(line) or _PRIORITY_FIELD.search(line) or _PRIORITY_FIELD.search(text)
        for line, text in places
    )
    needs = [
        key.strip(' .*`"')
        for named in _NEEDS.findall(f"{entry.line}\n{entry.text}")
        for key in re.findall(r"\bT\d{3,}[a-z]?\b", named) or dict.fromkeys([named, *named.split(",")])
    ]
    return Item(
        backlog=file,
        key=task[1] if task else title,
        title=title,
        text="\n\n".join(filter(None, [entry.text, *context])),
        priority=next((priority_of("".join(mark.groups(""))) for mark in marks if mark), None),
        needs=tuple(needs),
        left_out=_IS_FINISHED if _FINISHED.search(entry.line) else entry.left_out,
    )


def _in_phases(read: list[tuple[_Entry, Item]]) -> list[Item]:
    """The items, with the order of spec-kit's phases among their needs.

    A user story's phase waits for the last phase that is no story's. Any other waits for the stories since then too.
    """

    def phase(pair: tuple[_Entry, Item]) -> _Heading | None:
        above = pair[0].above if _SPEC_KIT.match(pair[0].line) else []
        return next((heading for heading in above if re.match(r"Phase \w+", heading.text)), None)

    found: list[Item] = []
    shared: list[str] = []
    stories: list[str] = []
    for heading, pairs in groupby(read, phase):
        group = [item for _, item in pairs]
        keys = [item.key for item in group if not item.left_out]
        if heading is None or not keys:
            earlier = []
        elif "user story" in heading.text.lower():
            earlier, stories = shared, stories + keys
        else:
            earlier, shared, stories = shared + stories, keys, []
        found += (structs.replace(item, needs=(*item.needs, *earlier)) for item in group)
    return found


def _why_none(tokens: list[Token]) -> str:
    if any(token.type in ("fence", "code_block", "html_block") and "[ ]" in token.content for token in tokens):
        return "its checklist is inside a code block or HTML"
    if any(token.type == "list_item_open" for token in tokens):
        return "its list has no item with a box and a title"
    return "it has no checklist, and no section below its title"


def _headings(tokens: list[Token], lines: list[str]) -> dict[int, _Heading]:
    """The headings that are in no list or quote, by the place of their token."""
    spans = {
        at: each.map for at, each in enumerate(tokens) if each.type == "heading_open" and not each.level and each.map
    }
    tops = [place for place in spans if tokens[place].tag == "h1"]
    limits = [*(start for start, _ in spans.values()), len(lines)][1:]
    found = {}
    for (place, (start, end)), limit in zip(spans.items(), limits, strict=True):
        text = " ".join(tokens[place + 1].content.split())
        sorts = bool(tops == [place] or _GROUP.fullmatch(text) or _DONE_GROUP.fullmatch(text))
        introduction = _block(takewhile(lambda line: not _BOXED_LINE.match(line), lines[end:limit]))
        found[place] = _Heading(int(tokens[place].tag[1]), text, start, end, sorts, introduction)
    return found


def _descend(above: list[_Heading], heading: _Heading) -> list[_Heading]:
    return [*(other for other in above if other.level < heading.level), heading]


def _block(lines: Iterable[str]) -> str:
    return dedent("\n".join(line.rstrip() for line in lines)).strip("\n")
