"""All that b2m knows of each test runner.

A module of this package that has a `RUNNER` is one, so a new runner is one new file. `base.py` says what it can tell.
They are loaded at the first question, as most commands of b2m ask none.
"""

import re
from functools import cache
from importlib import import_module

from b2m.runners.base import Names, Pattern, Runner


@cache
def known() -> tuple[Runner, ...]:
    """Every runner, by rank and then by name."""
    from pkgutil import iter_modules

    modules = (import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__))
    return tuple(sorted((each.RUNNER for each in modules if hasattr(each, "RUNNER")), key=lambda runner: runner.rank))


@cache
def any_of(member: Pattern) -> re.Pattern[str]:
    """What matches wherever that pattern of some runner does."""
    return re.compile("|".join(f"(?:{pattern})" for runner in known() if (pattern := getattr(runner, member))))


@cache
def all_of(member: Names) -> tuple[str, ...]:
    """The words that the runners list under that member."""
    return tuple(word for runner in known() for word in getattr(runner, member).split())
