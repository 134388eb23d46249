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
    from b2m.kernel.messages.errors import Refusal
    from b2m.ops.abandon import abandon
    from b2m.ops.check_immutability import check_immutability
    from b2m.ops.deprecate import deprecate
    from b2m.ops.frontier import frontier
    from b2m.ops.publish import publish
    from b2m.ops.revise import revise
    from b2m.ops.show import show
    from b2m.ops.submit import submit
    from b2m.ops.verify import verify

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


def __getattr__(name: str) -> object:
    """Import an op when it is first used, so that each command loads only its own."""
    if name not in __all__:
        raise AttributeError(f"module 'b2m' has no attribute {name!r}")
    return getattr(import_module("b2m.kernel.messages.errors" if name == "Refusal" else f"b2m.ops.{name}"), name)
