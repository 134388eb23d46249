"""What agents and people have said of a contract: which question is open, and which words are yet to be acted on."""

from b2m.kernel.map.map import Map, Message
from b2m.kernel.records.types import Question


def history(map_: Map, name: str) -> list[Message]:
    """The questions and words of all of a contract's versions, oldest first."""
    if not map_.messages:
        return []
    said = (message for version in map_.versions(name) for message in map_.messages.get(version, ()))
    return sorted(said, key=Message.seniority)


def open_question(map_: Map, name: str) -> Question | None:
    """A live contract's newest question, unless a word or a submission came after it."""
    if name not in map_.messages or name in map_.deprecations:
        return None
    newest = map_.messages[name][-1]
    overtaken = any(attempt.seniority() > newest.seniority() for attempt in map_.in_play.get(name, ()))
    return newest.record if isinstance(newest.record, Question) and not overtaken else None


def unheeded(map_: Map, name: str) -> list[Message]:
    """The words that no submission was made with in mind, oldest first.

    Time cannot tell that: an agent may have been at work already when the word was given.
    """
    if not (words := [message for message in history(map_, name) if message.kind == "word"]):
        return []
    attempts = map_.attempts_ever(name)
    heeded = {id for each in attempts if each.submission and not each.dead_end for id in each.submission.heeds}
    return [word for word in words if word.id not in heeded]
