"""Reading a model's answer strictly, since a guess at what it meant could be a pass that it never gave."""

import re

from b2m.kernel.records import codec


def json_object(text: str) -> codec.Fields | None:
    """The one JSON object that ends an answer. Anything else is None.

    A `<think>` block may come first. The object is bare, or fenced after a preamble that holds no other object.
    """
    text = text.strip()
    if text.startswith("<think>"):
        text = text.partition("</think>")[2].strip()
    if (fence := text[-3:]) in ("```", "~~~"):
        preamble, _, block = text.partition(fence)
        if re.search(r'\{\s*"|```|~~~', preamble):
            return None
        text = re.sub(r"^ *[A-Za-z]*", "", block.strip(fence[0]))
    try:
        data = text.encode()
        fields = codec.parse_json(data)
    except (codec.Malformed, UnicodeEncodeError):
        return None
    return None if codec.repeated_keys(data) else fields
