"""`cached_property` as Python has it from 3.12 on.

In 3.11 all instances of a class share one lock for each such property. So while one attempt worked out its diff or ran
its suite, every other would wait to work out its own.
"""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property  # noqa: TID251
else:
    import functools
    from contextlib import nullcontext

    class cached_property(functools.cached_property):  # noqa: TID251
        def __init__(self, func: Callable[[Any], Any]) -> None:
            super().__init__(func)
            self.lock = nullcontext()


__all__ = ["cached_property"]
