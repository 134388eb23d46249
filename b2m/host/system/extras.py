"""The optional dependencies."""

import shlex
import sys
from importlib import metadata
from importlib.util import find_spec

from b2m.kernel.messages.errors import Refusal


def require(module: str, extra: str) -> None:
    """Refuse, with the install command, unless a module of an extra is there.

    The command names the extra's own packages and not b2m, whose name in a package index may be a stranger's.
    """
    if find_spec(module) is None:
        requirements = (requirement.partition(";") for requirement in metadata.requires("b2m") or ())
        packages = [package.strip() for package, _, marker in requirements if extra in marker] or [module]
        install = shlex.join([sys.executable, "-m", "pip", "install", *packages])
        raise Refusal(f"This needs the extra b2m[{extra}], which is not installed.", f"Install it with `{install}`.")
