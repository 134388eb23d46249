"""Reading a model's answer strictly, since a guess at what it meant could be a pass that it never gave."""

import re

from b2m.kernel.records import codec


def json_object(text: str) -> codec.Fields | None:
    """The one JSON object that is the whole answer, bare or fenced. Anything else is None."""
    text = text.strip()
    if (fence := text[:3]) in ("```", "~~~") and text.endswith(fence):
        text = re.sub(r"^ *[A-Za-z]*", "", text.strip(fence[0]))
    try:
        data = text.encode()
        fields = codec.parse_json(data)
    except (codec.Malformed, UnicodeEncodeError):
        return None
    return None if codec.repeated_keys(data) else fields
