"""Putting back some keys of a manifest."""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any

Table = dict[str, Any]


def with_keys(old: Table, new: Table, keys: Iterable[str]) -> Table:
    """A copy of `new` in which each dotted key is as in `old`, or is absent if it is there."""
    mixed = deepcopy(new)
    for *tables, last in (key.split(".") for key in keys):
        source = old
        for name in tables:
            source = source.get(name, {})
        target = mixed
        for name in tables:
            target = target.setdefault(name, {}) if last in source else target.get(name, {})
        if last in source:
            target[last] = source[last]
        else:
            target.pop(last, None)
    return mixed
