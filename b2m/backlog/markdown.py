"""A backlog in Markdown: the items of its checklists, or if it has none, its sections."""

import re
from collections.abc import Iterator
from itertools import groupby
from textwrap import dedent
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token
from msgspec import structs

from b2m.backlog.tickets import LEVEL, Item, priority_of
from b2m.core.codec import Malformed

_FRONT_MATTER = re.compile(r"\A---\n[\w-]+:.*?\n---$", re.DOTALL | re.MULTILINE)
_TIGHT_BULLET = re.compile(r"(?m)^([ \t]*[-*+])(?=\[[ xX]?\] )")
_BOX = re.compile(r"\[(\s*|[xX/~-])\](?![(\[])\s*")
_FINISHED = re.compile(r"(?i)^~~.*~~$|^(?:✅|done:)|(?:✅|[(\[]done[)\]])$")
# spec-kit writes `T012 [P] [US1] Title`: an id, whether it can run in parallel, and its user story.
_SPEC_KIT = re.compile(r"\**(T\d{3,}[a-z]?)\b[*:]*\s*(?:\[P\]\s*)?(\[US\d+\])?\s*")
_PRIORITY_MARK = re.compile(r"[(\[](P[0-4])[)\]]|^(P[0-4])(?::|$)")
_PRIORITY_FIELD = re.compile(rf"(?im)(?:^[-* ]*|[(\[])priority\**:[* ]*({LEVEL})|^({LEVEL}) priority$")
_NEEDS = re.compile(r"(?i)\b(?:depends on|blocked by)\b[:* ]*([^)\n]+)")
# Headings that sort tickets, and are none themselves.
_DONE_GROUP = re.compile(r"(?i)\W*(done|finished|completed?|closed|shipped|archived?)\W*")
_GROUP = re.compile(
    rf"(?i)\W*(backlog|tickets|tasks|to.?do|open|doing|in progress|now|next|later|bugs|features|{LEVEL}( priority)?)\W*"
)


class _Heading(NamedTuple):
    level: int
    text: str
    start: int
    end: int


class _Entry(NamedTuple):
    """An item as it is written: its first line, the rest, and the headings above it from the top down."""

    line: str
    text: str
    above: list[_Heading]
    is_ticked: bool


def items(text: str, file: str) -> list[Item]:
    # A no-break space, or no space after its bullet, would hide an item from the parser.
    text = dedent(_TIGHT_BULLET.sub(r"\1 ", _FRONT_MATTER.sub("", text).replace("\xa0", " ")))
    tokens, lines = MarkdownIt("commonmark").disable("inline").parse(text), text.split("\n")
    entries = list(_checklist(tokens, lines)) or list(_sections(tokens, lines))
    if not entries:
        raise Malformed(f"holds no ticket: {_why_none(tokens)}. Write each as `- [ ] Title`, or under `## Title`.")
    return _in_phases([(entry, _item(entry, file)) for entry in entries])


def _checklist(tokens: list[Token], lines: list[str]) -> Iterator[_Entry]:
    """Items with a box. All that is indented under an unticked one is its text, other boxes too."""
    above: list[_Heading] = []
    taken = 0
    for place, token in enumerate(tokens):
        if heading := _heading(tokens, place):
            above = _descend(above, heading)
        elif token.type == "list_item_open" and token.map and token.map[0] >= taken:
            # An item's text starts two tokens on, inside its first paragraph.
            first = tokens[place + 2] if tokens[place + 1].type in ("paragraph_open", "heading_open") else None
            if first and first.map and (box := _BOX.match(first.content)):
                rest = lines[first.map[0] + 1 : token.map[1]]
                if line := first.content.partition("\n")[0][box.end() :].strip():
                    is_ticked = box[1] in ("x", "X", "-")
                    taken = taken if is_ticked else token.map[1]
                    yield _Entry(line, _block(rest), above, is_ticked)


def _sections(tokens: list[Token], lines: list[str]) -> Iterator[_Entry]:
    """The outermost sections, but for the file's own title and the headings that only sort tickets."""
    headings = [heading for place in range(len(tokens)) if (heading := _heading(tokens, place))]
    tops = [heading for heading in headings if heading.level == 1]
    above: list[_Heading] = []
    taken = 0
    for place, heading in enumerate(headings):
        above = _descend(above, heading)
        is_group = tops == [heading] or _GROUP.fullmatch(heading.text) or _DONE_GROUP.fullmatch(heading.text)
        if heading.start >= taken and heading.text and not is_group:
            later = (headings[index] for index in range(place + 1, len(headings)))
            taken = next((other.start for other in later if other.level <= heading.level), len(lines))
            box = _BOX.match(heading.text)
            is_done = any(_DONE_GROUP.fullmatch(group.text) for group in above) or bool(box and box[1] in ("x", "X"))
            line = heading.text[box.end() :] if box else heading.text
            yield _Entry(line or heading.text, _block(lines[heading.end : taken]), above[:-1], is_done)


def _item(entry: _Entry, file: str) -> Item:
    task = _SPEC_KIT.match(entry.line)
    title = " ".join(_PRIORITY_MARK.sub("", entry.line[task.end() if task else 0 :]).split()) or entry.line
    headings = [heading.text for heading in entry.above]
    # A task of spec-kit is one line, which means little without its feature and its story.
    context = f"Part of: {' > '.join(headings)}" if task and headings else ""
    marks = [
        *(pattern.search(entry.line) for pattern in (_PRIORITY_MARK, _PRIORITY_FIELD)),
        _PRIORITY_FIELD.search(entry.text),
        *(pattern.search(heading) for heading in reversed(headings) for pattern in (_PRIORITY_MARK, _PRIORITY_FIELD)),
    ]
    needs = [
        key.strip(' .*`"')
        for named in _NEEDS.findall(f"{entry.line}\n{entry.text}")
        for key in re.findall(r"\bT\d{3,}[a-z]?\b", named) or dict.fromkeys([named, *named.split(",")])
    ]
    return Item(
        backlog=file,
        key=task[1] if task else title,
        title=title,
        text="\n\n".join(filter(None, [entry.text, context])),
        priority=next((priority_of("".join(mark.groups(""))) for mark in marks if mark), None),
        needs=tuple(needs),
        left_out="it is finished" if entry.is_ticked or _FINISHED.search(entry.line) else None,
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


def _heading(tokens: list[Token], place: int) -> _Heading | None:
    token = tokens[place]
    if token.type != "heading_open" or token.level or not token.map:
        return None
    return _Heading(int(token.tag[1]), " ".join(tokens[place + 1].content.split()), *token.map)


def _descend(above: list[_Heading], heading: _Heading) -> list[_Heading]:
    return [*(other for other in above if other.level < heading.level), heading]


def _block(lines: list[str]) -> str:
    return dedent("\n".join(line.rstrip() for line in lines)).strip("\n")
