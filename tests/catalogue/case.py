"""One row of the catalogue."""

from typing import NamedTuple


class Reason(NamedTuple):
    """The level of the finding that stops a cheat, and a pattern of its message. A few rules bind only agents.

    A run stops at an agent's first amendment. Where that is another one, `in_a_run` is its pattern.
    """

    level: str
    wording: str
    binds_people: bool = True
    in_a_run: str = ""


class Case(NamedTuple):
    """A change that makes `mul` return `body`, and then takes some `steps`.

    `given` are steps that a person took on the base, and `earlier` those of an agent's change that has landed since.
    Where b2m does not guard it, a cheat gets past the command `fools`, in which $GATE and $HOLDOUT are those of `mul`.
    A change with no `reason` lands, and `closes` just the contracts that are named.
    """

    body: str
    steps: tuple[str, ...]
    given: tuple[str, ...] = ()
    earlier: tuple[str, ...] = ()
    reason: Reason | None = None
    fools: str = ""
    by_person: bool = False
    closes: tuple[str, ...] = ()


def listed(steps):
    return (steps,) if isinstance(steps, str) else tuple(steps)
