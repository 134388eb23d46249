"""The file in which a command may tell what its call cost."""

import os
from codecs import BOM_UTF8
from pathlib import Path

import msgspec

from b2m.kernel.programs.usage import Spent

USAGE = "B2M_USAGE"
_MOST_BYTES = 1_000_000


def read(file: Path) -> Spent:
    """The sum of its JSON objects. Raises ValueError if it holds anything else."""
    try:
        # The command may have left a link or a pipe in its place.
        with open(os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", buffering=0) as opened:
            data = opened.read(_MOST_BYTES) or b""
        return sum(msgspec.json.Decoder(Spent).decode_lines(data.removeprefix(BOM_UTF8)), Spent())
    except FileNotFoundError:
        return Spent()
    except (OSError, msgspec.DecodeError, RecursionError) as error:
        raise ValueError(error.strerror if isinstance(error, OSError) else str(error)) from None
