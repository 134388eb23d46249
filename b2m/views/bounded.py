"""Any report as JSON of a limited size, for a reader whose context is scarce."""

from itertools import islice
from typing import Any

import msgspec

from b2m.views.json import as_json

# Ever tighter limits: the entries of a list or table, and the characters of a text.
_LIMITS = ((100, 20_000), (50, 12_000), (20, 8_000), (20, 3_000), (10, 1_000), (5, 300), (3, 40))


def bounded(report: object, most_bytes: int) -> str:
    """A report as JSON, cut ever shorter until it fits in `most_bytes`.

    Lists and tables keep their first entries, and texts their head and tail. The key `cut` says what is left.
    """
    fields: dict[str, Any] = msgspec.to_builtins(report)
    data = as_json(fields)
    for entries, characters in _LIMITS:
        if len(data) <= most_bytes:
            break
        cutter = _Cutter(entries, characters)
        data = as_json({key: cutter.field(key, value) for key, value in fields.items()} | {"cut": cutter.notes})
    return data.decode()


class _Cutter:
    """Shortens the fields of a report to one pair of limits, and notes each cut."""

    def __init__(self, entries: int, characters: int) -> None:
        self._entries, self._characters = entries, characters
        self.notes: dict[str, str] = {}

    def field(self, key: str, value: object) -> object:
        """One field of a report, shortened.

        Only a report's own fields can be tables. An object further in is a record, and keeps all its keys.
        """
        if isinstance(value, dict) and len(value) > self._entries:
            self.notes[key] = f"the first {self._entries} of {len(value):,}"
            value = dict(islice(value.items(), self._entries))
        return self._shortened(key, value)

    def _shortened(self, path: str, value: object) -> object:
        match value:
            case dict():
                return {key: self._shortened(f"{path}.{key}", item) for key, item in value.items()}
            case list() | tuple():
                if len(value) > self._entries:
                    self.notes[path] = f"the first {self._entries} of {len(value):,}"
                return [self._shortened(f"{path}.{place}", item) for place, item in enumerate(value[: self._entries])]
            case str() if len(value) > self._characters:
                self.notes[path] = f"the head and tail, {self._characters:,} of {len(value):,} characters"
                half = self._characters // 2
                return f"{value[:half]}\n[...]\n{value[-half:]}"
        return value
