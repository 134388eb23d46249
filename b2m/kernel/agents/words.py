"""The head of a prompt: what a person has said of its contract."""

from collections.abc import Iterator

from b2m.kernel.map.map import Map
from b2m.kernel.map.messages import history, open_question, unheeded
from b2m.kernel.messages.errors import command
from b2m.kernel.messages.quoting import clipped, quoted
from b2m.kernel.status import structural

_MOST_EARLIER = 10
_MOST_BYTES = 1000
_MOST_INTERFACE_BYTES = 2000
_TURNED_DOWN = "An earlier {kind} was turned down: "


def rejection(kind: str, objection: str, interface: str) -> str:
    """The word that turns held work down. A draft's branch goes, and the objection may make no sense without it."""
    text = _TURNED_DOWN.format(kind=kind) + objection
    return f"{text}\n\nThat draft said: {clipped(interface, _MOST_INTERFACE_BYTES)}" if interface else text


def persons_words(map_: Map, name: str) -> Iterator[str]:
    """Its paragraphs, if anything was said. A word that is yet to be acted on is never cut or left out."""
    said, new = history(map_, name), unheeded(map_, name)
    if not said:
        return
    yield "## From a person"
    for message in said:
        text = message.record.text
        if message in new:
            yield f"A person says:\n\n{quoted(text)}"
        elif message in said[-_MOST_EARLIER:]:
            who = "An agent asked" if message.kind == "question" else "A person said earlier"
            yield f"{who}:\n\n{quoted(clipped(text, _MOST_BYTES))}"
    is_stated = not map_.contracts[name].is_placeholder
    if is_stated and any(message.record.text.startswith(_TURNED_DOWN.format(kind="draft")) for message in new):
        yield "What was said of a draft is settled: the contract below took its place. Leave its gate as it is."
    if open_question(map_, name):
        yield "That question has no answer yet."
    elif new and name in structural(map_, map_.with_imports([name])).done():
        yield (
            "This contract has been built, and the person wants rework. A passing gate is not enough: make the change"
            " that they describe, and no other. The Constraints still hold."
        )
    elif new:
        yield "Follow the person, and where their words differ, the last. The rules below still hold."


def offer_of_a_question(name: str) -> str:
    return (
        f"If a choice is a person's to make, and nothing here settles it, do not guess. Run"
        f" {command('ask', name, 'the choice, and its options')}, and stop. Your work is kept for after the answer."
    )
