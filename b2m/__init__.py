"""Many coding agents, one codebase, and nobody's word taken for done.

Each function here is the command of the same name. It takes the project's folder (by default the nearest, from the
current one upward) and returns the object that the command prints for `--json`. None prints, exits or changes
directory. One that is refused raises `Refusal`, and has written nothing.

    >>> import b2m
    >>> [task.name for task in b2m.frontier("examples/calc", structural=True).open]
    ['mul']

These names are the whole Python API: b2m's submodules may change in any release.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from b2m.version import VERSION

if TYPE_CHECKING:
    from b2m.guard.check import check_immutability
    from b2m.system.errors import Refusal
    from b2m.verbs.reading import frontier, show, verify
    from b2m.verbs.submit import submit
    from b2m.verbs.writing import abandon, deprecate, publish, revise

__version__ = VERSION
__all__ = [
    "Refusal",
    "abandon",
    "check_immutability",
    "deprecate",
    "frontier",
    "publish",
    "revise",
    "show",
    "submit",
    "verify",
]
_MODULES = {
    "Refusal": "system.errors",
    "check_immutability": "guard.check",
    "submit": "verbs.submit",
    **dict.fromkeys(["frontier", "show", "verify"], "verbs.reading"),
    **dict.fromkeys(["abandon", "deprecate", "publish", "revise"], "verbs.writing"),
}


def __getattr__(name: str) -> object:
    """Import a verb when it is first used, so that each command loads only its own."""
    if name not in _MODULES:
        raise AttributeError(f"module 'b2m' has no attribute {name!r}")
    return getattr(import_module(f"b2m.{_MODULES[name]}"), name)
