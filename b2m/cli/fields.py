"""A contract's fields, as `show` and `review` print them."""

import json
from collections.abc import Mapping

from b2m.system.blocks import Blocks, Line


def field_lines(fields: Mapping[str, object]) -> Blocks:
    for name, value in fields.items():
        if isinstance(value, list | tuple) and value:
            yield Line("\n".join([f"{name}:", *map(_text, value)]))
        elif value not in ("", None):
            yield Line(f"{name}:\n{text}" if "\n" in (text := _text(value)) else f"{name}: {text}")


def _text(value: object) -> str:
    match value:
        case str():
            return value
        case {"input": given, "chosen": chosen, "other": other}:
            return f"{given} -> {chosen} (the other answer: {other})"
    return json.dumps(value, ensure_ascii=False)
