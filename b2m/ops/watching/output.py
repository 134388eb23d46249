"""Following what an agent prints, a bounded piece at a time."""

import codecs
import os

from msgspec import Struct

from b2m.kernel.messages.errors import NotFound

MOST_BYTES = 65_536


class Output(Struct, frozen=True):
    """A piece of a log, and the `offset` to go on from. If it `skipped`, it does not join on to the last piece."""

    text: str
    offset: int
    skipped: bool


def output(log: str | None, offset: int = 0) -> Output:
    """What a log has gained since `offset`. A reader that has fallen behind, or whose log was cut, gets its end."""
    if log is None:
        return Output("", 0, False)
    try:
        # A link would show some other file, and a FIFO would block.
        with open(os.open(log, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            size = file.seek(0, os.SEEK_END)
            start = file.seek(offset if 0 <= size - offset <= MOST_BYTES else max(0, size - MOST_BYTES))
            data = file.read(MOST_BYTES)
    except FileNotFoundError:
        return Output("", 0, offset > 0)  # A call is in the journal a moment before its log is made.
    except OSError as error:
        raise NotFound(f"The agent's log cannot be read: {error.strerror}.", f"Look at {log}.") from None
    # A character that is only half written is left for the next piece.
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    text = decoder.decode(data)
    return Output(text, start + len(data) - len(decoder.getstate()[0]), start != offset)
